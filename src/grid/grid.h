/* The inside of a grid. */
#pragma once

#include "comm/comm.h"
#include "geometry/decomposition.h"

#include <halocline/grid.h>

struct hc_grid {
  hc_refs refs;
  hc_comm *comm;
  hc_context *context; /* the communicator's */
  hc_decomp *decomp;
  hc_topo *topo; /* the decomposition's */
  int ndim;
  int npatches;       /* on this rank */
  const int *indices; /* of this rank's patches in the decomposition, ascending */
  hc_patch *patches;  /* this rank's */
  /* For each axis, a bit for every axis that some chain of links turns it into, itself included. */
  unsigned turns[HC_MAX_DIM];
  uint64_t digest;  /* of topology and decomposition; the same on all ranks */
  uint64_t nfields; /* made so far, from which each takes its number */
};

/* Which of this rank's patches the decomposition's patch is, or -1 if it is another rank's. */
static inline int hc_grid_local_patch(const hc_grid *grid, int index) {
  const hc_decomp *decomp = grid->decomp;
  return decomp->patches[index].rank == grid->context->rank ? decomp->position[index] : -1;
}

static inline bool hc_grid_has_patch(const hc_grid *grid, int patch) {
  return patch >= 0 && patch < grid->npatches;
}

static inline hc_status hc_grid_check_patch(const hc_grid *grid, int patch) {
  HC_REQUIRE(hc_grid_has_patch(grid, patch), "there is no patch %d among the %d of rank %d", patch,
             grid->npatches, grid->context->rank);
  return HC_OK;
}

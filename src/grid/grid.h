/* The inside of a grid. */
#pragma once

#include "comm/comm.h"

#include <halocline/grid.h>

struct hc_grid {
  hc_refs refs;
  hc_comm *comm;
  hc_context *context; /* the communicator's */
  hc_decomp *decomp;
  hc_topo *topo; /* the decomposition's */
  int ndim;
  int npatches;      /* on this rank */
  int *indices;      /* of this rank's patches in the decomposition, ascending */
  hc_patch *patches; /* this rank's */
  uint64_t digest;   /* of topology and decomposition; the same on all ranks */
  uint64_t nfields;  /* made so far, from which each takes its number */
};

/* Which of this rank's patches the decomposition's patch is, or -1 if it is another rank's. */
HC_EXPORT int hc_grid_local_patch(const hc_grid *grid, int index);

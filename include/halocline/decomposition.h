/** @file
 * Decompositions: which rank owns which cells. Nothing here communicates. A decomposition never
 * changes, so threads may share one. */
#ifndef HALOCLINE_DECOMPOSITION_H
#define HALOCLINE_DECOMPOSITION_H

#include <halocline/topology.h>

HC_BEGIN_API

/** A box of one block's cells, and the rank that owns it. */
typedef struct {
  int block, rank;
  hc_box box;
} hc_patch;

/** A counted handle, which keeps its topology alive. */
typedef struct hc_decomp hc_decomp;

/** How to cut a topology. */
typedef struct {
  int nranks;           /**< Alone: a balanced decomposition with little surface. */
  int cuts[HC_MAX_DIM]; /**< Pieces along each axis, 0 = choose; ranks run along axis 0 first. */
  int npatches;         /**< Or exactly these patches, which may leave holes. */
  const hc_patch *patches;
} hc_decomp_spec;

/** Checks and copies the spec. */
HC_NODISCARD hc_status hc_decomp_new(hc_topo *topo, const hc_decomp_spec *spec, hc_decomp **out);
/** Takes one more reference, and returns decomp. */
hc_decomp *hc_decomp_retain(hc_decomp *decomp);
/** Takes NULL. */
void hc_decomp_release(hc_decomp *decomp);

/** The topology, borrowed. */
hc_topo *hc_decomp_topo(const hc_decomp *decomp);
/** The number of ranks, of which some may own nothing. */
int hc_decomp_nranks(const hc_decomp *decomp);
/** The number of patches on all ranks. */
int hc_decomp_npatches(const hc_decomp *decomp);
/** Patch i of hc_decomp_npatches(). */
hc_patch hc_decomp_patch(const hc_decomp *decomp, int i);
/** The index of the patch that holds a cell; -1 in a hole or outside the block. */
int hc_decomp_owner(const hc_decomp *decomp, int block, const int64_t *cell);

HC_END_API
#endif

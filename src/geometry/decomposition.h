/* Inside a decomposition: its patches by index, by rank and by place. */
#pragma once

#include "geometry/topology.h"

#include <halocline/decomposition.h>

struct hc_decomp {
  hc_refs refs;
  hc_topo *topo;
  int nranks, npatches;
  hc_patch *patches; /* disjoint, none empty, zero past ndim; explicit ones keep their order */
  /* Rank r has by_rank[first_of_rank[r]] up to by_rank[first_of_rank[r + 1]], in rising order. */
  int *first_of_rank, *by_rank;
  int *position;    /* each patch's place among those of its rank */
  hc_box_tree tree; /* grouped by block */
  int64_t ncells;   /* in all patches: less than topo->ncells if there are holes */
  uint64_t digest;  /* of the topology's digest, the rank count, and the patches in order */
};

/* The indices of a rank's patches. A rank past nranks has none. */
static inline const int *hc_patches_of_rank(const hc_decomp *decomp, int rank, int *count) {
  if (rank >= decomp->nranks) {
    *count = 0;
    return decomp->by_rank;
  }
  *count = decomp->first_of_rank[rank + 1] - decomp->first_of_rank[rank];
  return decomp->by_rank + decomp->first_of_rank[rank];
}

/* The patches that meet a box of a block's cells, which may reach outside the block.
 * hc_search_next gives indices into decomp->patches. */
static inline hc_search hc_patches_meeting(const hc_decomp *decomp, int block, const hc_box *box) {
  return hc_box_tree_search(&decomp->tree, block, box);
}

/* As hc_decomp_new, for other constructors: no function's name stands before the message. */
HC_EXPORT hc_status hc_decomp_build(hc_topo *topo, const hc_decomp_spec *spec, hc_decomp **out);

/* The steps from a decomposition's spec to its patches: weighing, cutting and placing. */
#pragma once

#include "geometry/decomposition.h"

typedef HC_LIST(hc_patch) hc_patches;

/* Weighs boxes as a spec asks. */
typedef struct {
  const hc_topo *topo;
  const hc_decomp_spec *spec;
  double **sums;    /* for cell costs: each block's sums over all cells at or below each cell */
  hc_status status; /* of the first bad cost, after which every box weighs its cells */
} hc_scale;

/* On failure the scale must still be freed. */
hc_status hc_scale_init(hc_scale *scale, const hc_topo *topo, const hc_decomp_spec *spec);
void hc_scale_free(hc_scale *scale);
/* Finite and not negative, as are sums over many boxes. */
double hc_weigh(hc_scale *scale, int block, const hc_box *box);
/* Of patch i, by the spec's patch costs if it has them. */
double hc_weigh_patch(hc_scale *scale, const hc_patches *patches, int64_t i);

/* Appends patches that cover the topology, for ranks from 0 up in order. Cuts only the axes whose
 * bit is set. Ranks for which no piece is left get nothing. */
hc_status hc_bisect(hc_scale *scale, int nranks, unsigned axes, hc_patches *out);

/* Appends the patches of a spec that gives none, and sets *nranks if it is 0. */
hc_status hc_cut(hc_scale *scale, int *nranks, hc_patches *out);

/* Sets every patch's rank. The default is runs of neighbouring patches with about equal weight. */
hc_status hc_place(hc_scale *scale, int nranks, hc_patches *patches);

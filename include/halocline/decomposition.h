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

/** How patches that were given or cut get their ranks. */
typedef enum {
  HC_PLACE_DEFAULT,     /**< Given patches keep their rank; cut ones go out in order. */
  HC_PLACE_ROUND_ROBIN, /**< Patch i goes to rank i % nranks, so that blocks share ranks. */
  HC_PLACE_BALANCED,    /**< The costliest patch first, each to the rank with the least so far. */
} hc_placement;

/** The cost of a box of one block's cells: finite, not negative, and the same on every rank. */
typedef double hc_cost_function(int block, const hc_box *box, void *context);

/** How to cut a topology. */
typedef struct {
  /** Alone: a balanced decomposition with little surface. 0 = as many as the patches need. */
  int nranks;
  /** Pieces of every block along each axis: 1 = never cut, 0 = choose. Ranks run along axis 0
   * first. With a placement, or with fewer ranks than pieces, 0 = 1. */
  int cuts[HC_MAX_DIM];
  int npatches; /**< Or exactly these patches, which may leave holes. */
  const hc_patch *patches;
  /** Or each block's own cuts: entry block * ndim + axis, 0 = 1. */
  const int *block_cuts;
  hc_placement placement;
  /** What is balanced; NULL = the number of cells. Where the library chooses the cuts, a box must
   * cost the sum of its parts. Called only during hc_decomp_new(). */
  hc_cost_function *cost;
  void *cost_context;
  /** Or the cost of each cell: an array for each block, packed with axis 0 fastest. */
  const double *const *cell_costs;
  /** Or the cost of each of the given patches, for HC_PLACE_BALANCED. */
  const double *patch_costs;
} hc_decomp_spec;

/** Checks and copies the spec. */
HC_NODISCARD hc_status hc_decomp_new(hc_topo *topo, const hc_decomp_spec *spec, hc_decomp **out);
/** The same patches on the same ranks, in the topology that hc_topo_extend() gives. Each spans
 * the new axes whole. */
HC_NODISCARD hc_status hc_decomp_extend(const hc_decomp *decomp, const hc_extension *extension,
                                        hc_decomp **out);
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
/** Patch i of hc_decomp_npatches(); for any other i, an empty one with block and rank -1. */
hc_patch hc_decomp_patch(const hc_decomp *decomp, int i);
/** How many patches a rank has. Unless it is NULL, *patches gets their indices in rising order, in
 * an array that lives as long as decomp. */
int hc_decomp_rank_patches(const hc_decomp *decomp, int rank, const int **patches);
/** The index of the patch that holds a cell; -1 in a hole or outside the block. */
int hc_decomp_owner(const hc_decomp *decomp, int block, const int64_t *cell);

HC_END_API
#endif

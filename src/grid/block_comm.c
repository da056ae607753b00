#include "geometry/decomposition.h"
#include "grid/grid.h"
#include "plan/setup.h"

#include <halocline/reduce.h>

/* Sets the entries of the ranks that own a part of the blocks to 1. */
static hc_status mark_ranks(const hc_grid *grid, int nblocks, const int *blocks, int *marks) {
  HC_REQUIRE(nblocks >= 0, "the number of blocks is %d", nblocks);
  HC_REQUIRE(blocks || !nblocks, "the blocks are NULL");
  for (int i = 0; i < nblocks; i++) {
    HC_REQUIRE(blocks[i] >= 0 && blocks[i] < grid->topo->nblocks,
               "there is no block %d among the %d", blocks[i], grid->topo->nblocks);
    hc_box cells = hc_block_box(grid->topo, blocks[i]);
    hc_search search = hc_patches_meeting(grid->decomp, blocks[i], &cells);
    for (int patch; (patch = hc_search_next(&search)) >= 0;)
      marks[grid->decomp->patches[patch].rank] = 1;
  }
  return HC_OK;
}

hc_status hc_grid_block_comm(hc_grid *grid, int nblocks, const int *blocks, hc_comm **out) {
  if (out) *out = NULL;
  HC_REQUIRE(grid, "%s: the grid is NULL", __func__);
  hc_context *context = grid->context;
  int *ranks = NULL, count = 0;
  hc_status status = out ? HC_ALLOC(ranks, context->size)
                         : hc_fail(HC_ERR_ARGUMENT, "the place for the result is NULL");
  if (status == HC_OK) status = mark_ranks(grid, nblocks, blocks, ranks);
  bool member = status == HC_OK && ranks[context->rank];
  uint64_t digest = 0;
  for (int rank = 0; status == HC_OK && rank < context->size; rank++)
    if (ranks[rank]) ranks[count++] = rank, digest = hc_mix(digest, rank);

  hc_fact fact = {"the blocks", (int64_t)digest, true};
  status = hc_agree_on(context, __func__, status, NULL, &fact, 1);
  if (status == HC_OK)
    status = hc_comm_subset(grid->comm, __func__, HC_OK, ranks, member ? count : 0, NULL, out);
  free(ranks);
  return hc_within(__func__, status);
}

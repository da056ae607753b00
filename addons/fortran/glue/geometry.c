/* Topologies, decompositions and grids. Here indices change between counting from 1 and from 0. */
#include "glue.h"

#include "grid/grid.h"

#include <limits.h>

static int ndim_of(const hc_topo *topo) { return hc_topo_describe(topo).ndim; }

hc_box hc_f_box_in(const int *lo, const int *hi) {
  hc_box box;
  for (int a = 0; a < HC_MAX_DIM; a++) box.lo[a] = lo[a] - INT64_C(1), box.hi[a] = hi[a];
  return box;
}

hc_f_box hc_f_box_out(hc_f_call *c, int ndim, hc_patch patch) {
  hc_f_box box = {.block = patch.block + 1, .rank = patch.rank};
  for (int a = 0; a < HC_MAX_DIM; a++) {
    (void)NEED(c, a >= ndim || patch.box.hi[a] < INT_MAX, "an index passes the largest integer");
    box.lo[a] = a < ndim ? (int)(patch.box.lo[a] + 1) : 1;
    box.hi[a] = a < ndim ? (int)patch.box.hi[a] : 1;
  }
  return box;
}

static int from_zero(int index) { return index > INT_MIN ? index - 1 : index; }

static hc_patch *patches_in(hc_f_call *c, const descriptor *boxes, int ndim) {
  int64_t count = hc_f_length(boxes);
  hc_patch *patches = boxes ? hc_f_scratch(c, count, sizeof *patches) : NULL;
  for (int64_t i = 0; patches && i < count; i++) {
    const hc_f_box *box = hc_f_item(boxes, i);
    patches[i] = (hc_patch){from_zero(box->block), box->rank, hc_f_box_in(box->lo, box->hi)};
    for (int a = ndim; a < HC_MAX_DIM; a++)
      (void)NEED(c, box->hi[a] <= box->lo[a], "box %lld has more than the %d axes of the topology",
                 (long long)i + 1, ndim);
  }
  return patches;
}

/* ---- Constructors of values ---- */

static int count_axes(hc_f_call *c, const char *what, const descriptor *list) {
  int64_t n = hc_f_length(list);
  return NEED(c, n <= HC_MAX_DIM, "%s has more than %d entries", what, HC_MAX_DIM) ? (int)n : 0;
}

/* The other axes get 1:0, which is all zero in C. */
static void take_bounds(hc_f_call *c, descriptor *lo, descriptor *hi, int *to_lo, int *to_hi) {
  for (int a = 0; a < HC_MAX_DIM; a++) to_lo[a] = 1, to_hi[a] = 0;
  int ndim = NEED(c, !lo == !hi, "give both lo and hi, or neither") ? count_axes(c, "lo", lo) : 0;
  hc_f_ints(c, "lo", lo, ndim, to_lo);
  hc_f_ints(c, "hi", hi, ndim, to_hi);
}

hc_f_box hc_f_make_box(descriptor *lo, descriptor *hi, const int *block, const int *rank) {
  hc_f_call *c = PLAIN_CALL;
  hc_f_box box = {.block = hc_f_or(block, 1), .rank = hc_f_or(rank, 0)};
  take_bounds(c, lo, hi, box.lo, box.hi);
  FINISH(c, HC_OK);
  return box;
}

hc_f_block hc_f_make_block(descriptor *cells, descriptor *periodic, descriptor *name) {
  hc_f_call *c = PLAIN_CALL;
  hc_f_block block = {count_axes(c, "cells", cells)};
  hc_f_ints(c, "cells", cells, block.ndim, block.cells);
  hc_f_flags(c, "periodic", periodic, block.ndim, block.periodic);
  hc_f_name(c, name, block.name);
  FINISH(c, HC_OK);
  return block;
}

hc_f_face hc_f_make_face(const int *block, const int *axis, const int *side, descriptor *lo,
                         descriptor *hi) {
  hc_f_call *c = PLAIN_CALL;
  hc_f_face face = {*block, *axis, *side};
  take_bounds(c, lo, hi, face.lo, face.hi);
  FINISH(c, HC_OK);
  return face;
}

hc_f_link hc_f_make_link(const hc_f_face *a, const hc_f_face *b, descriptor *transform) {
  hc_f_call *c = PLAIN_CALL;
  hc_f_link link = {*a, *b};
  hc_f_ints(c, "transform", transform, count_axes(c, "transform", transform), link.transform);
  FINISH(c, HC_OK);
  return link;
}

/* ---- Topologies ---- */

static hc_face face_in(const hc_f_face *face) {
  return (hc_face){from_zero(face->block), from_zero(face->axis), (hc_side)face->side,
                   hc_f_box_in(face->lo, face->hi)};
}

void hc_f_topo_new(descriptor *blocks, hc_topo **topo, descriptor *links, REPORT) {
  hc_f_call *c = REPORT_CALL;
  hc_topo_spec spec = {.nblocks = (int)hc_f_length(blocks), .nlinks = (int)hc_f_length(links)};
  hc_block *all_blocks = hc_f_scratch(c, spec.nblocks, sizeof *all_blocks);
  hc_link *all_links = hc_f_scratch(c, spec.nlinks, sizeof *all_links);
  for (int i = 0; all_blocks && i < spec.nblocks; i++) {
    const hc_f_block *block = hc_f_item(blocks, i);
    if (i == 0) spec.ndim = block->ndim;
    (void)NEED(c, block->ndim == spec.ndim, "block 1 has %d axes, but block %d has %d", spec.ndim,
               i + 1, block->ndim);
    all_blocks[i].name = *block->name ? block->name : NULL;
    for (int a = 0; a < HC_MAX_DIM; a++)
      all_blocks[i].cells[a] = block->cells[a], all_blocks[i].periodic[a] = block->periodic[a];
  }
  for (int i = 0; all_links && i < spec.nlinks; i++) {
    const hc_f_link *link = hc_f_item(links, i);
    all_links[i] = (hc_link){face_in(&link->a), face_in(&link->b)};
    for (int a = 0; a < HC_MAX_DIM; a++) all_links[i].transform[a] = link->transform[a];
  }
  spec.blocks = all_blocks;
  spec.links = all_links;
  *topo = NULL;
  FINISH(c, hc_topo_new(&spec, topo));
}

void hc_f_gallery_new(descriptor *name, hc_topo **topo, const int *size, REPORT) {
  hc_f_call *c = REPORT_CALL;
  const char *text = hc_f_text(c, name);
  *topo = NULL;
  FINISH(c, hc_gallery_new(text, hc_f_or(size, 0), topo));
}

int hc_f_topo_nblocks(hc_topo *const *topo) {
  hc_f_call *c = PLAIN_CALL;
  int count = NEED_HANDLE(c, topo) ? hc_topo_describe(*topo).nblocks : 0;
  FINISH(c, HC_OK);
  return count;
}

hc_f_box hc_f_topo_box(hc_topo *const *topo, const int *block) {
  hc_f_call *c = PLAIN_CALL;
  hc_topo_spec spec = NEED_HANDLE(c, topo) ? hc_topo_describe(*topo) : (hc_topo_spec){0};
  hc_patch whole = {from_zero(*block), HC_NO_RANK};
  if (NEED(c, *block >= 1 && *block <= spec.nblocks, "block is %d, not from 1 to %d", *block,
           spec.nblocks))
    for (int a = 0; a < spec.ndim; a++) whole.box.hi[a] = spec.blocks[whole.block].cells[a];
  hc_f_box box = hc_f_box_out(c, spec.ndim, whole);
  FINISH(c, HC_OK);
  return box;
}

/* ---- Decompositions ---- */

void hc_f_decomp_new(hc_topo *const *topo, hc_decomp **decomp, const int *nranks, descriptor *cuts,
                     descriptor *patches, const int *placement, descriptor *patch_costs, REPORT) {
  hc_f_call *c = REPORT_CALL;
  int ndim = NEED_HANDLE(c, topo) ? ndim_of(*topo) : 0;
  hc_decomp_spec spec = {.nranks = hc_f_or(nranks, 0),
                         .npatches = (int)hc_f_length(patches),
                         .placement = (hc_placement)hc_f_or(placement, HC_PLACE_DEFAULT)};
  hc_f_ints(c, "cuts", cuts, ndim, spec.cuts);
  spec.patches = patches_in(c, patches, ndim);
  spec.patch_costs = hc_f_packed(c, patch_costs);
  (void)NEED(c, !patch_costs || hc_f_length(patch_costs) == spec.npatches,
             "patch_costs needs an entry for each of the %d patches", spec.npatches);
  *decomp = NULL;
  FINISH(c, hc_decomp_new(*topo, &spec, decomp));
}

int hc_f_decomp_npatches(hc_decomp *const *decomp) {
  hc_f_call *c = PLAIN_CALL;
  int count = NEED_HANDLE(c, decomp) ? hc_decomp_npatches(*decomp) : 0;
  FINISH(c, HC_OK);
  return count;
}

hc_f_box hc_f_decomp_patch(hc_decomp *const *decomp, const int *patch) {
  hc_f_call *c = PLAIN_CALL;
  hc_f_box box = {0};
  int count = NEED_HANDLE(c, decomp) ? hc_decomp_npatches(*decomp) : 0;
  if (NEED(c, *patch >= 1 && *patch <= count, "patch is %d, not from 1 to %d", *patch, count))
    box = hc_f_box_out(c, ndim_of(hc_decomp_topo(*decomp)), hc_decomp_patch(*decomp, *patch - 1));
  FINISH(c, HC_OK);
  return box;
}

/* ---- Grids ---- */

void hc_f_grid_new(hc_comm *const *comm, hc_decomp *const *decomp, hc_grid **grid, REPORT) {
  hc_f_call *c = REPORT_CALL;
  (void)(NEED_HANDLE(c, comm) && NEED_HANDLE(c, decomp));
  hc_f_agree(c, *comm);
  *grid = NULL;
  FINISH(c, hc_grid_new(*comm, *decomp, grid));
}

void hc_f_grid_from_patches(hc_comm *const *comm, hc_topo *const *topo, descriptor *patches,
                            hc_grid **grid, REPORT) {
  hc_f_call *c = REPORT_CALL;
  bool sound = NEED_HANDLE(c, comm) && NEED_HANDLE(c, topo);
  hc_patch *mine = sound ? patches_in(c, patches, ndim_of(*topo)) : NULL;
  hc_f_agree(c, *comm);
  *grid = NULL;
  FINISH(c, hc_grid_from_patches(*comm, *topo, (int)hc_f_length(patches), mine, grid));
}

void hc_f_grid_block_comm(hc_grid *const *grid, descriptor *blocks, hc_comm **relative, REPORT) {
  hc_f_call *c = REPORT_CALL;
  int count = (int)hc_f_length(blocks), *list = hc_f_packed(c, blocks);
  for (int i = 0; list && i < count; i++) list[i] = from_zero(list[i]);
  (void)NEED_HANDLE(c, grid);
  hc_f_agree(c, *grid ? hc_grid_comm(*grid) : NULL);
  *relative = NULL;
  FINISH(c, hc_grid_block_comm(*grid, count, list, relative));
}

int hc_f_grid_npatches(hc_grid *const *grid) {
  hc_f_call *c = PLAIN_CALL;
  int count = NEED_HANDLE(c, grid) ? hc_grid_npatches(*grid) : 0;
  FINISH(c, HC_OK);
  return count;
}

hc_f_box hc_f_grid_patch(hc_grid *const *grid, const int *patch) {
  hc_f_call *c = PLAIN_CALL;
  int i = NEED_HANDLE(c, grid) ? hc_f_patch_index(c, *grid, patch) : 0;
  hc_f_box box = {0};
  if (c->status == HC_OK) box = hc_f_box_out(c, (*grid)->ndim, hc_grid_patch(*grid, i));
  FINISH(c, HC_OK);
  return box;
}

int hc_f_patch_index(hc_f_call *c, const hc_grid *grid, const int *patch) {
  int i = hc_f_or(patch, 1), count = grid->npatches;
  bool sound =
      NEED(c, patch || count <= 1, "this rank has %d patches: say which with patch=", count) &&
      NEED(c, i >= 1 && i <= count, "there is no patch %d among this rank's %d", i, count);
  return sound ? i - 1 : 0;
}

/* A block is sliced along its last axis wherever a patch ends, each slice likewise along the axis
 * before, and neighbouring slices with equal holes are joined. So equal sets give equal boxes. */
#include "catalogue.h"

typedef HC_LIST(int64_t) cut_list;

static int compare_cuts(const void *x, const void *y) {
  return hc_compare(*(const int64_t *)x, *(const int64_t *)y);
}

/* Where the box and the patches in it end along an axis, and how many cells the patches cover. */
static hc_status list_cuts(const hc_decomp *decomp, const hc_patch *part, int axis, cut_list *cuts,
                           int64_t *covered) {
  int ndim = decomp->topo->ndim;
  HC_TRY(HC_PUSH(cuts, part->box.hi[axis]));
  hc_search search = hc_patches_meeting(decomp, part->block, &part->box);
  for (int p; (p = hc_search_next(&search)) >= 0;) {
    hc_box both = hc_box_intersect(ndim, &part->box, &decomp->patches[p].box);
    *covered += hc_box_volume(ndim, &both);
    HC_TRY(HC_PUSH(cuts, both.lo[axis]));
    HC_TRY(HC_PUSH(cuts, both.hi[axis]));
  }
  qsort(cuts->items, cuts->count, sizeof *cuts->items, compare_cuts);
  return HC_OK;
}

/* One slice has the holes from `before` to `last`, and the next those from there on. Returns where
 * the holes of the last slice now start. */
static int64_t join_slices(hc_holes *holes, int64_t before, int64_t last, int axis) {
  int64_t count = holes->count - last;
  if (count != last - before) return last;
  for (int64_t i = 0; i < count; i++)
    if (!hc_box_equal(axis, &holes->items[before + i].box, &holes->items[last + i].box))
      return last;
  for (int64_t i = 0; i < count; i++)
    holes->items[before + i].box.hi[axis] = holes->items[last + i].box.hi[axis];
  holes->count = last;
  return before;
}

static hc_status find_in(const hc_decomp *decomp, hc_patch part, int axis, hc_holes *holes) {
  cut_list cuts = {0};
  int64_t covered = 0, before = holes->count;
  hc_status status = list_cuts(decomp, &part, (int)hc_max(axis, 0), &cuts, &covered);
  bool mixed = covered > 0 && covered < hc_box_volume(decomp->topo->ndim, &part.box);
  if (status == HC_OK && !covered) status = HC_PUSH(holes, part);
  for (int64_t i = 0; status == HC_OK && mixed && axis >= 0 && i < cuts.count; i++) {
    if (cuts.items[i] == part.box.lo[axis]) continue;
    int64_t last = holes->count;
    part.box.hi[axis] = cuts.items[i];
    status = find_in(decomp, part, axis - 1, holes);
    before = join_slices(holes, before, last, axis);
    part.box.lo[axis] = cuts.items[i];
  }
  free(cuts.items);
  return status;
}

hc_status hc_find_holes(const hc_decomp *decomp, hc_holes *holes) {
  const hc_topo *topo = decomp->topo;
  for (int b = 0; decomp->ncells < topo->ncells && b < topo->nblocks; b++)
    HC_TRY(find_in(decomp, (hc_patch){b, -1, hc_block_box(topo, b)}, topo->ndim - 1, holes));
  return HC_OK;
}

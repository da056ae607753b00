#include "grid/points.h"

hc_status hc_boxes_cut(int ndim, hc_boxes *boxes, int64_t first, const hc_box *hole) {
  for (int64_t i = boxes->count - 1; i >= first; i--) {
    if (!hc_box_meets(ndim, &boxes->items[i], hole)) continue;
    hc_box pieces[HC_MAX_PIECES];
    int count = hc_box_subtract(ndim, &boxes->items[i], hole, pieces);
    boxes->items[i] = boxes->items[--boxes->count];
    for (int p = 0; p < count; p++) HC_TRY(HC_PUSH(boxes, pieces[p]));
  }
  return HC_OK;
}

/* Along the nodal axes that are apart, a point goes with the first of its touching cells that some
 * patch has. They are numbered with a bit for each such axis, the lowest axis counting most. */
typedef struct {
  const hc_decomp *decomp;
  int ndim, napart, apart[HC_MAX_DIM];
  bool joined[HC_MAX_DIM], any_joined; /* the other nodal axes */
} ownership;

/* The points whose touching cell of that number lies in the box. */
static hc_box points_by_cell(const ownership *o, hc_box box, int cell) {
  for (int k = 0; k < o->napart; k++) {
    int below = !(cell >> (o->napart - 1 - k) & 1);
    box.lo[o->apart[k]] += below;
    box.hi[o->apart[k]] += below;
  }
  return box;
}

/* Takes from the boxes from `first` on the points whose touching cell of that number exists. */
static hc_status yield_to_cell(const ownership *o, const hc_patch *patch, int cell, hc_boxes *boxes,
                               int64_t first) {
  hc_box near = patch->box;
  for (int a = 0; a < o->ndim; a++) near.lo[a] -= o->joined[a], near.hi[a] += o->joined[a];
  for (int k = 0; k < o->napart; k++) near.lo[o->apart[k]]--, near.hi[o->apart[k]]++;
  hc_search search = hc_patches_meeting(o->decomp, patch->block, &near);
  for (int other; boxes->count > first && (other = hc_search_next(&search)) >= 0;) {
    hc_box taken = hc_points_of_cells(o->ndim, &o->decomp->patches[other].box, o->joined);
    taken = points_by_cell(o, taken, cell);
    HC_TRY(hc_boxes_cut(o->ndim, boxes, first, &taken));
  }
  return HC_OK;
}

static hc_status add_points(const ownership *o, int index, int cell, hc_boxes *out) {
  const hc_patch *patch = &o->decomp->patches[index];
  int64_t first = out->count;
  if (o->any_joined) HC_TRY(hc_owned_points(o->decomp, o->joined, index, out));
  else HC_TRY(HC_PUSH(out, patch->box));
  for (int64_t i = first; i < out->count; i++)
    out->items[i] = points_by_cell(o, out->items[i], cell);
  for (int earlier = 0; earlier < cell && out->count > first; earlier++)
    HC_TRY(yield_to_cell(o, patch, earlier, out, first));
  return HC_OK;
}

hc_status hc_points_once(const hc_decomp *decomp, const bool *nodal, const bool *apart, int patch,
                         hc_boxes *out) {
  ownership o = {.decomp = decomp, .ndim = decomp->topo->ndim};
  for (int a = 0; a < o.ndim; a++) {
    if (nodal[a] && apart[a]) o.apart[o.napart++] = a;
    else if (nodal[a]) o.joined[a] = o.any_joined = true;
  }
  out->count = 0;
  for (int cell = 0; cell < 1 << o.napart; cell++) HC_TRY(add_points(&o, patch, cell, out));
  return HC_OK;
}

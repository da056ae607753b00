#include "walk.h"

#include "geometry/box.h"

#include <string.h>

static hc_link way_back(const hc_link *link, int ndim) {
  hc_link back = {link->b, link->a};
  for (int a = 0; a < ndim; a++)
    back.transform[abs(link->transform[a]) - 1] = link->transform[a] < 0 ? -a - 1 : a + 1;
  return back;
}

static int by_block(const void *x, const void *y) {
  return ((const hc_link *)x)->a.block - ((const hc_link *)y)->a.block;
}

hc_status walker_init(walker *w, const hc_topo *topo) {
  hc_topo_spec spec = w->spec = hc_topo_describe(topo);
  HC_TRY(HC_ALLOC(w->first_cell, spec.nblocks + 1));
  HC_TRY(HC_ALLOC(w->first_exit, spec.nblocks + 1));
  HC_TRY(HC_ALLOC(w->exits, 2 * spec.nlinks));
  for (int i = 0; i < spec.nlinks; i++) {
    hc_link link = spec.links[i];
    link.transform[link.a.axis] = (link.a.side == link.b.side ? -1 : 1) * (link.b.axis + 1);
    w->exits[2 * i] = link;
    w->exits[2 * i + 1] = way_back(&link, spec.ndim);
    w->first_exit[link.a.block + 1]++;
    w->first_exit[link.b.block + 1]++;
  }
  qsort(w->exits, 2 * (size_t)spec.nlinks, sizeof *w->exits, by_block);
  for (int b = 0; b < spec.nblocks; b++) {
    hc_box cells = hc_box_of_cells(spec.ndim, spec.blocks[b].cells);
    w->first_cell[b + 1] = w->first_cell[b] + hc_box_volume(spec.ndim, &cells);
    w->first_exit[b + 1] += w->first_exit[b];
  }
  return HC_OK;
}

void walker_free(walker *w) {
  free(w->first_cell);
  free(w->first_exit);
  free(w->exits);
}

/* A walk under way: its cell, and the steps that it has left along each axis of that block. */
typedef struct {
  int block;
  int64_t cell[HC_MAX_DIM], left[HC_MAX_DIM];
} walk;

static const hc_link *find_exit(const walker *w, const walk *at, int axis, hc_side side) {
  for (int i = w->first_exit[at->block]; i < w->first_exit[at->block + 1]; i++) {
    hc_face face = w->exits[i].a;
    if (face.axis != axis || face.side != side) continue;
    face.range.lo[axis] = 0;
    face.range.hi[axis] = INT64_MAX;
    if (hc_box_contains_point(w->spec.ndim, &face.range, at->cell)) return &w->exits[i];
  }
  return NULL;
}

static walk cross(const walker *w, const walk *at, const hc_link *link) {
  walk there = {link->b.block};
  for (int a = 0; a < w->spec.ndim; a++) {
    int b = abs(link->transform[a]) - 1;
    bool forwards = link->transform[a] > 0;
    int64_t along = at->cell[a] - link->a.range.lo[a];
    there.cell[b] = forwards ? link->b.range.lo[b] + along : link->b.range.hi[b] - 1 - along;
    there.left[b] = forwards ? at->left[a] : -at->left[a];
  }
  there.cell[link->b.axis] =
      link->b.side == HC_LOW ? 0 : w->spec.blocks[there.block].cells[link->b.axis] - 1;
  return there;
}

/* Takes all the steps along one axis; false at a wall. */
static bool finish_axis(const walker *w, walk *at, int axis) {
  while (at->left[axis]) {
    const hc_block *block = &w->spec.blocks[at->block];
    int64_t step = at->left[axis] > 0 ? 1 : -1, next = at->cell[axis] + step,
            n = block->cells[axis];
    at->left[axis] -= step;
    if ((next >= 0 && next < n) || block->periodic[axis]) {
      at->cell[axis] = (next + n) % n;
      continue;
    }
    const hc_link *link = find_exit(w, at, axis, step > 0 ? HC_HIGH : HC_LOW);
    if (!link) return false;
    *at = cross(w, at, link);
    axis = link->b.axis;
  }
  return true;
}

typedef struct {
  int64_t cell; /* where the walks end; a kind if none has, or if they differ */
  bool behind_wall;
} outcome;

static void walk_every_order(const walker *w, const walk *at, outcome *result) {
  int axes_left = 0;
  for (int a = 0; a < w->spec.ndim; a++) axes_left += at->left[a] != 0;
  for (int a = 0; a < w->spec.ndim; a++) {
    if (!at->left[a]) continue;
    walk next = *at;
    if (finish_axis(w, &next, a)) walk_every_order(w, &next, result);
    else if (axes_left == 1) result->behind_wall = true;
  }
  if (axes_left) return;
  int64_t number = 0;
  for (int a = w->spec.ndim - 1; a >= 0; a--)
    number = number * w->spec.blocks[at->block].cells[a] + at->cell[a];
  number += w->first_cell[at->block];
  result->cell = result->cell == BOUNDARY_GHOST || result->cell == number ? number : SINGULAR_GHOST;
}

int64_t walker_cell(const walker *w, int block, const int64_t *point) {
  walk start = {block};
  for (int a = 0; a < w->spec.ndim; a++) {
    start.cell[a] = hc_max(0, hc_min(point[a], w->spec.blocks[block].cells[a] - 1));
    start.left[a] = point[a] - start.cell[a];
  }
  outcome result = {BOUNDARY_GHOST};
  walk_every_order(w, &start, &result);
  if (result.cell < 0) return result.cell;
  for (int a = 0; a < w->spec.ndim; a++) {
    if (!start.left[a]) continue;
    int64_t nearer[HC_MAX_DIM];
    memcpy(nearer, point, w->spec.ndim * sizeof *point);
    nearer[a] = start.cell[a];
    if (walker_cell(w, block, nearer) == SINGULAR_GHOST) return SINGULAR_GHOST;
  }
  return result.behind_wall ? BOUNDARY_GHOST : result.cell;
}

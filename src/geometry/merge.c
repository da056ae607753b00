/* Undoes the cuts that turned out to separate nothing, since each box becomes a copy loop. */
#include "geometry/survey.h"

/* Orders by everything but the box and the wall's range. */
static int by_fate(const void *left, const void *right) {
  const hc_feed *x = left, *y = right;
  int order = hc_compare(x->from, y->from);
  if (!order) order = hc_compare(x->kind, y->kind);
  if (!order) order = hc_compare(x->vanishing, y->vanishing);
  if (!order) order = hc_compare(x->face.block, y->face.block);
  if (!order) order = hc_compare(x->face.axis, y->face.axis);
  if (!order) order = hc_compare(x->face.side, y->face.side);
  for (int a = HC_MAX_DIM - 1; a >= 0 && !order; a--) {
    order = hc_compare(y->map.offset[a], x->map.offset[a]);
    if (!order) order = hc_compare(x->map.axis[a], y->map.axis[a]);
    if (!order) order = hc_compare(x->map.sign[a], y->map.sign[a]);
  }
  return order;
}

static int by_other_axes(const hc_box *x, const hc_box *y, int axis) {
  int order = 0;
  for (int a = HC_MAX_DIM - 1; a >= 0 && !order; a--) {
    if (a == axis) continue;
    order = hc_compare(x->lo[a], y->lo[a]);
    if (!order) order = hc_compare(x->hi[a], y->hi[a]);
  }
  return order;
}

static int in_rows(const void *left, const void *right, void *along) {
  const hc_box *x = &((const hc_feed *)left)->box, *y = &((const hc_feed *)right)->box;
  int axis = *(int *)along, order = by_other_axes(x, y, axis);
  return order ? order : hc_compare(x->lo[axis], y->lo[axis]);
}

static int64_t merge_along(int ndim, hc_feed *feeds, int64_t count, int axis) {
  qsort_r(feeds, (size_t)count, sizeof *feeds, in_rows, &axis);
  hc_feed *last = feeds;
  for (const hc_feed *next = feeds + 1; next < feeds + count; next++) {
    if (last->box.hi[axis] != next->box.lo[axis] || by_other_axes(&last->box, &next->box, axis)) {
      if (++last != next) *last = *next;
      continue;
    }
    last->box.hi[axis] = next->box.hi[axis];
    last->face.range = hc_box_hull(ndim, &last->face.range, &next->face.range);
  }
  return last + 1 - feeds;
}

/* Goes round the axes until none of them joins anything. */
static int64_t merge_alike(int ndim, hc_feed *feeds, int64_t count) {
  for (int axis = 0, idle = 0; count > 1 && idle < ndim; axis = (axis + 1) % ndim) {
    int64_t left = merge_along(ndim, feeds, count, axis);
    idle = left < count ? 1 : idle + 1;
    count = left;
  }
  return count;
}

int64_t hc_merge_feeds(int ndim, hc_feed *feeds, int64_t count) {
  qsort(feeds, (size_t)count, sizeof *feeds, by_fate);
  int64_t kept = 0;
  for (int64_t first = 0, end = 0; first < count; first = end) {
    while (++end < count && by_fate(&feeds[first], &feeds[end]) == 0) continue;
    int64_t left = merge_alike(ndim, feeds + first, end - first);
    for (int64_t i = 0; i < left && kept < first; i++) feeds[kept + i] = feeds[first + i];
    kept += left;
  }
  return kept;
}

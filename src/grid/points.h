/* Which patch speaks for a nodal point that several hold. */
#pragma once

#include "geometry/decomposition.h"
#include "geometry/feeds.h"

static inline hc_box hc_points_of_cells(int ndim, const hc_box *cells, const bool *nodal) {
  hc_box points = *cells;
  for (int a = 0; a < ndim; a++) points.hi[a] += nodal[a];
  return points;
}

/* The cells that touch a box of points, of which some may lie outside the block. */
static inline hc_box hc_cells_touching(int ndim, const hc_box *points, const bool *nodal) {
  hc_box cells = *points;
  for (int a = 0; a < ndim; a++) cells.lo[a] -= nodal[a];
  return cells;
}

/* Takes the hole out of the boxes from `first` on, whose order changes. */
hc_status hc_boxes_cut(int ndim, hc_boxes *boxes, int64_t first, const hc_box *hole);

/* Replaces the list by disjoint boxes of the points that a patch owns, if links along the axes
 * `apart` are taken not to join points. So with all axes apart, each index of a block falls to one
 * patch, which is the owner's wherever the owner has that index. */
HC_EXPORT hc_status hc_points_once(const hc_decomp *decomp, const bool *nodal, const bool *apart,
                                   int patch, hc_boxes *out);

/* Which points feed which ghosts: the ghost rule, worked on boxes. The cost goes by neighbours,
 * never by cells or ranks. A patch past the limits in survey.h gives HC_ERR_UNSUPPORTED, perhaps on
 * some ranks only. After any failure the list may have grown, and is still the caller's to free. */
#pragma once

#include "base/alloc.h"

#include <halocline/decomposition.h>

/* The points that a field has, and the ghosts round a patch that it wants. */
typedef struct {
  int lo[HC_MAX_DIM], hi[HC_MAX_DIM]; /* widths, in the receiving block's axes */
  bool nodal[HC_MAX_DIM];
  bool faces_only;
} hc_stencil;

typedef enum { HC_FEED_FILLED, HC_FEED_BOUNDARY, HC_FEED_SINGULAR, HC_FEED_HOLE } hc_feed_kind;

/* A box of ghosts, or of non-owning copies, that all fare alike. */
typedef struct {
  hc_feed_kind kind;
  int to;     /* the patch that has them, as an index into the decomposition */
  hc_box box; /* in the indices of that patch's block */
  /* If filled: the owner's patch, and the map from these points to the owner's points. A component
   * along axis a comes from the one along map.axis[a], times map.sign[a]. The owner's points are
   * nodal along map.axis[a] if these are along a, which the caller must check that it has. */
  int from;
  hc_transform map;
  /* If filled: a bit for each axis a along which links map a component at these points to its own
   * negative. Owners with such a bit appear too, fed by themselves through the identity. */
  unsigned vanishing;
  hc_face face; /* if boundary: where the walk stopped */
} hc_feed;

typedef HC_LIST(hc_feed) hc_feeds;

/* Appends disjoint boxes of every kind that cover a patch's ghosts and non-owning copies. */
HC_EXPORT hc_status hc_feeds_of_patch(const hc_decomp *decomp, const hc_stencil *stencil, int patch,
                                      hc_feeds *out);

/* Appends the filled feeds that have either end on this rank. Those between two ranks are the same
 * boxes in the same order on both. */
HC_EXPORT hc_status hc_feeds_of_rank(const hc_decomp *decomp, const hc_stencil *stencil, int rank,
                                     hc_feeds *out);

typedef HC_LIST(hc_box) hc_boxes;

/* Appends disjoint boxes that cover the points that a patch owns. */
HC_EXPORT hc_status hc_owned_points(const hc_decomp *decomp, const bool *nodal, int patch,
                                    hc_boxes *out);

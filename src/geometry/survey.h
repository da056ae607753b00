/* How the ghost rule gets from points to boxes. A survey applies the rule to the first point of a
 * box. Whenever an answer would not hold for the whole box, it cuts off the part where it does not
 * and sets that aside for later. So the code reads as if it handled one point, and what is left of
 * the box at the end fares like that point. */
#pragma once

#include "geometry/decomposition.h"
#include "geometry/feeds.h"

/* The most work for one patch. A step is about one move of one box across one face; each axis past
 * the fourth doubles the number allowed. */
enum { HC_MAX_STEPS = 1 << 22, HC_MAX_BOXES = 1 << 18 };

/* Where a walk or a chain of links has taken the box. */
typedef struct {
  int block;
  unsigned below;   /* the nodal axes along which a walk follows the cell below its point */
  hc_transform map; /* from the cells of the box's block, continued past its faces */
} hc_place;

typedef HC_LIST(hc_place) hc_places;

/* A copy of the box's points, as a candidate for their owner. */
typedef struct {
  hc_place place;
  unsigned vanishing;
} hc_claim;

typedef struct {
  const hc_topo *topo;
  int ndim, block;
  unsigned nodal;
  hc_box box;
  hc_boxes aside;
  int64_t steps;
  hc_status status; /* once this is a failure, answers mean nothing and all loops end */
  hc_places walks, copies;
  HC_LIST(hc_claim) claims;
} hc_survey;

/* One index somewhere else, as sign * p[axis] + offset for the points p of the box. */
typedef struct {
  int axis, sign; /* the sign is 0 along an axis that has not been walked yet */
  int64_t offset;
} hc_line;

/* The indices of the box's image, by the axes of the block where it lies. */
typedef struct {
  hc_line along[HC_MAX_DIM];
  unsigned nodal;
} hc_trace;

static inline bool hc_survey_ok(const hc_survey *s) { return s->status == HC_OK; }

#define HC_SURVEY_PUSH(s, list, ...)                                                               \
  (void)(HC_PUSH(list, __VA_ARGS__) == HC_OK || ((s)->status = HC_ERR_MEMORY))

/* ---- survey.c ---- */

void hc_survey_free(hc_survey *s);
/* Counts work, and says whether the survey may go on. */
bool hc_survey_spend(hc_survey *s, int64_t steps);
/* Says whether the survey may go on, if the patch takes at least that many boxes. */
bool hc_survey_allows(hc_survey *s, int64_t boxes);

/* The box's points, or the cells that a walk follows. Along the axes in `unwalked` they stay at
 * the nearest index of the box's own block. */
hc_trace hc_trace_points(const hc_survey *s, const hc_place *place, unsigned unwalked);
hc_trace hc_trace_cells(const hc_survey *s, const hc_place *place, unsigned unwalked);
hc_box hc_trace_box(const hc_survey *s, const hc_trace *trace);

/* These questions cut the box until the answer holds for all of it. */
bool hc_survey_below(hc_survey *s, const hc_line *line, int64_t bound);
/* Whether the trace lies level with that part of a face, the rim included along nodal axes. */
bool hc_survey_faces(hc_survey *s, const hc_trace *trace, const hc_face *face);
/* Orders the points at two places by block, index and nodal axes: -1, 0 or 1. */
int hc_survey_compare(hc_survey *s, const hc_place *x, const hc_place *y, unsigned unwalked);

static inline int64_t hc_line_first(const hc_survey *s, const hc_line *line) {
  return line->sign * s->box.lo[line->axis] + line->offset;
}

static inline bool hc_same_way(int ndim, const hc_place *x, const hc_place *y) {
  return x->block == y->block && hc_transform_equal(ndim, &x->map, &y->map);
}

static inline void hc_place_cross(int ndim, hc_place *place, const hc_join *join) {
  place->block = join->to.block;
  place->map = hc_transform_compose(ndim, &place->map, &join->map);
}

static inline hc_box hc_box_hull(int ndim, const hc_box *x, const hc_box *y) {
  hc_box hull = {0};
  for (int a = 0; a < ndim; a++) {
    hull.lo[a] = hc_min(x->lo[a], y->lo[a]);
    hull.hi[a] = hc_max(x->hi[a], y->hi[a]);
  }
  return hull;
}

/* ---- copies.c ---- */

/* As hc_survey_compare, and then by orientation, of which the identity is the least. */
bool hc_place_precedes(hc_survey *s, const hc_place *x, const hc_place *y, unsigned unwalked);
/* The least place to which any chain of links takes the points at this one. */
hc_place hc_least_copy(hc_survey *s, const hc_place *place, unsigned unwalked);
/* Sets s->claims to the distinct copies of the points, least first: all, or only the first. */
void hc_list_claims(hc_survey *s, const hc_place *place, bool all);

/* ---- walks.c ---- */

typedef struct {
  hc_feed_kind kind; /* never a hole: patches play no part */
  hc_place end;      /* if filled */
  hc_face wall;      /* if boundary */
} hc_verdict;

hc_verdict hc_walk_to_box(hc_survey *s);

/* ---- merge.c ---- */

/* Joins boxes of one patch that fare alike and returns how many are left. The result for each
 * source, and its order, depend only on that source's boxes. */
int64_t hc_merge_feeds(int ndim, hc_feed *feeds, int64_t count);

/* ---- reach.c ---- */

typedef HC_LIST(int) hc_patch_list;

/* Lists in rising order a rank's patches, all that they feed, and perhaps a few more. */
hc_status hc_patches_in_reach(const hc_decomp *decomp, const hc_stencil *stencil, int rank,
                              hc_patch_list *out);

/* The walks to a ghost, in every order of the axes. Walks that have finished the same set of axes
 * and agree go on as one, so seven axes make 128 sets and not 5,040 orders. The walks over a set
 * are also those to the ghost moved into the block along the other axes, which the rule asks for.
 */
#include "geometry/survey.h"

typedef struct {
  int64_t first, end; /* in the survey's walks */
  bool singular;
} stage;

typedef struct {
  hc_survey *s;
  unsigned outside;              /* the axes along which the box lies beyond its block */
  stage stages[1 << HC_MAX_DIM]; /* by the set of finished axes */
  int unfinished; /* the fewest axes that a dropped walk had left; 0 if none was dropped */
  hc_face wall;   /* the least face at which such a walk stopped */
} journey;

/* Starts a walk for each cell that touches the point and lies nearest the block. */
static void set_out(journey *j) {
  hc_survey *s = j->s;
  unsigned below = 0, either = 0;
  j->outside = 0;
  for (int a = 0; a < s->ndim; a++) {
    hc_line index = {a, 1, 0};
    int64_t points = s->topo->blocks[s->block].cells[a] + (s->nodal >> a & 1);
    if (hc_survey_below(s, &index, 0) || !hc_survey_below(s, &index, points)) j->outside |= 1U << a;
  }
  for (int a = 0; a < s->ndim && j->outside; a++) {
    hc_line index = {a, 1, 0};
    if (!(s->nodal >> a & 1) || hc_survey_below(s, &index, 1)) continue;
    if (hc_survey_below(s, &index, s->topo->blocks[s->block].cells[a])) either |= 1U << a;
    else below |= 1U << a;
  }
  s->walks.count = 0;
  unsigned choice = 0;
  do {
    HC_SURVEY_PUSH(s, &s->walks, (hc_place){s->block, below | choice, hc_transform_identity()});
    choice = (choice - either) & either;
  } while (choice);
  j->stages[0] = (stage){.end = s->walks.count};
  j->unfinished = 0;
}

/* The join by which the cells leave through a face, or NULL at a wall. */
static const hc_join *way_out(hc_survey *s, const hc_trace *cells, int block, int axis,
                              hc_side side) {
  int64_t first[HC_MAX_DIM] = {0};
  for (int b = 0; b < s->ndim; b++) first[b] = hc_line_first(s, &cells->along[b]);
  const hc_join *join = hc_join_at(s->topo, block, axis, side, first);
  if (join) return hc_survey_faces(s, cells, &join->from) ? join : NULL;
  for (;;) { /* cuts off whatever else of the box would get through */
    hc_box image = hc_trace_box(s, cells);
    hc_search search = hc_joins_meeting(s->topo, block, axis, side, &image);
    int other = hc_search_next(&search);
    if (other < 0) return NULL;
    hc_survey_faces(s, cells, &s->topo->joins[other].from);
  }
}

static void note_wall(journey *j, hc_face wall, int unfinished) {
  const hc_topo *topo = j->s->topo;
  int order = j->unfinished ? unfinished - j->unfinished : -1;
  if (order == 0)
    order = hc_face_index(topo, wall.block, wall.axis, wall.side) -
            hc_face_index(topo, j->wall.block, j->wall.axis, j->wall.side);
  if (order > 0) return;
  int64_t layer = wall.side == HC_LOW ? 0 : topo->blocks[wall.block].cells[wall.axis] - 1;
  wall.range.lo[wall.axis] = layer;
  wall.range.hi[wall.axis] = layer + 1;
  if (order == 0) wall.range = hc_box_hull(topo->ndim, &wall.range, &j->wall.range);
  j->wall = wall;
  j->unfinished = unfinished;
}

/* Takes a walk to the end of axis a, with `unwalked` still to come. False if it is dropped. */
static bool walk_along(journey *j, hc_place *walk, int a, unsigned unwalked) {
  hc_survey *s = j->s;
  while (hc_survey_spend(s, 1)) {
    int axis = walk->map.axis[a];
    hc_side side = (s->box.lo[a] < 0) == (walk->map.sign[a] > 0) ? HC_LOW : HC_HIGH;
    int64_t bound = side == HC_LOW ? 0 : s->topo->blocks[walk->block].cells[axis];
    hc_trace cells = hc_trace_cells(s, walk, unwalked);
    if (hc_survey_below(s, &cells.along[axis], bound) != (side == HC_LOW)) return true;
    const hc_join *join = way_out(s, &cells, walk->block, axis, side);
    if (!join) {
      hc_face wall = {walk->block, axis, side, hc_trace_box(s, &cells)};
      note_wall(j, wall, 1 + __builtin_popcount(unwalked));
      return false;
    }
    hc_place_cross(s->ndim, walk, join);
  }
  return false;
}

static bool is_listed(hc_survey *s, int64_t first, const hc_place *walk) {
  s->steps += (s->walks.count - first) / 32;
  for (const hc_place *w = s->walks.items + first; w < s->walks.items + s->walks.count; w++)
    if (w->below == walk->below && hc_same_way(s->ndim, w, walk)) return true;
  return false;
}

/* Whether the walks of a stage, which has some, reach one point. If so, `end` is their best way. */
static bool agree(hc_survey *s, const stage *now, unsigned unwalked, hc_place *end) {
  const hc_place *walks = s->walks.items, *first = &walks[now->first];
  bool compared = false;
  *end = *first;
  for (int64_t i = now->first + 1; i < now->end && hc_survey_ok(s); i++) {
    if (hc_same_way(s->ndim, &walks[i], first)) continue;
    if (!compared) *end = hc_least_copy(s, first, unwalked);
    compared = true;
    hc_place other = hc_least_copy(s, &walks[i], unwalked);
    if (hc_survey_compare(s, &other, end, unwalked) != 0) return false;
    if (hc_place_precedes(s, &other, end, unwalked)) *end = other;
  }
  return true;
}

/* Extends the walks over each set that lacks one of these axes. */
static void finish_axes(journey *j, unsigned axes, hc_place *end) {
  hc_survey *s = j->s;
  unsigned unwalked = j->outside & ~axes;
  stage now = {.first = s->walks.count};
  for (int a = 0; a < s->ndim; a++) {
    if (!(axes >> a & 1)) continue;
    const stage *before = &j->stages[axes & ~(1U << a)];
    now.singular |= before->singular;
    for (int64_t i = before->first; i < before->end; i++) {
      hc_place walk = s->walks.items[i];
      if (walk_along(j, &walk, a, unwalked) && !is_listed(s, now.first, &walk))
        HC_SURVEY_PUSH(s, &s->walks, walk);
    }
  }
  now.end = s->walks.count;
  now.singular = now.end > now.first && (now.singular || !agree(s, &now, unwalked, end));
  j->stages[axes] = now;
}

static hc_verdict walk_every_order(hc_survey *s) {
  hc_verdict verdict = {.end = {.block = s->block, .map = hc_transform_identity()}};
  journey j; /* not zeroed: most boxes use a few of its stages */
  j.s = s;
  j.wall = verdict.wall;
  set_out(&j);
  for (unsigned axes = 0; (axes = (axes - j.outside) & j.outside);)
    finish_axes(&j, axes, &verdict.end);
  const stage *last = &j.stages[j.outside];
  verdict.wall = j.wall;
  if (last->singular) verdict.kind = HC_FEED_SINGULAR;
  else if (last->end == last->first || j.unfinished == 1) verdict.kind = HC_FEED_BOUNDARY;
  return verdict;
}

hc_verdict hc_walk_to_box(hc_survey *s) {
  int64_t cuts = s->aside.count;
  hc_verdict verdict = walk_every_order(s);
  /* A wall's range may have been noted before the box's last cut. */
  return verdict.kind == HC_FEED_BOUNDARY && s->aside.count > cuts ? walk_every_order(s) : verdict;
}

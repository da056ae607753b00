/* The copies of a nodal or staggered point: wherever chains of links take it. A chain may bring a
 * point back turned, so one copy can stand in the list several times. */
#include "geometry/survey.h"

static void add_copy(hc_survey *s, const hc_place *copy) {
  if (!hc_survey_spend(s, 1 + s->copies.count / 16)) return;
  for (int64_t i = s->copies.count - 1; i >= 0; i--)
    if (hc_same_way(s->ndim, copy, &s->copies.items[i])) return;
  HC_SURVEY_PUSH(s, &s->copies, *copy);
}

static void cross_face(hc_survey *s, const hc_place *place, const hc_trace *points, int axis,
                       hc_side side) {
  int njoins;
  hc_joins_of_face(s->topo, place->block, axis, side, &njoins);
  if (njoins == 0) return;
  int64_t bound = side == HC_LOW ? 1 : s->topo->blocks[place->block].cells[axis];
  if (hc_survey_below(s, &points->along[axis], bound) != (side == HC_LOW)) return;

  hc_box touching = hc_trace_box(s, points);
  for (int b = 0; b < s->ndim; b++) touching.lo[b] -= points->nodal >> b & 1;
  hc_search search = hc_joins_meeting(s->topo, place->block, axis, side, &touching);
  for (int i; (i = hc_search_next(&search)) >= 0;) {
    const hc_join *join = &s->topo->joins[i];
    if (!hc_survey_faces(s, points, &join->from)) continue;
    hc_place copy = *place;
    hc_place_cross(s->ndim, &copy, join);
    add_copy(s, &copy);
  }
}

static void find_copies(hc_survey *s, const hc_place *start, unsigned unwalked) {
  s->copies.count = 0;
  add_copy(s, start);
  for (int64_t i = 0; s->nodal && i < s->copies.count && hc_survey_ok(s); i++) {
    hc_place place = s->copies.items[i];
    hc_trace points = hc_trace_points(s, &place, unwalked);
    for (int b = 0; b < s->ndim; b++) {
      if (!(points.nodal >> b & 1)) continue;
      cross_face(s, &place, &points, b, HC_LOW);
      cross_face(s, &place, &points, b, HC_HIGH);
    }
  }
}

bool hc_place_precedes(hc_survey *s, const hc_place *x, const hc_place *y, unsigned unwalked) {
  int order = hc_survey_compare(s, x, y, unwalked);
  for (int a = 0; a < s->ndim && !order; a++) {
    order = x->map.axis[a] - y->map.axis[a];
    if (!order) order = y->map.sign[a] - x->map.sign[a];
  }
  return order < 0;
}

static hc_place least_listed(hc_survey *s, unsigned unwalked) {
  const hc_place *least = s->copies.items;
  for (int64_t i = 1; i < s->copies.count; i++)
    if (hc_place_precedes(s, &s->copies.items[i], least, unwalked)) least = &s->copies.items[i];
  return *least;
}

hc_place hc_least_copy(hc_survey *s, const hc_place *place, unsigned unwalked) {
  find_copies(s, place, unwalked);
  return hc_survey_ok(s) ? least_listed(s, unwalked) : *place;
}

/* Takes the least point off the list, in all its orientations. */
static hc_claim take_least(hc_survey *s) {
  hc_claim claim = {.place = least_listed(s, 0)};
  const hc_transform *map = &claim.place.map;
  int64_t kept = 0;
  for (int64_t i = 0; i < s->copies.count; i++) {
    const hc_place *copy = &s->copies.items[i];
    if (hc_same_way(s->ndim, copy, &claim.place)) continue;
    if (hc_survey_compare(s, copy, &claim.place, 0) != 0) {
      s->copies.items[kept++] = *copy;
      continue;
    }
    for (int a = 0; a < s->ndim; a++)
      if (copy->map.axis[a] == map->axis[a] && copy->map.sign[a] != map->sign[a])
        claim.vanishing |= 1U << a;
  }
  s->copies.count = kept;
  return claim;
}

void hc_list_claims(hc_survey *s, const hc_place *place, bool all) {
  find_copies(s, place, 0);
  s->claims.count = 0;
  while (s->copies.count && (all || !s->claims.count) && hc_survey_spend(s, 1)) {
    hc_claim claim = take_least(s);
    HC_SURVEY_PUSH(s, &s->claims, claim);
  }
}

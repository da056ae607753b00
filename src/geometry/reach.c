/* Whom a patch may feed. Only the receiver's end of a feed is ever worked out, which is why both
 * ends get the same boxes; so a sender needs a short list that holds all its receivers. */
#include "geometry/survey.h"

typedef struct {
  int block;
  hc_box box;
} area;

typedef HC_LIST(area) areas;

typedef struct {
  const hc_decomp *decomp;
  hc_survey survey; /* for its limit and status */
  int reach[HC_MAX_DIM];
  areas copies;  /* the patch and its images on other faces, as closed boxes of nodes */
  areas flooded; /* cells, not clipped to their blocks */
} search;

/* Widths count along the receiver's axes, so axes that links may pair get the greater one. */
static void set_reach(const hc_topo *topo, const hc_stencil *stencil, bool nodal, int *reach) {
  bool uneven = false;
  for (int a = 0; a < topo->ndim; a++) {
    reach[a] = (int)hc_min(hc_max(stencil->lo[a], stencil->hi[a]) + nodal, INT32_MAX);
    uneven |= reach[a] != reach[0];
  }
  while (uneven) {
    uneven = false;
    for (const hc_join *join = topo->joins; join < topo->joins + topo->njoins; join++)
      for (int a = 0; a < topo->ndim; a++) {
        if (reach[a] >= reach[join->map.axis[a]]) continue;
        reach[a] = reach[join->map.axis[a]];
        uneven = true;
      }
  }
}

static void add_area(search *s, areas *list, int block, const hc_box *box) {
  if (!hc_survey_spend(&s->survey, 1 + list->count / 32)) return;
  for (const area *old = list->items; old < list->items + list->count; old++)
    if (old->block == block && hc_box_contains(s->survey.ndim, &old->box, box)) return;
  HC_SURVEY_PUSH(&s->survey, list, (area){block, *box});
}

/* Adds the images of the nodes, from lo to hi inclusive, that lie on a face. */
static void add_copies(search *s, const area *nodes, int axis, hc_side side) {
  const hc_topo *topo = s->decomp->topo;
  int64_t plane = side == HC_LOW ? 0 : topo->blocks[nodes->block].cells[axis];
  if ((side == HC_LOW ? nodes->box.lo : nodes->box.hi)[axis] != plane) return;
  hc_box touching = nodes->box;
  for (int a = 0; a < topo->ndim; a++) touching.lo[a]--, touching.hi[a]++;
  hc_search joins = hc_joins_meeting(topo, nodes->block, axis, side, &touching);
  for (int i; (i = hc_search_next(&joins)) >= 0;) {
    const hc_join *join = &topo->joins[i];
    hc_box shared = hc_box_intersect(topo->ndim, &nodes->box, &join->from.range);
    shared.lo[axis] = shared.hi[axis] = plane;
    shared = hc_transform_box(topo->ndim, &join->map, &shared);
    add_area(s, &s->copies, join->to.block, &shared);
  }
}

/* Adds the images of the cells that lie beyond a face. */
static void add_overflow(search *s, const area *cells, int axis, hc_side side) {
  const hc_topo *topo = s->decomp->topo;
  hc_box beyond = cells->box;
  if (side == HC_LOW) beyond.hi[axis] = 0;
  else beyond.lo[axis] = topo->blocks[cells->block].cells[axis];
  if (hc_box_extent(&beyond, axis) <= 0) return;
  hc_search joins = hc_joins_meeting(topo, cells->block, axis, side, &beyond);
  for (int i; (i = hc_search_next(&joins)) >= 0;) {
    hc_box image = hc_transform_box(topo->ndim, &topo->joins[i].map, &beyond);
    add_area(s, &s->flooded, topo->joins[i].to.block, &image);
  }
}

static void spread(search *s, areas *list, void (*across)(search *, const area *, int, hc_side)) {
  for (int64_t i = 0; i < list->count && hc_survey_ok(&s->survey); i++) {
    area next = list->items[i];
    for (int axis = 0; axis < s->survey.ndim; axis++) {
      across(s, &next, axis, HC_LOW);
      across(s, &next, axis, HC_HIGH);
    }
  }
}

static void add_receivers(search *s, const hc_patch *patch, bool nodal, hc_patch_list *out) {
  s->survey.block = patch->block;
  s->survey.steps = s->copies.count = s->flooded.count = 0;
  add_area(s, &s->copies, patch->block, &patch->box);
  if (nodal) spread(s, &s->copies, add_copies);
  for (const area *copy = s->copies.items; copy < s->copies.items + s->copies.count; copy++) {
    hc_box cells = hc_box_grow(s->survey.ndim, &copy->box, s->reach, s->reach);
    add_area(s, &s->flooded, copy->block, &cells);
  }
  spread(s, &s->flooded, add_overflow);
  for (const area *near = s->flooded.items; near < s->flooded.items + s->flooded.count; near++) {
    hc_search patches = hc_patches_meeting(s->decomp, near->block, &near->box);
    for (int i; (i = hc_search_next(&patches)) >= 0 && hc_survey_spend(&s->survey, 1);)
      if (s->decomp->patches[i].rank != patch->rank) HC_SURVEY_PUSH(&s->survey, out, i);
  }
}

static int rising(const void *x, const void *y) {
  return hc_compare(*(const int *)x, *(const int *)y);
}

static void sort_unique(hc_patch_list *list) {
  if (list->count == 0) return;
  qsort(list->items, (size_t)list->count, sizeof *list->items, rising);
  int64_t kept = 1;
  for (int64_t i = 1; i < list->count; i++)
    if (list->items[i] != list->items[kept - 1]) list->items[kept++] = list->items[i];
  list->count = kept;
}

hc_status hc_patches_in_reach(const hc_decomp *decomp, const hc_stencil *stencil, int rank,
                              hc_patch_list *out) {
  search s = {.decomp = decomp, .survey = {.topo = decomp->topo, .ndim = decomp->topo->ndim}};
  bool nodal = false;
  for (int a = 0; a < s.survey.ndim; a++) nodal |= stencil->nodal[a];
  set_reach(decomp->topo, stencil, nodal, s.reach);
  int count;
  const int *own = hc_patches_of_rank(decomp, rank, &count);
  int64_t tidy = count; /* many patches share neighbours, so repeats are dropped along the way */
  for (int i = 0; i < count && hc_survey_ok(&s.survey); i++) {
    HC_SURVEY_PUSH(&s.survey, out, own[i]);
    if (count < decomp->npatches) add_receivers(&s, &decomp->patches[own[i]], nodal, out);
    if (out->count < 16 * tidy && i + 1 < count) continue;
    sort_unique(out);
    tidy = hc_max(tidy, out->count);
  }
  free(s.copies.items);
  free(s.flooded.items);
  return s.survey.status;
}

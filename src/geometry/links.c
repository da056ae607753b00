/* From links as users give them to checked and sorted joins. */
#include "geometry/topology.h"

/* A face's range without its own axis: "[0,4) x [2,8)". */
static hc_phrase range_text(const hc_topo *topo, const hc_face *face) {
  hc_box along = {0};
  for (int a = 0, n = 0; a < topo->ndim; a++) {
    if (a == face->axis) continue;
    along.lo[n] = face->range.lo[a];
    along.hi[n++] = face->range.hi[a];
  }
  return hc_box_text(topo->ndim - 1, &along);
}

/* `cells [0,4) of "wing" (axis 1, low)` */
static hc_phrase part_text(const hc_topo *topo, const hc_face *face) {
  if (topo->ndim == 1) return hc_face_text(topo, face);
  hc_phrase phrase = {""};
  hc_append(phrase.text, sizeof phrase.text, "cells %s of %s", range_text(topo, face).text,
            hc_face_text(topo, face).text);
  return phrase;
}

static hc_face whole_face(const hc_topo *topo, int block, int axis, hc_side side) {
  hc_face face = {block, axis, side, hc_block_box(topo, block)};
  if (side == HC_LOW) face.range.hi[axis] = 1;
  else face.range.lo[axis] = face.range.hi[axis] - 1;
  return face;
}

/* Checks end 'a' or 'b' of a link, and spells out its range. */
static hc_status read_face(const hc_topo *topo, int link, char end, const hc_face *given,
                           hc_face *face) {
  HC_REQUIRE(given->block >= 0 && given->block < topo->nblocks,
             "link %d has block %d at end %c, but the blocks are 0 to %d", link, given->block, end,
             topo->nblocks - 1);
  HC_REQUIRE(given->axis >= 0 && given->axis < topo->ndim,
             "link %d has axis %d of %s at end %c, but the axes are 0 to %d", link, given->axis,
             hc_block_text(topo, given->block).text, end, topo->ndim - 1);
  HC_REQUIRE(given->side == HC_LOW || given->side == HC_HIGH,
             "link %d has side %d of %s at end %c, which is neither HC_LOW nor HC_HIGH", link,
             (int)given->side, hc_block_text(topo, given->block).text, end);
  hc_face whole = whole_face(topo, given->block, given->axis, given->side);
  bool is_partial = false;
  *face = whole;
  for (int a = 0; a < topo->ndim; a++) {
    if (a == face->axis) continue;
    face->range.lo[a] = given->range.lo[a];
    face->range.hi[a] = given->range.hi[a];
    is_partial |= given->range.lo[a] != 0 || given->range.hi[a] != 0;
  }
  if (!is_partial) *face = whole;
  HC_REQUIRE(!hc_box_is_empty(topo->ndim, &face->range),
             "link %d takes %s, an empty range: lo must be below hi on every axis along the face",
             link, part_text(topo, face).text);
  HC_REQUIRE(hc_box_contains(topo->ndim, &whole.range, &face->range),
             "link %d takes %s, outside that face's %s", link, part_text(topo, face).text,
             range_text(topo, &whole).text);
  return HC_OK;
}

/* Sets the map's axes and signs. */
static hc_status pair_axes(const hc_topo *topo, const int *transform, hc_join *join) {
  int across = join->from.axis;
  bool is_given = false;
  for (int a = 0; a < topo->ndim; a++) is_given |= a != across && transform[a] != 0;
  join->map = hc_transform_identity();
  join->map.axis[across] = join->to.axis;
  join->map.sign[across] = join->from.side == join->to.side ? -1 : 1;
  unsigned taken = 1u << join->to.axis;
  for (int a = 0; a < topo->ndim; a++) {
    if (a == across) continue;
    int entry = is_given ? transform[a] : __builtin_ctz(~taken) + 1;
    HC_REQUIRE(entry != 0 && entry >= -topo->ndim && entry <= topo->ndim &&
                   !(taken >> (abs(entry) - 1) & 1),
               "link %d from %s to %s has transform[%d] = %d, but each axis along the first face "
               "needs +-(j+1) for an axis j of its own along the second",
               join->link, hc_face_text(topo, &join->from).text, hc_face_text(topo, &join->to).text,
               a, entry);
    join->map.axis[a] = abs(entry) - 1;
    join->map.sign[a] = entry > 0 ? 1 : -1;
    taken |= 1u << join->map.axis[a];
  }
  return HC_OK;
}

static hc_status check_extents(const hc_topo *topo, const hc_join *join) {
  bool match = true;
  for (int a = 0; a < topo->ndim; a++)
    match &=
        hc_box_extent(&join->from.range, a) == hc_box_extent(&join->to.range, join->map.axis[a]);
  if (match) return HC_OK;
  hc_phrase here = {""}, there = {""};
  for (int a = 0; a < topo->ndim; a++) {
    if (a == join->from.axis) continue;
    const char *times = here.text[0] ? " x " : "";
    hc_append(here.text, sizeof here.text, "%s%lld", times,
              (long long)hc_box_extent(&join->from.range, a));
    hc_append(there.text, sizeof there.text, "%s%lld", times,
              (long long)hc_box_extent(&join->to.range, join->map.axis[a]));
  }
  return hc_fail(HC_ERR_ARGUMENT,
                 "link %d joins %s cells of %s to %s cells of %s: ranges %s and %s", join->link,
                 here.text, hc_face_text(topo, &join->from).text, there.text,
                 hc_face_text(topo, &join->to).text, range_text(topo, &join->from).text,
                 range_text(topo, &join->to).text);
}

/* Shifts the map so that the first ghosts beyond one range land on the other. */
static void align(int ndim, hc_join *join) {
  hc_box ghosts = join->from.range;
  int outward = join->from.side == HC_LOW ? -1 : 1;
  ghosts.lo[join->from.axis] += outward;
  ghosts.hi[join->from.axis] += outward;
  hc_box image = hc_transform_box(ndim, &join->map, &ghosts);
  for (int a = 0; a < ndim; a++) {
    int b = join->map.axis[a];
    join->map.offset[a] = join->to.range.lo[b] - image.lo[b];
  }
}

static int compare_faces(const hc_face *x, const hc_face *y) {
  if (x->block != y->block) return hc_compare(x->block, y->block);
  if (x->axis != y->axis) return hc_compare(x->axis, y->axis);
  if (x->side != y->side) return hc_compare(x->side, y->side);
  for (int a = HC_MAX_DIM - 1; a >= 0; a--) {
    if (x->range.lo[a] != y->range.lo[a]) return hc_compare(x->range.lo[a], y->range.lo[a]);
    if (x->range.hi[a] != y->range.hi[a]) return hc_compare(x->range.hi[a], y->range.hi[a]);
  }
  return 0;
}

static int compare_joins(const void *left, const void *right) {
  const hc_join *x = left, *y = right;
  int order = compare_faces(&x->from, &y->from);
  return order ? order : hc_compare(x->link, y->link);
}

static hc_status check_fold(const hc_topo *topo, const hc_join *join) {
  bool reverses = false, swaps = false;
  for (int a = 0; a < topo->ndim; a++) {
    reverses |= a != join->from.axis && join->map.sign[a] < 0;
    swaps |= join->map.axis[a] != a;
  }
  HC_REQUIRE(reverses && !swaps,
             "link %d joins %s to itself, which only a fold may do: its transform must reverse an "
             "axis along the face and swap none",
             join->link, part_text(topo, &join->from).text);
  return HC_OK;
}

/* Appends a link's joins, and spells the link out. */
static hc_status add_link(hc_topo *topo, int index, const hc_link *given, hc_link *spelled) {
  hc_join join = {.link = index};
  HC_TRY(read_face(topo, index, 'a', &given->a, &join.from));
  HC_TRY(read_face(topo, index, 'b', &given->b, &join.to));
  HC_TRY(pair_axes(topo, given->transform, &join));
  HC_TRY(check_extents(topo, &join));
  align(topo->ndim, &join);
  *spelled = (hc_link){join.from, join.to};
  for (int a = 0; a < topo->ndim; a++)
    spelled->transform[a] = join.map.sign[a] * (join.map.axis[a] + 1);
  topo->joins[topo->njoins++] = join;
  if (compare_faces(&join.from, &join.to) == 0) return check_fold(topo, &join);
  topo->joins[topo->njoins++] =
      (hc_join){join.to, join.from, hc_transform_invert(topo->ndim, &join.map), index};
  return HC_OK;
}

static hc_status add_all(hc_topo *topo, const hc_topo_spec *spec) {
  int64_t count = spec->nlinks;
  for (int b = 0; b < topo->nblocks; b++)
    for (int a = 0; a < topo->ndim; a++) count += topo->blocks[b].periodic[a];
  HC_TRY(HC_ALLOC(topo->joins, 2 * count));
  HC_TRY(HC_ALLOC(topo->links, spec->nlinks));
  for (int i = 0; i < spec->nlinks; i++)
    HC_TRY(add_link(topo, i, &spec->links[i], &topo->links[i]));
  for (int b = 0; b < topo->nblocks; b++)
    for (int a = 0; a < topo->ndim; a++) {
      if (!topo->blocks[b].periodic[a]) continue;
      hc_link wrap = {{b, a, HC_HIGH}, {b, a, HC_LOW}}, spelled;
      HC_TRY(add_link(topo, -1, &wrap, &spelled));
    }
  return HC_OK;
}

static bool repeats(int ndim, const hc_join *first, const hc_join *second) {
  return first->link >= 0 && compare_faces(&first->from, &second->from) == 0 &&
         compare_faces(&first->to, &second->to) == 0 &&
         hc_transform_equal(ndim, &first->map, &second->map);
}

/* Keeps the first of the links that say the same. The joins must be sorted. */
static void drop_repeats(hc_topo *topo, int nlinks) {
  int kept = 0;
  for (int i = 0; i < topo->njoins; i++) {
    const hc_join *join = &topo->joins[i];
    if (kept > 0 && repeats(topo->ndim, &topo->joins[kept - 1], join))
      topo->links[join->link].a.block = -1;
    else topo->joins[kept++] = *join;
  }
  topo->njoins = kept;
  for (int i = 0; i < nlinks; i++)
    if (topo->links[i].a.block >= 0) topo->links[topo->nlinks++] = topo->links[i];
}

static hc_status refuse_overlap(const hc_topo *topo, const hc_join *x, const hc_join *y) {
  if (x->link > y->link) return refuse_overlap(topo, y, x);
  HC_REQUIRE(x->link >= 0, "link %d takes %s, but that axis is periodic", y->link,
             part_text(topo, &y->from).text);
  HC_REQUIRE(x->link != y->link, "the two ends of link %d overlap: %s and %s of %s", x->link,
             range_text(topo, &x->from).text, range_text(topo, &y->from).text,
             hc_face_text(topo, &x->from).text);
  HC_REQUIRE(compare_faces(&x->from, &y->from) || compare_faces(&x->to, &y->to),
             "links %d and %d both join %s to %s, but their transforms disagree", x->link, y->link,
             part_text(topo, &x->from).text, part_text(topo, &x->to).text);
  return hc_fail(HC_ERR_ARGUMENT, "links %d and %d overlap: one joins %s to %s, the other %s to %s",
                 x->link, y->link, part_text(topo, &x->from).text, part_text(topo, &x->to).text,
                 part_text(topo, &y->from).text, part_text(topo, &y->to).text);
}

static const hc_box *join_box(const void *context, int item, int *group) {
  const hc_topo *topo = context;
  const hc_face *face = &topo->joins[item].from;
  *group = hc_face_index(topo, face->block, face->axis, face->side);
  return &face->range;
}

hc_status hc_topo_join(hc_topo *topo, const hc_topo_spec *spec) {
  HC_TRY(add_all(topo, spec));
  qsort(topo->joins, topo->njoins, sizeof *topo->joins, compare_joins);
  drop_repeats(topo, spec->nlinks);

  int nfaces = 2 * topo->ndim * topo->nblocks;
  HC_TRY(HC_ALLOC(topo->first_join, nfaces + 1));
  for (int i = 0, face; i < topo->njoins; i++) {
    join_box(topo, i, &face);
    topo->first_join[face + 1]++;
  }
  for (int face = 0; face < nfaces; face++) topo->first_join[face + 1] += topo->first_join[face];

  HC_TRY(hc_box_tree_build(&topo->join_tree, topo->ndim, nfaces, topo->njoins, join_box, topo));
  int pair[2];
  if (!hc_box_tree_overlap(&topo->join_tree, nfaces, pair)) return HC_OK;
  return refuse_overlap(topo, &topo->joins[pair[0]], &topo->joins[pair[1]]);
}

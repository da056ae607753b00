/* Chains: the blocks that a bundle of grid lines runs through, laid end to end. */
#include "base/alloc.h"
#include "geometry/topology.h"

#include <halocline/copy.h>

/* The bundle's cells in one block. */
typedef struct {
  int block;
  hc_box cells;
  hc_transform map; /* from the first block's indices, continued along the chain, to this one's */
} stretch;

typedef struct {
  const hc_topo *topo;
  int axis;
  HC_LIST(stretch) stretches; /* the first block, those above it, then those below */
  bool closed;
} walk;

static hc_box through_block(const hc_topo *topo, int block, int axis, const hc_box *box) {
  hc_box cells = *box;
  cells.lo[axis] = 0;
  cells.hi[axis] = topo->blocks[block].cells[axis];
  return cells;
}

static bool same_destination(int ndim, const hc_join *x, const hc_join *y) {
  return x->to.block == y->to.block && hc_transform_equal(ndim, &x->map, &y->map);
}

/* The join by which all of the cells leave a face, or NULL if all end at a wall. Several links
 * count as one if they continue each other. */
static hc_status find_exit(const hc_topo *topo, const hc_face *face, const hc_join **exit) {
  int ndim = topo->ndim;
  int64_t linked = 0;
  bool together = true;
  *exit = NULL;
  hc_search search = hc_joins_meeting(topo, face->block, face->axis, face->side, &face->range);
  for (int i; (i = hc_search_next(&search)) >= 0;) {
    const hc_join *join = &topo->joins[i];
    hc_box shared = hc_box_intersect(ndim, &join->from.range, &face->range);
    linked += hc_box_volume(ndim, &shared);
    together &= !*exit || same_destination(ndim, *exit, join);
    *exit = join;
  }
  int64_t lines = hc_box_volume(ndim, &face->range) / hc_box_extent(&face->range, face->axis);
  HC_REQUIRE(!*exit || (together && linked == lines),
             "the lines through the cells %s part ways at %s; give a narrower box",
             hc_box_text(ndim, &face->range).text, hc_face_text(topo, face).text);
  return HC_OK;
}

/* The stretch that has some of the same cells, or NULL. */
static const stretch *find_met(const walk *w, const stretch *next) {
  for (int64_t i = 0; i < w->stretches.count; i++) {
    const stretch *old = &w->stretches.items[i];
    if (old->block == next->block && old->map.axis[w->axis] == next->map.axis[w->axis] &&
        hc_box_meets(w->topo->ndim, &old->cells, &next->cells))
      return old;
  }
  return NULL;
}

static bool untwisted(const walk *w, const hc_transform *map) {
  hc_transform shift = hc_transform_identity();
  shift.offset[w->axis] = map->offset[w->axis];
  return hc_transform_equal(w->topo->ndim, map, &shift);
}

static hc_status follow(walk *w, hc_side direction) {
  int ndim = w->topo->ndim;
  for (stretch at = w->stretches.items[0];;) {
    hc_side side = at.map.sign[w->axis] > 0 ? direction : !direction;
    const hc_join *exit;
    HC_TRY(find_exit(w->topo, &(hc_face){at.block, at.map.axis[w->axis], side, at.cells}, &exit));
    if (!exit) return HC_OK;
    hc_box beyond = hc_transform_box(ndim, &exit->map, &at.cells);
    at = (stretch){exit->to.block, through_block(w->topo, exit->to.block, exit->to.axis, &beyond),
                   hc_transform_compose(ndim, &at.map, &exit->map)};
    const stretch *met = find_met(w, &at);
    if (met) {
      HC_REQUIRE(hc_box_equal(ndim, &met->cells, &at.cells),
                 "the lines come back to only some of the cells %s of %s; give a narrower box",
                 hc_box_text(ndim, &met->cells).text, hc_block_text(w->topo, at.block).text);
      w->closed |= met == w->stretches.items && untwisted(w, &at.map);
      return HC_OK;
    }
    HC_TRY(HC_PUSH(&w->stretches, at));
  }
}

static hc_status lay_out(const walk *w, int64_t nbelow, hc_chain **out) {
  int ndim = w->topo->ndim;
  int64_t count = w->stretches.count;
  hc_chain *chain = hc_alloc(1, sizeof *chain + count * sizeof(hc_tile));
  if (!chain) return HC_ERR_MEMORY;
  hc_tile *tiles = (hc_tile *)(chain + 1);
  *chain = (hc_chain){.block.name = "chain", .ntiles = (int)count, .tiles = tiles};
  for (int a = 0; a < ndim; a++)
    if (a != w->axis) chain->block.cells[a] = hc_box_extent(&w->stretches.items[0].cells, a);
  chain->block.periodic[w->axis] = w->closed;

  for (int64_t i = 0; i < count; i++) {
    const stretch *s = &w->stretches.items[i < nbelow ? count - 1 - i : i - nbelow];
    tiles[i] = (hc_tile){.from_block = s->block, .box = s->cells};
    for (int a = 0; a < ndim; a++) tiles[i].transform[s->map.axis[a]] = s->map.sign[a] * (a + 1);
    tiles[i].at[w->axis] = chain->block.cells[w->axis];
    chain->block.cells[w->axis] += hc_box_extent(&s->cells, s->map.axis[w->axis]);
  }
  *out = chain;
  return HC_OK;
}

static hc_status find_chain(walk *w, int block, const hc_box *box, hc_chain **out) {
  const hc_topo *topo = w->topo;
  HC_REQUIRE(topo && out, "the %s is NULL", topo ? "place for the result" : "topology");
  int ndim = topo->ndim;
  HC_REQUIRE(block >= 0 && block < topo->nblocks, "there is no block %d among the %d", block,
             topo->nblocks);
  HC_REQUIRE(w->axis >= 0 && w->axis < ndim, "there is no axis %d among the %d", w->axis, ndim);
  hc_box whole = hc_block_box(topo, block);
  bool all = !box || hc_box_equal(ndim, box, &(hc_box){0});
  hc_box cells = through_block(topo, block, w->axis, all ? &whole : box);
  HC_REQUIRE(!hc_box_is_empty(ndim, &cells) && hc_box_contains(ndim, &whole, &cells),
             "%s is not a box within the cells %s of %s", hc_box_text(ndim, &cells).text,
             hc_box_text(ndim, &whole).text, hc_block_text(topo, block).text);
  HC_TRY(HC_PUSH(&w->stretches, (stretch){block, hc_box_intersect(ndim, &cells, &whole),
                                          hc_transform_identity()}));
  HC_TRY(follow(w, HC_HIGH));
  int64_t above = w->stretches.count;
  HC_TRY(follow(w, HC_LOW));
  return lay_out(w, w->stretches.count - above, out);
}

hc_status hc_chain_new(const hc_topo *topo, int block, int axis, const hc_box *box,
                       hc_chain **out) {
  if (out) *out = NULL;
  walk w = {.topo = topo, .axis = axis};
  hc_status status = find_chain(&w, block, box, out);
  free(w.stretches.items);
  return hc_within(__func__, status);
}

void hc_chain_release(hc_chain *chain) { free(chain); }

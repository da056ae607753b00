/* The ghost rule on boxes against the oracle, on random scenes. HALOCLINE_TEST_SEEDS=N runs more.
 */
#include "geometry/box.h"
#include "support/harness.h"
#include "support/scenes.h"

#include <stdio.h>

typedef struct {
  uint64_t seed;
  scene scene;
  hc_stencil stencil;
  unsigned keep;
  int patch;
  const int64_t *point;
  int64_t kinds[ORACLE_UNTOUCHED + 1], turned, vanishing; /* points seen */
} trial;

__attribute__((noreturn)) static void report(const trial *t, const char *claim) {
  scene_print(&t->scene);
  for (int a = 0; a < t->scene.ndim; a++)
    (void)fprintf(stderr, "axis %d: widths %d and %d, nodal %d\n", a, t->stencil.lo[a],
                  t->stencil.hi[a], t->stencil.nodal[a]);
  fail_msg("seed %llu, patch %d, point %s: %s", (unsigned long long)t->seed, t->patch,
           t->point ? hc_point_text(t->scene.ndim, t->point).text : "any", claim);
  abort();
}

#define expect(claim) ((claim) ? (void)0 : report(t, #claim))

static void check_source(trial *t, const hc_feed *feed, const oracle_answer *right) {
  int ndim = t->scene.ndim;
  int64_t source[HC_MAX_DIM];
  hc_transform_point(ndim, &feed->map, t->point, source);
  expect(feed->kind == HC_FEED_FILLED);
  expect(feed->from == right->patch);
  expect(feed->vanishing == right->vanishing);
  for (int a = 0; a < ndim; a++) {
    expect(source[a] == right->index[a]);
    expect(feed->map.axis[a] == right->axis[a] && feed->map.sign[a] == right->sign[a]);
    expect(right->nodal[feed->map.axis[a]] == t->stencil.nodal[a]);
    expect((t->keep >> a & 1) == (t->keep >> right->axis[a] & 1));
    t->turned += right->axis[a] != a;
  }
  t->vanishing += right->vanishing != 0;
}

static void check_wall(const trial *t, const hc_feed *feed, const hc_face *right) {
  expect(feed->kind == HC_FEED_BOUNDARY);
  expect(feed->face.block == right->block);
  expect(feed->face.axis == right->axis && feed->face.side == right->side);
  hc_box block = hc_box_of_cells(t->scene.ndim, t->scene.spec.blocks[right->block].cells);
  expect(hc_box_contains(t->scene.ndim, &feed->face.range, &right->range));
  expect(hc_box_contains(t->scene.ndim, &block, &feed->face.range));
}

static void check_point(trial *t, const hc_feed *feed, bool owned) {
  oracle_answer right = oracle_at(t->scene.oracle, &t->stencil, t->patch, t->point);
  t->kinds[right.kind]++;
  expect(owned == (right.kind == ORACLE_OWNED));
  if (right.kind == ORACLE_UNTOUCHED || (owned && !right.vanishing)) {
    expect(!feed);
    return;
  }
  expect(feed && feed->to == t->patch);
  if (right.kind == ORACLE_BOUNDARY) check_wall(t, feed, &right.face);
  else if (right.kind == ORACLE_SINGULAR) expect(feed->kind == HC_FEED_SINGULAR);
  else if (right.kind == ORACLE_HOLE) expect(feed->kind == HC_FEED_HOLE);
  else check_source(t, feed, &right);
}

/* Writes a mark, which is not 0, at the points of a box, none of which may have one yet. */
static void paint(const trial *t, const hc_box *padded, const hc_box *box, int64_t mark,
                  int64_t *marks) {
  int ndim = t->scene.ndim;
  expect(!hc_box_is_empty(ndim, box) && hc_box_contains(ndim, padded, box));
  FOR_POINTS(p, ndim, box) {
    int64_t at = 0;
    for (int a = ndim - 1; a >= 0; a--) at = at * hc_box_extent(padded, a) + p[a] - padded->lo[a];
    expect(marks[at] == 0);
    marks[at] = mark;
  }
}

static void check_patch(trial *t, hc_feeds *all) {
  int ndim = t->scene.ndim;
  int64_t first = all->count, *feed_at = NULL, *owned_at = NULL, at = 0;
  hc_boxes owned = {0};
  assert_ok(hc_feeds_of_patch(t->scene.decomp, &t->stencil, t->patch, all));
  assert_ok(hc_owned_points(t->scene.decomp, t->stencil.nodal, t->patch, &owned));
  hc_box padded = oracle_padded(t->scene.oracle, &t->stencil, t->patch);
  assert_ok(HC_ALLOC(feed_at, hc_box_volume(ndim, &padded)));
  assert_ok(HC_ALLOC(owned_at, hc_box_volume(ndim, &padded)));
  for (int64_t i = first; i < all->count; i++)
    paint(t, &padded, &all->items[i].box, i + 1, feed_at);
  for (int64_t i = 0; i < owned.count; i++) paint(t, &padded, &owned.items[i], 1, owned_at);
  FOR_POINTS(p, ndim, &padded) {
    t->point = p;
    check_point(t, feed_at[at] ? &all->items[feed_at[at] - 1] : NULL, owned_at[at]);
    t->point = NULL;
    at++;
  }
  free(feed_at);
  free(owned_at);
  free(owned.items);
}

/* Every rank's list is an excerpt of one list, so any two ranks agree on boxes and order. */
static void check_rank(const trial *t, const hc_feeds *all, int rank) {
  const hc_decomp *decomp = t->scene.decomp;
  hc_feeds mine = {0};
  assert_ok(hc_feeds_of_rank(decomp, &t->stencil, rank, &mine));
  int64_t next = 0;
  for (int64_t i = 0; i < all->count; i++) {
    const hc_feed *right = &all->items[i];
    if (right->kind != HC_FEED_FILLED || (hc_decomp_patch(decomp, right->to).rank != rank &&
                                          hc_decomp_patch(decomp, right->from).rank != rank))
      continue;
    expect(next < mine.count);
    const hc_feed *feed = &mine.items[next++];
    expect(feed->kind == HC_FEED_FILLED && feed->to == right->to && feed->from == right->from);
    expect(feed->vanishing == right->vanishing);
    expect(hc_box_equal(t->scene.ndim, &feed->box, &right->box));
    expect(hc_transform_equal(t->scene.ndim, &feed->map, &right->map));
  }
  expect(next == mine.count);
  free(mine.items);
}

static void run_trial(trial *t, bool staggered) {
  uint64_t random = t->seed;
  int nranks = (int)random_in(&random, 1, 12);
  unsigned nodal = staggered ? (unsigned)random_bits(&random) : 0;
  t->keep = t->seed % 4 == 0 ? nodal : 0;
  t->scene = scene_new(&(scene_options){.seed = t->seed, .nranks = nranks, .keep = t->keep});
  if (staggered && t->scene.ndim <= 3 && random_in(&random, 0, 2) == 0) nodal = ~0U;
  if (t->scene.ndim > 4) nodal &= (unsigned)random_bits(&random);
  t->stencil = scene_stencil(&t->scene, &random, nodal);
  hc_feeds all = {0};
  for (t->patch = 0; t->patch < hc_decomp_npatches(t->scene.decomp); t->patch++)
    check_patch(t, &all);
  for (int rank = 0; rank < nranks; rank++) check_rank(t, &all, rank);
  free(all.items);
  scene_free(&t->scene);
}

static trial run_trials(uint64_t seeds, bool staggered) {
  const char *more = getenv("HALOCLINE_TEST_SEEDS");
  if (more) seeds += strtoull(more, NULL, 10);
  trial t = {0};
  for (t.seed = 0; t.seed < seeds; t.seed++) run_trial(&t, staggered);
  for (int kind = 0; kind <= ORACLE_UNTOUCHED; kind++) assert_true(t.kinds[kind] > 0);
  assert_true(t.turned > 0);
  return t;
}

static void cells(void **state) {
  (void)state;
  assert_int_equal(run_trials(120, false).vanishing, 0);
}

static void nodal_and_staggered_points(void **state) {
  (void)state;
  assert_true(run_trials(50, true).vanishing > 0);
}

TEST_MAIN(cmocka_unit_test(cells), cmocka_unit_test(nodal_and_staggered_points))

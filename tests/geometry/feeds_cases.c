/* The ghost rule on grids whose answers are known by hand, and at its limits. */
#include "geometry/box.h"
#include "support/harness.h"
#include "support/oracle.h"

#define AT(...) ((const int64_t[HC_MAX_DIM]){__VA_ARGS__})
#define TEST(name) static void name(__attribute__((unused)) void **state)

/* A decomposition with the feeds of all its patches. */
typedef struct {
  int ndim;
  hc_decomp *decomp;
  oracle *oracle;
  hc_stencil stencil;
  hc_feeds feeds;
} grid;

static hc_stencil widths(int ghost, unsigned nodal) {
  hc_stencil stencil = {0};
  for (int a = 0; a < HC_MAX_DIM; a++) {
    stencil.lo[a] = stencil.hi[a] = ghost;
    stencil.nodal[a] = nodal >> a & 1;
  }
  return stencil;
}

static hc_topo *topology(hc_topo_spec spec) {
  hc_topo *topo = NULL;
  assert_ok(hc_topo_new(&spec, &topo));
  return topo;
}

static hc_topo *one_block(int ndim, hc_block block) {
  return topology((hc_topo_spec){.ndim = ndim, .nblocks = 1, .blocks = &block});
}

static hc_topo *torus(int ndim, int64_t cells) {
  hc_block block = {0};
  for (int a = 0; a < ndim; a++) block.cells[a] = cells, block.periodic[a] = true;
  return one_block(ndim, block);
}

static hc_topo *gallery(const char *name, int64_t size) {
  hc_topo *topo = NULL;
  assert_ok(hc_gallery_new(name, size, &topo));
  return topo;
}

/* Takes over the topology. */
static hc_decomp *cut(hc_topo *topo, hc_decomp_spec spec) {
  hc_decomp *decomp = NULL;
  assert_ok(hc_decomp_new(topo, &spec, &decomp));
  hc_topo_release(topo);
  return decomp;
}

static grid survey(hc_topo *topo, hc_decomp_spec spec, hc_stencil stencil) {
  grid g = {.ndim = hc_topo_describe(topo).ndim, .stencil = stencil};
  g.decomp = cut(topo, spec);
  g.oracle = oracle_new(NULL, g.decomp);
  for (int i = 0; i < hc_decomp_npatches(g.decomp); i++)
    assert_ok(hc_feeds_of_patch(g.decomp, &stencil, i, &g.feeds));
  return g;
}

static grid on_ranks(hc_topo *topo, int nranks, hc_stencil stencil) {
  return survey(topo, (hc_decomp_spec){.nranks = nranks}, stencil);
}

static void release(grid *g) {
  hc_decomp_release(g->decomp);
  oracle_free(g->oracle);
  free(g->feeds.items);
}

static hc_feed feed_at(const grid *g, int patch, const int64_t *point) {
  int64_t i = 0;
  while (i < g->feeds.count && (g->feeds.items[i].to != patch ||
                                !hc_box_contains_point(g->ndim, &g->feeds.items[i].box, point)))
    i++;
  assert_true(i < g->feeds.count);
  return g->feeds.items[i];
}

/* Holds both the library and the oracle to the answer. */
static hc_feed assert_source(const grid *g, int patch, const int64_t *ghost, int block,
                             const int64_t *source) {
  hc_feed feed = feed_at(g, patch, ghost);
  oracle_answer answer = oracle_at(g->oracle, &g->stencil, patch, ghost);
  int64_t image[HC_MAX_DIM];
  hc_transform_point(g->ndim, &feed.map, ghost, image);
  assert_int_equal(feed.kind, HC_FEED_FILLED);
  assert_int_equal(hc_decomp_patch(g->decomp, feed.from).block, block);
  assert_memory_equal(image, source, g->ndim * sizeof *image);
  assert_int_equal(answer.number, oracle_number(g->oracle, block, source, g->stencil.nodal));
  assert_int_equal(answer.vanishing, feed.vanishing);
  return feed;
}

static int64_t points_of_kind(const grid *g, hc_feed_kind kind) {
  int64_t points = 0;
  for (int64_t i = 0; i < g->feeds.count; i++)
    if (g->feeds.items[i].kind == kind) points += hc_box_volume(g->ndim, &g->feeds.items[i].box);
  return points;
}

static int64_t points_owned(hc_topo *topo, int nranks, unsigned nodal) {
  grid g = on_ranks(topo, nranks, widths(0, nodal));
  hc_boxes boxes = {0};
  for (int i = 0; i < hc_decomp_npatches(g.decomp); i++)
    assert_ok(hc_owned_points(g.decomp, g.stencil.nodal, i, &boxes));
  int64_t points = 0;
  for (int64_t i = 0; i < boxes.count; i++) points += hc_box_volume(g.ndim, &boxes.items[i]);
  free(boxes.items);
  release(&g);
  return points;
}

static int64_t feeds_of_rank(const hc_decomp *decomp, hc_stencil stencil, int rank) {
  hc_feeds feeds = {0};
  assert_ok(hc_feeds_of_rank(decomp, &stencil, rank, &feeds));
  free(feeds.items);
  return feeds.count;
}

TEST(ghosts_wider_than_a_patch) {
  grid g = on_ranks(torus(1, 8), 4, widths(3, 0));
  for (int i = 0; i < 3; i++) {
    assert_source(&g, 0, AT(i - 3), 0, AT(5 + i));
    assert_source(&g, 0, AT(2 + i), 0, AT(2 + i));
  }
  release(&g);
}

TEST(ghosts_as_wide_as_the_period) {
  grid g = on_ranks(torus(1, 2), 1, widths(2, 0));
  for (int i = 0; i < 2; i++) {
    assert_source(&g, 0, AT(i - 2), 0, AT(i));
    assert_source(&g, 0, AT(i + 2), 0, AT(i));
  }
  assert_int_equal(points_of_kind(&g, HC_FEED_FILLED), 4);
  release(&g);
}

TEST(a_neighbour_one_cell_thick) {
  hc_patch patches[] = {{0, 0, {{0, 0}, {3, 5}}},
                        {0, 1, {{3, 0}, {6, 2}}},
                        {0, 2, {{3, 2}, {6, 3}}},
                        {0, 3, {{3, 3}, {6, 5}}}};
  grid g = survey(one_block(2, (hc_block){.cells = {6, 5}}),
                  (hc_decomp_spec){.nranks = 4, .npatches = 4, .patches = patches}, widths(1, 0));
  assert_int_equal(assert_source(&g, 0, AT(3, 2), 0, AT(3, 2)).from, 2);
  release(&g);
}

TEST(the_same_peer_on_both_sides) {
  grid g = on_ranks(torus(1, 8), 2, widths(1, 0));
  assert_source(&g, 0, AT(-1), 0, AT(7));
  assert_source(&g, 0, AT(4), 0, AT(4));
  assert_int_equal(feeds_of_rank(g.decomp, g.stencil, 0), 4);
  release(&g);
}

TEST(two_blocks_joined_at_both_ends) {
  hc_block blocks[] = {{.cells = {4}}, {.cells = {4}}};
  hc_link links[] = {{{0, 0, HC_HIGH}, {1, 0, HC_LOW}}, {{1, 0, HC_HIGH}, {0, 0, HC_LOW}}};
  for (int nranks = 1; nranks <= 2; nranks++) {
    grid g = on_ranks(topology((hc_topo_spec){1, 2, 2, blocks, links}), nranks, widths(1, 0));
    int first = hc_decomp_owner(g.decomp, 0, AT(0));
    assert_source(&g, first, AT(-1), 1, AT(3));
    assert_source(&g, first, AT(4), 1, AT(0));
    release(&g);
  }
}

TEST(periodic_corners) {
  for (int n = 1; n <= 2; n++) {
    grid g = survey(torus(2, 4), (hc_decomp_spec){.nranks = n * n, .cuts = {n, n}}, widths(1, 0));
    assert_source(&g, 0, AT(-1, -1), 0, AT(3, 3));
    release(&g);
  }
}

TEST(spare_ranks_have_no_feeds) {
  hc_decomp *decomp = cut(torus(1, 3), (hc_decomp_spec){.nranks = 8});
  int64_t expected[8] = {0};
  for (int i = 0; i < 3; i++) expected[hc_decomp_patch(decomp, i).rank] = 4;
  for (int rank = 0; rank < 8; rank++)
    assert_int_equal(feeds_of_rank(decomp, widths(1, 0), rank), expected[rank]);
  hc_decomp_release(decomp);
}

TEST(one_sided_widths) {
  grid g = on_ranks(one_block(1, (hc_block){.cells = {8}}), 2, (hc_stencil){.lo = {2}});
  assert_source(&g, 1, AT(2), 0, AT(2));
  assert_source(&g, 1, AT(3), 0, AT(3));
  assert_int_equal(points_of_kind(&g, HC_FEED_FILLED), 2);
  assert_int_equal(feeds_of_rank(g.decomp, g.stencil, 0), 1);
  assert_int_equal(feed_at(&g, 0, AT(-2)).kind, HC_FEED_BOUNDARY);
  release(&g);
}

static hc_topo *folded(int64_t nx) {
  hc_block block = {.cells = {nx, 4}, .periodic = {true}};
  hc_link fold = {{0, 1, HC_HIGH}, {0, 1, HC_HIGH}, {-1, 2}};
  return topology((hc_topo_spec){2, 1, 1, &block, &fold});
}

TEST(a_fold_negates_both_components) {
  grid g = on_ranks(folded(8), 1, widths(1, 0));
  for (int i = 0; i < 8; i++) {
    hc_feed feed = assert_source(&g, 0, AT(i, 4), 0, AT(7 - i, 3));
    assert_true(feed.map.sign[0] == -1 && feed.map.sign[1] == -1);
  }
  release(&g);
}

TEST(vectors_vanish_at_the_pivots_of_a_fold) {
  grid nodes = on_ranks(folded(8), 1, widths(0, 3));
  assert_int_equal(assert_source(&nodes, 0, AT(4, 4), 0, AT(4, 4)).vanishing, 3);
  assert_int_equal(assert_source(&nodes, 0, AT(8, 4), 0, AT(0, 4)).vanishing, 3);
  assert_int_equal(assert_source(&nodes, 0, AT(5, 4), 0, AT(3, 4)).vanishing, 0);
  release(&nodes);
  grid edges = on_ranks(folded(1000001), 1, widths(0, 2));
  assert_int_equal(assert_source(&edges, 0, AT(500000, 4), 0, AT(500000, 4)).vanishing, 3);
  assert_int_equal(edges.feeds.count, 2);
  release(&edges);
}

TEST(shared_points_count_once) {
  assert_int_equal(points_owned(one_block(2, (hc_block){.cells = {8, 8}}), 4, 3), 81);
  assert_int_equal(points_owned(torus(2, 8), 4, 3), 64);
  assert_int_equal(points_owned(gallery("cubed-sphere", 5), 7, 3), 6 * 5 * 5 + 2);
}

TEST(the_corners_of_a_cube_are_singular) {
  grid g = on_ranks(gallery("cubed-sphere", 5), 6, widths(2, 0));
  assert_int_equal(points_of_kind(&g, HC_FEED_SINGULAR), 6 * 4 * 2 * 2);
  assert_int_equal(points_of_kind(&g, HC_FEED_FILLED), 6 * 4 * 5 * 2);
  release(&g);
}

enum { WALL = -1 };

/* Eight blocks meet at each X-point, and the ghost in each one's corner there is singular. */
static void check_tokamak(const char *name, const int (*neighbours)[4], int nblocks, int corners) {
  grid g = on_ranks(gallery(name, 4), 1, widths(1, 0));
  assert_int_equal(hc_decomp_npatches(g.decomp), nblocks);
  for (int i = 0; i < nblocks; i++) {
    hc_patch patch = hc_decomp_patch(g.decomp, i);
    for (int face = 0; face < 4; face++) {
      int64_t ghost[HC_MAX_DIM] = {1, 1};
      ghost[face / 2] = face % 2 ? patch.box.hi[face / 2] : -1;
      hc_feed feed = feed_at(&g, i, ghost);
      assert_int_equal(feed.kind == HC_FEED_BOUNDARY ? WALL
                                                     : hc_decomp_patch(g.decomp, feed.from).block,
                       neighbours[patch.block][face]);
    }
  }
  assert_int_equal(points_of_kind(&g, HC_FEED_SINGULAR), corners);
  release(&g);
}

TEST(tokamaks) {
  static const int single[][4] = {{WALL, 1, WALL, 4}, {0, WALL, WALL, 2}, {5, WALL, 1, 3},
                                  {4, WALL, 2, WALL}, {WALL, 3, 0, WALL}, {WALL, 2, 5, 5}};
  static const int twin[][4] = {{1, WALL, WALL, 9}, {WALL, 0, WALL, 2}, {WALL, 10, 1, 3},
                                {WALL, 4, 2, WALL}, {3, WALL, 5, WALL}, {6, WALL, WALL, 4},
                                {WALL, 5, WALL, 7}, {WALL, 11, 6, 8},   {WALL, 9, 7, WALL},
                                {8, WALL, 0, WALL}, {2, WALL, 11, 11},  {7, WALL, 10, 10}};
  check_tokamak("single-null", single, 6, 8);
  check_tokamak("double-null", twin, 12, 16);
}

TEST(boxes_are_few) {
  int64_t around = 1;
  for (int ndim = 1; ndim <= HC_MAX_DIM; ndim++) {
    around *= 3;
    hc_decomp *decomp = cut(torus(ndim, ndim > 3 ? 8 : 512), (hc_decomp_spec){.nranks = 1});
    assert_int_equal(feeds_of_rank(decomp, widths(2, 0), 0), around - 1);
    if (ndim <= 4) assert_int_equal(feeds_of_rank(decomp, widths(2, ~0U), 0), around - 1);
    hc_stencil faces = widths(2, 0);
    faces.faces_only = true;
    assert_int_equal(feeds_of_rank(decomp, faces, 0), 2 * ndim);
    hc_decomp_release(decomp);
  }
}

TEST(two_ranks_with_many_patches) {
  enum { NX = 80, NY = 50 };
  static hc_patch patches[NX * NY];
  for (int i = 0; i < NX * NY; i++) {
    int x = i % NX, y = i / NX;
    patches[i] = (hc_patch){0, (x + y) % 2, {{2 * x, 2 * y}, {2 * x + 2, 2 * y + 2}}};
  }
  hc_decomp *decomp =
      cut(one_block(2, (hc_block){.cells = {2 * NX, 2 * NY}, .periodic = {true, true}}),
          (hc_decomp_spec){.nranks = 2, .npatches = NX * NY, .patches = patches});
  assert_int_equal(feeds_of_rank(decomp, widths(1, 0), 1), NX * NY / 2 * (8 + 4));
  hc_decomp_release(decomp);
}

TEST(a_negative_width_is_refused) {
  hc_decomp *decomp = cut(torus(2, 4), (hc_decomp_spec){.nranks = 1});
  hc_feeds feeds = {0};
  assert_fails(hc_feeds_of_rank(decomp, &(hc_stencil){.hi = {1, -1}}, 0, &feeds), HC_ERR_ARGUMENT,
               "axis 1", "negative");
  assert_int_equal(feeds.count, 0);
  hc_decomp_release(decomp);
}

TEST_MAIN(cmocka_unit_test(ghosts_wider_than_a_patch),
          cmocka_unit_test(ghosts_as_wide_as_the_period),
          cmocka_unit_test(a_neighbour_one_cell_thick),
          cmocka_unit_test(the_same_peer_on_both_sides),
          cmocka_unit_test(two_blocks_joined_at_both_ends), cmocka_unit_test(periodic_corners),
          cmocka_unit_test(spare_ranks_have_no_feeds), cmocka_unit_test(one_sided_widths),
          cmocka_unit_test(a_fold_negates_both_components),
          cmocka_unit_test(vectors_vanish_at_the_pivots_of_a_fold),
          cmocka_unit_test(shared_points_count_once),
          cmocka_unit_test(the_corners_of_a_cube_are_singular), cmocka_unit_test(tokamaks),
          cmocka_unit_test(boxes_are_few), cmocka_unit_test(two_ranks_with_many_patches),
          cmocka_unit_test(a_negative_width_is_refused))

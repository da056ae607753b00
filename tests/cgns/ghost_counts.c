/* The library and the oracle against the counts in expected.tsv, for each public grid in the folder
 * that HALOCLINE_TEST_GRIDS names. The counts are for width 2 and one patch per block. */
#include "geometry/box.h"
#include "support/harness.h"
#include "support/oracle.h"

#include <halocline/cgns.h>

#include <limits.h>
#include <stdio.h>
#include <string.h>

enum { BLOCKS, CELLS, FILLED, BOUNDARY, SINGULAR, VERTICES, COLUMNS };

static hc_decomp *one_patch_per_block(hc_topo *topo) {
  hc_topo_spec spec = hc_topo_describe(topo);
  hc_patch *patches = NULL;
  assert_ok(HC_ALLOC(patches, spec.nblocks));
  for (int b = 0; b < spec.nblocks; b++)
    patches[b] = (hc_patch){b, 0, hc_box_of_cells(spec.ndim, spec.blocks[b].cells)};
  hc_decomp *decomp = NULL;
  assert_ok(hc_decomp_new(
      topo, &(hc_decomp_spec){.nranks = 1, .npatches = spec.nblocks, .patches = patches}, &decomp));
  free(patches);
  return decomp;
}

static void check_feed(const oracle *o, int ndim, const hc_stencil *stencil, const hc_feed *feed) {
  static const oracle_kind kinds[] = {[HC_FEED_FILLED] = ORACLE_FILLED,
                                      [HC_FEED_BOUNDARY] = ORACLE_BOUNDARY,
                                      [HC_FEED_SINGULAR] = ORACLE_SINGULAR,
                                      [HC_FEED_HOLE] = ORACLE_HOLE};
  FOR_POINTS(p, ndim, &feed->box) {
    oracle_answer right = oracle_at(o, stencil, feed->to, p);
    assert_int_equal(right.kind, kinds[feed->kind]);
    if (feed->kind != HC_FEED_FILLED) continue;
    int64_t source[HC_MAX_DIM];
    hc_transform_point(ndim, &feed->map, p, source);
    assert_int_equal(feed->from, right.patch);
    assert_memory_equal(source, right.index, ndim * sizeof *source);
  }
}

static void check_ghosts(const hc_decomp *decomp, const oracle *o, int ndim,
                         const int64_t *expected) {
  hc_stencil stencil = {.lo = {2, 2, 2}, .hi = {2, 2, 2}};
  hc_feeds feeds = {0};
  for (int i = 0; i < hc_decomp_npatches(decomp); i++)
    assert_ok(hc_feeds_of_patch(decomp, &stencil, i, &feeds));
  int64_t ghosts[HC_FEED_HOLE + 1] = {0};
  for (int64_t i = 0; i < feeds.count; i++) {
    check_feed(o, ndim, &stencil, &feeds.items[i]);
    ghosts[feeds.items[i].kind] += hc_box_volume(ndim, &feeds.items[i].box);
  }
  assert_int_equal(ghosts[HC_FEED_FILLED], expected[FILLED]);
  assert_int_equal(ghosts[HC_FEED_BOUNDARY], expected[BOUNDARY]);
  assert_int_equal(ghosts[HC_FEED_SINGULAR], expected[SINGULAR]);
  assert_int_equal(ghosts[HC_FEED_HOLE], 0);
  free(feeds.items);
}

static const hc_stencil nodes = {.nodal = {true, true, true}};

static int64_t vertices_by_oracle(const oracle *o, int ndim, int npatches) {
  int64_t vertices = 0;
  for (int i = 0; i < npatches; i++) {
    hc_box points = oracle_points(o, &nodes, i);
    FOR_POINTS(p, ndim, &points) vertices += oracle_at(o, &nodes, i, p).kind == ORACLE_OWNED;
  }
  return vertices;
}

static int64_t vertices_on_ranks(hc_topo *topo, int ndim, int nranks) {
  hc_decomp *decomp = NULL;
  hc_boxes owned = {0};
  assert_ok(hc_decomp_new(topo, &(hc_decomp_spec){.nranks = nranks}, &decomp));
  for (int i = 0; i < hc_decomp_npatches(decomp); i++)
    assert_ok(hc_owned_points(decomp, nodes.nodal, i, &owned));
  int64_t vertices = 0;
  for (int64_t i = 0; i < owned.count; i++) vertices += hc_box_volume(ndim, &owned.items[i]);
  free(owned.items);
  hc_decomp_release(decomp);
  return vertices;
}

static void check_grid(const char *path, const int64_t *expected) {
  hc_cgns *cgns = NULL;
  assert_ok(hc_cgns_read(path, NULL, &cgns));
  hc_topo *topo = hc_cgns_topo(cgns);
  hc_topo_spec spec = hc_topo_describe(topo);
  assert_int_equal(spec.nblocks, expected[BLOCKS]);
  hc_decomp *decomp = one_patch_per_block(topo);
  oracle *o = oracle_new(NULL, decomp);
  check_ghosts(decomp, o, spec.ndim, expected);
  assert_int_equal(vertices_by_oracle(o, spec.ndim, spec.nblocks), expected[VERTICES]);
  assert_int_equal(vertices_on_ranks(topo, spec.ndim, 1), expected[VERTICES]);
  assert_int_equal(vertices_on_ranks(topo, spec.ndim, 3), expected[VERTICES]);
  assert_int_equal(vertices_on_ranks(topo, spec.ndim, 16), expected[VERTICES]);
  oracle_free(o);
  hc_decomp_release(decomp);
  hc_cgns_release(cgns);
}

static void public_grids(void **state) {
  const char *folder = *state;
  char path[PATH_MAX], line[256];
  (void)snprintf(path, sizeof path, "%s/expected.tsv", folder);
  FILE *table = fopen(path, "r");
  assert_non_null(table);
  assert_non_null(fgets(line, sizeof line, table)); /* the headings */
  int grids = 0;
  for (; fgets(line, sizeof line, table); grids++) {
    char *rest = line + strcspn(line, "\t");
    (void)snprintf(path, sizeof path, "%s/%.*s", folder, (int)(rest - line), line);
    int64_t expected[COLUMNS];
    for (int i = 0; i < COLUMNS; i++) expected[i] = strtoll(rest, &rest, 10);
    print_message("%s\n", path);
    check_grid(path, expected);
  }
  (void)fclose(table);
  assert_true(grids > 0);
}

int main(void) {
  char *folder = getenv("HALOCLINE_TEST_GRIDS");
  if (!folder || !*folder) {
    puts("[  SKIPPED ] HALOCLINE_TEST_GRIDS does not name a folder of grids");
    return 77;
  }
  const struct CMUnitTest tests[] = {cmocka_unit_test_prestate(public_grids, folder)};
  return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}

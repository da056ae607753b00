/* The ghost rule on a million patches, in seven nodal dimensions, and past its limits. */
#include "geometry/box.h"
#include "geometry/feeds.h"
#include "support/harness.h"

static hc_decomp *decompose(const hc_topo_spec *blocks, const hc_decomp_spec *spec) {
  hc_topo *topo = NULL;
  hc_decomp *decomp = NULL;
  assert_ok(hc_topo_new(blocks, &topo));
  assert_ok(hc_decomp_new(topo, spec, &decomp));
  hc_topo_release(topo);
  return decomp;
}

static hc_decomp *torus(int ndim, int64_t cells, int cuts) {
  hc_block block = {0};
  hc_decomp_spec spec = {.nranks = 1};
  for (int a = 0; a < ndim; a++) {
    block.cells[a] = cells;
    block.periodic[a] = true;
    spec.nranks *= spec.cuts[a] = cuts;
  }
  return decompose(&(hc_topo_spec){.ndim = ndim, .nblocks = 1, .blocks = &block}, &spec);
}

static hc_stencil widths(int ghost, bool nodal) {
  hc_stencil stencil = {0};
  for (int a = 0; a < HC_MAX_DIM; a++)
    stencil.lo[a] = stencil.hi[a] = ghost, stencil.nodal[a] = nodal;
  return stencil;
}

/* The feed's corner comes from the same point, up to whole periods. */
static void assert_periodic(int ndim, const hc_feed *feed, int64_t period) {
  for (int a = 0; a < ndim; a++) {
    assert_true(feed->map.axis[a] == a && feed->map.sign[a] == 1);
    assert_int_equal(feed->box.lo[a] + feed->map.offset[a], (feed->box.lo[a] + period) % period);
  }
}

static void a_million_patches(void **state) {
  (void)state;
  hc_decomp *decomp = torus(3, 800, 100);
  hc_stencil stencil = widths(2, false);
  for (int rank = 0; rank < 1000000; rank += 90909) {
    hc_feeds feeds = {0};
    assert_ok(hc_feeds_of_rank(decomp, &stencil, rank, &feeds));
    assert_int_equal(feeds.count, 2 * 26);
    int64_t received = 0, sent = 0;
    for (const hc_feed *feed = feeds.items; feed < feeds.items + feeds.count; feed++) {
      hc_patch from = hc_decomp_patch(decomp, feed->from);
      hc_box source = hc_transform_box(3, &feed->map, &feed->box);
      assert_true(hc_box_contains(3, &from.box, &source));
      assert_periodic(3, feed, 800);
      if (from.rank == rank) sent += hc_box_volume(3, &source);
      if (hc_decomp_patch(decomp, feed->to).rank == rank) received += hc_box_volume(3, &source);
    }
    assert_int_equal(received, 12 * 12 * 12 - 8 * 8 * 8);
    assert_int_equal(sent, received);
    free(feeds.items);
  }
  hc_decomp_release(decomp);
}

static void nodes_in_seven_dimensions(void **state) {
  (void)state;
  hc_decomp *decomp = torus(7, 4, 1);
  hc_stencil stencil = widths(0, true);
  hc_feeds feeds = {0};
  assert_ok(hc_feeds_of_rank(decomp, &stencil, 0, &feeds));
  int64_t copies = 0;
  for (const hc_feed *feed = feeds.items; feed < feeds.items + feeds.count; feed++) {
    assert_periodic(7, feed, 4);
    copies += hc_box_volume(7, &feed->box);
  }
  assert_int_equal(feeds.count, 127);
  assert_int_equal(copies, 78125 - 16384); /* 5^7 - 4^7 */
  free(feeds.items);
  hc_decomp_release(decomp);
}

static void assert_refused(hc_decomp *decomp, int ghost, const char *limit) {
  hc_stencil stencil = widths(ghost, false);
  hc_feeds feeds = {0};
  assert_fails(hc_feeds_of_rank(decomp, &stencil, 0, &feeds), HC_ERR_UNSUPPORTED, "\"block 0\"",
               limit);
  free(feeds.items);
  hc_decomp_release(decomp);
}

static void absurd_widths_are_refused(void **state) {
  (void)state;
  assert_refused(torus(7, 1, 1), 1000, "262144 boxes");
  assert_refused(torus(1, 1, 1), INT32_MAX, "262144 boxes");
  assert_refused(torus(1, 1, 1), 100000, "4194304 steps");
  hc_block blocks[] = {{.cells = {1}}, {.cells = {1}}};
  hc_link ring[] = {{{0, 0, HC_HIGH}, {1, 0, HC_LOW}}, {{1, 0, HC_HIGH}, {0, 0, HC_LOW}}};
  assert_refused(decompose(&(hc_topo_spec){1, 2, 2, blocks, ring}, &(hc_decomp_spec){.nranks = 1}),
                 INT32_MAX, "262144 boxes");
}

TEST_MAIN(cmocka_unit_test(a_million_patches), cmocka_unit_test(nodes_in_seven_dimensions),
          cmocka_unit_test(absurd_widths_are_refused))

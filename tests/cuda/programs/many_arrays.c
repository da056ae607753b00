/* The copy kernel gets its arrays in one of three ways, by their number. */
#include "support/device.h"

enum { MOST_PATCHES = 1000, STORED = 3 };

/* A ring of patches of one cell, each with an array of its own, which then moves. */
static void check_ring(hc_comm *comm, int n) {
  hc_block ring = {.cells = {n}, .periodic = {true}};
  hc_patch patches[MOST_PATCHES];
  hc_view views[MOST_PATCHES];
  double values[2 * MOST_PATCHES][STORED];
  int64_t bytes = (int64_t)sizeof *values * 2 * n;
  for (int i = 0; i < 2 * n; i++) values[i][0] = values[i][2] = -1, values[i][1] = i;
  double(*arrays)[STORED] = test_device_new(comm, values, bytes);
  for (int p = 0; p < n; p++)
    patches[p] = (hc_patch){.box = {{p}, {p + 1}}}, views[p] = (hc_view){arrays[p]};

  hc_topo *topo;
  hc_decomp *decomp;
  hc_grid *grid;
  hc_field *field;
  assert_ok(hc_topo_new(&(hc_topo_spec){.ndim = 1, .nblocks = 1, .blocks = &ring}, &topo));
  assert_ok(hc_decomp_new(topo, &(hc_decomp_spec){.npatches = n, .patches = patches}, &decomp));
  assert_ok(hc_grid_new(comm, decomp, &grid));
  assert_ok(hc_field_new(grid, &(hc_field_spec){.ghost = 1, .views = views}, &field));
  assert_ok(hc_field_sync(field, NULL));
  for (int p = 0; p < n; p++) assert_ok(hc_field_bind(field, p, arrays[n + p]));
  assert_ok(hc_field_sync(field, NULL));

  test_download(comm, values, arrays, bytes);
  for (int i = 0; i < 2 * n; i++) {
    int first = i - i % n;
    assert_int_equal(values[i][0], first + (i + n - 1) % n);
    assert_int_equal(values[i][2], first + (i + 1) % n);
  }
  hc_field_release(field), hc_grid_release(grid), hc_decomp_release(decomp), hc_topo_release(topo);
  test_device_free(comm, arrays);
}

static void ghosts_are_right_for_any_number_of_arrays(hc_comm *comm) {
  static const int counts[] = {29, 30, 31, 32, 478, 479, 480, 481, MOST_PATCHES};
  hc_comm *alone;
  assert_ok(hc_comm_split(comm, hc_comm_rank(comm), 0, NULL, &alone));
  for (size_t i = 0; i < sizeof counts / sizeof *counts; i++) check_ring(alone, counts[i]);
  hc_comm_release(alone);
}

TEST_MAIN(RANK_TEST(ghosts_are_right_for_any_number_of_arrays))

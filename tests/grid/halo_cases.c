/* Halos whose results are known by heart: awkward geometry, matching and lifetime. */
#include "halo_grids.h"

/* An element of the decomposition's patch, on the rank that has it; NULL on the others. */
static double *find(const hc_field *field, int index, const int64_t *p, int c) {
  hc_grid *grid = hc_field_grid(field);
  hc_patch wanted = hc_decomp_patch(hc_grid_decomp(grid), index);
  for (int i = 0; i < hc_grid_npatches(grid); i++) {
    hc_patch patch = hc_grid_patch(grid, i);
    if (patch.block != wanted.block || !hc_box_equal(ndim_of(field), &patch.box, &wanted.box))
      continue;
    hc_view view = hc_field_view(field, i);
    assert_true(hc_box_contains_point(ndim_of(field), &view.box, p));
    return element(&view, p, c);
  }
  assert_int_not_equal(wanted.rank, hc_comm_rank(hc_grid_comm(grid)));
  return NULL;
}

#define assert_holds(field, patch, p, c, value)                                                    \
  do {                                                                                             \
    const double *found = find(field, patch, p, c);                                                \
    if (found) assert_int_equal((int64_t)*found, value);                                           \
  } while (0)

/* Numbered and exchanged. It takes over the reference to the grid. */
static hc_field *synced(hc_grid *grid, hc_field_spec spec) {
  hc_field *field = numbered_field(grid, spec);
  hc_grid_release(grid);
  assert_ok(hc_field_sync(field, NULL));
  return field;
}

static hc_grid *line_grid(hc_comm *comm, int cells, bool periodic, int nranks) {
  return box_grid(comm, 1, (hc_block){.cells = {cells}, .periodic = {periodic}},
                  (hc_decomp_spec){nranks});
}

/* ---- Geometry ---- */

static void ghosts_wider_than_a_patch(hc_comm *comm) {
  hc_field *u = synced(line_grid(comm, 8, true, 4), (hc_field_spec){.ghost = 3});
  for (int i = 0; i < 3; i++) {
    assert_holds(u, 0, AT(i - 3), 0, 5 + i);
    assert_holds(u, 0, AT(2 + i), 0, 2 + i);
  }
  hc_field_release(u);
}

static void ghosts_as_wide_as_the_period(hc_comm *comm) {
  hc_field *u = synced(line_grid(comm, 2, true, 1), (hc_field_spec){.ghost = 2});
  hc_plan *plan;
  double *data = hc_field_view(u, 0).data;
  for (int i = 0; data && i < 6; i++) data[i] = 1;
  assert_ok(hc_field_sync(u, &(hc_opts){.plan = &plan}));
  assert_ok(hc_plan_reverse(plan, HC_SUM, NULL));
  for (int i = -2; i < 4; i++) assert_holds(u, 0, AT(i), 0, i == 0 || i == 1 ? 3 : 0);
  hc_plan_release(plan), hc_field_release(u);
}

static void a_neighbour_one_cell_thick(hc_comm *comm) {
  hc_patch patches[] = {{0, 0, {{0, 0}, {3, 5}}},
                        {0, 1, {{3, 0}, {6, 2}}},
                        {0, 2, {{3, 2}, {6, 3}}},
                        {0, 3, {{3, 3}, {6, 5}}}};
  hc_field *u = synced(box_grid(comm, 2, (hc_block){.cells = {6, 5}},
                                (hc_decomp_spec){.npatches = 4, .patches = patches}),
                       (hc_field_spec){.ghost = 1});
  for (int j = 0; j < 5; j++) assert_holds(u, 0, AT(3, j), 0, 3 + 10 * j);
  assert_holds(u, 0, AT(3, 5), 0, UNTOUCHED);
  hc_field_release(u);
}

static void the_same_peer_on_both_sides(hc_comm *comm) {
  hc_field *u = synced(line_grid(comm, 8, true, 2), (hc_field_spec){.ghost = 1});
  assert_holds(u, 0, AT(-1), 0, 7);
  assert_holds(u, 0, AT(4), 0, 4);
  hc_field_release(u);
}

static void two_blocks_joined_at_both_ends(hc_comm *comm) {
  hc_block blocks[] = {{.cells = {4}}, {.cells = {4}}};
  hc_link links[] = {{{0, 0, HC_HIGH}, {1, 0, HC_LOW}}, {{1, 0, HC_HIGH}, {0, 0, HC_LOW}}};
  for (int nranks = 1; nranks <= 2; nranks++) {
    hc_topo *topo = topo_of((hc_topo_spec){1, 2, 2, blocks, links});
    hc_field *u =
        synced(grid_on(comm, topo, (hc_decomp_spec){nranks}), (hc_field_spec){.ghost = 1});
    assert_holds(u, 0, AT(-1), 0, 103);
    assert_holds(u, 0, AT(4), 0, 100);
    hc_field_release(u);
  }
}

static void periodic_corners(hc_comm *comm) {
  for (int n = 1; n <= 2; n++) {
    hc_block torus = {.cells = {4, 4}, .periodic = {true, true}};
    hc_field *u = synced(box_grid(comm, 2, torus, (hc_decomp_spec){n * n, {n, n}}),
                         (hc_field_spec){.ghost = 1});
    assert_holds(u, 0, AT(-1, -1), 0, 33);
    hc_field_release(u);
  }
}

static void uneven_pieces(hc_comm *comm) {
  for (int cells = 3; cells <= 12; cells += 9) {
    hc_field *u = synced(line_grid(comm, cells, true, 8), (hc_field_spec){.ghost = 1});
    hc_decomp *decomp = hc_grid_decomp(hc_field_grid(u));
    assert_int_equal(hc_decomp_npatches(decomp), hc_min(cells, 8));
    for (int i = 0; i < hc_decomp_npatches(decomp); i++) {
      hc_box box = hc_decomp_patch(decomp, i).box;
      assert_holds(u, i, AT(box.lo[0] - 1), 0, (box.lo[0] + cells - 1) % cells);
      assert_holds(u, i, AT(box.hi[0]), 0, box.hi[0] % cells);
    }
    hc_field_release(u);
  }
}

static void a_sender_never_laps_its_reader(hc_comm *comm) {
  hc_field *u = synced(line_grid(comm, 8, false, 2), (hc_field_spec){.ghost_lo = {2}});
  for (int step = 0; step < 20; step++) {
    if (hc_comm_rank(comm) == 1 && step % 8 == 0) test_sleep(0.002);
    number_points(u, 10 * step);
    assert_ok(hc_field_sync(u, NULL));
    assert_holds(u, 1, AT(2), 0, 10 * step + 2);
    assert_holds(u, 1, AT(3), 0, 10 * step + 3);
    assert_holds(u, 0, AT(-1), 0, UNTOUCHED);
  }
  hc_field_release(u);
}

static hc_grid *tripolar_grid(hc_comm *comm) {
  hc_block ocean = {"ocean", {8, 4}, {true}};
  hc_link fold = {{0, 1, HC_HIGH}, {0, 1, HC_HIGH}, {-1, 2}};
  return grid_on(comm, topo_of((hc_topo_spec){2, 1, 1, &ocean, &fold}),
                 (hc_decomp_spec){2, {2, 1}});
}

static void a_fold_negates_vectors(hc_comm *comm) {
  hc_field *u = synced(tripolar_grid(comm),
                       (hc_field_spec){.ncomp = 3, .ghost = 1, .directions = (int[]){1, 2, 0}});
  for (int i = 0; i < 8; i++) {
    assert_holds(u, i / 4, AT(i, 4), 0, -(7 - i + 30));
    assert_holds(u, i / 4, AT(i, 4), 1, -(7 - i + 1030));
    assert_holds(u, i / 4, AT(i, 4), 2, 7 - i + 2030);
  }
  hc_field_release(u);
}

/* The fold turns no axis, so one component of a staggered vector can be exchanged alone. */
static void a_staggered_component_on_a_fold(hc_comm *comm) {
  hc_field *v =
      synced(tripolar_grid(comm),
             (hc_field_spec){
                 .ghost = 1, .nodal = {false, true}, .directions = (int[]){2}, .vector = "wind"});
  for (int i = 0; i < 4; i++) {
    assert_holds(v, 0, AT(i, 4), 0, i + 40);
    assert_holds(v, 1, AT(7 - i, 4), 0, -(i + 40));
    assert_holds(v, 0, AT(i, 5), 0, -(7 - i + 30));
  }
  hc_field_release(v);
}

static void a_vector_vanishes_at_the_poles(hc_comm *comm) {
  hc_field *u =
      synced(tripolar_grid(comm),
             (hc_field_spec){.ncomp = 3, .nodal = {true, true}, .directions = (int[]){1, 2, 0}});
  for (int c = 0; c < 3; c++) {
    assert_holds(u, 0, AT(0, 4), c, c < 2 ? 0 : 2040);
    assert_holds(u, 1, AT(4, 4), c, c < 2 ? 0 : 2044);
    assert_holds(u, 1, AT(8, 4), c, c < 2 ? 0 : 2040);
  }
  hc_field_release(u);
}

/* After a reverse sum, only the owners are not zero. */
static void shared_nodes_have_one_owner(hc_comm *comm) {
  for (int periodic = 0; periodic < 2; periodic++) {
    hc_block square = {.cells = {8, 8}, .periodic = {periodic, periodic}};
    hc_grid *grid = box_grid(comm, 2, square, (hc_decomp_spec){4, {2, 2}});
    hc_field *u = numbered_field(grid, (hc_field_spec){.nodal = {true, true}});
    hc_plan *plan;
    int64_t owners = 0;
    number_points(u, 1);
    assert_ok(hc_halo_new(&(hc_halo_spec){1, &u, .faces_only = true}, &plan));
    assert_ok(hc_plan_reverse(plan, HC_SUM, NULL));
    for (int i = 0; i < hc_grid_npatches(grid); i++)
      for (int k = 0; k < 25; k++) owners += ((double *)hc_field_view(u, i).data)[k] != 0;
    assert_ok(hc_allreduce(comm, &owners, &owners, 1, HC_I64, HC_SUM, NULL));
    assert_int_equal(owners, periodic ? 64 : 81);
    hc_plan_release(plan), hc_field_release(u), hc_grid_release(grid);
  }
}

static void check_tokamak(hc_comm *comm, int nblocks, const int (*neighbours)[4]) {
  hc_block blocks[12];
  hc_link links[24];
  hc_patch patches[12];
  int nlinks = 0;
  for (int b = 0; b < nblocks; b++) {
    blocks[b] = (hc_block){.cells = {3, 3}};
    patches[b] = (hc_patch){b, b, {{0, 0}, {3, 3}}};
    for (int a = 0; a < 2; a++)
      if (neighbours[b][2 * a + 1] >= 0)
        links[nlinks++] = (hc_link){{b, a, HC_HIGH}, {neighbours[b][2 * a + 1], a, HC_LOW}};
  }
  hc_grid *grid = grid_on(comm, topo_of((hc_topo_spec){2, nblocks, nlinks, blocks, links}),
                          (hc_decomp_spec){.npatches = nblocks, .patches = patches});
  hc_field *u = synced(grid, (hc_field_spec){.ghost = 1});
  const int64_t *ghosts[] = {AT(-1, 1), AT(3, 1), AT(1, -1), AT(1, 3)}, owners[] = {12, 10, 21, 1};
  for (int b = 0; b < nblocks; b++)
    for (int side = 0; side < 4; side++) {
      int other = neighbours[b][side];
      assert_holds(u, b, ghosts[side], 0, other < 0 ? UNTOUCHED : 100 * other + owners[side]);
    }
  hc_field_release(u);
}

static void tokamaks(hc_comm *comm) {
  enum { P = -1 };
  check_tokamak(
      comm, 6,
      (const int[][4]){
          {P, 1, P, 4}, {0, P, P, 2}, {5, P, 1, 3}, {4, P, 2, P}, {P, 3, 0, P}, {P, 2, 5, 5}});
  check_tokamak(comm, 12,
                (const int[][4]){{1, P, P, 9},
                                 {P, 0, P, 2},
                                 {P, 10, 1, 3},
                                 {P, 4, 2, P},
                                 {3, P, 5, P},
                                 {6, P, P, 4},
                                 {P, 5, P, 7},
                                 {P, 11, 6, 8},
                                 {P, 9, 7, P},
                                 {8, P, 0, P},
                                 {2, P, 11, 11},
                                 {7, P, 10, 10}});
}

/* ---- Payloads and counts ---- */

typedef struct {
  int32_t low, high, unused;
} interval;

static void widen(const void *in, void *inout, int64_t count, void *context) {
  (void)context;
  const interval *from = in;
  for (interval *to = inout; count--; to++, from++)
    *to = (interval){hc_min(to->low, from->low), hc_max(to->high, from->high)};
}

static void opaque_elements_with_a_user_operator(hc_comm *comm) {
  int rank = hc_comm_rank(comm), size = hc_comm_size(comm);
  interval cells[6] = {{-1 - rank, 0}, {0}, {0}, {0}, {0}, {0, 1 + rank}};
  hc_grid *grid = ring_grid(comm);
  hc_field *u;
  hc_plan *plan;
  hc_field_spec spec = {
      .type = HC_OPAQUE(sizeof(interval)), .ghost = 1, .views = &(hc_view){cells}};
  assert_ok(hc_field_new(grid, &spec, &u));
  assert_ok(hc_field_sync(u, &(hc_opts){.plan = &plan}));
  assert_fails(hc_plan_reverse(plan, HC_MIN, NULL), HC_ERR_ARGUMENT, "opaque");
  assert_ok(hc_plan_reverse(plan, HC_USER, &(hc_opts){.user_op = &(hc_user_op){widen}}));
  assert_int_equal(cells[1].high, 1 + (rank + size - 1) % size);
  assert_int_equal(cells[4].low, -1 - (rank + 1) % size);
  hc_plan_release(plan), hc_field_release(u), hc_grid_release(grid);
}

static void many_fields_take_one_message_per_peer(hc_comm *comm) {
  int size = hc_comm_size(comm), peers = hc_min(size - 1, 2);
  hc_grid *grid = ring_grid(comm), *other = ring_grid(comm);
  hc_field *fields[3];
  hc_plan *plan;
  assert_ok(hc_field_new(grid, &(hc_field_spec){.ncomp = 5, .ghost = 2}, &fields[0]));
  assert_ok(hc_field_new(grid, &(hc_field_spec){.type = HC_U8, .ghost_hi = {3}}, &fields[1]));
  assert_ok(hc_field_new(other, &(hc_field_spec){.type = HC_F32, .ghost = 1}, &fields[2]));
  assert_ok(hc_halo_new(&(hc_halo_spec){3, fields}, &plan));
  hc_traffic traffic = hc_plan_traffic(plan);
  assert_int_equal(traffic.neighbours, peers);
  assert_int_equal(traffic.messages_sent, peers);
  assert_int_equal(traffic.messages_received, peers);
  assert_int_equal(traffic.bytes_sent, peers ? 160 + 3 + 8 : 0);
  for (int i = 0; i < 3; i++) hc_field_release(fields[i]);
  hc_grid_release(grid), hc_grid_release(other);
  assert_ok(hc_plan_run(plan, NULL));
  hc_plan_release(plan);
}

static void the_inner_box(hc_comm *comm) {
  hc_grid *grid = box_grid(comm, 3, (hc_block){.cells = {9, 9, 4}}, (hc_decomp_spec){1});
  hc_field *u, *wide;
  hc_field_spec spec = {.ghost_lo = {2, 1}, .ghost_hi = {0, 1}, .nodal = {false, true}};
  assert_ok(hc_field_new(grid, &spec, &u));
  assert_ok(hc_field_new(grid, &(hc_field_spec){.ghost = 2}, &wide));
  hc_box inner = hc_field_inner_box(u, 0), none = hc_field_inner_box(wide, 0),
         outer[2 * HC_MAX_DIM];
  hc_box expected = hc_grid_npatches(grid) ? (hc_box){{2, 2, 0}, {7, 8, 4}} : (hc_box){0};
  assert_true(hc_box_equal(3, &inner, &expected));
  assert_memory_equal(none.lo, none.hi, sizeof none.lo);
  assert_int_equal(hc_field_outer_boxes(wide, 0, outer), hc_grid_npatches(grid));
  hc_field_release(u), hc_field_release(wide), hc_grid_release(grid);
}

/* ---- Matching and lifetime ---- */

static void two_thousand_patches_a_rank(hc_comm *comm) {
  enum { COUNT = 4000 };
  hc_patch *patches = hc_alloc(COUNT, sizeof *patches);
  assert_non_null(patches);
  for (int i = 0; i < COUNT; i++) patches[i] = (hc_patch){0, i % 2, {{i}, {i + 1}}};
  hc_grid *grid = box_grid(comm, 1, (hc_block){.cells = {COUNT}, .periodic = {true}},
                           (hc_decomp_spec){.npatches = COUNT, .patches = patches});
  hc_field *u = synced(grid, (hc_field_spec){.ghost = 1});
  for (int i = 0; i < hc_grid_npatches(grid); i++) {
    hc_view view = hc_field_view(u, i);
    FOR_POINTS(p, 1, &view.box) assert_true(*element(&view, p, 0) == (p[0] + COUNT) % COUNT);
  }
  hc_field_release(u), free(patches);
}

static void no_neighbour_and_then_a_neighbour(hc_comm *comm) {
  int size = hc_comm_size(comm);
  hc_field *u =
      synced(line_grid(comm, 4 * size, true, hc_max(size - 1, 1)), (hc_field_spec){.ghost = 1});
  hc_field *v = synced(ring_grid(comm), (hc_field_spec){.ghost = 1});
  assert_ok(hc_field_sync(u, NULL));
  assert_ring_filled(v, 0);
  hc_field_release(u), hc_field_release(v);
}

static void waits_in_any_order(hc_comm *comm) {
  enum { COUNT = 5 };
  hc_field *fields[COUNT];
  hc_request *requests[COUNT];
  for (int i = 0; i < COUNT; i++) fields[i] = synced(ring_grid(comm), (hc_field_spec){.ghost = 1});
  for (int step = 0; step < 8; step++) {
    for (int i = 0; i < COUNT; i++) {
      number_points(fields[i], 100 * step + i);
      assert_ok(hc_field_sync(fields[i], &(hc_opts){.request = &requests[i]}));
    }
    if (step % 2) assert_ok(hc_barrier(comm, NULL));
    for (int k = 0; k < COUNT; k++) {
      int i = (step + k * (1 + hc_comm_rank(comm) % 4)) % COUNT;
      assert_ok(hc_wait(requests[i]));
      assert_ring_filled(fields[i], 100 * step + i);
    }
  }
  for (int i = 0; i < COUNT; i++) hc_field_release(fields[i]);
}

static void release_and_rebinding_in_flight(hc_comm *comm) {
  double first[6], second[6] = {0};
  hc_field *library = synced(ring_grid(comm), (hc_field_spec){.ghost = 1});
  hc_field *user = synced(ring_grid(comm), (hc_field_spec){.ghost = 1, .views = &(hc_view){first}});
  hc_request *requests[2];
  number_points(user, 50);
  assert_ok(hc_field_sync(library, &(hc_opts){.request = &requests[0]}));
  assert_ok(hc_field_sync(user, &(hc_opts){.request = &requests[1]}));
  assert_ok(hc_field_bind(user, 0, second));
  hc_field_release(library);
  assert_ok(hc_wait_all(2, requests));
  assert_true(second[0] == 0 && second[5] == 0);
  assert_ok(hc_field_bind(user, 0, first));
  assert_ring_filled(user, 50);
  hc_field_release(user);
}

static void route_hints_on_a_sync(hc_comm *comm) {
  hc_info *infos[3] = {NULL};
  assert_ok(hc_info_new("shared_memory=false", &infos[1]));
  assert_ok(hc_info_new(hc_comm_rank(comm) ? "timeout=100" : "watchdog=100", &infos[2]));
  hc_grid *grid = ring_grid(comm);
  hc_field *u = numbered_field(grid, (hc_field_spec){.ghost = 1});
  for (int step = 1; step < 8; step++) {
    number_points(u, 100 * step);
    assert_ok(hc_field_sync(u, &(hc_opts){.info = infos[step % 3]}));
    assert_ring_filled(u, 100 * step);
  }
  hc_plan *plan;
  number_points(u, 0);
  assert_ok(hc_field_sync(u, &(hc_opts){.info = infos[1], .plan = &plan}));
  assert_true(*(double *)hc_field_view(u, 0).data == UNTOUCHED);
  assert_int_equal(hc_plan_traffic(plan).bytes_by_route[HC_ROUTE_MESSAGE],
                   hc_comm_size(comm) > 1 ? 16 : 0);
  assert_ok(hc_plan_run(plan, NULL));
  assert_ring_filled(u, 0);
  hc_plan_release(plan), hc_field_release(u), hc_grid_release(grid);
  hc_info_release(infos[1]), hc_info_release(infos[2]);
}

/* The full count runs where halo.cmake asks for it. */
static void many_plans_and_fields(hc_comm *comm) {
  const char *wanted = getenv("HALO_PLANS");
  hc_grid *grid = ring_grid(comm);
  for (long left = wanted ? strtol(wanted, NULL, 10) : 10; left > 0; left--) {
    hc_field *u = synced(hc_grid_retain(grid), (hc_field_spec){.ghost = 1});
    assert_ring_filled(u, 0);
    hc_field_release(u);
  }
  hc_grid_release(grid);
}

TEST_MAIN(RANK_TEST(ghosts_wider_than_a_patch), RANK_TEST(ghosts_as_wide_as_the_period),
          RANK_TEST(a_neighbour_one_cell_thick), RANK_TEST(the_same_peer_on_both_sides),
          RANK_TEST(two_blocks_joined_at_both_ends), RANK_TEST(periodic_corners),
          RANK_TEST(uneven_pieces), RANK_TEST(a_sender_never_laps_its_reader),
          RANK_TEST(a_fold_negates_vectors), RANK_TEST(a_staggered_component_on_a_fold),
          RANK_TEST(a_vector_vanishes_at_the_poles), RANK_TEST(shared_nodes_have_one_owner),
          RANK_TEST(tokamaks), RANK_TEST(opaque_elements_with_a_user_operator),
          RANK_TEST(many_fields_take_one_message_per_peer), RANK_TEST(the_inner_box),
          RANK_TEST(two_thousand_patches_a_rank), RANK_TEST(no_neighbour_and_then_a_neighbour),
          RANK_TEST(waits_in_any_order), RANK_TEST(release_and_rebinding_in_flight),
          RANK_TEST(route_hints_on_a_sync), RANK_TEST(many_plans_and_fields))

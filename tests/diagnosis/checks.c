/* Disagreement, poison, and cells that are written while they are being sent. */
#include "diagnosis/line.h"
#include "plan/request.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#define assert_differs(call, ...) assert_fails(call, HC_ERR_MISMATCH, who(comm).text, __VA_ARGS__)

enum { MOST_RANKS = 16, HEIGHT = 100 };

typedef struct {
  char text[64];
} words;

static words who(const hc_comm *comm) {
  words last;
  snprintf(last.text, sizeof last.text, "rank %d", hc_comm_size(comm) - 1);
  return last;
}

static void level_1_constructors_name_the_difference(hc_comm *comm) {
  if (is_alone(comm)) return;
  int odd = is_last(comm), size = hc_comm_size(comm);
  hc_comm *out;
  hc_info *info;
  hc_batch *batch;
  hc_comm_table table;
  assert_ok(hc_info_new(odd ? "engine=neighbourhood" : "engine=messages", &info));
  assert_differs(hc_comm_dup(comm, info, &out), "the hint engine");
  assert_differs(hc_batch_new(comm, info, &batch), "the hint engine");
  assert_differs(hc_comm_from_ranks(comm, 1, &odd, NULL, &out), "the list of ranks");
  assert_differs(hc_comm_cart(comm, &(hc_cart_spec){.ndim = 1 + odd}, NULL, &out), "ndim is 1");
  assert_differs(hc_comm_split_table(comm, odd ? 1 : size, odd ? size : 1, 1, NULL, &table),
                 "rows");
  assert_differs(odd ? hc_comm_node(comm, NULL, &out) : hc_comm_split(comm, 0, 0, NULL, &out),
                 "is in hc_comm_node", "rank 0 is in hc_comm_split");
  hc_index *index;
  hc_plan *plan;
  double data[2];
  assert_ok(hc_index_new_shared(comm, 1, &(int64_t){7}, &index));
  assert_differs(
      hc_index_plan_new(index, &(hc_index_plan_spec){.ncomp = 1 + odd, .data = data}, &plan),
      "the number of components is 1");
  hc_index_release(index), hc_info_release(info);
}

static void grid_constructors_name_the_difference(hc_comm *comm) {
  if (is_alone(comm)) return;
  int odd = is_last(comm), size = hc_comm_size(comm);
  hc_decomp *decomps[] = {strip(size, 2 + odd, true), strip(size, 2, odd)}, *recut;
  hc_grid *grid;
  assert_differs(hc_grid_new(comm, decomps[0], &grid), "the topology's number of cells");
  assert_differs(hc_grid_new(comm, decomps[1], &grid), "the topology");
  grid = strip_grid(comm, 2);
  hc_grid *other;
  assert_ok(hc_decomp_new(hc_decomp_topo(hc_grid_decomp(grid)),
                          &(hc_decomp_spec){.nranks = odd ? 1 : size}, &recut));
  assert_differs(hc_grid_new(comm, recut, &other), "the decomposition's number of ranks");

  hc_field *u, *v;
  assert_differs(hc_field_new(grid, &(hc_field_spec){.ghost = 1 + odd}, &u), "ghost width");
  assert_differs(hc_field_new(grid, &(hc_field_spec){.type = odd}, &u), "type");
  assert_ok(hc_field_new(grid, &(hc_field_spec){.name = "u", .ghost = 1}, &u));
  assert_ok(hc_field_new(grid, &(hc_field_spec){.name = "v", .ghost = 1}, &v));
  hc_plan *plan;
  hc_info *info;
  hc_particles *particles;
  assert_ok(hc_info_new(odd ? "direct_copy=true" : "direct_copy=false", &info));
  assert_differs(hc_field_sync(odd ? u : v, NULL), "the field at index 0");
  assert_differs(hc_halo_new(&(hc_halo_spec){1, &u, .faces_only = odd}, &plan), "faces_only");
  assert_differs(hc_halo_new(&(hc_halo_spec){1, &u, .info = info}, &plan), "direct_copy");
  assert_differs(hc_field_copy(odd ? u : v, odd ? v : u, NULL), "the source");
  assert_differs(hc_particles_new(grid, &(hc_particles_spec){.payload_bytes = odd}, &particles),
                 "payload_bytes is 0");
  assert_ok(hc_field_sync(u, NULL));
  hc_info_release(info), hc_field_release(u), hc_field_release(v), hc_grid_release(grid);
  hc_decomp_release(decomps[0]), hc_decomp_release(decomps[1]), hc_decomp_release(recut);
}

/* Past Open MPI's eager limit, where it writes a whole message into a shorter buffer. */
static void check_keeps_a_long_message_from_a_short_buffer(hc_comm *world) {
  enum { LONG = 40000, SHORT = 1000 };
  if (is_alone(world)) return;
  hc_comm *comm = with_hints(world, "check=true");
  char data[LONG];
  memset(data, hc_comm_rank(comm), sizeof data);
  assert_differs(hc_bcast(comm, data, is_last(comm) ? SHORT : LONG, HC_U8, 0, NULL),
                 "rank 0 has the count 40000", "has the count 1000");
  for (int i = 0; i < LONG; i++) assert_int_equal(data[i], hc_comm_rank(comm));
  hc_comm_release(comm);
}

/* Pairs of ranks, so that each has a neighbour that differs. */
static void check_finds_plans_that_run_different_ways(hc_comm *comm) {
  hc_info *info;
  int rank = hc_comm_rank(comm);
  assert_ok(hc_info_new("check=true,engine=neighbourhood", &info));
  for (int operators = 0; operators < 2; operators++) {
    hc_comm *pair;
    assert_ok(hc_comm_split(comm, rank / 2, 0, info, &pair));
    hc_field *u = strip_field(pair, 2000, (hc_field_spec){.name = "u", .ghost_lo = {0, 2}});
    hc_plan *halo;
    assert_ok(hc_halo_new(&(hc_halo_spec){1, &u}, &halo));
    hc_status status = rank % 2    ? hc_plan_reverse(halo, HC_SUM, NULL)
                       : operators ? hc_plan_reverse(halo, HC_MAX, NULL)
                                   : hc_plan_run(halo, NULL);
    if (hc_comm_size(pair) == 1) assert_ok(status);
    else assert_fails(status, HC_ERR_MISMATCH, "rank 0", "rank 1", "the halo of \"u\" in the same");
    assert_ok(hc_barrier(comm, NULL));
    hc_plan_release(halo), hc_field_release(u), hc_comm_release(pair);
  }
  hc_info_release(info);
}

/* Without consuming the request. A write then races with no thread's read. */
static void finish_everywhere(hc_comm *comm, const hc_request *request) {
  for (int done = 0; !done;) {
    done = request->complete;
    assert_ok(HC_ALLREDUCE(comm, &done, &done, 1, HC_MIN, NULL));
  }
}

static void check_names_a_sent_cell_that_is_written(hc_comm *world) {
  static const char *const routes[] = {"check=true,direct_copy=true",
                                       "check=true,direct_copy=false"};
  for (int route = 0; route < 2; route++) {
    hc_comm *comm = with_hints(world, routes[route]);
    int rank = hc_comm_rank(comm);
    hc_field *u = strip_field(comm, HEIGHT, (hc_field_spec){.name = "u", .ncomp = 2, .ghost = 1});
    hc_request *request;
    assert_ok(hc_field_sync(u, &(hc_opts){.request = &request}));
    *cell(u, 5, 1, 0) = 1; /* which feeds no ghost */
    assert_ok(hc_wait(request));

    assert_ok(hc_field_sync(u, &(hc_opts){.request = &request}));
    finish_everywhere(comm, request);
    *cell(u, 7, WIDTH - 1, 1) = 2;
    words place, reader;
    snprintf(place.text, sizeof place.text, "component 1 of \"u\" at (7,%d) of \"strip\"",
             WIDTH * rank + WIDTH - 1);
    snprintf(reader.text, sizeof reader.text, "to rank %d", (rank + 1) % hc_comm_size(comm));
    assert_fails(hc_wait(request), HC_ERR_MISMATCH, "hc_field_sync", place.text, reader.text);
    assert_ok(hc_field_sync(u, NULL));
    assert_ok(hc_field_verify(u));
    hc_field_release(u), hc_comm_release(comm);
  }
}

static void check_names_a_written_entry_of_an_index_plan(hc_comm *world) {
  hc_comm *comm = with_hints(world, "check=true,direct_copy=false");
  int64_t first = 5 * (int64_t)hc_comm_rank(comm), next = (first + 5) % (5L * hc_comm_size(comm));
  int64_t owned[] = {first, first + 1, first + 2, first + 3, first + 4};
  int64_t needed[] = {next + 4, next, next + 3};
  double data[8] = {0};
  hc_index *index;
  hc_plan *plan;
  hc_request *request;
  assert_ok(hc_index_new(comm, 5, owned, 3, needed, &index));
  assert_ok(hc_index_plan_new(index, &(hc_index_plan_spec){.data = data}, &plan));
  assert_ok(hc_plan_run(plan, &(hc_opts){.request = &request}));
  data[1] = data[3] = 1;
  assert_fails(hc_wait(request), HC_ERR_MISMATCH, "element 3 of its array", "an index plan");
  hc_plan_release(plan), hc_index_release(index), hc_comm_release(comm);
}

/* Rank 0 starts first and looks before any other has started. */
static void poison_fills_ghosts_until_their_data_comes(hc_comm *world) {
  hc_comm *comm = with_hints(world, "poison=true");
  int rank = hc_comm_rank(comm), size = hc_comm_size(comm);
  hc_field *u = strip_field(comm, HEIGHT, (hc_field_spec){.ghost = 1});
  for (int i = 0; i < HEIGHT; i++)
    for (int j = 0; j < WIDTH; j++) *cell(u, i, j, 0) = rank * WIDTH + j;
  assert_ok(hc_field_sync(u, NULL));
  hc_request *request;
  if (rank) assert_ok(hc_barrier(world, NULL));
  assert_ok(hc_field_sync(u, &(hc_opts){.request = &request}));
  if (!rank) {
    for (int i = 0; size > 1 && i < HEIGHT; i++)
      assert_true(isnan(*cell(u, i, -1, 0)) && isnan(*cell(u, i, WIDTH, 0)));
    assert_ok(hc_barrier(world, NULL));
  }
  assert_ok(hc_wait(request));
  for (int i = 0; i < HEIGHT; i++) {
    assert_true(*cell(u, i, WIDTH, 0) == (rank + 1) % size * WIDTH);
    assert_true(*cell(u, i, 0, 0) == rank * WIDTH);
  }
  assert_true(*cell(u, -1, 0, 0) == 0 && *cell(u, HEIGHT, -1, 0) == 0); /* behind the walls */
  hc_field_release(u), hc_comm_release(comm);
}

static void poison_fills_results_until_their_data_comes(hc_comm *world) {
  hc_comm *comm = with_hints(world, "poison=true");
  int rank = hc_comm_rank(comm), size = hc_comm_size(comm);
  int32_t mine = rank + 1, all[2 * MOST_RANKS] = {0};
  int64_t counts[MOST_RANKS], offsets[MOST_RANKS];
  for (int r = 0; r < size; r++) counts[r] = 1, offsets[r] = 2L * r;
  hc_request *request;
  if (rank) assert_ok(hc_barrier(world, NULL));
  assert_ok(
      hc_allgatherv(comm, &mine, all, counts, offsets, HC_I32, &(hc_opts){.request = &request}));
  if (!rank) {
    for (int r = 1; r < size; r++) assert_int_equal(all[offsets[r]], -1);
    assert_ok(hc_barrier(world, NULL));
  }
  assert_ok(hc_wait(request));
  for (int r = 0; r < size; r++) assert_true(all[offsets[r]] == r + 1 && all[offsets[r] + 1] == 0);
  assert_ok(HC_ALLREDUCE(comm, &mine, &mine, 1, HC_SUM, NULL)); /* in place, so it is an input */
  assert_int_equal(mine, size * (size + 1) / 2);
  hc_comm_release(comm);
}

TEST_MAIN(RANK_TEST(level_1_constructors_name_the_difference),
          RANK_TEST(grid_constructors_name_the_difference),
          RANK_TEST(check_keeps_a_long_message_from_a_short_buffer),
          RANK_TEST(check_finds_plans_that_run_different_ways),
          RANK_TEST(check_names_a_sent_cell_that_is_written),
          RANK_TEST(check_names_a_written_entry_of_an_index_plan),
          RANK_TEST(poison_fills_ghosts_until_their_data_comes),
          RANK_TEST(poison_fills_results_until_their_data_comes))

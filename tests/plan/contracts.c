/* What the executor promises about order, overlap and failure, on a ring of long messages. */
#include "comm/comm.h"
#include "plan/builder.h"
#include "plan/setup.h"
#include "support/harness.h"

#include <string.h>

enum { LENGTH = 4096 };

/* Each rank sends `values` to the next, which receives them into `ghosts`. */
typedef struct {
  hc_comm *comm;
  hc_plan *plan;
  hc_segment *segment;
  int64_t *values, *ghosts;
  int rank, before;
} ring;

static ring ring_new(hc_comm *comm, bool closed, const char *hints) {
  int rank = hc_comm_rank(comm), size = hc_comm_size(comm);
  ring r = {.comm = comm, .rank = rank, .before = (rank + size - 1) % size};
  void *data;
  assert_ok(
      hc_setup_arrays(&comm->context, "a test", 2 * LENGTH * sizeof(int64_t), &r.segment, &data));
  r.values = data, r.ghosts = r.values + LENGTH;
  hc_info *info;
  assert_ok(hc_info_new(hints ? hints : "direct_copy=true", &info));
  hc_builder b;
  hc_build_begin(&b, &comm->context, "a test", 1, info);
  hc_build_label(&b, "the ring");
  hc_region values = hc_span(0, 0, LENGTH, HC_I64), ghosts = hc_span(0, LENGTH, LENGTH, HC_I64);
  if (closed || rank + 1 < size) hc_build_send(&b, (rank + 1) % size, &values);
  if (closed || rank > 0) hc_build_receive(&b, r.before, &ghosts, false);
  assert_ok(hc_build_connected(&b, true, &r.plan));
  hc_plan_slots(r.plan)[0] = data;
  hc_info_release(info);
  return r;
}

static void ring_release(ring *r) { hc_plan_release(r->plan), hc_segment_release(r->segment); }

static void fill(const ring *r, int step) {
  for (int i = 0; i < LENGTH; i++) r->values[i] = (step * 1000 + r->rank) * LENGTH + i;
}

static void check(const ring *r, int step) {
  for (int i = 0; i < LENGTH; i++)
    assert_true(r->ghosts[i] == (step * 1000 + r->before) * LENGTH + i);
}

static void every_engine_gives_the_same(hc_comm *comm) {
  const char *hints[] = {NULL, "direct_copy=false", "engine=neighbourhood",
                         "engine=neighbourhood,shared_memory=false"};
  for (int h = 0; h < 4; h++) {
    for (int closed = 0; closed < 2; closed++) {
      ring r = ring_new(comm, closed, hints[h]);
      bool receives = closed || r.rank > 0, sends = closed || r.rank + 1 < hc_comm_size(comm);
      for (int step = 0; step < 3; step++) {
        fill(&r, step);
        assert_ok(hc_plan_run(r.plan, NULL));
        if (receives) check(&r, step);
        assert_ok(hc_plan_reverse(r.plan, HC_SUM, NULL));
        assert_true(r.values[5] == (1 + sends) * ((step * 1000 + r.rank) * LENGTH + 5));
        assert_true(r.ghosts[5] == 0);
      }
      ring_release(&r);
    }
  }
}

static void takes_the_cheapest_route(hc_comm *comm) {
  const hc_context *c = &comm->context;
  bool near = c->hints.value[HC_HINT_SHARED_MEMORY] &&
              c->node_of[c->rank] == c->node_of[(c->rank + 1) % c->size];
  ring r = ring_new(comm, true, NULL);
  hc_route route = c->size == 1 ? HC_ROUTE_LOCAL : near ? HC_ROUTE_DIRECT : HC_ROUTE_MESSAGE;
  assert_int_equal(hc_plan_traffic(r.plan).bytes_by_route[route], 8 * LENGTH);

  r.values = calloc(2 * LENGTH, sizeof *r.values), r.ghosts = r.values + LENGTH;
  hc_plan_slots(r.plan)[0] = r.values;
  if (route == HC_ROUTE_DIRECT && !c->transport->one_address_space) route = HC_ROUTE_MAILBOX;
  assert_int_equal(hc_plan_traffic(r.plan).bytes_by_route[route], 8 * LENGTH);
  fill(&r, 1);
  assert_ok(hc_plan_run(r.plan, NULL));
  check(&r, 1);
  free(r.values), ring_release(&r);
}

/* The values are spoiled as soon as a run ends, so a peer that still read them would be caught. */
static void a_sender_never_laps_its_reader(hc_comm *comm) {
  ring r = ring_new(comm, false, NULL);
  uint64_t seed = r.rank;
  for (int step = 0; step < 30; step++) {
    if (r.rank % 2 && !random_in(&seed, 0, 4)) test_sleep(1e-3);
    fill(&r, step);
    assert_ok(hc_plan_run(r.plan, NULL));
    memset(r.values, 0xff, LENGTH * sizeof *r.values);
    if (r.rank > 0) check(&r, step);
  }
  ring_release(&r);
}

static void plans_are_waited_for_in_any_order(hc_comm *comm) {
  ring rings[3] = {ring_new(comm, true, NULL), ring_new(comm, true, NULL),
                   ring_new(comm, true, NULL)};
  for (int step = 0; step < 4; step++) {
    hc_request *requests[3];
    for (int i = 0; i < 3; i++) {
      fill(&rings[i], 3 * step + i);
      assert_ok(hc_plan_run(rings[i].plan, &(hc_opts){.request = &requests[i]}));
    }
    assert_fails(hc_plan_run(rings[0].plan, NULL), HC_ERR_ARGUMENT, "the ring is still in flight");
    int first = rings[0].rank % 3, index, ndone, indices[3];
    for (bool done = false; !done && step % 2;) assert_ok(hc_test(&requests[first], &done));
    assert_ok(hc_wait(requests[first]));
    requests[first] = NULL;
    assert_ok(hc_wait_any(3, requests, &index));
    assert_true(index >= 0 && index != first && !requests[index]);
    assert_ok(hc_wait_some(3, requests, &ndone, indices));
    assert_true(ndone == 1 && indices[0] == 3 - first - index);
    assert_ok(hc_wait_any(3, requests, &index));
    assert_int_equal(index, -1);
    for (int i = 0; i < 3; i++) check(&rings[i], 3 * step + i);
  }
  for (int i = 0; i < 3; i++) ring_release(&rings[i]);
}

static void a_plan_in_flight_may_be_released(hc_comm *comm) {
  ring r = ring_new(comm, true, NULL);
  hc_request *request;
  fill(&r, 7);
  assert_ok(hc_plan_run(r.plan, &(hc_opts){.request = &request}));
  hc_plan_release(r.plan);
  assert_ok(hc_wait_all(1, &request));
  check(&r, 7);
  hc_segment_release(r.segment);
}

static void messages_that_do_not_match_are_refused(hc_comm *comm) {
  hc_builder b;
  hc_plan *plan;
  hc_region some = hc_span(0, 0, 3, HC_F64), more = hc_span(0, 0, 4, HC_F64);
  hc_build_begin(&b, &comm->context, "a test", 1, NULL);
  if (hc_comm_rank(comm) == 0) hc_build_send(&b, hc_comm_size(comm) - 1, &more);
  if (hc_comm_rank(comm) == hc_comm_size(comm) - 1) hc_build_receive(&b, 0, &some, false);
  assert_fails(hc_build_connected(&b, false, &plan), HC_ERR_MISMATCH, "disagree");
  assert_null(plan);
}

static void constructors_agree(hc_comm *comm) {
  hc_context *c = &comm->context;
  bool last = c->rank == c->size - 1;
  assert_fails(hc_agree(c, "a test", last ? hc_fail(HC_ERR_IO, "no disk") : HC_OK), HC_ERR_IO,
               "no disk");
  if (c->size == 1) return;
  char who[32] = "";
  hc_append(who, sizeof who, "rank %d", c->size - 1);
  hc_fact facts[] = {{"the height", 1}, {"the width", 2 + last}, {"the depth", c->rank}};
  assert_fails(hc_agree_on(c, "a test", HC_OK, NULL, facts, 3), HC_ERR_MISMATCH,
               "the width is 2 on rank 0, but 3", who);
  assert_fails(hc_agree(c, last ? "hc_this" : "hc_that", HC_OK), HC_ERR_MISMATCH, "hc_this",
               "hc_that", who);
  hc_hints hints = c->hints;
  hints.value[HC_HINT_ENGINE] = last;
  assert_fails(hc_agree_on(c, "a test", HC_OK, &hints, NULL, 0), HC_ERR_MISMATCH, "engine", who);
  assert_ok(hc_agree_on(c, "a test", HC_OK, &c->hints, facts, 1));
}

static hc_status rank_1_fails(hc_comm *comm, void *unused) {
  (void)unused;
  ring r = ring_new(comm, true, NULL);
  hc_status status = r.rank == 1 ? hc_fail(HC_ERR_IO, "no disk") : hc_plan_run(r.plan, NULL);
  if (r.rank == 2) assert_fails(status, HC_ERR_BACKEND, "rank 1 has given up");
  ring_release(&r);
  return status;
}

static hc_status rank_1_stays_away(hc_comm *comm, void *unused) {
  (void)unused;
  ring r = ring_new(comm, true, NULL);
  hc_info *info;
  assert_ok(hc_info_new("timeout=0.02", &info));
  if (r.rank == 0) {
    assert_fails(hc_plan_run(r.plan, &(hc_opts){.info = info}), HC_ERR_TIMEOUT,
                 "rank 0 has waited 0.02 s in the ring for rank 1");
    assert_fails(hc_plan_run(r.plan, NULL), HC_ERR_TIMEOUT, "the communicator has failed");
  }
  hc_info_release(info), ring_release(&r);
  return HC_OK;
}

static void failures_end_waits(hc_comm *comm) {
  if (hc_comm_size(comm) > 1) {
    test_skip(comm, "it starts threads of its own, in the serial run");
    return;
  }
  assert_fails(hc_run_threads(3, rank_1_fails, NULL), HC_ERR_IO, "rank 1 failed: no disk");
  assert_ok(hc_run_threads(2, rank_1_stays_away, NULL));
  assert_fails(hc_run_threads(0, rank_1_fails, NULL), HC_ERR_ARGUMENT, "number of ranks");
}

TEST_MAIN(RANK_TEST(every_engine_gives_the_same), RANK_TEST(takes_the_cheapest_route),
          RANK_TEST(a_sender_never_laps_its_reader), RANK_TEST(plans_are_waited_for_in_any_order),
          RANK_TEST(a_plan_in_flight_may_be_released),
          RANK_TEST(messages_that_do_not_match_are_refused), RANK_TEST(constructors_agree),
          RANK_TEST(failures_end_waits))

/* Programs that would hang. These tests wait, so they run on few configurations, of 3 ranks each.
 */
#include "diagnosis/line.h"
#include "plan/context.h"

#ifdef TEST_WITH_MPI
#include <halocline/mpi.h>
#endif

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool shares_memory(void) {
  const char *hints = getenv("HALOCLINE_INFO");
  return !hints || !*hints;
}

/* Waits for a message from rank 0 without ever waiting long in Halocline. */
static void await_word(hc_comm *comm) {
  hc_envelope envelope;
  for (bool found = false; !found; test_sleep(0.002))
    assert_ok(hc_try_probe(comm, HC_U8, 0, 0, &envelope, &found));
  assert_ok(hc_recv(comm, NULL, 0, HC_U8, 0, 0, NULL, NULL));
}

/* Rank 0's handler lets the others go on, by a file since it may not call Halocline. */
typedef struct {
  int calls;
  char message[1024], flag[32];
} witness;

static witness new_witness(hc_comm *comm) {
  witness w = {.flag = "hangs-XXXXXX"};
  if (hc_comm_is_root(comm)) assert_int_equal(close(mkstemp(w.flag)), 0);
  assert_ok(hc_bcast(comm, w.flag, sizeof w.flag, HC_U8, 0, NULL));
  return w;
}

static void testify(const char *message, void *context) {
  witness *w = context;
  w->calls++;
  snprintf(w->message, sizeof w->message, "%s", message);
  unlink(w->flag);
}

static void await_testimony(const witness *w) {
  while (access(w->flag, F_OK) == 0) test_sleep(0.002);
  test_sleep(0.03); /* in which the watchdog must not speak again */
}

static void ignore(const char *message, void *context) { (void)message, (void)context; }

/* Rank 0 waits in a halo for rank 1, which waits for a message from rank 2, which computes. */
static void the_watchdog_speaks_once_and_waits_on(hc_comm *world) {
  int rank = hc_comm_rank(world);
  witness w = new_witness(world);
  hc_comm *parent = with_hints(world, ""), *comm = with_hints(parent, "watchdog=0");
  hc_comm_set_watchdog(parent, rank ? ignore : testify, &w);
  hc_comm_release(parent);
  hc_field *u = strip_field(comm, 2, (hc_field_spec){.name = "rho", .ghost = 1});
  assert_ok(hc_field_sync(u, NULL));
  assert_ok(hc_barrier(comm, NULL));
  hc_info *info;
  assert_ok(hc_info_new("watchdog=0.3", &info));
  if (rank == 1) assert_ok(hc_recv(world, NULL, 0, HC_U8, 2, 5, NULL, NULL));
  if (rank == 2) await_testimony(&w), assert_ok(hc_send(world, NULL, 0, HC_U8, 1, 5, NULL));
  assert_ok(hc_field_sync(u, &(hc_opts){.info = rank ? NULL : info}));
  assert_int_equal(w.calls, !rank);
  char expected[256];
  snprintf(
      expected, sizeof expected,
      "rank 0 has waited 0.3 s in the halo of \"rho\" for rank 1, which is in hc_recv with tag "
      "5; and for rank 2, which %s",
      shares_memory() ? "is not waiting in Halocline" : "does not answer");
  if (!rank) assert_string_equal(w.message, expected);
  assert_ok(hc_field_verify(u));
  hc_info_release(info), hc_field_release(u), hc_comm_release(comm);
}

static hc_status wait_in(hc_comm *comm, int how, const hc_opts *opts, const char **name) {
  static const char *const names[] = {"hc_allreduce", "hc_recv", "hc_sparse_exchange",
                                      "hc_comm_dup"};
  hc_inbox *inbox;
  hc_comm *out;
  double x = 1;
  *name = names[how];
  switch (how) {
  case 0: return HC_ALLREDUCE(comm, &x, &x, 1, HC_SUM, opts);
  case 1: return hc_recv(comm, &x, 1, HC_F64, 1, 0, NULL, opts);
  case 2: return hc_sparse_exchange(comm, 0, NULL, &inbox, opts);
  default: return hc_comm_dup(comm, NULL, &out);
  }
}

static void every_wait_times_out_and_ruins_its_communicator(hc_comm *world) {
  for (int how = 0; how < 4; how++) {
    hc_comm *comm = with_hints(world, ""), *child = with_hints(comm, "");
    ((hc_context *)comm)->hints.value[HC_HINT_TIMEOUT] = 0.02; /* too short for making it */
    if (hc_comm_is_root(world)) {
      const char *name;
      hc_status status = wait_in(comm, how, NULL, &name);
      char expected[64];
      snprintf(expected, sizeof expected, "rank 0 has waited 0.02 s in %s", name);
      assert_fails(status, HC_ERR_TIMEOUT, expected, " for rank ");
      assert_fails(hc_barrier(comm, NULL), HC_ERR_TIMEOUT, "has failed", expected);
      assert_fails(hc_barrier(child, NULL), HC_ERR_TIMEOUT, "has failed", expected);
      for (int rank = 1; rank < 3; rank++) assert_ok(hc_send(world, NULL, 0, HC_U8, rank, 0, NULL));
    } else {
      await_word(world);
    }
    assert_ok(hc_barrier(world, NULL));
    hc_comm_release(child), hc_comm_release(comm);
  }
}

static bool on_the_third_time(void *count) { return ++*(int *)count == 3; }

static void a_wait_can_be_interrupted(hc_comm *world) {
  hc_comm *comm = with_hints(world, "");
  int count = 0;
  hc_comm_set_interrupt(world, on_the_third_time, &count);
  if (hc_comm_is_root(world))
    assert_fails(hc_recv(comm, NULL, 0, HC_U8, 1, 0, NULL, NULL), HC_ERR_BACKEND,
                 "rank 0 was interrupted in hc_recv");
  assert_int_equal(count, hc_comm_is_root(world) ? 3 : 0);
  hc_comm_set_interrupt(world, NULL, NULL);
  assert_ok(hc_barrier(world, NULL));
  hc_comm_release(comm);
}

/* The ranks start all their doomed calls before they wait, so that the waits overlap. */
static void failures_reach_every_rank(hc_comm *world) {
  enum { LONG = 40000, SHORT = 1000, CASES = 3 };
  int rank = hc_comm_rank(world), odd = rank == 2;
  hc_comm *comms[CASES];
  for (int i = 0; i < CASES; i++) comms[i] = with_hints(world, "native_collectives=false");
  hc_field *u = strip_field(comms[2], 2000, (hc_field_spec){.name = "u", .ghost = 1});
  hc_plan *halo;
  assert_ok(hc_halo_new(&(hc_halo_spec){1, &u}, &halo));
  char *data = calloc(3, LONG);
  assert_non_null(data);
  memset(data, rank, 3L * LONG);
  double x = 1;
  hc_request *r[CASES] = {0};
  int64_t count = odd ? SHORT : LONG;
  assert_ok(
      hc_allgather(comms[0], data + rank * count, data, count, HC_U8, &(hc_opts){.request = r}));
  assert_ok(HC_ALLREDUCE(comms[1], &x, &x, 1, odd ? HC_MAX : HC_SUM, &(hc_opts){.request = r + 1}));
  hc_opts third = {.request = r + 2};
  assert_ok(odd ? hc_plan_reverse(halo, HC_SUM, &third) : hc_plan_run(halo, &third));
  assert_fails(hc_wait(r[2]), HC_ERR_MISMATCH, "rank 2", "in the same direction");
  assert_fails(hc_wait(r[1]), HC_ERR_MISMATCH, "rank", "operator");
  assert_fails(hc_wait(r[0]), HC_ERR_MISMATCH, "rank", "count");
  assert_ok(hc_barrier(world, NULL));
  for (int i = 3 * SHORT; odd && i < 3 * LONG; i++) assert_int_equal(data[i], rank);
  hc_plan_release(halo), hc_field_release(u), free(data);
  for (int i = 0; i < CASES; i++) hc_comm_release(comms[i]);
}

static void a_constructor_meets_a_collective(hc_comm *world) {
  hc_comm *comm = with_hints(world, shares_memory() ? "" : "check=true"), *out;
  assert_fails(is_last(comm) ? hc_comm_node(comm, NULL, &out) : hc_barrier(comm, NULL),
               HC_ERR_MISMATCH, "is in hc_barrier", "rank 2 is in hc_comm_node");
  assert_ok(hc_barrier(world, NULL));
  hc_comm_release(comm);
}

static hc_status fail_on_rank_2(hc_comm *comm, void *arg) {
  (void)arg;
  hc_comm *child = with_hints(comm, ""), *out;
  hc_status status = HC_ERR_IO;
  if (hc_comm_rank(comm) == 0) status = hc_comm_dup(comm, NULL, &out);
  if (hc_comm_rank(comm) == 1) status = hc_barrier(child, NULL);
  if (hc_comm_rank(comm) < 2) assert_fails(status, HC_ERR_BACKEND, "rank 2 has given up");
  hc_comm_release(child);
  return status;
}

static void a_rank_never_comes(hc_comm *world) {
#ifdef TEST_WITH_MPI
  if (!strcmp(hc_comm_backend(world), "mpi")) {
    MPI_Comm doomed;
    MPI_Comm_dup(MPI_COMM_WORLD, &doomed);
    hc_info *info;
    hc_comm *out;
    assert_ok(hc_info_new("timeout=0.02", &info));
    if (!is_last(world))
      assert_fails(hc_comm_from_mpi(doomed, info, &out), HC_ERR_TIMEOUT,
                   "has waited 0.02 s in hc_comm_from_mpi for the other ranks");
    assert_ok(hc_barrier(world, NULL));
    hc_info_release(info);
    MPI_Request barrier; /* so that MPI can end */
    if (is_last(world)) MPI_Ibarrier(doomed, &barrier), MPI_Wait(&barrier, MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
    return;
  }
#endif
  if (hc_comm_is_root(world))
    assert_fails(hc_run_threads(3, fail_on_rank_2, NULL), HC_ERR_IO, "rank 2 failed: HC_ERR_IO");
  else test_sleep(0.5);
}

TEST_MAIN(RANK_TEST(the_watchdog_speaks_once_and_waits_on),
          RANK_TEST(every_wait_times_out_and_ruins_its_communicator),
          RANK_TEST(a_wait_can_be_interrupted), RANK_TEST(failures_reach_every_rank),
          RANK_TEST(a_constructor_meets_a_collective), RANK_TEST(a_rank_never_comes))

/* Processes that share a node: its /dev/shm, its cores, and the death of one of them. Each test is
 * started by name, some by node.sh. */
#include "grid/halo_grids.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* Called with each segment's file just after the library has reserved its part. */
static void (*on_reservation)(int file);
static bool hides_process;

int posix_fallocate(int file, off_t offset, off_t bytes) {
  int error = ((__typeof__(posix_fallocate) *)dlsym(RTLD_NEXT, __func__))(file, offset, bytes);
  if (on_reservation) on_reservation(file);
  return error;
}

/* Seen from another container, a process's number means nothing. */
pid_t getpid(void) { return hides_process ? INT32_MAX : (pid_t)syscall(SYS_getpid); }

static hc_plan *halo_of(hc_field *field) {
  hc_plan *halo;
  assert_ok(hc_halo_new(&(hc_halo_spec){1, &field}, &halo));
  return halo;
}

static hc_field *ring_field(hc_comm *comm, int ncomp) {
  hc_grid *grid = ring_grid(comm);
  hc_field *field = numbered_field(grid, (hc_field_spec){.ncomp = ncomp, .ghost = 1});
  hc_grid_release(grid);
  return field;
}

/* Returns whether the halo went through shared memory. */
static bool exchange(hc_field *field, hc_plan *halo) {
  assert_ok(hc_plan_run(halo, NULL));
  assert_ring_filled(field, 0);
  return !hc_plan_traffic(halo).bytes_by_route[HC_ROUTE_MESSAGE];
}

/* ---- Names and permissions ---- */

static struct stat last_file;
static int last_kept = -1;

static void inspect(int file) {
  assert_int_equal(fstat(file, &last_file), 0);
  assert_int_equal(last_file.st_mode & (S_IRWXG | S_IRWXO), 0);
  if (last_kept >= 0) close(last_kept);
  last_kept = dup(file);
}

static void assert_names_while_mapping(hc_comm *comm, nlink_t names) {
  umask(0);
  on_reservation = inspect;
  hc_field *field = ring_field(comm, 1);
  hc_plan *halo = halo_of(field);
  on_reservation = NULL;
  assert_true(exchange(field, halo));
  assert_int_equal(last_file.st_nlink, names);
  assert_int_equal(fstat(last_kept, &last_file), 0);
  assert_int_equal(last_file.st_nlink, 0);
  hc_plan_release(halo), hc_field_release(field);
}

static void segments_never_have_names(hc_comm *comm) { assert_names_while_mapping(comm, 0); }

static void segments_of_separate_containers_lose_their_names(hc_comm *comm) {
  hides_process = true;
  assert_names_while_mapping(comm, 1);
  hides_process = false;
}

/* ---- A small /dev/shm ---- */

/* Every byte of every array is written, which is when a file with no room would raise SIGBUS. */
static void a_small_shm_fills_up(hc_comm *comm) {
  enum { COUNT = 12, MIB = 1 << 20 };
  struct statvfs shm;
  assert_int_equal(statvfs("/dev/shm", &shm), 0);
  assert_int_equal(shm.f_blocks * shm.f_frsize, 64 * MIB);
  hc_field *fields[COUNT];
  hc_plan *halos[COUNT];
  hc_comm *comms[COUNT];
  int nshared = 0;
  for (int i = 0; i < COUNT; i++) {
    fields[i] = ring_field(comm, MIB / 8 / (i ? 2 : 1));
    nshared += exchange(fields[i], halos[i] = halo_of(fields[i]));
  }
  assert_in_range(nshared, 1, COUNT - 1);
  for (int i = 0; i < COUNT; i++) {
    int one = 1, sum = 0;
    assert_ok(hc_comm_dup(comm, NULL, &comms[i]));
    assert_ok(HC_ALLREDUCE(comms[i], &one, &sum, 1, HC_SUM, NULL));
    assert_int_equal(sum, hc_comm_size(comm));
  }
  for (int i = 0; i < COUNT; i++)
    hc_field_release(fields[i]), hc_plan_release(halos[i]), hc_comm_release(comms[i]);
  assert_ok(hc_barrier(comm, NULL));

  hc_field *field = ring_field(comm, MIB / 8);
  hc_plan *halo = halo_of(field);
  assert_true(exchange(field, halo)); /* the room has come back */
  hc_plan_release(halo), hc_field_release(field);
}

/* ---- Deaths ---- */

static void die(int unused) {
  (void)unused;
  fputs("killing this rank\n", stderr);
  raise(SIGKILL);
}

static void killed_in_an_exchange(hc_comm *comm) {
  hc_field *field = ring_field(comm, 1 << 15);
  for (int step = 0;; step++) {
    hc_request *request;
    assert_ok(hc_field_sync(field, &(hc_opts){.request = &request}));
    if (step == 5 && hc_comm_rank(comm) == 1) die(0);
    assert_ok(hc_wait(request));
  }
}

static void killed_in_a_constructor(hc_comm *comm) {
  if (hc_comm_rank(comm) == 1) on_reservation = die;
  ring_field(comm, 1 << 15);
  fail();
}

/* ---- Too few cores ---- */

static double processor_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* A wait that kept its core would spend a time slice, which is a millisecond or more, on each call.
 * Only this rank's own processor time counts, so the machine's load does not. */
static void take_steps(hc_comm *comm) {
  enum { STEPS = 200 };
  hc_field *field = ring_field(comm, 1);
  hc_plan *halo = halo_of(field);
  double start = processor_seconds();
  for (int step = 0; step < STEPS; step++) {
    exchange(field, halo);
    assert_ok(hc_barrier(comm, NULL));
  }
  double per_step = (processor_seconds() - start) / STEPS;
  if (per_step > 1e-3) fail_msg("a step takes %.0f us of processor time", per_step * 1e6);
  hc_plan_release(halo), hc_field_release(field);
}

static void waits_yield_their_core(void **state) {
  (void)state;
  cpu_set_t cores;
  assert_int_equal(sched_getaffinity(0, sizeof cores, &cores), 0);
  for (int core = CPU_SETSIZE - 1; CPU_COUNT(&cores) > 2; core--) CPU_CLR(core, &cores);
  assert_int_equal(sched_setaffinity(0, sizeof cores, &cores), 0);
  test_run_ranks(NULL, take_steps);
}

TEST_MAIN(RANK_TEST(segments_never_have_names),
          RANK_TEST(segments_of_separate_containers_lose_their_names),
          RANK_TEST(a_small_shm_fills_up), RANK_TEST(killed_in_an_exchange),
          RANK_TEST(killed_in_a_constructor), cmocka_unit_test(waits_yield_their_core))

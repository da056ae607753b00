/* Random operations on changing communicators, several in flight at once. All ranks draw the same
 * operations from SOAK_SEED, and each draws its own delays and ways of waiting. */
#include "soak.h"

#include "resources.h"
#include "support/allocator.h"

#include <inttypes.h>
#include <sched.h>
#include <sys/resource.h>

enum { NCOMMS = 3, NSLOTS = 5, STAGES = 10, NREQUESTS = NSLOTS * MOST_REQUESTS };

static int64_t noperations, seed;

typedef struct {
  hc_comm *world, *comms[NCOMMS];
  uint64_t random, jitter;
  operation slots[NSLOTS];
  workbench benches[NSLOTS];
  hc_request *requests[NREQUESTS];
} soak;

static const struct {
  const char *name;
  starter *start;
  int percent;
} menu[] = {{"collective", start_collective, 40},
            {"burst of messages", start_messages, 15},
            {"halo", start_halo, 16},
            {"reverse halo", start_reverse, 8},
            {"sparse exchange", start_sparse, 5},
            {"batch", start_batch, 6},
            {"index plan", start_indexed, 4},
            {"copy", start_copy, 3},
            {"sum of a field", start_field_sum, 3}};

static void check(const operation *op, const expectation *e) {
  if (!memcmp(e->got, e->wanted, e->bytes)) return;
  int64_t at = 0;
  while (((const char *)e->got)[at] == ((const char *)e->wanted)[at]) at++;
  fprintf(stderr,
          "seed %" PRId64 ": operation %" PRId64 ", a %s, is wrong at byte %" PRId64 " of %" PRId64
          " on rank %d of %d\n",
          seed, op->number, op->name, at, e->bytes, op->rank, op->size);
  abort();
}

static void finish(operation *op) {
  if (!op->name) return;
  assert_ok(hc_wait_all(op->nrequests, op->requests));
  for (int i = 0; i < op->nexpectations; i++) check(op, &op->expectations[i]);
  if (op->inbox) check_inbox(op);
  hc_inbox_release(op->inbox);
  for (int i = 0; i < op->nblocks; i++) free(op->blocks[i]);
  op->name = NULL;
}

static void dawdle(soak *s) {
  int64_t odds = random_in(&s->jitter, 0, 999);
  int done, indices[NREQUESTS];
  bool complete;
  if (odds < 2) test_sleep(1e-6 * (double)random_in(&s->jitter, 1, 300));
  else if (odds < 20) sched_yield();
  else if (odds < 60) assert_ok(hc_wait_any(NREQUESTS, s->requests, &done));
  else if (odds < 100) assert_ok(hc_wait_some(NREQUESTS, s->requests, &done, indices));
  else if (odds < 200) assert_ok(hc_test(&s->requests[odds % NREQUESTS], &complete));
  else if (odds < 350) finish(&s->slots[odds % NSLOTS]);
}

/* The old one goes with whatever is in flight on it. */
static void replace_comm(soak *s, hc_comm **comm) {
  static const char *const hints[] = {"",
                                      "",
                                      "ranks_per_node=2",
                                      "ranks_per_node=1",
                                      "shared_memory=false",
                                      "direct_copy=true",
                                      "check=true",
                                      "ranks_per_node=2,native_collectives=true"};
  int size = hc_comm_size(s->world), all[MOST_RANKS];
  for (int r = 0; r < size; r++) all[r] = r;
  hc_info *info;
  assert_ok(hc_info_new(hints[random_in(&s->random, 0, 7)], &info));
  hc_comm_release(*comm);
  int64_t way = random_in(&s->random, 0, 3);
  uint64_t own = hc_mix(random_bits(&s->random), hc_comm_rank(s->world));
  if (way == 0) assert_ok(hc_comm_dup(s->world, info, comm));
  else if (way == 1)
    assert_ok(hc_comm_graph(s->world, &(hc_graph_spec){size, size, all, all}, info, comm));
  else assert_ok(hc_comm_split(s->world, way == 2 && own % 3 == 0, (int)(own >> 40), info, comm));
  hc_info_release(info);
}

static void clear_bench(workbench *bench) {
  release_fields(bench), release_indexed(bench), release_batch(bench);
}

static void take_step(soak *s, int64_t number) {
  if (!random_in(&s->random, 0, 299))
    replace_comm(s, &s->comms[random_in(&s->random, 0, NCOMMS - 1)]);
  int slot = random_in(&s->random, 0, NSLOTS - 1), choice = 0;
  operation *op = &s->slots[slot];
  finish(op);
  if (!random_in(&s->random, 0, 99)) clear_bench(&s->benches[slot]);
  for (int64_t odds = random_in(&s->random, 0, 99); (odds -= menu[choice].percent) >= 0;) choice++;
  int64_t which = random_in(&s->random, 0, NCOMMS);
  hc_comm *comm = which < NCOMMS ? s->comms[which] : s->world;
  *op = (operation){menu[choice].name,
                    number,
                    random_bits(&s->random),
                    &s->jitter,
                    comm,
                    hc_comm_rank(comm),
                    hc_comm_size(comm),
                    number % 2 ? HC_I64 : HC_F64,
                    s->requests + slot * MOST_REQUESTS};
  menu[choice].start(op, &s->benches[slot]);
  dawdle(s);
}

typedef struct {
  int64_t blocks, segments, peak_kib;
} footprint;

/* The greatest of any process. */
static footprint measure(hc_comm *world) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  footprint f = {blocks_held, segments_mapped(), usage.ru_maxrss};
  assert_ok(hc_allreduce(world, &f, &f, 3, HC_I64, HC_MAX, NULL));
  return f;
}

static void random_operations(hc_comm *world) {
  assert_true(hc_comm_size(world) <= MOST_RANKS);
  soak s = {world, .random = seed, .jitter = hc_mix(seed, hc_comm_rank(world))};
  for (int i = 0; i < NCOMMS; i++) replace_comm(&s, &s.comms[i]);
  int64_t number = 0, most_blocks[2] = {0}; /* in each half of the run */
  for (int stage = 1; stage <= STAGES; stage++) {
    while (number < noperations * stage / STAGES) take_step(&s, number++);
    footprint f = measure(world);
    most_blocks[2 * stage > STAGES] = hc_max(most_blocks[2 * stage > STAGES], f.blocks);
    if (!hc_comm_is_root(world)) continue;
    printf("%9" PRId64 " operations: %" PRId64 " blocks, %" PRId64 " segments, peak %" PRId64
           " KiB\n",
           number, f.blocks, f.segments, f.peak_kib);
    fflush(stdout);
  }
  /* A shorter run is still filling the caches of plans. */
  if (noperations >= 100000) assert_true(most_blocks[1] < 3 * most_blocks[0] / 2);
  for (int i = 0; i < NCOMMS; i++) hc_comm_release(s.comms[i]);
  for (int i = 0; i < NSLOTS; i++) finish(&s.slots[i]), clear_bench(&s.benches[i]);
}

static void nothing_is_left(void **state) {
  (void)state;
  assert_int_equal(blocks_held, 0);
  assert_int_equal(segments_mapped() + segments_open(), 0);
}

static int64_t setting(const char *name, int64_t preset) {
  const char *text = getenv(name);
  return text ? strtoll(text, NULL, 10) : preset;
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {RANK_TEST(random_operations),
                                     cmocka_unit_test(nothing_is_left)};
  noperations = setting("SOAK_OPERATIONS", 2000), seed = setting("SOAK_SEED", 1);
  watch_only_halocline();
  test_begin(argc, argv);
  return test_end(cmocka_run_group_tests(tests, NULL, NULL));
}

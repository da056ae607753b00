#include "support/harness.h"

#include <stdlib.h>
#include <string.h>

enum { IDS = 700, MOST = 400, NCOMP = 3 };

/* Entries are numbered from 0 here; their ids are spread over all 64 bits. */
static int64_t id_of(int number) { return (int64_t)(number * UINT64_C(0x9e3779b97f4a7c15)); }

typedef struct {
  int count, number[IDS];
  int64_t id[IDS];
} list;

static void append(list *l, int number) {
  l->number[l->count] = number;
  l->id[l->count++] = id_of(number);
}

/* In long stretches for even seeds, and scattered for odd ones. Rank 2 owns nothing. */
static list owned_by(int nranks, int rank, uint64_t seed) {
  list l = {0};
  for (int number = 0; number < IDS; number++) {
    uint64_t random = seed * IDS + (seed % 2 ? number : number / 150);
    int owner = (int)random_in(&random, 0, nranks - 1);
    if ((owner == 2 ? 0 : owner) == rank) append(&l, number);
  }
  return l;
}

/* Single entries, repeats, runs and evenly spaced stretches. */
static list listed_by(int rank, uint64_t seed) {
  list l = {0};
  uint64_t random = seed * 4096 + rank;
  for (int count = (int)random_in(&random, 0, MOST); l.count < count;) {
    int length = random_in(&random, 0, 9) ? 1 : (int)random_in(&random, 2, 140);
    int first = (int)random_in(&random, 0, IDS - 1), step = (int)random_in(&random, 0, 3) % 3;
    for (int i = 0; i < length && l.count < count; i++) append(&l, (first + i * step) % IDS);
  }
  return l;
}

static int64_t value_of(int number, int c) { return number * 10 + c + 1; }

static void forward_and_reverse(hc_comm *comm, uint64_t seed) {
  int nranks = hc_comm_size(comm), rank = hc_comm_rank(comm);
  list owned = owned_by(nranks, rank, seed), needed = listed_by(rank, seed);
  bool planar = seed % 4 >= 2, apart = seed % 3 == 0;
  int64_t stride = planar ? 1 : NCOMP, comp_stride = planar ? IDS + MOST : 1;
  int64_t *data = calloc(2 * NCOMP * (IDS + MOST), sizeof *data);
  int64_t *ghosts = data + (apart ? NCOMP * (IDS + MOST) : owned.count * stride);
  hc_index *index;
  hc_plan *plan;
  assert_ok(hc_index_new(comm, owned.count, owned.id, needed.count, needed.id, &index));
  hc_index_plan_spec spec = {.type = HC_I64, .ncomp = NCOMP, .data = data};
  if (planar) spec.stride = stride, spec.comp_stride = comp_stride;
  if (apart) spec.ghosts = ghosts;
  assert_ok(hc_index_plan_new(index, &spec, &plan));
  hc_index_release(index);

  for (int i = 0; i < owned.count * NCOMP; i++)
    data[i / NCOMP * stride + i % NCOMP * comp_stride] =
        value_of(owned.number[i / NCOMP], i % NCOMP);
  assert_ok(hc_plan_run(plan, NULL));
  for (int j = 0; j < needed.count * NCOMP; j++)
    assert_int_equal(ghosts[j / NCOMP * stride + j % NCOMP * comp_stride],
                     value_of(needed.number[j / NCOMP], j % NCOMP));

  int copies[IDS] = {0};
  for (int r = 0; r < nranks; r++) {
    list theirs = listed_by(r, seed);
    for (int j = 0; j < theirs.count; j++) copies[theirs.number[j]]++;
  }
  assert_ok(hc_plan_reverse(plan, HC_SUM, NULL));
  for (int i = 0; i < owned.count * NCOMP; i++)
    assert_int_equal(data[i / NCOMP * stride + i % NCOMP * comp_stride],
                     value_of(owned.number[i / NCOMP], i % NCOMP) *
                         (1 + copies[owned.number[i / NCOMP]]));
  for (int j = 0; j < needed.count * NCOMP; j++)
    assert_int_equal(ghosts[j / NCOMP * stride + j % NCOMP * comp_stride], 0);
  hc_plan_release(plan);
  free(data);
}

static void random_patterns(hc_comm *comm) {
  for (uint64_t seed = 0; seed < 12; seed++) forward_and_reverse(comm, seed);
}

static void rebinding_and_overlap(hc_comm *comm) {
  int nranks = hc_comm_size(comm), rank = hc_comm_rank(comm), next = (rank + 1) % nranks;
  char names[2][2][5] = {{{'a', (char)rank}}, {{'b', (char)rank}}};
  hc_index *index;
  hc_plan *plan;
  hc_request *request;
  assert_ok(hc_index_new(comm, 1, &(int64_t){rank}, 1, &(int64_t){next}, &index));
  assert_ok(hc_index_plan_new(index, &(hc_index_plan_spec){.type = HC_OPAQUE(5), .data = names[0]},
                              &plan));
  for (int k = 0; k < 2; k++) {
    assert_int_equal(names[k][1][0], 0);
    assert_ok(hc_index_plan_bind(plan, names[k], NULL));
    assert_ok(hc_plan_run(plan, &(hc_opts){.request = &request}));
    assert_fails(hc_index_plan_bind(plan, names[0], NULL), HC_ERR_ARGUMENT, "in flight");
    assert_ok(hc_wait(request));
    assert_memory_equal(names[k][1], ((char[5]){(char)('a' + k), (char)next}), 5);
  }
  assert_fails(hc_index_plan_bind(plan, NULL, NULL), HC_ERR_ARGUMENT, "data is NULL");
  hc_plan_release(plan);
  assert_ok(hc_barrier(comm, &(hc_opts){.plan = &plan}));
  assert_fails(hc_index_plan_bind(plan, names, NULL), HC_ERR_ARGUMENT, "not an index plan");
  hc_plan_release(plan);
  hc_index_release(index);
}

/* Terms of very different sizes, so that the order of a sum shows in its bits. */
static double term_of(int rank, int i, int c) {
  uint64_t random = ((uint64_t)rank * MOST + i) * NCOMP + c;
  return (double)random_in(&random, -99999, 99999) / 7 * (i % 3 ? 1 : 1e9);
}

static void keep_left(const void *in, void *inout, int64_t count, void *context) {
  (void)context;
  memcpy(inout, in, count * sizeof(double));
}

static void fold(hc_op op, double *into, bool first, double term) {
  if (first || (op == HC_MAX && term > *into)) *into = term;
  else if (op == HC_SUM) *into += term;
}

static void gather_scatter(hc_comm *comm, uint64_t seed, hc_op op) {
  double(*expected)[NCOMP] = calloc(2 * IDS, sizeof *expected), (*partial)[NCOMP] = expected + IDS;
  bool begun[IDS] = {0};
  for (int r = 0; r < hc_comm_size(comm); r++) {
    list theirs = listed_by(r, seed);
    bool has[IDS] = {0};
    for (int i = 0; i < theirs.count; has[theirs.number[i++]] = true)
      for (int c = 0; c < NCOMP; c++)
        fold(op, &partial[theirs.number[i]][c], !has[theirs.number[i]], term_of(r, i, c));
    for (int k = 0; k < IDS; begun[k] |= has[k], k++)
      for (int c = 0; has[k] && c < NCOMP; c++) fold(op, &expected[k][c], !begun[k], partial[k][c]);
  }
  list mine = listed_by(hc_comm_rank(comm), seed);
  double data[MOST][NCOMP];
  hc_index *index;
  hc_plan *plan;
  hc_index_plan_spec spec = {
      .ncomp = NCOMP, .data = data, .op = op, .user_op = &(hc_user_op){keep_left, NULL}};
  assert_ok(hc_index_new_shared(comm, mine.count, mine.id, &index));
  assert_ok(hc_index_plan_new(index, &spec, &plan));
  for (int run = 0; run < 2; run++) {
    for (int i = 0; i < mine.count * NCOMP; i++)
      data[i / NCOMP][i % NCOMP] = term_of(hc_comm_rank(comm), i / NCOMP, i % NCOMP);
    assert_ok(hc_plan_run(plan, NULL));
    for (int i = 0; i < mine.count; i++)
      assert_memory_equal(data[i], expected[mine.number[i]], sizeof data[i]);
  }
  assert_int_equal(hc_plan_reverse(plan, HC_SUM, NULL), HC_ERR_ARGUMENT);
  hc_plan_release(plan);
  hc_index_release(index);
  free(expected);
}

static void shared_ids(hc_comm *comm) {
  for (uint64_t seed = 0; seed < 6; seed++)
    gather_scatter(comm, seed, (hc_op[]){HC_SUM, HC_MAX, HC_USER}[seed % 3]);
}

static void bad_ids_fail_everywhere(hc_comm *comm) {
  int rank = hc_comm_rank(comm);
  bool last = rank == hc_comm_size(comm) - 1;
  const int64_t owned[] = {rank, 0}, missing = -77;
  hc_index *index;
  assert_fails(hc_index_new(comm, 1 + last, owned, 0, NULL, &index), HC_ERR_ARGUMENT,
               "hc_index_new: ", "id 0 has two owners: entry 0 of rank 0 and entry 1 of rank");
  assert_null(index);
  assert_fails(hc_index_new(comm, 1, owned, last, &missing, &index), HC_ERR_ARGUMENT,
               "id -77 has no owner");
  assert_fails(hc_index_new(comm, -last, owned, 0, NULL, &index), HC_ERR_ARGUMENT, "is -1");
  assert_fails(hc_index_new_shared(comm, last, NULL, &index), HC_ERR_ARGUMENT, "ids is NULL");
}

static void bad_plans_fail_everywhere(hc_comm *comm) {
  int rank = hc_comm_rank(comm);
  bool last = rank == hc_comm_size(comm) - 1;
  double data[8];
  hc_index *index;
  hc_plan *plan;
  assert_ok(hc_index_new_shared(comm, 2, (int64_t[]){rank, 0}, &index));
  assert_fails(hc_index_plan_new(index, &(hc_index_plan_spec){.data = last ? NULL : data}, &plan),
               HC_ERR_ARGUMENT, "hc_index_plan_new: ", "data is NULL");
  assert_fails(hc_index_plan_new(index, &(hc_index_plan_spec){.data = data, .op = HC_BOR}, &plan),
               HC_ERR_ARGUMENT, "HC_BOR");
  hc_index_plan_spec spec = {.ncomp = 2, .data = data, .stride = 2 - last, .comp_stride = 1};
  assert_fails(hc_index_plan_new(index, &spec, &plan), HC_ERR_ARGUMENT, "overlap");
  spec = (hc_index_plan_spec){.ncomp = 1 + last, .data = data};
  if (hc_comm_size(comm) > 1)
    assert_fails(hc_index_plan_new(index, &spec, &plan), HC_ERR_MISMATCH, "components");
  hc_index_release(index);
}

TEST_MAIN(RANK_TEST(random_patterns), RANK_TEST(rebinding_and_overlap), RANK_TEST(shared_ids),
          RANK_TEST(bad_ids_fail_everywhere), RANK_TEST(bad_plans_fail_everywhere))

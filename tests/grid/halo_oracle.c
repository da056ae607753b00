/* Random fields on random grids, against the point-by-point oracle. Every element of every array,
 * padding included, starts with a value of its own and is compared afterwards. */
#include "halo_model.h"

static const hc_type any_type[] = {HC_F64, HC_F64,  HC_I64, HC_F32,       HC_I32,
                                   HC_I16, HC_C128, HC_U8,  HC_OPAQUE(3), HC_OPAQUE(20)};
enum { WIDE_TYPES = 3, ORDERED_TYPES = 6, SIGNED_TYPES = 7, NUMBER_TYPES = 8, ALL_TYPES = 10 };

typedef struct {
  int ntypes; /* the first so many of any_type */
  bool nodes, vectors;
  void (*check)(model *, uint64_t *random);
} flavour;

static hc_type pick_type(uint64_t *random, int ntypes) {
  return any_type[random_in(random, 0, ntypes - 1)];
}

/* One field for each axis, on the cells' edges or on their faces. */
static void add_staggered_vector(model *m, uint64_t *random, const flavour *kind) {
  hc_type type = pick_type(random, hc_min(kind->ntypes, SIGNED_TYPES));
  hc_stencil stencil = scene_stencil(m->scene, random, 0);
  bool edges = random_in(random, 0, 1);
  int ncomp = random_in(random, 1, 2), first = random_in(random, 0, m->ndim - 1);
  for (int i = 0; i < m->ndim; i++) {
    int axis = (first + i) % m->ndim;
    for (int a = 0; a < m->ndim; a++) stencil.nodal[a] = (a == axis) != edges;
    model_field *f = model_add(m, type, ncomp, &stencil);
    f->spec.vector = "staggered";
    for (int c = 0; c < ncomp; c++) f->directions[c] = axis + 1, f->vector[c] = c;
  }
}

/* Whole vectors and scalars in one field, shuffled. */
static void add_vectors(model *m, uint64_t *random, hc_type type, const hc_stencil *stencil) {
  int pointing = m->ndim * random_in(random, 1, m->ndim <= 3 ? 2 : 1), seen[HC_MAX_DIM + 1] = {0};
  model_field *f = model_add(m, type, pointing + random_in(random, 0, 1), stencil);
  bool shuffled = random_in(random, 0, 1);
  for (int c = 0; c < f->spec.ncomp; c++) {
    int other = shuffled ? random_in(random, 0, c) : c;
    f->directions[c] = f->directions[other];
    f->directions[other] = c < pointing ? c % m->ndim + 1 : 0;
  }
  for (int c = 0; c < f->spec.ncomp; c++) f->vector[c] = 10 * m->nfields + seen[f->directions[c]]++;
}

static void add_fields(model *m, uint64_t *random, const flavour *kind, unsigned keep) {
  bool nodes = kind->nodes && m->ndim <= 3;
  if (kind->vectors && nodes && random_in(random, 0, 1)) add_staggered_vector(m, random, kind);
  hc_stencil stencil = {0};
  for (int n = m->nfields ? random_in(random, 0, 1) : random_in(random, 1, 3), i = 0; i < n; i++) {
    unsigned nodal = nodes ? (unsigned[]){0, ~0U, keep, ~keep}[random_in(random, 0, 3)] : 0;
    if (i == 0 || random_in(random, 0, 1)) stencil = scene_stencil(m->scene, random, nodal);
    if (kind->vectors && random_in(random, 0, 2))
      add_vectors(m, random, pick_type(random, hc_min(kind->ntypes, SIGNED_TYPES)), &stencil);
    else model_add(m, pick_type(random, kind->ntypes), random_in(random, 1, 3), &stencil);
  }
}

static void run_trials(hc_comm *comm, uint64_t first_seed, const flavour *kind) {
  const char *wanted = getenv("HALO_TRIALS");
  int size = hc_comm_size(comm);
  long trials = wanted     ? strtol(wanted, NULL, 10)
                : size > 8 ? hc_max(48 / size, 1)
                           : 24 / (size + 1) + 3;
  for (long trial = 0; trial < trials; trial++) {
    uint64_t seed = first_seed * 1000000 + size * 10000 + trial, random = seed;
    unsigned keep = kind->nodes && random_in(&random, 0, 1) ? random_bits(&random) % 128 : 0;
    int nranks = random_in(&random, 0, 4) ? size : random_in(&random, 1, size);
    /* Beyond three axes there are only cells: the oracle takes seconds for the copies of a node. */
    int ndim = kind->nodes && trial % 4 < 3 ? (int[]){1, 2, 2, 3, 3}[random_in(&random, 0, 4)] : 0;
    scene s = scene_new(&(scene_options){seed, nranks, ndim, keep});
    model m = model_new(comm, &s, seed, random_in(&random, 0, 3) == 0);
    add_fields(&m, &random, kind, keep);
    for (int i = 0; i < m.nfields; i++) model_store(&m, i, STORE_ANY);
    model_connect(&m);
    kind->check(&m, &random);
    model_free(&m);
    scene_free(&s);
  }
}

/* ---- Forwards ---- */

/* Changes the inner boxes, as a time step does during an overlapped exchange. */
static void update_inner_boxes(model *m) {
  FOR_ARRAYS(m, f, patch) {
    if (f->arrays[patch].twin) continue;
    hc_box inner = hc_field_inner_box(f->field, patch);
    FOR_POINTS(p, m->ndim, &inner) for (int c = 0; c < f->spec.ncomp; c++) {
      put(f, &f->arrays[patch].actual, p, c, 77);
      put(f, &f->arrays[patch].expected, p, c, 77);
    }
  }
}

static void exchange(model *m, bool overlapped) {
  hc_request *requests[MAX_FIELDS] = {0};
  bool own_plans = !m->faces_only && !m->fields[0].spec.vector && m->round % 2;
  model_reset(m);
  model_expect_forward(m);
  for (int i = 0; i < (own_plans ? m->nfields : 1); i++) {
    const hc_opts *opts = overlapped ? &(hc_opts){.request = &requests[i]} : NULL;
    assert_ok(own_plans ? hc_field_sync(m->fields[i].field, opts) : hc_plan_run(m->plan, opts));
  }
  if (overlapped) update_inner_boxes(m);
  for (int i = 0; i < m->nfields; i++)
    assert_ok(hc_wait(requests[(i + hc_comm_rank(m->comm)) % m->nfields]));
  model_compare(m);
}

static void check_forward(model *m, uint64_t *random) {
  for (int i = 0; i < 3; i++) exchange(m, random_in(random, 0, 1));
}

static void cells(hc_comm *comm) {
  run_trials(comm, 1, &(flavour){ALL_TYPES, .check = check_forward});
}

static void nodes(hc_comm *comm) {
  run_trials(comm, 2, &(flavour){ALL_TYPES, .nodes = true, .check = check_forward});
}

static void vectors(hc_comm *comm) {
  run_trials(comm, 3, &(flavour){ALL_TYPES, true, true, check_forward});
}

/* ---- Backwards ---- */

static void reverse(model *m, hc_op op, bool overlapped) {
  hc_request *request = NULL;
  model_reset(m);
  model_expect_reverse(m, op);
  assert_ok(hc_plan_reverse(m->plan, op, overlapped ? &(hc_opts){.request = &request} : NULL));
  assert_ok(hc_wait(request));
  model_compare(m);
}

static void check_sums(model *m, uint64_t *random) {
  reverse(m, HC_SUM, random_in(random, 0, 1));
  exchange(m, false);
  reverse(m, HC_SUM, random_in(random, 0, 1));
}

static void check_extremes(model *m, uint64_t *random) {
  reverse(m, HC_MIN, random_in(random, 0, 1));
  reverse(m, HC_MAX, random_in(random, 0, 1));
}

static void reverse_sums(hc_comm *comm) {
  run_trials(comm, 4, &(flavour){NUMBER_TYPES, true, true, check_sums});
}

static void reverse_extremes(hc_comm *comm) {
  run_trials(comm, 5, &(flavour){ORDERED_TYPES, true, true, check_extremes});
}

/* The product of the arrays with the values that they started with in a round, modulo 2^64. */
static uint64_t product_with(const model *m, int round) {
  uint64_t sum = 0;
  model_download(m);
  FOR_ARRAYS(m, f, patch) FOR_POINTS(p, m->ndim, &f->arrays[patch].needed) {
    for (int c = 0; c < f->spec.ncomp; c++)
      sum += (uint64_t)get(f, &f->arrays[patch].actual, p, c) *
             (uint64_t)start_value(m, round, f, m->indices[patch], p, c);
  }
  assert_ok(hc_allreduce(m->comm, &sum, &sum, 1, HC_U64, HC_SUM, NULL));
  return sum;
}

static void check_adjoint(model *m, uint64_t *random) {
  (void)random;
  int x = m->round + 1, y = m->round + 2;
  model_reset(m);
  assert_ok(hc_plan_run(m->plan, NULL));
  uint64_t forwards = product_with(m, y);
  model_reset(m);
  assert_ok(hc_plan_reverse(m->plan, HC_SUM, NULL));
  assert_true(forwards == product_with(m, x));
}

static void reverse_sum_is_the_adjoint(hc_comm *comm) {
  run_trials(comm, 6, &(flavour){WIDE_TYPES, true, true, check_adjoint});
}

/* ---- Queries ---- */

static void check_unfilled(const model *m, const model_field *f, int patch) {
  static const oracle_kind kinds[] = {[HC_GHOST_BOUNDARY] = ORACLE_BOUNDARY,
                                      [HC_GHOST_SINGULAR] = ORACLE_SINGULAR,
                                      [HC_GHOST_HOLE] = ORACLE_HOLE};
  const hc_ghost_box *boxes;
  int count;
  int64_t listed = 0;
  assert_ok(hc_field_unfilled_ghosts(f->field, patch, m->faces_only, &boxes, &count));
  for (int i = 0; i < count; i++) {
    for (int j = 0; j < i; j++) assert_false(hc_box_meets(m->ndim, &boxes[i].box, &boxes[j].box));
    FOR_POINTS(p, m->ndim, &boxes[i].box) {
      oracle_answer answer = oracle_at(m->scene->oracle, &f->stencil, m->indices[patch], p);
      const hc_face *face = &boxes[i].face;
      assert_int_equal(answer.kind, kinds[boxes[i].kind]);
      assert_true(answer.kind != ORACLE_BOUNDARY ||
                  (face->block == answer.face.block && face->axis == answer.face.axis &&
                   face->side == answer.face.side));
      listed++;
    }
  }
  assert_int_equal(listed, f->arrays[patch].nunfilled);
}

static void check_inner_and_outer(const model *m, const model_field *f, int patch) {
  hc_box points = oracle_points(m->scene->oracle, &f->stencil, m->indices[patch]);
  hc_box boxes[2 * HC_MAX_DIM + 1] = {hc_field_inner_box(f->field, patch)};
  int count = 1 + hc_field_outer_boxes(f->field, patch, boxes + 1);
  FOR_POINTS(p, m->ndim, &points) {
    int holders = 0;
    for (int i = 0; i < count; i++) holders += hc_box_contains_point(m->ndim, &boxes[i], p);
    assert_int_equal(holders, 1);
  }
  int64_t volume = 0;
  for (int i = 0; i < count; i++) volume += hc_box_volume(m->ndim, &boxes[i]);
  assert_int_equal(volume, hc_box_volume(m->ndim, &points));
}

/* For each peer, a digest of the listed elements in order. */
static int64_t digest_list(const model *m, const hc_halo_list *list, bool expected,
                           uint64_t *digests) {
  for (int p = 0; p < list->npeers; p++) {
    assert_true(p == 0 || list->peers[p] > list->peers[p - 1]);
    for (int64_t i = list->starts[p]; i < list->starts[p + 1]; i++) {
      const model_field *f = &m->fields[list->fields[i]];
      const model_array *array = &f->arrays[list->patches[i]];
      const char *data = expected ? array->expected.data : array->actual.data;
      int64_t value = load(f->spec.type, data + list->offsets[i] * hc_type_size(f->spec.type));
      digests[list->peers[p]] = hc_mix(digests[list->peers[p]], value * list->signs[i]);
    }
  }
  return list->starts[list->npeers];
}

static void check_lists(model *m) {
  int size = hc_comm_size(m->comm), rank = hc_comm_rank(m->comm);
  uint64_t *sent = hc_alloc(4 * size, 8), *arriving = sent + size, *wanted = arriving + size;
  uint64_t *zeros = wanted + size, all_zero = 0;
  hc_halo_lists *lists = NULL;
  bool arrays = true;
  for (int i = 0; i < m->nfields; i++) arrays &= !m->fields[i].spec.callbacks;
  if (!arrays) assert_fails(hc_halo_export(m->plan, &lists), HC_ERR_ARGUMENT, "callbacks");
  int64_t everywhere = arrays;
  assert_ok(hc_allreduce(m->comm, &everywhere, &everywhere, 1, HC_I64, HC_MIN, NULL));
  if (everywhere) {
    assert_ok(hc_halo_export(m->plan, &lists));
    model_reset(m);
    int64_t written = model_expect_forward(m), nzero = digest_list(m, &lists->zero, true, zeros);
    digest_list(m, &lists->send, false, sent);
    assert_int_equal(digest_list(m, &lists->receive, true, wanted) + nzero, written);
    assert_ok(hc_alltoall(m->comm, sent, arriving, 1, HC_U64, NULL));
    assert_memory_equal(arriving, wanted, size * sizeof *wanted);
    while (nzero--) all_zero = hc_mix(all_zero, 0);
    assert_true(zeros[rank] == all_zero);
  }
  hc_halo_lists_release(lists);
  free(sent);
}

static void check_verification(model *m) {
  model_reset(m);
  int64_t written = model_expect_forward(m);
  assert_ok(hc_allreduce(m->comm, &written, &written, 1, HC_I64, HC_SUM, NULL));
  if (written) assert_fails(hc_halo_verify(m->plan), HC_ERR_MISMATCH, "is stale");
  assert_ok(hc_plan_run(m->plan, NULL));
  assert_ok(hc_halo_verify(m->plan));
  model_compare(m);
}

static void check_queries(model *m, uint64_t *random) {
  (void)random;
  FOR_ARRAYS(m, f, patch) {
    check_unfilled(m, f, patch);
    check_inner_and_outer(m, f, patch);
  }
  check_lists(m);
  check_verification(m);
}

static void queries(hc_comm *comm) {
  run_trials(comm, 7, &(flavour){ORDERED_TYPES, true, true, check_queries});
}

/* ---- Rows long enough to be copied straight from a peer's array ---- */

/* Swaps the arrays of two fields of one layout, as a time step does. */
static void swap_arrays(model *m, model_field *x, model_field *y) {
  for (int patch = 0; patch < m->npatches; patch++) {
    model_array other = x->arrays[patch];
    x->arrays[patch] = y->arrays[patch];
    y->arrays[patch] = other;
    assert_ok(hc_field_bind(x->field, patch, bound_array(&x->arrays[patch])));
    assert_ok(hc_field_bind(y->field, patch, bound_array(&y->arrays[patch])));
  }
}

static void long_rows(hc_comm *comm) {
  int nranks = hc_min(hc_comm_size(comm), 3);
  hc_block block = {.cells = {24, 10, 3 * nranks}, .periodic = {true, false, false}};
  hc_link twist = {{0, 2, HC_HIGH}, {0, 2, HC_LOW}, {1, -2, 3}};
  scene s = {.ndim = 3, .spec = {3, 1, 1, &block, &twist}};
  assert_ok(hc_topo_new(&s.spec, &s.topo));
  assert_ok(hc_decomp_new(s.topo, &(hc_decomp_spec){nranks, {1, 1, nranks}}, &s.decomp));
  s.oracle = oracle_new(&s.spec, s.decomp);

  model m = model_new(comm, &s, 8, false);
  for (int i = 0; i < 2; i++) {
    model_add(&m, HC_F64, 5, &(hc_stencil){.lo = {1, 0, 2}, .hi = {1, 0, 2}});
    model_store(&m, i, i ? STORE_PACKED : STORE_LIBRARY);
  }
  model_connect(&m);
  const char *hints = getenv("HALOCLINE_INFO");
  if (nranks > 1 && m.npatches && hints && !strcmp(hints, "direct_copy=true") &&
      !strcmp(hc_comm_backend(comm), "threads"))
    assert_true(hc_plan_traffic(m.plan).bytes_by_route[HC_ROUTE_DIRECT] > 0);
  for (int step = 0; step < 3; step++) {
    exchange(&m, step == 1);
    exchange(&m, step != 1);
    if (step != 1 || hc_comm_rank(comm) == 0) swap_arrays(&m, &m.fields[0], &m.fields[1]);
  }
  reverse(&m, HC_SUM, false);
  model_free(&m);
  oracle_free(s.oracle);
  hc_decomp_release(s.decomp);
  hc_topo_release(s.topo);
}

TEST_MAIN(RANK_TEST(cells), RANK_TEST(nodes), RANK_TEST(vectors), RANK_TEST(reverse_sums),
          RANK_TEST(reverse_extremes), RANK_TEST(reverse_sum_is_the_adjoint), RANK_TEST(queries),
          RANK_TEST(long_rows))

#include "base/exact.h"
#include "samples.h"

#include <complex.h>
#include <math.h>

enum { MOST_BLOCKS = 64 };

/* ---- Any reduction of any scene, point by point ---- */

typedef struct {
  scene scene;
  hc_field_spec field;
  hc_reduce_spec spec;
  int ncomp; /* of the results */
  int64_t first[MOST_BLOCKS + 1];
  bool has_total, copies_count, extreme;
  hc_type result_type;
} trial;

typedef struct {
  double value;
  hc_location at;
} expected;

static int64_t slot_of(const trial *t, int block, const int64_t *p, int c) {
  int64_t slot = 0;
  for (int a = t->scene.ndim - 1; a >= 0; a--)
    if (t->spec.keep[a])
      slot = slot * (t->scene.spec.blocks[block].cells[a] + t->field.nodal[a]) + p[a];
  return slot * t->ncomp + (t->spec.all_components ? 0 : c);
}

static trial trial_new(hc_comm *comm, uint64_t seed, uint64_t *random) {
  static const hc_type types[] = {HC_F64, HC_F64, HC_F32, HC_I16};
  trial t = {.field = {.type = types[random_in(random, 0, 3)], .ncomp = random_in(random, 1, 3)},
             .spec = {.what = random_in(random, 0, HC_REDUCE_NORMINF),
                      .all_components = random_in(random, 0, 1)},
             .has_total = true};
  unsigned nodal = random_in(random, 0, 1) ? random_in(random, 1, 7) : 0;
  unsigned keep = random_in(random, 0, 1) ? random_in(random, 1, 127) : 0;
  t.copies_count = nodal & keep;
  t.scene = scene_new(&(scene_options){seed, hc_comm_size(comm), 0, nodal, t.copies_count});
  t.ncomp = t.spec.all_components ? 1 : t.field.ncomp;
  t.extreme = t.spec.what == HC_REDUCE_MIN || t.spec.what == HC_REDUCE_MAX ||
              t.spec.what == HC_REDUCE_NORMINF;
  t.result_type = t.field.type == HC_I16 && t.spec.what <= HC_REDUCE_MAX ? HC_I64 : HC_F64;
  for (int a = 0; a < t.scene.ndim; a++)
    t.field.nodal[a] = nodal >> a & 1, t.spec.keep[a] = keep >> a & 1;
  const hc_block *blocks = t.scene.spec.blocks;
  assert_true(t.scene.spec.nblocks <= MOST_BLOCKS);
  for (int b = 0; b < t.scene.spec.nblocks; b++) {
    int64_t count = t.ncomp;
    for (int a = 0; a < t.scene.ndim; a++) {
      if (t.spec.keep[a]) count *= blocks[b].cells[a] + t.field.nodal[a];
      t.has_total &= !t.spec.keep[a] || blocks[b].cells[a] == blocks[0].cells[a];
    }
    t.first[b + 1] = t.first[b] + count;
  }
  return t;
}

static bool comes_before(int ndim, const hc_location *x, const hc_location *y) {
  if (x->block != y->block) return x->block < y->block;
  for (int a = ndim - 1; a >= 0; a--)
    if (x->index[a] != y->index[a]) return x->index[a] < y->index[a];
  return x->component < y->component;
}

static void count_element(const trial *t, expected *e, const hc_location *at) {
  hc_reduction what = t->spec.what;
  double x = value_at(1, t->scene.ndim, at->block, at->index, at->component);
  if (what == HC_REDUCE_NORM1 || what == HC_REDUCE_NORMINF) x = fabs(x);
  if (what == HC_REDUCE_NORM2) x *= x;
  if (what == HC_REDUCE_DOT) x *= value_at(2, t->scene.ndim, at->block, at->index, at->component);
  if (!t->extreme) e->value += x;
  else if (e->at.block < 0 || (what == HC_REDUCE_MIN ? x < e->value : x > e->value) ||
           (x == e->value && comes_before(t->scene.ndim, at, &e->at)))
    *e = (expected){x, *at};
}

/* Along a kept nodal axis, a cell stands for the point above it, and cell 0 also for point 0. */
static void count_points(const trial *t, expected *all, int block, const int64_t *cell) {
  hc_box box = {0};
  for (int a = 0; a < t->scene.ndim; a++) {
    bool apart = t->spec.keep[a] && t->field.nodal[a];
    box.lo[a] = cell[a] + (apart && cell[a]);
    box.hi[a] = cell[a] + 1 + apart;
  }
  FOR_POINTS(p, t->scene.ndim, &box) {
    for (int c = 0; c < t->field.ncomp; c++) {
      hc_location at = {block, c};
      memcpy(at.index, p, sizeof at.index);
      int64_t slot = slot_of(t, block, p, c);
      count_element(t, &all[t->first[block] + slot], &at);
      if (t->has_total) count_element(t, &all[t->first[t->scene.spec.nblocks] + slot], &at);
    }
  }
}

/* The results of all blocks, and then the totals. */
static expected *expect(const trial *t) {
  int64_t count = t->first[t->scene.spec.nblocks] + t->first[1];
  expected *all = calloc(count, sizeof *all);
  assert_non_null(all);
  for (int64_t i = 0; i < count; i++) all[i].at.block = -1;
  hc_stencil joined = {0};
  for (int a = 0; a < t->scene.ndim; a++) joined.nodal[a] = t->field.nodal[a] && !t->spec.keep[a];
  for (int patch = 0; patch < hc_decomp_npatches(t->scene.decomp); patch++) {
    hc_box points = oracle_points(t->scene.oracle, &joined, patch);
    FOR_POINTS(p, t->scene.ndim, &points) {
      if (is_owned(&t->scene, joined.nodal, patch, p))
        count_points(t, all, hc_decomp_patch(t->scene.decomp, patch).block, p);
    }
  }
  double far = t->result_type == HC_I64 ? 0x1p63 : INFINITY;
  for (expected *e = all; e < all + count; e++) {
    if (t->spec.what == HC_REDUCE_NORM2) e->value = sqrt(e->value);
    if (t->spec.what == HC_REDUCE_MIN && e->at.block < 0) e->value = far;
    if (t->spec.what == HC_REDUCE_MAX && e->at.block < 0) e->value = -far;
  }
  return all;
}

static void check_replicated(const trial *t, hc_field *field, const expected *all, bool by_block) {
  int64_t nblocked = t->first[t->scene.spec.nblocks], count = nblocked + t->first[1];
  double *results = calloc(count, sizeof *results);
  hc_location *places = calloc(count, sizeof *places);
  assert_true(results && places);
  hc_reduce_spec spec = t->spec;
  if (by_block) spec.by_block = results, spec.by_block_at = t->extreme ? places : NULL;
  if (t->has_total) spec.total = results + nblocked;
  if (t->has_total && t->extreme) spec.total_at = places + nblocked;
  assert_ok(hc_field_reduce_with(field, &spec, NULL));
  for (int64_t i = by_block ? 0 : nblocked; i < (t->has_total ? count : nblocked); i++) {
    assert_true(get(t->result_type, &results[i]) == all[i].value);
    if (t->extreme) assert_memory_equal(&places[i], &all[i].at, sizeof *places);
  }
  free(results);
  free(places);
}

static void check_projected(hc_comm *comm, const trial *t, hc_field *field, const expected *all,
                            uint64_t *random) {
  hc_block blocks[MOST_BLOCKS] = {0};
  hc_field_spec target = {.type = t->result_type, .ncomp = t->ncomp};
  hc_project_spec spec = {t->spec.what, t->spec.other, t->spec.all_components};
  int ndim = 0, axes[HC_MAX_DIM], nblocks = t->scene.spec.nblocks;
  for (int a = 0; a < t->scene.ndim; a++) {
    if (!t->spec.keep[a]) continue;
    for (int b = 0; b < nblocks; b++) blocks[b].cells[ndim] = t->scene.spec.blocks[b].cells[a];
    spec.keep[a] = true, target.nodal[ndim] = t->field.nodal[a], axes[ndim++] = a;
  }
  if (!ndim) return;
  hc_topo *topo;
  hc_decomp *decomp;
  assert_ok(hc_topo_new(&(hc_topo_spec){ndim, nblocks, 0, blocks}, &topo));
  assert_ok(hc_decomp_new(topo, &(hc_decomp_spec){.nranks = hc_comm_size(comm)}, &decomp));
  sample *to = sample_new(comm, decomp, target, random);
  spec.to = to->field;
  assert_ok(hc_field_project(field, &spec, NULL));
  FOR_SAMPLE(to, i, q) {
    int block = hc_grid_patch(to->grid, i).block;
    int64_t p[HC_MAX_DIM] = {0};
    for (int a = 0; a < ndim; a++) p[axes[a]] = q[a];
    for (int c = 0; c < t->ncomp; c++)
      assert_true(get(target.type, element(to, i, q, c)) ==
                  all[t->first[block] + slot_of(t, block, p, c)].value);
  }
  sample_free(to);
  hc_decomp_release(decomp);
  hc_topo_release(topo);
}

static void random_scenes_match_the_oracle(hc_comm *comm) {
  uint64_t first = 1000 * hc_comm_size(comm);
  for (uint64_t seed = first; seed < first + seeds_for(comm, 120); seed++) {
    uint64_t random = seed;
    trial t = trial_new(comm, seed, &random);
    sample *x = sample_new(comm, t.scene.decomp, t.field, &random);
    sample *y = sample_new(comm, t.scene.decomp, t.field, &random);
    sample_fill(x, 1, t.copies_count ? NULL : &t.scene);
    sample_fill(y, 2, NULL);
    if (t.spec.what == HC_REDUCE_DOT) t.spec.other = y->field;
    expected *all = expect(&t);
    check_replicated(&t, x->field, all, !t.has_total || seed % 2);
    check_projected(comm, &t, x->field, all, &random);
    free(all);
    sample_free(x);
    sample_free(y);
    scene_free(&t.scene);
  }
}

/* ---- Known values ---- */

static double reduced(const sample *s, hc_op op) {
  double result;
  assert_ok(hc_field_reduce(s->field, op, &result, NULL));
  return result;
}

static double norm_of(const sample *s, hc_reduction norm) {
  double result;
  assert_ok(hc_field_norm(s->field, norm, &result, NULL));
  return result;
}

static const sample *holding(const sample *s, const double *values) {
  FOR_SAMPLE(s, i, p) * (double *)element(s, i, p, 0) = values[p[0]];
  return s;
}

static void nodes_count_once(hc_comm *comm) {
  for (int periodic = 0; periodic < 2; periodic++) {
    hc_decomp_spec cuts = {hc_comm_size(comm), {2, 2}, .placement = HC_PLACE_ROUND_ROBIN};
    hc_decomp *decomp = cut_block(2, (hc_block){NULL, {8, 8}, {periodic, periodic}}, cuts);
    sample *s = sample_new(comm, decomp, (hc_field_spec){.nodal = {true, true}}, NULL);
    FOR_SAMPLE(s, i, p) * (double *)element(s, i, p, 0) = 1;
    assert_true(reduced(s, HC_SUM) == (periodic ? 64 : 81));
    sample_free(s);
    hc_decomp_release(decomp);
  }
}

/* A cube's surface has 12 n^2 edges, and some are x-edges in one block and y-edges in the next. */
static void turned_edges_count_once_in_their_vector(hc_comm *comm) {
  hc_topo *topo;
  hc_decomp *decomp;
  assert_ok(hc_gallery_new("cubed-sphere", 4, &topo));
  assert_ok(hc_decomp_new(topo, &(hc_decomp_spec){hc_comm_size(comm)}, &decomp));
  double edges = 0;
  for (int axis = 0; axis < 2; axis++) {
    hc_field_spec spec = {.nodal = {axis == 0, axis == 1}};
    sample *lone = sample_new(comm, decomp, spec, NULL);
    assert_fails(hc_field_reduce(lone->field, HC_MAX, &(double){0}, NULL), HC_ERR_ARGUMENT,
                 "hc_field_reduce", "staggered", "one vector");
    spec.vector = "flux", spec.directions = (int[]){axis + 1};
    sample *part = sample_new(comm, decomp, spec, NULL);
    FOR_SAMPLE(part, i, p) * (double *)element(part, i, p, 0) = 1;
    edges += reduced(part, HC_SUM);
    sample_free(lone), sample_free(part);
  }
  assert_true(edges == 12 * 4 * 4);
  hc_decomp_release(decomp), hc_topo_release(topo);
}

static void special_values(hc_comm *comm) {
  sample *s = sample_on_block(comm, 1, (hc_block){.cells = {4}}, (hc_field_spec){0});
  assert_true(reduced(holding(s, (double[]){1e16, 1, -1e16, 1}), HC_SUM) == 2);
  assert_true(reduced(holding(s, (double[]){1e308, 1e308, -1e308, 0}), HC_SUM) == 1e308);
  assert_true(signbit(reduced(holding(s, (double[]){-0.0, -0.0, -0.0, -0.0}), HC_SUM)));
  holding(s, (double[]){0.0, -0.0, 0.0, 0.0});
  assert_true(signbit(reduced(s, HC_MIN)) && !signbit(reduced(s, HC_MAX)));
  holding(s, (double[]){INFINITY, 1, 2, -INFINITY});
  assert_true(isnan(reduced(s, HC_SUM)) && reduced(s, HC_MIN) == -INFINITY);
  assert_true(norm_of(s, HC_REDUCE_NORM2) == INFINITY);
  holding(s, (double[]){INFINITY, -INFINITY, -NAN, NAN});
  for (hc_reduction what = HC_REDUCE_SUM; what <= HC_REDUCE_NORMINF; what++) {
    double result;
    hc_location at = {.index = {2}};
    hc_reduce_spec spec = {what, what == HC_REDUCE_DOT ? s->field : NULL, .total = &result};
    if (what == HC_REDUCE_MIN || what == HC_REDUCE_MAX) spec.total_at = &at;
    assert_ok(hc_field_reduce_with(s->field, &spec, NULL));
    assert_true(isnan(result) && at.index[0] == 2);
  }
  for (int exponent = -1074; exponent < 1020; exponent += exponent / 8 % 60 ? 8 : 1) {
    double unit = ldexp(1, exponent); /* passes the borders between the ranges of squares slowly */
    holding(s, (double[]){3 * unit, 0, -4 * unit, 12 * unit});
    assert_true(norm_of(s, HC_REDUCE_NORM2) == 13 * unit);
  }
  sample_free(s);
}

static void other_types(hc_comm *comm) {
  hc_decomp *decomp = cut_block(1, (hc_block){.cells = {5}}, (hc_decomp_spec){hc_comm_size(comm)});
  sample *z = sample_new(comm, decomp, (hc_field_spec){.type = HC_C64}, NULL);
  sample *w = sample_new(comm, decomp, (hc_field_spec){.type = HC_C64}, NULL);
  sample *u = sample_new(comm, decomp, (hc_field_spec){.type = HC_U64}, NULL);
  FOR_SAMPLE(z, i, p) {
    *(float complex *)element(z, i, p, 0) = (float)p[0] * (3 - 4 * I);
    *(float complex *)element(w, i, p, 0) = 1 + 2 * I;
    *(uint64_t *)element(u, i, p, 0) = (uint64_t)(p[0] + 1) << 61;
  }
  double complex sum, dot;
  assert_ok(hc_field_reduce(z->field, HC_SUM, &sum, NULL));
  assert_ok(hc_field_dot(z->field, w->field, (double *)&dot, NULL));
  assert_true(sum == 30 - 40 * I && dot == -50 + 100 * I);
  assert_true(norm_of(z, HC_REDUCE_NORM1) == 50 && norm_of(z, HC_REDUCE_NORMINF) == 20);
  assert_true(norm_of(z, HC_REDUCE_NORM2) == sqrt(750));
  assert_fails(hc_field_reduce(z->field, HC_MAX, &sum, NULL), HC_ERR_ARGUMENT, "no order");
  uint64_t results[3];
  for (hc_op op = HC_SUM; op <= HC_MAX; op++)
    assert_ok(hc_field_reduce(u->field, op, &results[op], NULL));
  assert_true(results[HC_SUM] == UINT64_C(7) << 61 && results[HC_MIN] == UINT64_C(1) << 61);
  assert_true(results[HC_MAX] == UINT64_C(5) << 61);
  sample_free(z), sample_free(w), sample_free(u);
  hc_decomp_release(decomp);
}

static double wide_value(const int64_t *p, int c) {
  return ldexp(value_at(3, 2, 0, p, c) / 7, (int)value_at(4, 2, 0, p, c));
}

/* Large enough for several chunks, and for records to travel in place of elements. */
static void large_sums_are_exact(hc_comm *comm) {
  enum { NX = 21, NY = 700, NCOMP = 2 };
  hc_exact sums[NX][NCOMP] = {0}, all = {0};
  for (int64_t k = 0; k < NX * NY * NCOMP; k++) {
    double value = wide_value((int64_t[]){k / NCOMP % NX, k / NCOMP / NX}, k % NCOMP);
    hc_exact_add(&sums[k / NCOMP % NX][k % NCOMP], value);
    hc_exact_add(&all, value);
  }
  hc_decomp *decomp =
      cut_block(2, (hc_block){.cells = {NX, NY}}, (hc_decomp_spec){hc_comm_size(comm)});
  sample *to = sample_on_block(comm, 1, (hc_block){.cells = {NX}}, (hc_field_spec){.ncomp = NCOMP});
  for (uint64_t round = 0, random = 5; round < 4; round++) {
    sample *s = sample_new(comm, decomp, (hc_field_spec){.ncomp = NCOMP}, round ? &random : NULL);
    FOR_SAMPLE(s, i, p) {
      for (int c = 0; c < NCOMP; c++) *(double *)element(s, i, p, c) = wide_value(p, c);
    }
    double total;
    hc_reduce_spec spec = {.all_components = true, .total = &total};
    assert_ok(hc_field_reduce_with(s->field, &spec, NULL));
    assert_true(total == hc_exact_f64(&all));
    assert_ok(
        hc_field_project(s->field, &(hc_project_spec){.keep = {true}, .to = to->field}, NULL));
    FOR_SAMPLE(to, i, p) {
      for (int c = 0; c < NCOMP; c++)
        assert_true(*(double *)element(to, i, p, c) == hc_exact_f64(&sums[p[0]][c]));
    }
    sample_free(s);
  }
  sample_free(to);
  hc_decomp_release(decomp);
}

/* Rows that are read where they lie, in several runs each. */
static void long_rows(hc_comm *comm) {
  enum { NX = 1100, NY = 3 };
  hc_decomp_spec rows = {hc_comm_size(comm), {1, NY}, .placement = HC_PLACE_ROUND_ROBIN};
  hc_decomp *decomp = cut_block(2, (hc_block){.cells = {NX, NY}}, rows);
  sample *s = sample_new(comm, decomp, (hc_field_spec){.ghost = 1}, NULL);
  FOR_SAMPLE(s, i, p) * (double *)element(s, i, p, 0) = (double)(p[0] % (600 + p[1]));
  double sums[NY], squares[NY], greatest[NY];
  hc_location at[NY];
  hc_reduce_spec specs[] = {{HC_REDUCE_SUM, .keep[1] = true, .total = sums},
                            {HC_REDUCE_DOT, s->field, .keep[1] = true, .total = squares},
                            {HC_REDUCE_MAX, .keep[1] = true, .total = greatest, .total_at = at}};
  for (int k = 0; k < 3; k++) assert_ok(hc_field_reduce_with(s->field, &specs[k], NULL));
  for (int y = 0; y < NY; y++) {
    for (int x = 0; x < NX; x++) sums[y] -= x % (600 + y), squares[y] -= pow(x % (600 + y), 2);
    assert_true(sums[y] == 0 && squares[y] == 0 && greatest[y] == 599 + y);
    assert_true(at[y].index[0] == 599 + y && at[y].index[1] == y);
  }
  sample_free(s);
  hc_decomp_release(decomp);
}

/* ---- Calls ---- */

static void overlapped_and_persistent(hc_comm *comm) {
  sample *s = sample_on_block(comm, 1, (hc_block){.cells = {3}}, (hc_field_spec){0});
  double sums[3] = {0}, greatest = 0;
  hc_request *requests[3];
  hc_plan *plan;
  assert_ok(hc_field_reduce(s->field, HC_MAX, &greatest, &(hc_opts){.plan = &plan}));
  for (int k = 0; k < 3; k++) {
    holding(s, (double[]){k, 10, 100 + k});
    assert_ok(hc_plan_run(plan, NULL));
    assert_true(greatest == 100 + k);
    assert_ok(hc_field_reduce(s->field, HC_SUM, &sums[k], &(hc_opts){.request = &requests[k]}));
  }
  holding(s, (double[]){7, 8, 9});
  sample_free(s);
  for (int k = 0; k < 3; k++) assert_ok(hc_wait(requests[(k + hc_comm_rank(comm)) % 3]));
  assert_true(sums[0] == 110 && sums[1] == 112 && sums[2] == 114);
  assert_ok(hc_plan_run(plan, NULL));
  assert_true(greatest == 9);
  hc_plan_release(plan);
}

static void misfits_are_refused(hc_comm *comm) {
  sample *a = sample_on_block(comm, 2, (hc_block){.cells = {4, 5}}, (hc_field_spec){"a"});
  sample *b = sample_on_block(comm, 1, (hc_block){.cells = {5}}, (hc_field_spec){"b"});
  double result;
  assert_fails(hc_field_dot(a->field, b->field, &result, NULL), HC_ERR_ARGUMENT,
               "hc_field_dot: \"a\" and \"b\" have different decompositions");
  assert_fails(hc_field_reduce(a->field, HC_PROD, &result, NULL), HC_ERR_ARGUMENT, "HC_PROD");
  assert_fails(hc_field_reduce(a->field, HC_SUM, NULL, NULL), HC_ERR_ARGUMENT, "NULL");
  assert_fails(hc_field_norm(a->field, HC_REDUCE_MAX, &result, NULL), HC_ERR_ARGUMENT, "NORM2");
  hc_reduce_spec located = {.total_at = &(hc_location){0}};
  assert_fails(hc_field_reduce_with(a->field, &located, NULL), HC_ERR_ARGUMENT, "location");
  assert_fails(hc_field_project(a->field, &(hc_project_spec){.keep = {true}, .to = b->field}, NULL),
               HC_ERR_ARGUMENT, "hc_field_project", "[0,4), but is [0,5)");
  assert_true(reduced(b, HC_SUM) == 5 * POISON);
  sample_free(a), sample_free(b);
}

static void blocks_have_communicators(hc_comm *comm) {
  int size = hc_comm_size(comm), rank = hc_comm_rank(comm);
  hc_topo *topo;
  hc_decomp *decomp;
  hc_grid *grid;
  hc_comm *some;
  assert_ok(hc_gallery_new("double-null", 2, &topo));
  hc_decomp_spec whole_blocks = {size, .placement = HC_PLACE_ROUND_ROBIN};
  assert_ok(hc_decomp_new(topo, &whole_blocks, &decomp));
  assert_ok(hc_grid_new(comm, decomp, &grid));
  assert_ok(hc_grid_block_comm(grid, 2, (int[]){11, 10}, &some));
  assert_int_equal(some != NULL, rank == 10 % size || rank == 11 % size);
  if (some) {
    int32_t sum = rank;
    assert_ok(hc_allreduce(some, &sum, &sum, 1, HC_I32, HC_SUM, NULL));
    assert_int_equal(sum, 10 % size + 11 % size);
  }
  hc_comm_release(some);
  assert_fails(hc_grid_block_comm(grid, 1, (int[]){rank == size - 1 ? 12 : 0}, &some),
               HC_ERR_ARGUMENT, "hc_grid_block_comm", "no block 12");
  hc_grid_release(grid);
  hc_decomp_release(decomp);
  hc_topo_release(topo);
}

TEST_MAIN(RANK_TEST(random_scenes_match_the_oracle), RANK_TEST(nodes_count_once),
          RANK_TEST(turned_edges_count_once_in_their_vector), RANK_TEST(special_values),
          RANK_TEST(other_types), RANK_TEST(large_sums_are_exact), RANK_TEST(long_rows),
          RANK_TEST(overlapped_and_persistent), RANK_TEST(misfits_are_refused),
          RANK_TEST(blocks_have_communicators))

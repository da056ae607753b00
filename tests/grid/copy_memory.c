/* What reductions and copies allocate. */
#include "base/status.h"
#include "samples.h"
#include "support/allocator.h"

typedef struct {
  sample *u, *v, *line;
} fields;

static fields fields_new(hc_comm *comm) {
  hc_block plane = {.cells = {6, 200}, .periodic = {true, true}};
  hc_field_spec spec = {.nodal = {true, true}};
  hc_decomp *columns = cut_block(2, plane, (hc_decomp_spec){hc_comm_size(comm), {0, 1}});
  fields f = {sample_on_block(comm, 2, plane, spec), sample_new(comm, columns, spec, NULL),
              sample_on_block(comm, 1, (hc_block){.cells = {6}}, spec)};
  hc_decomp_release(columns);
  return f;
}

static void fields_free(fields *f) { sample_free(f->u), sample_free(f->v), sample_free(f->line); }

static hc_status move_data(const fields *f, bool with_reductions) {
  double array[7 * 201], by_block;
  hc_array_spec everywhere = {HC_EVERY_RANK};
  HC_TRY(hc_field_copy(f->v->field, f->u->field, NULL));
  HC_TRY(hc_field_gather(f->v->field, &everywhere, array, NULL));
  HC_TRY(hc_field_scatter(f->u->field, NULL, array, NULL));
  hc_project_spec columns = {.keep = {true}, .to = f->line->field};
  HC_TRY(hc_field_project(f->u->field, &columns, NULL));
  if (!with_reductions) return HC_OK;
  HC_TRY(hc_field_dot(f->u->field, f->u->field, array, NULL));
  hc_reduce_spec greatest = {HC_REDUCE_MAX, .total_at = &(hc_location){0}, .by_block = &by_block};
  return hc_field_reduce_with(f->u->field, &greatest, NULL);
}

static hc_status repeat(hc_comm *comm, void *unused) {
  (void)unused;
  fields f = fields_new(comm);
  assert_ok(move_data(&f, true));
  int64_t before = allocations;
  assert_true(before > 0);
  for (int step = 0; step < 3; step++) assert_ok(move_data(&f, true));
  assert_int_equal(allocations, before);
  fields_free(&f);
  return HC_OK;
}

static void repeats_allocate_nothing(void **state) {
  (void)state;
  for (int nranks = 1; nranks <= 3; nranks++) assert_ok(hc_run_threads(nranks, repeat, NULL));
}

/* Reductions to every rank are built locally, as collectives are, so one rank tests those. */
static hc_status fail_each_allocation(hc_comm *comm, void *unused) {
  (void)unused;
  int64_t failures = 0;
  for (int64_t n = 1, reached = 1; reached; n++) {
    fields f = fields_new(comm);
    allocations = 0, failing_at = hc_comm_is_root(comm) ? n : 0;
    hc_status status = move_data(&f, hc_comm_size(comm) == 1);
    int64_t outcome[] = {failing_at && allocations >= n, status, -(int64_t)status};
    failing_at = 0;
    assert_true(status == HC_OK || status == HC_ERR_MEMORY);
    assert_ok(hc_allreduce(comm, outcome, outcome, 3, HC_I64, HC_MAX, NULL));
    assert_int_equal(outcome[1], -outcome[2]);
    reached = outcome[0], failures += status != HC_OK;
    assert_ok(move_data(&f, true));
    fields_free(&f);
  }
  assert_true(failures > 20);
  return HC_OK;
}

static void a_failed_allocation_fails_all_ranks(void **state) {
  (void)state;
  for (int nranks = 1; nranks <= 2; nranks++)
    assert_ok(hc_run_threads(nranks, fail_each_allocation, NULL));
}

TEST_MAIN(cmocka_unit_test(repeats_allocate_nothing),
          cmocka_unit_test(a_failed_allocation_fails_all_ranks))

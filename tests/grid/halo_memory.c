/* What grids, fields and halos allocate, seen by standing in front of the C library's allocator. */
#include "halo_grids.h"
#include "support/allocator.h"

static void pack_nothing(void *context, int patch, const hc_box *box, void *packed) {
  (void)context, (void)patch;
  for (int64_t i = 0; i < hc_box_volume(2, box); i++) ((double *)packed)[i] = 0;
}

static void unpack_nothing(void *context, int patch, const hc_box *box, const void *packed) {
  (void)context, (void)patch, (void)box, (void)packed;
}

static const hc_field_callbacks callbacks = {pack_nothing, unpack_nothing};
static const int directions[] = {1, 2};
static const hc_field_spec specs[] = {
    {"wind", .ncomp = 2, .ghost = 1, .nodal = {true, true}, .directions = directions},
    {"hidden", .ghost = 1, .callbacks = &callbacks}};

/* A Klein bottle, so that some ghosts arrive reversed. */
static hc_topo *twisted_topo(int64_t width) {
  hc_block block = {.cells = {width, 12}, .periodic = {true}};
  hc_link twist = {{0, 1, HC_HIGH}, {0, 1, HC_LOW}, {-1, 2}};
  return topo_of((hc_topo_spec){2, 1, 1, &block, &twist});
}

typedef struct {
  hc_grid *grid;
  hc_field *fields[2];
  hc_plan *halo;
} objects;

static hc_status construct(hc_comm *comm, hc_topo *topo, objects *o) {
  int64_t rows = 12 / hc_comm_size(comm), first = rows * hc_comm_rank(comm);
  hc_patch mine = {.box = {{0, first}, {hc_topo_describe(topo).blocks[0].cells[0], first + rows}}};
  HC_TRY(hc_grid_from_patches(comm, topo, 1, &mine, &o->grid));
  for (int i = 0; i < 2; i++) HC_TRY(hc_field_new(o->grid, &specs[i], &o->fields[i]));
  HC_TRY(hc_halo_new(&(hc_halo_spec){2, o->fields}, &o->halo));
  HC_TRY(hc_field_sync(o->fields[0], NULL));
  return hc_field_verify(o->fields[0]);
}

static void release(objects *o) {
  hc_grid_release(o->grid), hc_plan_release(o->halo);
  hc_field_release(o->fields[0]), hc_field_release(o->fields[1]);
}

static hc_status run_plans(hc_comm *comm, void *width) {
  hc_topo *topo = twisted_topo(*(int *)width);
  objects o = {0};
  assert_ok(construct(comm, topo, &o));
  assert_true(allocations > 0);
  int64_t before = allocations;
  for (int step = 0; step < 5; step++) {
    hc_request *request;
    assert_ok(hc_field_sync(o.fields[0], NULL));
    assert_ok(hc_plan_run(o.halo, &(hc_opts){.request = &request}));
    assert_ok(hc_field_bind(o.fields[0], 0, hc_field_view(o.fields[0], 0).data));
    assert_ok(hc_wait(request));
    assert_ok(hc_plan_reverse(o.halo, HC_SUM, NULL));
  }
  assert_int_equal(allocations, before);
  release(&o), hc_topo_release(topo);
  return HC_OK;
}

static void running_a_plan_allocates_nothing(void **state) {
  (void)state;
  for (int nranks = 1; nranks <= 3; nranks++)
    for (int width = 4; width <= 4000; width *= 1000)
      assert_ok(hc_run_threads(nranks, run_plans, &width));
}

/* The C library gets by without some allocations, as in qsort, so not every failure shows. */
static hc_status fail_each_allocation(hc_comm *comm, void *unused) {
  (void)unused;
  hc_topo *topo = twisted_topo(4);
  int64_t failures = 0;
  for (int64_t n = 1, reached = 1; reached; n++) {
    objects o = {0};
    allocations = 0, failing_at = hc_comm_rank(comm) == 1 ? n : 0;
    hc_status status = construct(comm, topo, &o);
    int64_t outcome[] = {failing_at && allocations >= n, status, -(int64_t)status};
    failing_at = 0;
    assert_true(status == HC_OK || status == HC_ERR_MEMORY);
    assert_ok(hc_allreduce(comm, outcome, outcome, 3, HC_I64, HC_MAX, NULL));
    assert_int_equal(outcome[1], -outcome[2]);
    reached = outcome[0], failures += status != HC_OK;
    release(&o);
  }
  assert_true(failures > 20);
  hc_topo_release(topo);
  return HC_OK;
}

static void a_failed_allocation_fails_all_ranks(void **state) {
  (void)state;
  assert_ok(hc_run_threads(2, fail_each_allocation, NULL));
}

TEST_MAIN(cmocka_unit_test(running_a_plan_allocates_nothing),
          cmocka_unit_test(a_failed_allocation_fails_all_ranks))

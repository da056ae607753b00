/* The timeout of a call holds while it builds its plan, and for the runs of a plan that it returns.
 * Each case starts two threads of its own, since a timeout ruins their communicator. */
#include "support/harness.h"

static const char waited[] = "rank 0 has waited 0.02 s";

typedef enum { HALO, REVERSE, SYNC, GATHER, ALLREDUCE, RECEIVE } operation;

typedef struct {
  operation what;
  bool both_build; /* or else rank 1 stays away even from that */
} scene;

static hc_field *ring_field(hc_comm *comm) {
  hc_topo *topo;
  hc_decomp *decomp;
  hc_grid *grid;
  hc_field *field;
  hc_block ring = {.cells = {8}, .periodic = {true}};
  assert_ok(hc_topo_new(&(hc_topo_spec){.ndim = 1, .nblocks = 1, .blocks = &ring}, &topo));
  assert_ok(hc_decomp_new(topo, &(hc_decomp_spec){.nranks = 2}, &decomp));
  assert_ok(hc_grid_new(comm, decomp, &grid));
  assert_ok(hc_field_new(grid, &(hc_field_spec){.ghost = 1}, &field));
  hc_grid_release(grid), hc_decomp_release(decomp), hc_topo_release(topo);
  return field;
}

static hc_status build(operation what, hc_field *field, double *data, const hc_opts *opts) {
  hc_comm *comm = hc_grid_comm(hc_field_grid(field));
  if (what == SYNC) return hc_field_sync(field, opts);
  if (what == GATHER) return hc_field_gather(field, NULL, data, opts);
  if (what == ALLREDUCE) return hc_allreduce(comm, data, data, 1, HC_F64, HC_SUM, opts);
  if (what == RECEIVE) return hc_recv(comm, data, 1, HC_F64, 1, 0, NULL, opts);
  hc_halo_spec spec = {.nfields = 1, .fields = &field, .info = opts->info};
  return hc_halo_new(&spec, opts->plan);
}

static hc_status rank_1_stays_away(hc_comm *comm, void *argument) {
  const scene *s = argument;
  hc_field *field = ring_field(comm);
  hc_plan *plan = NULL;
  hc_info *info;
  double data[8] = {0};
  /* Where both build, a slow rank 1 may cost rank 0 its time already. */
  assert_ok(hc_info_new(hc_comm_is_root(comm) ? "timeout=0.02" : "", &info));
  hc_status status = HC_OK;
  if (s->both_build || hc_comm_is_root(comm))
    status = build(s->what, field, data, &(hc_opts){.info = info, .plan = &plan});
  hc_info_release(info);
  if (hc_comm_is_root(comm)) {
    if (status == HC_OK)
      status = s->what == REVERSE ? hc_plan_reverse(plan, HC_SUM, NULL) : hc_plan_run(plan, NULL);
    assert_fails(status, HC_ERR_TIMEOUT, waited);
  }
  hc_plan_release(plan), hc_field_release(field);
  return HC_OK;
}

static hc_status the_run_overrides_the_plan(hc_comm *comm, void *unused) {
  (void)unused;
  hc_info *of_plan, *of_run;
  hc_plan *plan;
  assert_ok(hc_info_new("timeout=0.001", &of_plan));
  assert_ok(hc_info_new("timeout=0.02", &of_run));
  assert_ok(hc_recv(comm, NULL, 0, HC_U8, 0, 0, NULL, &(hc_opts){.info = of_plan, .plan = &plan}));
  assert_fails(hc_plan_run(plan, &(hc_opts){.info = of_run}), HC_ERR_TIMEOUT, waited);
  hc_plan_release(plan), hc_info_release(of_plan), hc_info_release(of_run);
  return HC_OK;
}

static void plans_keep_their_timeout(void **state) {
  (void)state;
  for (operation what = HALO; what <= RECEIVE; what++)
    assert_ok(hc_run_threads(2, rank_1_stays_away, &(scene){what, true}));
  assert_ok(hc_run_threads(1, the_run_overrides_the_plan, NULL));
}

static void building_a_plan_times_out(void **state) {
  (void)state;
  for (operation what = REVERSE; what < RECEIVE; what++)
    assert_ok(hc_run_threads(2, rank_1_stays_away, &(scene){what, false}));
}

TEST_MAIN(cmocka_unit_test(plans_keep_their_timeout), cmocka_unit_test(building_a_plan_times_out))

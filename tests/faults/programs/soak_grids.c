/* The soak's halos, copies and reductions, on one plane with a patch for each rank. */
#include "soak.h"

#include "support/oracle.h"

static hc_block block_of(const hc_field *field) {
  return hc_topo_describe(hc_decomp_topo(hc_grid_decomp(hc_field_grid(field)))).blocks[0];
}

/* The number of the cell that a point stands for, or -1 behind a wall. */
static int64_t cell_at(const hc_block *block, const int64_t *p) {
  int64_t cell = 0;
  for (int a = 1; a >= 0; a--) {
    int64_t n = block->cells[a];
    if (!block->periodic[a] && (p[a] < 0 || p[a] >= n)) return -1;
    cell = cell * n + (p[a] + 2 * n) % n;
  }
  return cell;
}

static bool holds(const hc_box *box, const int64_t *p) {
  return p[0] >= box->lo[0] && p[0] < box->hi[0] && p[1] >= box->lo[1] && p[1] < box->hi[1];
}

static int64_t area(hc_box box) { return (box.hi[0] - box.lo[0]) * (box.hi[1] - box.lo[1]); }

static hc_box padded(hc_box box, const hc_field_spec *spec) {
  for (int a = 0; a < 2; a++) box.lo[a] -= spec->ghost_lo[a], box.hi[a] += spec->ghost_hi[a];
  return box;
}

static hc_grid *cut(hc_comm *comm, hc_topo *topo, int uncut_axis) {
  hc_decomp_spec spec = {hc_comm_size(comm)};
  if (uncut_axis < 2) spec.cuts[uncut_axis] = 1;
  hc_decomp *decomp;
  hc_grid *grid;
  assert_ok(hc_decomp_new(topo, &spec, &decomp));
  assert_ok(hc_grid_new(comm, decomp, &grid));
  assert_int_equal(hc_grid_npatches(grid), 1);
  hc_decomp_release(decomp);
  return grid;
}

static int64_t *count_covers(const hc_block *block, hc_decomp *decomp, const hc_field_spec *spec) {
  int64_t *covers = hc_alloc(block->cells[0] * block->cells[1], sizeof *covers);
  assert_non_null(covers);
  for (int i = 0; i < hc_decomp_npatches(decomp); i++) {
    hc_box box = padded(hc_decomp_patch(decomp, i).box, spec);
    FOR_POINTS(p, 2, &box) if (cell_at(block, p) >= 0) covers[cell_at(block, p)]++;
  }
  return covers;
}

static void make_halo(operation *op, workbench *bench) {
  static const char *const hints[] = {"", "direct_copy=true", "direct_copy=true",
                                      "shared_memory=false", "engine=neighbourhood"};
  hc_info *info;
  assert_ok(hc_info_new(hints[draw(op, 0, 4)], &info));
  assert_ok(hc_halo_new(&(hc_halo_spec){1, &bench->field, .info = info}, &bench->halo));
  hc_info_release(info);
}

/* Walls and one-sided widths make traffic one-way, and wide planes have rows to offer. */
static void make_fields(operation *op, workbench *bench) {
  hc_block block = {.cells = {draw(op, 0, 1) ? 80 : 2 * op->size, op->size * draw(op, 2, 3)}};
  hc_field_spec spec = {0};
  for (int a = 0; a < 2; a++) {
    block.periodic[a] = draw(op, 0, 2);
    spec.ghost_lo[a] = draw(op, 1, 3), spec.ghost_hi[a] = draw(op, 0, 2);
  }
  hc_topo *topo;
  assert_ok(hc_topo_new(&(hc_topo_spec){2, 1, 0, &block}, &topo));
  hc_grid *grid = cut(op->comm, topo, draw(op, 0, 2) ? 0 : 2), *other = cut(op->comm, topo, 1);
  hc_view own = {0};
  if (!draw(op, 0, 2)) {
    int64_t count = area(padded(hc_grid_patch(grid, 0).box, &spec));
    own.data = bench->own_array = hc_alloc(count, sizeof(double));
    spec.views = &own;
  }
  assert_ok(hc_field_new(grid, &spec, &bench->field));
  assert_ok(hc_field_new(other, &(hc_field_spec){0}, &bench->twin));
  bench->covers = count_covers(&block, hc_grid_decomp(grid), &spec);
  hc_topo_release(topo), hc_grid_release(grid), hc_grid_release(other);
  make_halo(op, bench);
}

void release_fields(workbench *bench) {
  hc_field_release(bench->field), hc_plan_release(bench->halo), hc_field_release(bench->twin);
  free(bench->covers), free(bench->own_array);
  bench->field = bench->twin = NULL, bench->halo = NULL;
  bench->covers = bench->own_array = NULL;
}

/* Gives the field's own points their values, and with_ghosts, also the ghosts that have a cell. */
static hc_view write_field(operation *op, workbench *bench, bool with_ghosts) {
  op->type = HC_F64;
  if (!bench->field) make_fields(op, bench);
  hc_view view = hc_field_view(bench->field, 0);
  hc_box points = hc_field_points(bench->field, 0);
  hc_block block = block_of(bench->field);
  int64_t i = 0;
  FOR_POINTS(p, 2, &view.box) {
    int64_t cell = with_ghosts || holds(&points, p) ? cell_at(&block, p) : -1;
    put(op, view.data, i++, cell < 0 ? UNWRITTEN : value(op, 0, cell));
  }
  return view;
}

static void expect_filled(operation *op, const hc_field *field) {
  hc_view view = hc_field_view(field, 0);
  hc_block block = block_of(field);
  double *wanted = expect(op, view.data, area(view.box));
  FOR_POINTS(p, 2, &view.box) {
    if (cell_at(&block, p) >= 0) *wanted = (double)value(op, 0, cell_at(&block, p));
    wanted++;
  }
}

void start_halo(operation *op, workbench *bench) {
  write_field(op, bench, false);
  expect_filled(op, bench->field);
  hc_opts opts = any_mode(op);
  assert_ok(draw(op, 0, 3) ? hc_plan_run(bench->halo, &opts) : hc_field_sync(bench->field, &opts));
}

void start_reverse(operation *op, workbench *bench) {
  hc_view view = write_field(op, bench, true);
  hc_box points = hc_field_points(bench->field, 0);
  hc_block block = block_of(bench->field);
  double *wanted = expect(op, view.data, area(view.box));
  FOR_POINTS(p, 2, &view.box) {
    int64_t cell = cell_at(&block, p);
    if (cell >= 0) *wanted = holds(&points, p) ? value(op, 0, cell) * bench->covers[cell] : 0;
    wanted++;
  }
  hc_opts opts = any_mode(op);
  assert_ok(hc_plan_reverse(bench->halo, HC_SUM, &opts));
}

void start_copy(operation *op, workbench *bench) {
  write_field(op, bench, false);
  expect_filled(op, bench->twin);
  hc_opts opts = any_mode(op);
  assert_ok(hc_field_copy(bench->twin, bench->field, &opts));
}

void start_field_sum(operation *op, workbench *bench) {
  write_field(op, bench, true);
  hc_block block = block_of(bench->field);
  double *sum = elements(op, 1), *wanted = expect(op, sum, 1);
  *wanted = 0;
  for (int64_t cell = 0; cell < block.cells[0] * block.cells[1]; cell++)
    *wanted += (double)value(op, 0, cell);
  hc_opts opts = any_mode(op);
  assert_ok(hc_field_reduce(bench->field, HC_SUM, sum, &opts));
}

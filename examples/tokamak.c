/* A 5-D distribution function streams along the field lines of a double-null tokamak. The closed
 * lines of the core must keep every particle, and the open ones lose theirs to the walls. Then the
 * density is gathered along the core's chain of blocks, for a solve along whole field lines. */
#include <halocline/halocline.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { RADIAL, PARALLEL, TOROIDAL, VELOCITY, MOMENT, NDIM };
enum { WIDTH = 4, NTOROIDAL = 3, NVELOCITY = 4, NMOMENT = 2 };
enum { NBLOCKS = 12, OUTER_CORE = 10, INNER_CORE = 11 };

static double *at(hc_field *field, int patch, const int64_t *p) {
  hc_view view = hc_field_view(field, patch);
  double *value = view.data;
  for (int a = 0; a < NDIM; a++) value += (p[a] - view.box.lo[a]) * view.stride[a];
  return value;
}

/* Steps p through the first ndim axes of a box, from its low corner. */
static bool next(const hc_box *box, int ndim, int64_t *p) {
  for (int a = 0; a < ndim; p[a] = box->lo[a], a++)
    if (++p[a] < box->hi[a]) return true;
  return false;
}

static void fill(hc_field *f) {
  for (int k = 0; k < hc_grid_npatches(hc_field_grid(f)); k++) {
    hc_patch patch = hc_grid_patch(hc_field_grid(f), k), cell = patch;
    int64_t *p = cell.box.lo;
    do *at(f, k, p) = 2 + sin((double)(patch.block + p[0] + 2 * p[1] + p[2] * p[3] + p[4]));
    while (next(&patch.box, NDIM, p));
  }
}

/* Every particle moves one cell. The ghosts behind the walls stay empty. */
static void stream(hc_field *later, hc_field *f) {
  HC_CHECK(hc_field_sync(f, NULL));
  for (int k = 0; k < hc_grid_npatches(hc_field_grid(f)); k++) {
    hc_box box = hc_field_points(f, k), cell = box;
    int64_t *p = cell.lo, along = hc_field_view(f, k).stride[PARALLEL];
    do *at(later, k, p) = at(f, k, p)[p[VELOCITY] < NVELOCITY / 2 ? along : -along];
    while (next(&box, NDIM, p));
  }
}

/* Sets particles[0] to those on closed lines, and particles[1] to all. */
static void count(hc_field *f, double particles[2]) {
  double by_block[NBLOCKS];
  hc_reduce_spec sums = {HC_REDUCE_SUM, .total = &particles[1], .by_block = by_block};
  HC_CHECK(hc_field_reduce_with(f, &sums, NULL));
  particles[0] = by_block[OUTER_CORE] + by_block[INNER_CORE];
}

/* Solves phi - phi'' = density round each closed field line, by sweeps over the whole line. */
static void solve(hc_field *phi, hc_field *density) {
  hc_chain *core;
  hc_topo *topo = hc_decomp_topo(hc_grid_decomp(hc_field_grid(phi)));
  HC_CHECK(hc_chain_new(topo, OUTER_CORE, PARALLEL, NULL, &core));
  int64_t length = core->block.cells[PARALLEL];
  double(*n)[WIDTH] = calloc(2 * length * NTOROIDAL, sizeof *n), (*u)[WIDTH];
  if (!n) abort();
  u = n + length * NTOROIDAL;

  hc_array_spec lines = {.root = 0, .chain = core};
  HC_CHECK(hc_field_gather(density, &lines, n, NULL));
  for (int sweep = 0; sweep < 100; sweep++)
    for (int64_t row = 0; row < length * NTOROIDAL; row++) {
      int64_t s = row % length, below = row - s + (s + length - 1) % length;
      for (int x = 0; x < WIDTH; x++)
        u[row][x] = (n[row][x] + u[below][x] + u[row - s + (s + 1) % length][x]) / 3;
    }
  HC_CHECK(hc_field_scatter(phi, &lines, u, NULL));
  free(n);
  hc_chain_release(core);
}

/* The same equation, now with ghosts across the blocks. It overwrites the density. */
static double residual(hc_field *phi, hc_field *density) {
  HC_CHECK(hc_field_sync(phi, NULL));
  for (int k = 0; k < hc_grid_npatches(hc_field_grid(phi)); k++) {
    hc_box box = hc_field_points(phi, k), cell = box;
    int64_t *p = cell.lo, along = hc_field_view(phi, k).stride[PARALLEL];
    do *at(density, k, p) -= 3 * *at(phi, k, p) - at(phi, k, p)[along] - at(phi, k, p)[-along];
    while (next(&box, VELOCITY, p));
  }
  double worst[NBLOCKS];
  HC_CHECK(
      hc_field_reduce_with(density, &(hc_reduce_spec){HC_REDUCE_NORMINF, .by_block = worst}, NULL));
  return worst[OUTER_CORE] + worst[INNER_CORE];
}

/* The cross-section's patches with further axes, on the same ranks. */
static hc_field *field_on(hc_comm *comm, hc_decomp *section, int naxes, const char *name) {
  hc_extension more = {naxes, {NTOROIDAL, NVELOCITY, NMOMENT}, {true}};
  hc_field_spec spec = {name, .ghost_lo[PARALLEL] = 1, .ghost_hi[PARALLEL] = 1};
  hc_decomp *decomp;
  hc_grid *grid;
  hc_field *field;
  HC_CHECK(hc_decomp_extend(section, &more, &decomp));
  HC_CHECK(hc_grid_new(comm, decomp, &grid));
  HC_CHECK(hc_field_new(grid, &spec, &field));
  hc_grid_release(grid);
  hc_decomp_release(decomp);
  return field;
}

static hc_status simulate(hc_comm *comm, void *section) {
  hc_field *f[2] = {field_on(comm, section, 3, "f"), field_on(comm, section, 3, "later f")};
  hc_field *density = field_on(comm, section, 1, "n"), *phi = field_on(comm, section, 1, "phi");
  double before[2], after[2];
  fill(f[0]);
  count(f[0], before);
  for (int step = 0; step < 4 * WIDTH + 2; step++) stream(f[1 - step % 2], f[step % 2]);
  count(f[0], after);

  hc_project_spec moment = {HC_REDUCE_SUM, .keep = {true, true, true}, .to = density};
  HC_CHECK(hc_field_project(f[0], &moment, NULL));
  double total;
  HC_CHECK(hc_field_reduce(density, HC_SUM, &total, NULL));
  solve(phi, density);
  double error = residual(phi, density);
  if (hc_comm_is_root(comm))
    printf("particles: %.6f -> %.6f in the core, %.6f -> %.6f in all; residual %.1e\n", before[0],
           after[0], before[1], after[1], error);

  hc_field_release(f[0]), hc_field_release(f[1]), hc_field_release(density), hc_field_release(phi);
  bool kept = fabs(after[0] - before[0]) < 1e-9, drained = fabs(total - after[0]) < 1e-9;
  return kept && drained && error < 1e-12 ? HC_OK : HC_ERR_MISMATCH;
}

int main(void) {
  enum { NRANKS = 5 };
  hc_topo *topo;
  hc_decomp *section;
  HC_CHECK(hc_gallery_new("double-null", WIDTH, &topo));
  hc_decomp_spec shared = {NRANKS, .cuts = {1, 2}, .placement = HC_PLACE_ROUND_ROBIN};
  HC_CHECK(hc_decomp_new(topo, &shared, &section));
  hc_status status = hc_run_threads(NRANKS, simulate, section);
  hc_decomp_release(section);
  hc_topo_release(topo);
  return status != HC_OK;
}

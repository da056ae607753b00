/* Two levels of mesh refinement. Fine tiles wander over a coarse field and change their ranks, so
 * the pattern of transfers is new at every step: a job for a batch.
 *
 * The field is linear, which prolongation and restriction both keep exactly. */
#include <halocline/halocline.h>

#include <stdio.h>
#include <stdlib.h>

enum { CELLS = 48, TILE = 8, FINE = 2 * TILE, NTILES = 4, STEPS = 12 };

typedef struct {
  int rank;
  hc_box box; /* the coarse cells that it covers */
  double u[FINE][FINE];
} tile;

/* Where a tile lies over a coarse patch. */
typedef struct {
  tile *fine;
  hc_view coarse; /* on the patch's rank */
  int64_t x, y, nx, ny;
} overlap;

static double exact(double x, double y, int step) { return 3 * x - 2 * y + step; }

static double *coarse_at(const hc_view *view, int64_t x, int64_t y) {
  return (double *)view->data + (x - view->box.lo[0]) * view->stride[0] +
         (y - view->box.lo[1]) * view->stride[1];
}

static double *fine_at(tile *t, int64_t x, int64_t y) {
  return &t->u[2 * (y - t->box.lo[1])][2 * (x - t->box.lo[0])];
}

/* Runs on the coarse patch's rank, and interpolates straight into the message. */
static void prolong(void *buffer, void *context) {
  const overlap *o = context;
  double *out = buffer;
  for (int64_t j = 0; j < 2 * o->ny; j++)
    for (int64_t i = 0; i < 2 * o->nx; i++) {
      const double *u = coarse_at(&o->coarse, o->x + i / 2, o->y + j / 2);
      int64_t east = o->coarse.stride[0], north = o->coarse.stride[1];
      double slope_x = (u[east] - u[-east]) / 2, slope_y = (u[north] - u[-north]) / 2;
      *out++ = *u + (i % 2 ? slope_x : -slope_x) / 4 + (j % 2 ? slope_y : -slope_y) / 4;
    }
}

/* Runs on the tile's rank, so that only the averages travel. */
static void average(void *buffer, void *context) {
  const overlap *o = context;
  double *out = buffer;
  for (int64_t y = o->y; y < o->y + o->ny; y++)
    for (int64_t x = o->x; x < o->x + o->nx; x++) {
      const double *u = fine_at(o->fine, x, y);
      *out++ = (u[0] + u[1] + u[FINE] + u[FINE + 1]) / 4;
    }
}

static bool find_overlap(tile *t, const hc_box *patch, overlap *o) {
  int64_t lo[2], hi[2];
  for (int a = 0; a < 2; a++) {
    lo[a] = t->box.lo[a] > patch->lo[a] ? t->box.lo[a] : patch->lo[a];
    hi[a] = t->box.hi[a] < patch->hi[a] ? t->box.hi[a] : patch->hi[a];
  }
  *o = (overlap){.fine = t, .x = lo[0], .y = lo[1], .nx = hi[0] - lo[0], .ny = hi[1] - lo[1]};
  return o->nx > 0 && o->ny > 0;
}

static void declare_prolongation(hc_batch *batch, int rank, int coarse_rank, overlap *o) {
  hc_piece from = {.extent = {4 * o->nx * o->ny}, .callback = prolong, .data = o};
  hc_piece to = {.ndim = 2, .extent = {2 * o->nx, 2 * o->ny}, .stride = {1, FINE}};
  to.data = fine_at(o->fine, o->x, o->y);
  if (rank == coarse_rank) HC_CHECK(hc_batch_send(batch, o->fine->rank, &from));
  if (rank == o->fine->rank) HC_CHECK(hc_batch_receive(batch, coarse_rank, &to));
}

static void declare_restriction(hc_batch *batch, int rank, int coarse_rank, overlap *o) {
  hc_piece from = {.extent = {o->nx * o->ny}, .callback = average, .data = o};
  if (rank == o->fine->rank) HC_CHECK(hc_batch_send(batch, coarse_rank, &from));
  if (rank != coarse_rank) return;
  hc_piece to = {.ndim = 2,
                 .extent = {o->nx, o->ny},
                 .stride = {o->coarse.stride[0], o->coarse.stride[1]},
                 .data = coarse_at(&o->coarse, o->x, o->y)};
  HC_CHECK(hc_batch_receive(batch, o->fine->rank, &to));
}

/* All ranks go through the overlaps in the same order, and declare their own ends. */
static void transfer(hc_batch *batch, hc_field *coarse, tile *tiles,
                     void (*declare)(hc_batch *, int, int, overlap *)) {
  hc_grid *grid = hc_field_grid(coarse);
  hc_decomp *decomp = hc_grid_decomp(grid);
  int rank = hc_comm_rank(hc_grid_comm(grid)), npatches = hc_decomp_npatches(decomp);
  overlap *overlaps = calloc((size_t)npatches * NTILES, sizeof *overlaps), *next = overlaps;
  if (!overlaps) abort();
  for (int p = 0, local = 0; p < npatches; p++) {
    hc_patch patch = hc_decomp_patch(decomp, p);
    hc_view view = patch.rank == rank ? hc_field_view(coarse, local++) : (hc_view){0};
    for (tile *t = tiles; t < tiles + NTILES; t++) {
      if (!find_overlap(t, &patch.box, next)) continue;
      next->coarse = view;
      declare(batch, rank, patch.rank, next++);
    }
  }
  HC_CHECK(hc_batch_run(batch, NULL));
  free(overlaps);
}

static void regrid(tile *tiles, int step, int nranks) {
  for (int k = 0; k < NTILES; k++) {
    int64_t x = 1 + (5 * step + 13 * k) % (CELLS - TILE - 1), y = 1 + 11 * k + step % 6;
    tiles[k] = (tile){.rank = (k + step) % nranks, .box = {{x, y}, {x + TILE, y + TILE}}};
  }
}

/* Checks the prolonged values, and stands in for a time step. Returns how many were wrong. */
static int64_t advance_tile(tile *t, int step) {
  int64_t wrong = 0;
  for (int j = 0; j < FINE; j++)
    for (int i = 0; i < FINE; i++) {
      double x = (double)t->box.lo[0] + (i + 0.5) / 2, y = (double)t->box.lo[1] + (j + 0.5) / 2;
      wrong += t->u[j][i] != exact(x, y, step);
      t->u[j][i] += 1;
    }
  return wrong;
}

static bool is_refined(const tile *tiles, int64_t x, int64_t y) {
  for (const tile *t = tiles; t < tiles + NTILES; t++)
    if (x >= t->box.lo[0] && x < t->box.hi[0] && y >= t->box.lo[1] && y < t->box.hi[1]) return true;
  return false;
}

/* Brings the cells under no tile to a step, and returns how many are then wrong. */
static int64_t advance_coarse(hc_field *coarse, const tile *tiles, int step) {
  hc_grid *grid = hc_field_grid(coarse);
  int64_t wrong = 0;
  for (int p = 0; p < hc_grid_npatches(grid); p++) {
    hc_box box = hc_grid_patch(grid, p).box;
    hc_view view = hc_field_view(coarse, p);
    for (int64_t y = box.lo[1]; y < box.hi[1]; y++)
      for (int64_t x = box.lo[0]; x < box.hi[0]; x++) {
        double value = exact((double)x + 0.5, (double)y + 0.5, step);
        if (!is_refined(tiles, x, y)) *coarse_at(&view, x, y) = value;
        wrong += *coarse_at(&view, x, y) != value;
      }
  }
  return wrong;
}

int main(void) {
  hc_comm *comm;
  hc_topo *topo;
  hc_decomp *decomp;
  hc_grid *grid;
  hc_field *coarse;
  hc_batch *batch;
  hc_block square = {.cells = {CELLS, CELLS}};
  HC_CHECK(hc_comm_by_name("auto", NULL, &comm));
  HC_CHECK(hc_topo_new(&(hc_topo_spec){.ndim = 2, .nblocks = 1, .blocks = &square}, &topo));
  HC_CHECK(hc_decomp_new(topo, &(hc_decomp_spec){.nranks = hc_comm_size(comm)}, &decomp));
  HC_CHECK(hc_grid_new(comm, decomp, &grid));
  HC_CHECK(hc_field_new(grid, &(hc_field_spec){.name = "coarse", .ghost = 1}, &coarse));
  HC_CHECK(hc_batch_new(comm, NULL, &batch));

  tile tiles[NTILES] = {0};
  int64_t wrong = advance_coarse(coarse, tiles, 0);
  for (int step = 0; step < STEPS; step++) {
    regrid(tiles, step, hc_comm_size(comm));
    HC_CHECK(hc_field_sync(coarse, NULL));
    transfer(batch, coarse, tiles, declare_prolongation);
    for (tile *t = tiles; t < tiles + NTILES; t++)
      if (t->rank == hc_comm_rank(comm)) wrong += advance_tile(t, step);
    transfer(batch, coarse, tiles, declare_restriction);
    wrong += advance_coarse(coarse, tiles, step + 1);
  }
  HC_CHECK(hc_allreduce(comm, &wrong, &wrong, 1, HC_I64, HC_SUM, NULL));
  if (hc_comm_is_root(comm)) printf("%d steps, %lld wrong values\n", STEPS, (long long)wrong);

  hc_batch_release(batch);
  hc_field_release(coarse);
  hc_grid_release(grid);
  hc_decomp_release(decomp);
  hc_topo_release(topo);
  hc_comm_release(comm);
  return wrong != 0;
}

/* What the pages' scaffolds share. Each defines page(), which runs on four thread ranks. The
 * process is short, so only the pages' own code releases anything. */
#include <halocline/halocline.h>
#undef NDEBUG
#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { RANKS = 4 };

static void page(hc_comm *comm, int rank);

static hc_status on_each_rank(hc_comm *comm, void *unused) {
  page(comm, hc_comm_rank(comm));
  return hc_barrier(comm, NULL);
}

int main(void) { HC_CHECK(hc_run_threads(RANKS, on_each_rank, NULL)); }

static inline hc_topo *topo_of(int ndim, int nblocks, const hc_block *blocks) {
  hc_topo *topo;
  HC_CHECK(hc_topo_new(&(hc_topo_spec){ndim, nblocks, .blocks = blocks}, &topo));
  return topo;
}

static inline hc_grid *grid_of(hc_comm *comm, hc_topo *topo) {
  hc_decomp *decomp;
  hc_grid *grid;
  HC_CHECK(hc_decomp_new(topo, &(hc_decomp_spec){.nranks = RANKS}, &decomp));
  HC_CHECK(hc_grid_new(comm, decomp, &grid));
  return grid;
}

static inline hc_field *field_of(hc_grid *grid, hc_field_spec spec) {
  hc_field *field;
  HC_CHECK(hc_field_new(grid, &spec, &field));
  return field;
}

/* A point of a field of doubles with up to three axes. */
static inline double *at(hc_view view, int64_t i, int64_t j, int64_t k) {
  return (double *)view.data + (i - view.box.lo[0]) * view.stride[0] +
         (j - view.box.lo[1]) * view.stride[1] + (k - view.box.lo[2]) * view.stride[2];
}

static inline double code(int block, int64_t i, int64_t j) { return 10000 * block + 100 * j + i; }

/* Sets component 0 of a 2-D field's points to their code(). */
static inline hc_field *numbered(hc_field *field) {
  hc_grid *grid = hc_field_grid(field);
  for (int p = 0; p < hc_grid_npatches(grid); p++) {
    hc_box box = hc_field_points(field, p);
    for (int64_t j = box.lo[1]; j < box.hi[1]; j++)
      for (int64_t i = box.lo[0]; i < box.hi[0]; i++)
        *at(hc_field_view(field, p), i, j, 0) = code(hc_grid_patch(grid, p).block, i, j);
  }
  return field;
}

/* Sets all elements of the library's arrays, ghosts included. */
static inline hc_field *filled(hc_field *field, double value) {
  hc_grid *grid = hc_field_grid(field);
  int last = hc_topo_describe(hc_decomp_topo(hc_grid_decomp(grid))).ndim - 1;
  for (int p = 0; p < hc_grid_npatches(grid); p++) {
    hc_view view = hc_field_view(field, p);
    int64_t count = view.stride[last] * (view.box.hi[last] - view.box.lo[last]);
    for (int64_t i = 0; i < count; i++) ((double *)view.data)[i] = value;
  }
  return field;
}

static inline double sum_of(hc_field *field) {
  double sums[8];
  HC_CHECK(hc_field_reduce(field, HC_SUM, sums, NULL));
  return sums[0];
}

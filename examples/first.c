/* A first halo exchange: a periodic square of cells, shared by four threads. */
#include <halocline/halocline.h>
#include <stdio.h>

enum { N = 64 };

static double *at(hc_view u, int64_t i, int64_t j) {
  return (double *)u.data + (i - u.box.lo[0]) * u.stride[0] + (j - u.box.lo[1]) * u.stride[1];
}

static hc_status simulate(hc_comm *comm, void *decomp) {
  hc_grid *grid;
  hc_field *field;
  HC_CHECK(hc_grid_new(comm, decomp, &grid));
  HC_CHECK(hc_field_new(grid, &(hc_field_spec){.name = "u", .ghost = 1}, &field));

  hc_view u = hc_field_view(field, 0);
  hc_box mine = hc_grid_patch(grid, 0).box;
  for (int64_t j = mine.lo[1]; j < mine.hi[1]; j++)
    for (int64_t i = mine.lo[0]; i < mine.hi[0]; i++) *at(u, i, j) = i + 1;
  HC_CHECK(hc_field_sync(field, NULL));

  double ghost = *at(u, mine.hi[0], mine.hi[1]); /* in the corner, and perhaps round the period */
  printf("rank %d: the ghost past my last cell holds %g\n", hc_comm_rank(comm), ghost);
  hc_field_release(field);
  hc_grid_release(grid);
  return ghost == mine.hi[0] % N + 1 ? HC_OK : HC_ERR_MISMATCH;
}

int main(void) {
  hc_topo *topo;
  hc_decomp *decomp;
  hc_block square = {.cells = {N, N}, .periodic = {true, true}};
  HC_CHECK(hc_topo_new(&(hc_topo_spec){.ndim = 2, .nblocks = 1, .blocks = &square}, &topo));
  HC_CHECK(hc_decomp_new(topo, &(hc_decomp_spec){.nranks = 4}, &decomp));
  HC_CHECK(hc_run_threads(4, simulate, decomp));
  hc_decomp_release(decomp);
  hc_topo_release(topo);
}

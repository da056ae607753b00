#include "scene.h"

static hc_grid *torus(hc_comm *comm) {
  return grid_of(comm, topo_of(2, 1, &(hc_block){"wing", {8, 8}, {true, true}}));
}

static void update(hc_field *u, hc_box box) {
  for (int64_t j = box.lo[1]; j < box.hi[1]; j++)
    for (int64_t i = box.lo[0]; i < box.hi[0]; i++) *at(hc_field_view(u, 0), i, j, 0) += 1;
}

static void one_field(hc_comm *comm) {
  hc_decomp *decomp = hc_grid_decomp(grid_of(comm, topo_of(2, 1, &(hc_block){.cells = {16, 16}})));
  hc_grid *grid;
  hc_field *u;
  hc_request *request;
  int patch = 0;
#include "grids-fields-and-halos.1"

#include "overlap.1"
  assert(sum_of(u) == 16 * 16);

  hc_field *next = numbered(field_of(grid, (hc_field_spec){.ncomp = 5, .ghost = 2}));
#include "arrays.2"
  assert(sum_of(next) == 16 * 16);

  hc_view view = hc_field_view(u, patch);
  int64_t i = hc_field_points(u, patch).lo[0] + 1, j = hc_field_points(u, patch).lo[1] + 2, c = 0;
#include "arrays.1"
  assert(value == code(0, i, j));
}

static void many_fields(hc_comm *comm) {
  hc_grid *grid = torus(comm);
  hc_field *rho = numbered(field_of(grid, (hc_field_spec){"rho", .ghost = 1}));
  hc_field *velocity = field_of(grid, (hc_field_spec){.ncomp = 2, .ghost = 2});
  hc_field *mask = field_of(grid, (hc_field_spec){.type = HC_U8});
  hc_plan *halo;
#include "exchanges.1"
  HC_CHECK(hc_halo_verify(halo));

  hc_box mine = hc_field_points(rho, 0);
  hc_view view = hc_field_view(rho, 0);
  double received[4 * 4 + 2 * 2 * 4 * 4];
  for (size_t i = 0; i < sizeof received / sizeof *received; i++) received[i] = 7;
#include "flat-index-lists.1"
  assert(*at(view, mine.hi[0], mine.lo[1], 0) == 7 && *at(view, mine.hi[0], mine.hi[1], 0) == 0);

  HC_CHECK(hc_field_sync(rho, NULL));
  if (mine.lo[0] == 4 && mine.lo[1] == 0) *at(view, 7, 2, 0) = 0.5;
  assert(hc_field_verify(rho) == HC_ERR_MISMATCH);
  if (hc_comm_is_root(comm)) puts(hc_last_error());
}

static void vectors(hc_comm *comm) {
  hc_topo *topo;
  hc_plan *halo;
#include "vectors.1"
  hc_grid *box = grid_of(comm, topo_of(3, 1, &(hc_block){.cells = {4, 4, 4}}));
  HC_CHECK(hc_field_sync(field_of(box, state), NULL));

#include "vectors.2"
  HC_CHECK(hc_gallery_new("cubed-sphere", 4, &topo));
  hc_grid *sphere = grid_of(comm, topo);
  hc_field *wind[] = {field_of(sphere, u), field_of(sphere, v)};
  assert(hc_field_sync(wind[0], NULL) != HC_OK);
  HC_CHECK(hc_halo_new(&(hc_halo_spec){2, wind}, &halo));
  HC_CHECK(hc_plan_run(halo, NULL));
}

static void page(hc_comm *comm, int rank) {
  one_field(comm);
  many_fields(comm);
  vectors(comm);
}

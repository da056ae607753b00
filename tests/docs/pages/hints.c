#include "scene.h"

static void page(hc_comm *comm, int rank) {
  hc_grid *grid = grid_of(comm, topo_of(2, 1, &(hc_block){.cells = {4096, 64}}));
  hc_field *u = field_of(grid, (hc_field_spec){.ncomp = 64, .ghost = 8});
  hc_plan *halo;
#include "hints.2"
  hc_traffic traffic = hc_plan_traffic(halo);
  assert(traffic.bytes_sent > 128 << 10 && traffic.bytes_by_route[HC_ROUTE_DIRECT] == 0);
}

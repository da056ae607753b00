#include "scene.h"

static void page(hc_comm *comm, int rank) {
  hc_grid *grid = grid_of(comm, topo_of(2, 1, &(hc_block){.cells = {8, 8}}));
  hc_field *u = numbered(field_of(grid, (hc_field_spec){.ghost = 1}));
#include "one-call-three-modes.1"
  HC_CHECK(hc_field_verify(u));

#include "errors.1"
}

#include "scene.h"

static void update_inner_cells(hc_field *u) {}

/* Each rank has set its first cell, so the ghost past its last one holds a neighbour's. */
static void update_outer_cells(hc_field *u) {
  hc_box mine = hc_field_points(u, 0);
  assert(*at(hc_field_view(u, 0), mine.hi[0], mine.hi[1], mine.hi[2]) == 1);
}

static hc_status new_field(hc_grid *grid, const hc_field_spec *spec, hc_field **u) {
  *u = field_of(grid, *spec);
  hc_box mine = hc_field_points(*u, 0);
  *at(hc_field_view(*u, 0), mine.lo[0], mine.lo[1], mine.lo[2]) = 1;
  return HC_OK;
}
#define hc_field_new new_field

static void page(hc_comm *comm, int rank) {
  hc_topo *topo;
  hc_decomp *decomp;
  hc_grid *grid;
  hc_field *u;
  hc_request *halo;
#include "halocline.3"
}

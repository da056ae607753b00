#include "scene.h"
#include <halocline/cgns.h>

static void page(hc_comm *comm, int rank) {
  hc_decomp *decomp;
  hc_grid *grid;
  hc_field *xyz;
#include "reading-a-grid.1"
  double greatest[3];
  HC_CHECK(hc_field_reduce(xyz, HC_MAX, greatest, NULL));
  assert(greatest[0] == 16 && greatest[1] == 8 && greatest[2] == 4);
}

#include "scene.h"
#include <halocline/hdf5.h>

static void page(hc_comm *comm, int rank) {
  hc_grid *grid = grid_of(comm, topo_of(3, 1, &(hc_block){"wing", {8, 6, 4}}));
  for (int restarting = 0; restarting < 2; restarting++) {
    hc_field *density = filled(field_of(grid, (hc_field_spec){"density"}), restarting ? 0 : 2);
    hc_field *velocity = field_of(grid, (hc_field_spec){"velocity", .ncomp = 3});
    double time = restarting ? 0 : 0.5;
    int64_t step = restarting ? 0 : 40;
#include "writing-and-reading.1"
    assert(time == 0.5 && step == 40 && sum_of(density) == 2 * 8 * 6 * 4);
  }
}

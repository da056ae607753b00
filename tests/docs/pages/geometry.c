#include "scene.h"

static void page(hc_comm *comm, int rank) {
  if (rank != 0) return;
#include "blocks.1"
  hc_decomp *space, *phase_space;
  HC_CHECK(hc_decomp_new(topo, &(hc_decomp_spec){.nranks = 12}, &space));
#include "more-axes.1"
  assert(hc_decomp_npatches(phase_space) == 12 && hc_decomp_patch(phase_space, 0).box.hi[5] == 32);

  hc_block blocks[] = {{"wing", {5, 8}}, {"wake", {8, 8}}};
  hc_link uneven = {{0, 1, HC_HIGH}, {1, 1, HC_LOW}};
  assert(hc_topo_new(&(hc_topo_spec){2, 2, 1, blocks, &uneven}, &topo) == HC_ERR_ARGUMENT);
  puts(hc_last_error());
}

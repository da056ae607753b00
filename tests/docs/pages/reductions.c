#include "scene.h"

enum { NCOMP = 2, NBLOCKS = 2, NZ = 5 };

static void page(hc_comm *comm, int rank) {
  hc_grid *box = grid_of(comm, topo_of(3, 1, &(hc_block){.cells = {4, 5, NZ}}));
  hc_field *u = filled(field_of(box, (hc_field_spec){.ncomp = NCOMP}), 1);
  hc_field *r = filled(field_of(box, (hc_field_spec){0}), 3);
#include "reductions-of-fields.1"
  assert(mass[1] == 100 && residual == 30);

#include "along-axes.1"
  assert(profile[NZ - 1][NCOMP - 1] == 4 * 5);

  hc_grid *pair = grid_of(comm, topo_of(2, 2, (hc_block[]){{.cells = {4, 4}}, {.cells = {3, 2}}}));
  hc_field *temperature = numbered(field_of(pair, (hc_field_spec){0}));
#include "by-block-and-with-locations.1"
  assert(hottest == code(1, 2, 1) && by_block[0] == code(0, 3, 3) && where.block == 1);

  hc_grid *phase_space = grid_of(comm, topo_of(5, 1, &(hc_block){.cells = {4, 5, NZ, 2, 3}}));
  hc_field *f = filled(field_of(phase_space, (hc_field_spec){0}), 1);
  hc_field *density = field_of(box, (hc_field_spec){0});
#include "along-axes.2"
  assert(sum_of(density) == 100 * 2 * 3);
}

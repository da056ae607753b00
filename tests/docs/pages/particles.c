#include "scene.h"

enum { CAPACITY = 8 };

#include "particles.1"

#include "links.1"

static void page(hc_comm *comm, int rank) {
  hc_grid *grid = grid_of(comm, topo_of(3, 1, &(hc_block){NULL, {8, 8, 8}, {true, true, true}}));
  int64_t count = 2, steps = 2;
  double dt = 0.1;
#include "particles.2"
  bool has_origin = hc_decomp_owner(hc_grid_decomp(grid), 0, (int64_t[]){0, 0, 0}) == rank;
  assert(hc_particles_view(set).count == (has_origin ? count * RANKS : 0));

#include "storage.1"
  for (int i = 0; i < count; i++) bodies[i] = (struct body){{8.5, 0.5, 0.5}, .e.weight = 7};
  HC_CHECK(hc_particles_migrate(set, NULL));
  assert(!has_origin || (bodies[CAPACITY - 1].x[0] == 0.5 && bodies[CAPACITY - 1].e.weight == 7));

  electron e = {{1, 2, 3}};
  turn(&e, &(hc_transform){{1, 0, 2}, {-1, 1, 1}}, NULL);
  assert(e.velocity[0] == 2 && e.velocity[1] == -1 && e.velocity[2] == 3);
}

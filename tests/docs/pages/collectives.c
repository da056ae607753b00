#include "scene.h"

static double residual(void) { return 0.5; }

static void page(hc_comm *comm, int rank) {
  int nsteps = 3;
#include "collectives.1"
  assert(total == 0.5 * RANKS);
}

/* Halos of multi-block grids, with turned links: from the gallery, and the user's own. */
#include "race.h"

#include <string.h>

static void time_grid(bench *b, const char *name, int size, array_shape shape) {
  const char *slash = strrchr(name, '/');
  if (!(size ? bench_begin(b, "%s of %d, x %d, ghost %d", name, size, shape.ncomp, shape.ghost)
             : bench_begin(b, "%s x %d", slash ? slash + 1 : name, shape.ncomp)))
    return;
  grid_source source = {.size = size};
  HC_CHECK(source_open(&source, name));
  hc_grid *grid = grid_of(b, hc_topo_retain(source.topo), &(hc_decomp_spec){.nranks = b->size});
  source_close(&source);
  race(b, grid, shape, 1 << DATATYPES);
}

static void run(bench *b) {
  for (char **name = b->grids; name && *name; name++) {
    time_grid(b, *name, 0, (array_shape){2, 1});
    time_grid(b, *name, 0, (array_shape){2, 5});
  }
  time_grid(b, "cubed-sphere", 24, (array_shape){2, 1});
  if (b->quick) return;
  time_grid(b, "cubed-sphere", 384, (array_shape){3, 1});
  time_grid(b, "cubed-sphere", 96, (array_shape){3, 32});
  time_grid(b, "cubed-sphere", 96, (array_shape){2, 30, .layout = PLANAR});
  time_grid(b, "tripolar", 180, (array_shape){2, 4});
  time_grid(b, "double-null", 32, (array_shape){2, 8});
}

const bench_group blocks_group = {"Halos of multi-block grids, and of those given by --grid.", run};

#include "scene.h"

enum { NX = 40, NY = 10 };

static void transpose(hc_comm *comm) {
  hc_topo *topo = topo_of(2, 1, &(hc_block){.cells = {NX, NY}});
  hc_decomp *along_x, *along_y;
  hc_grid *x_grid, *y_grid;
  hc_field *x_pencils, *y_pencils;
  int nranks = RANKS;
#include "between-decompositions.1"
  numbered(x_pencils);
#include "between-decompositions.2"
  hc_box mine = hc_field_points(y_pencils, 0);
  assert(mine.lo[1] == 0 && mine.hi[1] == NY);
  assert(*at(hc_field_view(y_pencils, 0), mine.lo[0], 9, 0) == code(0, mine.lo[0], 9));
}

static void gather(hc_comm *comm) {
  hc_block block = {.cells = {NX, NY}};
  hc_grid *grid = grid_of(comm, topo_of(2, 3, (hc_block[]){block, block, block}));
  hc_field *u = numbered(field_of(grid, (hc_field_spec){0}));
  double line[NX];
#include "to-and-from-a-plain-array.1"
  assert(line[5] == code(2, 5, 7) && (!all || all[3 * NX + 5] == code(0, 5, 3)));
}

static void tile(hc_comm *comm) {
  hc_topo *parts = topo_of(2, 2, (hc_block[]){{.cells = {NX, NY}}, {.cells = {NY, 6}}});
  hc_topo *joined = topo_of(2, 1, &(hc_block){.cells = {NX + 6, NY}});
  hc_field *u = numbered(field_of(grid_of(comm, parts), (hc_field_spec){0}));
  hc_field *map = field_of(grid_of(comm, joined), (hc_field_spec){0});
  double all[NY][NX + 6], before = sum_of(u);
#include "between-topologies.1"
  HC_CHECK(hc_field_gather(map, &(hc_array_spec){HC_EVERY_RANK}, all, NULL));
  assert(all[0][NX + 2] == code(1, NY - 1, 2) && sum_of(u) == before);
}

static void solve(double *array, const int64_t *cells, bool periodic) {
  assert(cells[0] == 2 && cells[1] == 8 && !periodic);
  for (int i = 0; i < 2 * 8; i++) array[i] *= 3;
}

static void chain(hc_comm *comm) {
  hc_block blocks[] = {{.cells = {2, 3}}, {.cells = {2, 5}}};
  hc_link link = {{0, 1, HC_HIGH}, {1, 1, HC_LOW}};
  hc_topo *topo;
  HC_CHECK(hc_topo_new(&(hc_topo_spec){2, 2, 1, blocks, &link}, &topo));
  hc_grid *grid = grid_of(comm, topo);
  hc_field *density = filled(field_of(grid, (hc_field_spec){0}), 1);
  hc_field *potential = field_of(grid, (hc_field_spec){0});
  double array[2 * 8];
  int block = 1;
#include "along-a-chain-of-blocks.1"
  assert(sum_of(potential) == 3 * 2 * 8);
}

static void page(hc_comm *comm, int rank) {
  transpose(comm);
  gather(comm);
  tile(comm);
  chain(comm);
}

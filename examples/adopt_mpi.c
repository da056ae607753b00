/* An MPI program with its own decomposition and arrays smooths a periodic 2-D field twice: with its
 * hand-written halo exchange, and with Halocline in its place. The results are the same bits.
 *
 *   mpiexec -n 4 example-adopt_mpi */
#include <halocline/halocline.h>
#include <halocline/mpi.h>
#include <stdio.h>

enum { NX = 48, NY = 32, STEPS = 20 }; /* cells a rank */

typedef double patch_array[NY + 2][NX + 2];

typedef struct {
  MPI_Comm cart;
  int dims[2], coords[2];
  hc_field *field; /* all that Halocline adds to the solver's state */
} solver;

/* ---- Before: the exchange by hand. Rows go second, and so carry the corners. ---- */

static void exchange_by_hand(solver *s, patch_array u) {
  int west, east, south, north;
  MPI_Datatype column;
  MPI_Cart_shift(s->cart, 0, 1, &west, &east);
  MPI_Cart_shift(s->cart, 1, 1, &south, &north);
  MPI_Type_vector(NY, 1, NX + 2, MPI_DOUBLE, &column);
  MPI_Type_commit(&column);
  MPI_Sendrecv(&u[1][NX], 1, column, east, 0, &u[1][0], 1, column, west, 0, s->cart,
               MPI_STATUS_IGNORE);
  MPI_Sendrecv(&u[1][1], 1, column, west, 1, &u[1][NX + 1], 1, column, east, 1, s->cart,
               MPI_STATUS_IGNORE);
  MPI_Sendrecv(u[NY], NX + 2, MPI_DOUBLE, north, 2, u[0], NX + 2, MPI_DOUBLE, south, 2, s->cart,
               MPI_STATUS_IGNORE);
  MPI_Sendrecv(u[1], NX + 2, MPI_DOUBLE, south, 3, u[NY + 1], NX + 2, MPI_DOUBLE, north, 3, s->cart,
               MPI_STATUS_IGNORE);
  MPI_Type_free(&column);
}

/* ---- After: describe once what the program already has, ---- */

static void adopt(solver *s, patch_array u) {
  hc_block block = {.cells = {s->dims[0] * NX, s->dims[1] * NY}, .periodic = {true, true}};
  int x = s->coords[0] * NX, y = s->coords[1] * NY;
  hc_patch mine = {.box = {.lo = {x, y}, .hi = {x + NX, y + NY}}};
  hc_comm *comm;
  hc_topo *topo;
  hc_grid *grid;
  HC_CHECK(hc_comm_from_mpi(s->cart, NULL, &comm));
  HC_CHECK(hc_topo_new(&(hc_topo_spec){.ndim = 2, .nblocks = 1, .blocks = &block}, &topo));
  HC_CHECK(hc_grid_from_patches(comm, topo, 1, &mine, &grid));
  HC_CHECK(hc_field_new(grid, &(hc_field_spec){.ghost = 1, .views = &(hc_view){u}}, &s->field));
  hc_grid_release(grid); /* the field keeps these three alive */
  hc_topo_release(topo);
  hc_comm_release(comm);
}

/* ---- and the exchange is two calls, or one if the array is always the same. ---- */

static void exchange_by_halocline(solver *s, patch_array u) {
  HC_CHECK(hc_field_bind(s->field, 0, u));
  HC_CHECK(hc_field_sync(s->field, NULL));
}

/* ---- The rest of the program is as it was. ---- */

static void smooth(solver *s, patch_array u[2], void (*exchange)(solver *, patch_array)) {
  for (int j = 1; j <= NY; j++)
    for (int i = 1; i <= NX; i++)
      u[0][j][i] = (s->coords[0] * NX + i) * (s->coords[1] * NY + j) % 17;
  for (int step = 0; step < STEPS; step++) {
    double(*old)[NX + 2] = u[step % 2], (*next)[NX + 2] = u[1 - step % 2];
    exchange(s, old);
    for (int j = 1; j <= NY; j++)
      for (int i = 1; i <= NX; i++)
        next[j][i] = (old[j - 1][i - 1] + old[j - 1][i + 1] + old[j][i] + old[j + 1][i - 1] +
                      old[j + 1][i + 1]) /
                     5;
  }
}

int main(int argc, char **argv) {
  static patch_array before[2], after[2];
  solver s = {0};
  int size, rank, differ = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Dims_create(size, 2, s.dims);
  MPI_Cart_create(MPI_COMM_WORLD, 2, s.dims, (int[]){1, 1}, 1, &s.cart);
  MPI_Comm_rank(s.cart, &rank);
  MPI_Cart_coords(s.cart, rank, 2, s.coords);

  smooth(&s, before, exchange_by_hand);
  adopt(&s, after[0]);
  smooth(&s, after, exchange_by_halocline);
  hc_field_release(s.field);

  for (int j = 0; j < NY + 2; j++)
    for (int i = 0; i < NX + 2; i++) differ += before[STEPS % 2][j][i] != after[STEPS % 2][j][i];
  MPI_Allreduce(MPI_IN_PLACE, &differ, 1, MPI_INT, MPI_SUM, s.cart);
  if (rank == 0) printf("%d x %d ranks: %d values differ\n", s.dims[0], s.dims[1], differ);
  MPI_Comm_free(&s.cart);
  MPI_Finalize();
  return differ != 0;
}

/* Halo exchanges, beside the two ways to write one in plain MPI. */
#include "ring.h"

static void by_packing(void *state) {
  ring_array *array = state;
  ring_exchange_packed(array->mpi, array->u);
}

static void by_datatypes(void *state) {
  ring_array *array = state;
  ring_exchange_datatypes(array->mpi, array->u);
}

static void by_halocline(void *state) {
  HC_CHECK(hc_field_sync(((ring_array *)state)->field, NULL));
}

static void time_row(bench *b, ring_shape shape) {
  hc_grid *grid = ring_grid(b, shape);
  ring_array user = ring_array_new(b, grid, shape, false);
  ring_array library = ring_array_new(b, grid, shape, true);
  user.mpi = ring_mpi_new(b, shape);
  bench_time(b, &(bench_row){{{"MPI packed", by_packing, .baseline = true},
                              {"MPI types", by_datatypes, .baseline = true},
                              {"user", by_halocline},
                              {"library", by_halocline, .state = &library}},
                             &user,
                             ring_reset,
                             ring_step,
                             ring_check});
  ring_mpi_free(user.mpi);
  ring_array_free(&user);
  ring_array_free(&library);
  hc_grid_release(grid);
}

static void run(bench *b) {
  static const ring_shape shapes[] = {{8, 1, 1},  {16, 2, 5},  {32, 1, 1}, {64, 2, 1},
                                      {64, 3, 5}, {128, 2, 1}, {192, 1, 1}};
  for (size_t i = 0; i < (b->quick ? 2 : sizeof shapes / sizeof *shapes); i++)
    for (ring_shape s = shapes[i]; s.split < 3; s.split += 2)
      if (bench_begin(b, "%d^3 x %d, ghost %d, cut %c", s.n, s.ncomp, s.ghost, 'x' + s.split))
        time_row(b, s);
}

const bench_group halo_group = {
    "Halos of a periodic box, on the user's arrays and on the library's.", run};

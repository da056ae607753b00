#include "race.h"

typedef struct {
  arrays set; /* first, for its callbacks */
  plain *halo;
} runner;

static void by_mpi(void *state) {
  plain_start(((runner *)state)->halo);
  plain_finish(((runner *)state)->halo);
}

static void by_halocline(void *state) { HC_CHECK(hc_plan_run(((arrays *)state)->halo, NULL)); }

void race(bench *b, hc_grid *grid, array_shape shape, unsigned rivals) {
  static const char *const names[] = {"MPI packed", "MPI by field", "MPI by face", "MPI all faces",
                                      "MPI types"};
  arrays user = arrays_new(grid, shape, false), library = {0};
  runner runners[DATATYPES + 1] = {0};
  bench_row row = {.reset = arrays_reset, .prepare = arrays_step, .check = arrays_check};
  bench_method *method = row.methods;
  for (plain_style style = PER_PEER; style <= DATATYPES; style++) {
    if (style != PER_PEER && !(rivals >> style & 1)) continue;
    runners[style] = (runner){user, plain_new(&user, style)};
    *method++ = (bench_method){names[style], by_mpi, .baseline = true, &runners[style]};
  }
  *method++ = (bench_method){"user", by_halocline, .state = &user};
  if (shape.layout == INTERLEAVED) {
    library = arrays_new(grid, shape, true);
    *method = (bench_method){"library", by_halocline, .state = &library};
  }
  bench_time(b, &row);
  for (plain_style style = PER_PEER; style <= DATATYPES; style++) plain_free(runners[style].halo);
  arrays_free(&user);
  if (library.halo) arrays_free(&library);
  hc_grid_release(grid);
}

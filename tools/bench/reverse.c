/* The reverse sum, beside the forward exchange of the same plan. */
#include "ring.h"

typedef struct {
  ring_array array; /* first, for the ring's callbacks */
  hc_plan *halo;
  bool reversed;
} job;

static void forward(void *state) {
  job *j = state;
  j->reversed = false;
  HC_CHECK(hc_plan_run(j->halo, NULL));
}

static void reverse(void *state) {
  job *j = state;
  j->reversed = true;
  HC_CHECK(hc_plan_reverse(j->halo, HC_SUM, NULL));
}

/* How many copies of the array's index i there are along one axis: 0 for a ghost. */
static int copies(ring_shape s, int i) {
  i -= s.ghost;
  return i < 0 || i >= s.n ? 0 : 1 + (i < s.ghost) + (i >= s.n - s.ghost);
}

/* A reverse sum of ones gives each cell the number of its copies. */
static bool check(void *state) {
  job *j = state;
  if (!j->reversed) return ring_check(&j->array);
  ring_shape s = j->array.shape;
  int width = s.n + 2 * s.ghost;
  int64_t count = (int64_t)width * width * width * s.ncomp;
  double *u = j->array.u;
  for (int64_t i = 0; i < count; i++) u[i] = 1;
  reverse(j);
  bool right = true;
  for (int z = 0; z < width; z++)
    for (int y = 0; y < width; y++)
      for (int x = 0; x < width; x++)
        for (int c = 0; c < s.ncomp; c++)
          right &= *u++ == copies(s, x) * copies(s, y) * copies(s, z);
  return right;
}

static void time_row(bench *b, ring_shape shape) {
  hc_grid *grid = ring_grid(b, shape);
  job j = {ring_array_new(b, grid, shape, false)};
  HC_CHECK(hc_halo_new(&(hc_halo_spec){1, &j.array.field}, &j.halo));
  bench_time(b, &(bench_row){{{"forward", forward, .baseline = true}, {"reverse", reverse}},
                             &j,
                             ring_reset,
                             ring_step,
                             check});
  hc_plan_release(j.halo);
  ring_array_free(&j.array);
  hc_grid_release(grid);
}

static void run(bench *b) {
  static const ring_shape shapes[] = {{16, 2, 5}, {64, 2, 1}, {128, 2, 1}};
  for (size_t i = 0; i < (b->quick ? 1 : sizeof shapes / sizeof *shapes); i++)
    for (ring_shape s = shapes[i]; s.split < 3; s.split += 2)
      if (bench_begin(b, "%d^3 x %d, ghost %d, cut %c", s.n, s.ncomp, s.ghost, 'x' + s.split))
        time_row(b, s);
}

const bench_group reverse_group = {"Reverse sums of ghosts, beside the forward exchange.", run};

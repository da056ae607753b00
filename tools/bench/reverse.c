/* The reverse sum, beside plain MPI and beside the forward exchange of the same plan. */
#include "plain.h"

typedef struct {
  arrays set; /* first, for its callbacks */
  int n;
  plain *mpi;
  void (*last)(void *); /* the reverse sum that ran last, or NULL */
} job;

static void forward(void *state) {
  job *j = state;
  j->last = NULL;
  HC_CHECK(hc_plan_run(j->set.halo, NULL));
}

static void by_halocline(void *state) {
  job *j = state;
  j->last = by_halocline;
  HC_CHECK(hc_plan_reverse(j->set.halo, HC_SUM, NULL));
}

static void by_mpi(void *state) {
  job *j = state;
  j->last = by_mpi;
  plain_reverse_sum(j->mpi);
}

/* How many copies of the array's index i there are along one axis: 0 for a ghost. */
static int copies(const job *j, int i) {
  int ghost = j->set.shape.ghost;
  i -= ghost;
  return i < 0 || i >= j->n ? 0 : 1 + (i < ghost) + (i >= j->n - ghost);
}

/* A reverse sum of ones gives each cell the number of its copies. */
static bool check(void *state) {
  job *j = state;
  if (!j->last) return arrays_check(&j->set);
  int width = j->n + 2 * j->set.shape.ghost, ncomp = j->set.shape.ncomp;
  double *u = hc_field_view(j->set.fields[0], 0).data;
  for (int64_t i = 0; i < (int64_t)width * width * width * ncomp; i++) u[i] = 1;
  j->last(j);
  bool right = true;
  for (int z = 0; z < width; z++)
    for (int y = 0; y < width; y++)
      for (int x = 0; x < width; x++)
        for (int c = 0; c < ncomp; c++) right &= *u++ == copies(j, x) * copies(j, y) * copies(j, z);
  return right;
}

static void time_row(bench *b, int n, array_shape shape, int axis) {
  if (!bench_begin(b, "%d^3 x %d, ghost %d, cut %c", n, shape.ncomp, shape.ghost, 'x' + axis))
    return;
  hc_grid *grid = ring_of(b, 3, n, axis);
  job j = {arrays_new(grid, shape, false), n};
  j.mpi = plain_new(&j.set, PER_PEER);
  bench_time(b, &(bench_row){{{"MPI packed", by_mpi, .baseline = true},
                              {"Halocline", by_halocline},
                              {"forward", forward, .aside = true}},
                             &j,
                             arrays_reset,
                             arrays_step,
                             check});
  plain_free(j.mpi);
  arrays_free(&j.set);
  hc_grid_release(grid);
}

static void run(bench *b) {
  for (int axis = 0; axis < 3; axis += 2) {
    time_row(b, 16, (array_shape){2, 5}, axis);
    if (b->quick) continue;
    time_row(b, 16, (array_shape){1, 1}, axis);
    time_row(b, 64, (array_shape){2, 1}, axis);
    time_row(b, 128, (array_shape){2, 1}, axis);
  }
}

const bench_group reverse_group = {"Reverse sums of ghosts, and the forward exchange.", run};

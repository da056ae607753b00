/* A whole time step of explicit diffusion, as in the heat example. Every method has the same
 * stencil loops, and either waits for the halo first or updates the inner cells meanwhile. */
#include "plain.h"

#include <math.h>
#include <string.h>

enum { CHECKED_STEPS = 4 };

typedef struct {
  hc_view view;
  hc_box all, inner, outer[2 * HC_MAX_DIM];
  int nouter;
} patch;

typedef struct {
  arrays set;
  plain *mpi;
  patch *patches;
} level;

typedef struct {
  level *levels;
  bool halocline, overlap;
  int now;
  const uint64_t *expected;
} job;

BENCH_TUNED static void diffuse(const patch *now, const patch *next, const hc_box *box, int ndim) {
  const hc_view *view = &now->view;
  const int64_t n = box->hi[0] - box->lo[0], row = view->stride[1], plane = view->stride[2];
  const int64_t planes = ndim == 3 ? box->hi[2] - box->lo[2] : 1, rows = box->hi[1] - box->lo[1];
  int64_t first = 0;
  for (int a = 0; a < ndim; a++) first += (box->lo[a] - view->box.lo[a]) * view->stride[a];
  for (int64_t k = 0; k < planes; k++)
    for (int64_t j = 0; j < rows; j++) {
      const double *restrict u = (double *)view->data + first + k * plane + j * row;
      double *restrict v = (double *)next->view.data + first + k * plane + j * row;
      if (ndim == 2)
#pragma omp simd
        for (int64_t i = 0; i < n; i++)
          v[i] = u[i] + 0.2 * (u[i - 1] + u[i + 1] + u[i - row] + u[i + row] - 4 * u[i]);
      else
#pragma omp simd
        for (int64_t i = 0; i < n; i++)
          v[i] = u[i] + 0.1 * (u[i - 1] + u[i + 1] + u[i - row] + u[i + row] + u[i - plane] +
                               u[i + plane] - 6 * u[i]);
    }
}

static void step(void *state) {
  job *j = state;
  const level *now = &j->levels[j->now], *next = &j->levels[!j->now];
  int ndim = now->set.ndim;
  hc_request *request = NULL;
  if (j->halocline) HC_CHECK(hc_plan_run(now->set.halo, &(hc_opts){.request = &request}));
  else plain_start(now->mpi);
  for (int p = 0; j->overlap && p < now->set.npatches; p++)
    diffuse(&now->patches[p], &next->patches[p], &now->patches[p].inner, ndim);
  if (j->halocline) HC_CHECK(hc_wait(request));
  else plain_finish(now->mpi);
  for (int p = 0; p < now->set.npatches; p++) {
    const patch *own = &now->patches[p];
    for (int k = 0; k < (j->overlap ? own->nouter : 1); k++)
      diffuse(own, &next->patches[p], j->overlap ? &own->outer[k] : &own->all, ndim);
  }
  j->now = !j->now;
}

static void reset(void *state) {
  job *j = state;
  j->now = 0;
  arrays_reset(&j->levels[0].set), arrays_reset(&j->levels[1].set);
}

/* Of this rank's arrays, after a few steps from the start. */
static uint64_t checksum(job *j) {
  uint64_t sum = 0, bits;
  reset(j);
  for (int i = 0; i < CHECKED_STEPS; i++) step(j);
  const level *now = &j->levels[j->now];
  for (int p = 0; p < now->set.npatches; p++) {
    const hc_view *view = &now->patches[p].view;
    int last = now->set.ndim - 1;
    for (int64_t i = 0; i < view->stride[last] * (view->box.hi[last] - view->box.lo[last]); i++)
      memcpy(&bits, (double *)view->data + i, sizeof bits), sum = 31 * sum + bits;
  }
  return sum;
}

static bool check(void *state) { return checksum(state) == *((job *)state)->expected; }

static level level_new(hc_grid *grid) {
  level l = {arrays_new(grid, (array_shape){1, 1, .faces_only = true}, false)};
  l.mpi = plain_new(&l.set, PER_PEER);
  l.patches = bench_alloc(l.set.npatches, sizeof *l.patches);
  for (int p = 0; p < l.set.npatches; p++) {
    const hc_field *u = l.set.fields[0];
    l.patches[p] = (patch){hc_field_view(u, p), hc_field_points(u, p), hc_field_inner_box(u, p)};
    l.patches[p].nouter = hc_field_outer_boxes(u, p, l.patches[p].outer);
  }
  return l;
}

static void time_row(bench *b, hc_grid *grid) {
  level levels[] = {level_new(grid), level_new(grid)};
  uint64_t expected;
  job jobs[4];
  for (int i = 0; i < 4; i++) jobs[i] = (job){levels, i / 2, i % 2, .expected = &expected};
  expected = checksum(&jobs[0]);
  bench_time(b, &(bench_row){{{"MPI", step, .baseline = true, &jobs[0]},
                              {"MPI overlapped", step, .baseline = true, &jobs[1]},
                              {"Halocline", step, .state = &jobs[2]},
                              {"overlapped", step, .state = &jobs[3]}},
                             .reset = reset,
                             .check = check,
                             .batch = b->quick ? 1 : 4});
  for (level *l = levels; l < levels + 2; l++)
    plain_free(l->mpi), arrays_free(&l->set), free(l->patches);
  hc_grid_release(grid);
}

static void run(bench *b) {
  int n = b->quick ? 8 : 32;
  if (bench_begin(b, "cubed sphere, %d^3 cells a rank", n)) {
    hc_topo *sphere;
    HC_CHECK(hc_gallery_new("cubed-sphere", lround(sqrt(n * n * n / 6.0 * b->size)), &sphere));
    time_row(b, grid_of(b, sphere, &(hc_decomp_spec){.nranks = b->size}));
  }
  for (int axis = 0; axis < 3; axis += 2)
    if (bench_begin(b, "box, %d^3 a rank, cut %c", n, 'x' + axis))
      time_row(b, ring_of(b, 3, n, axis));
}

const bench_group heat_group = {"A whole time step of diffusion, halo and stencil.", run};

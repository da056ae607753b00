/* Exact reductions of fields, beside a plain vectorised loop and MPI_Allreduce. */
#include "frame.h"

#include <math.h>
#include <stdlib.h>

enum { CHAINS = 16 }; /* independent partial sums, which keep the vector units busy */

typedef struct {
  hc_field *field;
  hc_view view;
  hc_box cells;
  bool dot;
  double result, expected, tolerance;
} job;

BENCH_TUNED static double plain_sum(const double *x, int64_t count, bool squares) {
  double partial[CHAINS] = {0}, sum = 0;
  int64_t whole = count - count % CHAINS;
  for (int64_t i = 0; !squares && i < whole; i += CHAINS)
#pragma omp simd
    for (int l = 0; l < CHAINS; l++) partial[l] += x[i + l];
  for (int64_t i = 0; squares && i < whole; i += CHAINS)
#pragma omp simd
    for (int l = 0; l < CHAINS; l++) partial[l] += x[i + l] * x[i + l];
  for (int64_t i = whole; i < count; i++) sum += squares ? x[i] * x[i] : x[i];
  for (int l = 0; l < CHAINS; l++) sum += partial[l];
  return sum;
}

static double *row_at(const job *j, int64_t y, int64_t z) {
  const hc_view *v = &j->view;
  return (double *)v->data + (j->cells.lo[0] - v->box.lo[0]) + (y - v->box.lo[1]) * v->stride[1] +
         (z - v->box.lo[2]) * v->stride[2];
}

static void run_plain(void *state) {
  job *j = state;
  double sum = 0;
  for (int64_t z = j->cells.lo[2]; z < j->cells.hi[2]; z++)
    for (int64_t y = 0; y < j->cells.hi[1]; y++)
      sum += plain_sum(row_at(j, y, z), j->cells.hi[0], j->dot);
  MPI_Allreduce(&sum, &j->result, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

static void run_exact(void *state) {
  job *j = state;
  HC_CHECK(j->dot ? hc_field_dot(j->field, j->field, &j->result, NULL)
                  : hc_field_reduce(j->field, HC_SUM, &j->result, NULL));
}

static void reset(void *state) { ((job *)state)->result = NAN; }

static bool check(void *state) {
  const job *j = state;
  return fabs(j->result - j->expected) <= j->tolerance;
}

/* Full mantissas, both signs, and exponents spread over that many powers of two. */
static void fill(job *j, int rank, int spread) {
  unsigned short random[3] = {1, 2, (unsigned short)rank};
  double sums[2] = {0};
  for (int64_t z = j->cells.lo[2]; z < j->cells.hi[2]; z++)
    for (int64_t y = 0; y < j->cells.hi[1]; y++)
      for (double *x = row_at(j, y, z), *end = x + j->cells.hi[0]; x < end; x++) {
        *x = (erand48(random) - 0.5) / 3;
        if (spread) *x = ldexp(*x, (int)(nrand48(random) % spread));
        sums[0] += j->dot ? *x * *x : *x;
        sums[1] += j->dot ? *x * *x : fabs(*x);
      }
  MPI_Allreduce(MPI_IN_PLACE, sums, 2, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  j->expected = sums[0];
  j->tolerance = 1e-11 * sums[1];
}

/* Each rank has nx x n x n cells. */
static void time_row(bench *b, int64_t nx, int64_t n, int ghost, int spread, bool dot) {
  hc_block block = {.cells = {nx, n, n * b->size}};
  hc_topo *topo;
  hc_decomp *decomp;
  hc_grid *grid;
  job j = {.dot = dot};
  HC_CHECK(hc_topo_new(&(hc_topo_spec){.ndim = 3, .nblocks = 1, .blocks = &block}, &topo));
  HC_CHECK(hc_decomp_new(topo, &(hc_decomp_spec){b->size, {1, 1, b->size}}, &decomp));
  HC_CHECK(hc_grid_new(b->comm, decomp, &grid));
  HC_CHECK(hc_field_new(grid, &(hc_field_spec){.ghost = ghost}, &j.field));
  j.view = hc_field_view(j.field, 0);
  j.cells = hc_field_points(j.field, 0);
  fill(&j, b->rank, spread);
  bench_time(
      b, &(bench_row){
             {{"plain sum", run_plain, true}, {"halocline", run_exact}}, &j, reset, NULL, check});
  hc_field_release(j.field);
  hc_grid_release(grid);
  hc_decomp_release(decomp);
  hc_topo_release(topo);
}

static void run(bench *b) {
  int64_t count = b->quick ? 10000 : 10000000, n = b->quick ? 16 : 256;
  const char *many = b->quick ? "10^4" : "10^7";
  if (bench_begin(b, "exact sum, %s doubles a rank", many)) time_row(b, count, 1, 0, 0, false);
  if (bench_begin(b, "exact sum, %s over 30 decades", many)) time_row(b, count, 1, 0, 100, false);
  if (bench_begin(b, "exact sum, %d^3 with ghosts", (int)n)) time_row(b, n, n, 2, 0, false);
  if (bench_begin(b, "exact dot product, %s", many)) time_row(b, count, 1, 0, 0, true);
}

const bench_group reductions_group = {"exact reductions of fields, beside plain sums", run};

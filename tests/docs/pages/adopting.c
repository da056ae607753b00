/* An MPI code on four ranks, each with a strip of rows. */
#include <halocline/halocline.h>
#include <halocline/mpi.h>
#undef NDEBUG
#include <assert.h>

enum { NI = 6, NJ = 12, NVAR = 2, ni = NI, nj = NJ / 4 };
typedef double array_of_rank[NVAR][nj + 4][ni + 4];

/* What an exchange leaves at [j][i]: nothing behind a wall. */
static double value(int js, int v, int j, int i) {
  int row = js - 1 + j - 2;
  return row < 0 || row >= NJ ? 0 : 1 + 1000 * v + 10 * row + (i - 2 + NI) % NI;
}

static void fill(array_of_rank q, int js, int margin) {
  for (int v = 0; v < NVAR; v++)
    for (int j = 0; j < nj + 4; j++)
      for (int i = 0; i < ni + 4; i++) {
        bool inside = i >= margin && i < ni + 4 - margin && j >= margin && j < nj + 4 - margin;
        q[v][j][i] = inside ? value(js, v, j, i) : 0;
      }
}

static void check(array_of_rank q, int js, bool corners) {
  for (int v = 0; v < NVAR; v++)
    for (int j = 0; j < nj + 4; j++)
      for (int i = 0; i < ni + 4; i++) {
        bool corner = (i < 2 || i >= ni + 2) && (j < 2 || j >= nj + 2);
        assert(q[v][j][i] == (corner && !corners ? 0 : value(js, v, j, i)));
      }
}

int main(void) {
  int rank;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int is = 1, ie = NI, js = 1 + rank * nj, je = js + nj - 1;
  array_of_rank q, q_new;
#include "describe-what-you-have.1"

  fill(q, js, 0);
#include "check-it-against-the-old-exchange.1"

#include "check-it-against-the-old-exchange.2"
  assert(count == (rank == 0 || rank == 3));

  fill(q, js, 2);
  assert(hc_field_verify(field) == HC_ERR_MISMATCH);
#include "replace-the-exchange.1"
  check(q, js, true);

  fill(q_new, js, 2);
#include "replace-the-exchange.2"

  hc_field *viscosity;
  HC_CHECK(hc_field_new(hc_field_grid(field), &(hc_field_spec){.ghost = 1}, &viscosity));
#include "make-it-faster.1"
  check(q_new, js, false);

  MPI_Finalize();
  hc_field_release(field);
}

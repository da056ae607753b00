/* Halos of a periodic box, beside the two ways to exchange one in place with PETSc. */
#include "arrays.h"

#include <petscdmda.h>
#include <petscsf.h>

#define PETSC(call) PetscCallAbort(PETSC_COMM_WORLD, call)

typedef struct {
  arrays set; /* first, for its callbacks */
  int n, axis;
  double *u;
  DM da;
  Vec local;
  PetscSF forest;
  MPI_Datatype cell;
} job;

static void by_dmda(void *state) {
  const job *j = state;
  PETSC(DMLocalToLocalBegin(j->da, j->local, INSERT_VALUES, j->local));
  PETSC(DMLocalToLocalEnd(j->da, j->local, INSERT_VALUES, j->local));
}

static void by_forest(void *state) {
  const job *j = state;
  PETSC(PetscSFBcastBegin(j->forest, j->cell, j->u, j->u, MPI_REPLACE));
  PETSC(PetscSFBcastEnd(j->forest, j->cell, j->u, j->u, MPI_REPLACE));
}

static void by_halocline(void *state) { HC_CHECK(hc_plan_run(((job *)state)->set.halo, NULL)); }

static void open_dmda(const bench *b, job *j) {
  PetscInt cuts[3] = {1, 1, 1};
  cuts[j->axis] = b->size;
  PETSC(DMDACreate3d(PETSC_COMM_WORLD, DM_BOUNDARY_PERIODIC, DM_BOUNDARY_PERIODIC,
                     DM_BOUNDARY_PERIODIC, DMDA_STENCIL_BOX, j->n * cuts[0], j->n * cuts[1],
                     j->n * cuts[2], cuts[0], cuts[1], cuts[2], j->set.shape.ncomp,
                     j->set.shape.ghost, NULL, NULL, NULL, &j->da));
  PETSC(DMSetUp(j->da));
  PETSC(DMCreateLocalVector(j->da, &j->local));
  PETSC(VecPlaceArray(j->local, j->u));
}

/* The ghosts are the leaves, and the cells of the same array the roots. */
static void open_forest(const bench *b, job *j) {
  PetscInt ghost = j->set.shape.ghost, width = j->n + 2 * ghost, points = width * width * width;
  PetscInt *leaves = bench_alloc(points, sizeof *leaves), count = 0;
  PetscSFNode *roots = bench_alloc(points, sizeof *roots);
  for (PetscInt point = 0; point < points; point++) {
    PetscSFNode root = {b->rank, point};
    for (PetscInt a = 0, stride = 1; a < 3; a++, stride *= width) {
      PetscInt i = point / stride % width, side = (i >= j->n + ghost) - (i < ghost);
      root.index -= side * j->n * stride;
      if (a == j->axis) root.rank = (b->rank + side + b->size) % b->size;
    }
    if (root.index != point) leaves[count] = point, roots[count++] = root;
  }
  PETSC(PetscSFCreate(PETSC_COMM_WORLD, &j->forest));
  PETSC(PetscSFSetGraph(j->forest, points, count, leaves, PETSC_COPY_VALUES, roots,
                        PETSC_COPY_VALUES));
  PETSC(PetscSFSetUp(j->forest));
  MPI_Type_contiguous(j->set.shape.ncomp, MPI_DOUBLE, &j->cell);
  MPI_Type_commit(&j->cell);
  free(leaves), free(roots);
}

static void time_row(bench *b, int n, array_shape shape, int axis) {
  if (!bench_begin(b, "%d^3 x %d, ghost %d, cut %c", n, shape.ncomp, shape.ghost, 'x' + axis))
    return;
  if (!PetscInitializeCalled) PETSC(PetscInitializeNoArguments());
  hc_grid *grid = ring_of(b, 3, n, axis);
  job j = {arrays_new(grid, shape, false), n, axis};
  j.u = hc_field_view(j.set.fields[0], 0).data;
  open_dmda(b, &j);
  open_forest(b, &j);
  bench_time(b, &(bench_row){{{"DMDA", by_dmda, .baseline = true},
                              {"star forest", by_forest, .baseline = true},
                              {"user", by_halocline}},
                             &j,
                             arrays_reset,
                             arrays_step,
                             arrays_check});
  PETSC(PetscSFDestroy(&j.forest));
  MPI_Type_free(&j.cell);
  PETSC(VecResetArray(j.local));
  PETSC(VecDestroy(&j.local));
  PETSC(DMDestroy(&j.da));
  arrays_free(&j.set);
  hc_grid_release(grid);
}

static void run(bench *b) {
  for (int axis = 0; axis < 3; axis += 2) {
    time_row(b, 8, (array_shape){1, 1}, axis);
    time_row(b, 16, (array_shape){2, 5}, axis);
    if (b->quick) continue;
    time_row(b, 32, (array_shape){1, 1}, axis);
    time_row(b, 64, (array_shape){2, 1}, axis);
    time_row(b, 64, (array_shape){3, 5}, axis);
    time_row(b, 128, (array_shape){2, 1}, axis);
  }
  if (PetscInitializeCalled) PETSC(PetscFinalize());
}

const bench_group petsc_group = {"Halos of a periodic box, beside PETSc's.", run};

/* Explicit diffusion on the surface of a cube. All calls are collective. */
#pragma once

#include <halocline/halocline.h>

typedef struct {
  int n; /* cells along an edge */
  hc_grid *grid;
  hc_field *now, *next; /* on the GPU, if the communicator has one */
  int64_t steps;        /* since the ignition */
} solver;

solver solver_new(hc_comm *comm, int n);
void solver_free(solver *s);
/* Winds hot ribbons round the cold cube. */
void solver_ignite(solver *s);
void solver_step(solver *s);
/* The exact sum of the temperatures. */
double solver_heat(const solver *s);
/* On rank 0, the n x n cells of each block in turn, for free(); NULL on the others. */
double *solver_gather(const solver *s);

/* These two need the HDF5 add-on. */
void solver_save(solver *s, const char *path);
/* Takes up a saved run, on any number of ranks. If n is 0, the file says how large the cube is. */
solver solver_load(hc_comm *comm, int n, const char *path);

/* Explicit diffusion on the surface of a cube. All calls are collective. */
#pragma once

#include <halocline/halocline.h>

typedef struct {
  int n; /* cells along an edge */
  hc_grid *grid;
  hc_field *now, *next;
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

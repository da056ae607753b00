/* The problem that the halo and reverse rows solve: a periodic 3-D box, cut along one axis into a
 * ring of equal patches, and its exchange written in plain MPI. */
#pragma once

#include "frame.h"

typedef struct {
  int n, ghost, ncomp, split; /* n^3 cells a rank; the axis that is cut */
} ring_shape;

/* Collective. */
hc_grid *ring_grid(const bench *b, ring_shape shape);

typedef struct ring_mpi ring_mpi;

/* For a packed array with its ghosts. */
ring_mpi *ring_mpi_new(const bench *b, ring_shape shape);
void ring_mpi_free(ring_mpi *ring);
/* One message for each peer, packed by hand; local copies run while it travels. */
void ring_exchange_packed(ring_mpi *ring, double *u);
/* One message for each of the 26 directions, with subarray datatypes. */
void ring_exchange_datatypes(const ring_mpi *ring, double *u);

/* An array of the ring, as a solver holds it. */
typedef struct {
  const bench *b;
  ring_shape shape;
  double *u, *allocated;
  hc_field *field;
  ring_mpi *mpi;
  double steps; /* since the last reset */
} ring_array;

/* Collective. In the library's memory, or in the caller's. */
ring_array ring_array_new(const bench *b, hc_grid *grid, ring_shape shape, bool library);
void ring_array_free(ring_array *array);

/* These take a ring_array, as the callbacks of a row. Reset gives each cell its own value. */
void ring_reset(void *array);
/* Does to the caches what a time step does: it rewrites every cell and reads the ghosts. */
void ring_step(void *array);
/* Whether every cell and ghost has the value that an exchange after the last step gives. */
bool ring_check(void *array);

/* What the rows on grids work on: fields as a solver holds them, with values that can be checked.
 */
#pragma once

#include "frame.h"

/* Collective. Releases the topology. */
hc_grid *grid_of(const bench *b, hc_topo *topo, const hc_decomp_spec *spec);
/* A periodic box. */
hc_topo *box_of(int ndim, const int64_t *cells);
/* Collective. A periodic box that is cut along one axis, into a cube of n^ndim cells a rank. */
hc_grid *ring_of(const bench *b, int ndim, int n, int axis);

/* The order of an array's elements, fastest first. */
typedef enum {
  INTERLEAVED, /* components, axis 0, axis 1...: as the library allocates */
  PLANAR,      /* axis 0, axis 1..., components */
  ROW_MAJOR,   /* components, the last axis..., axis 0 */
} array_layout;

enum { COMPONENTS = -1 };
/* The axis, or COMPONENTS, at a place from 0 to ndim in that order. */
int layout_axis(array_layout layout, int ndim, int place);

enum { MOST_FIELDS = 20 };

typedef struct {
  int ghost, ncomp, nfields; /* no fields means one */
  hc_type type;              /* HC_F64, HC_F32 or HC_U8 */
  array_layout layout;
  bool faces_only;
  bool staggered; /* field a is a vector's component on the faces across axis a; only on a box */
} array_shape;

typedef struct {
  array_shape shape;
  hc_grid *grid;
  int ndim, npatches;
  hc_field *fields[MOST_FIELDS];
  hc_plan *halo;
  struct array *each; /* for every field and patch */
  int steps;          /* since the last reset */
} arrays;

/* Collective. In the library's memory, or in the caller's. */
arrays arrays_new(hc_grid *grid, array_shape shape, bool library);
void arrays_free(arrays *set);

/* These take arrays, as the callbacks of a row. Reset gives each cell its own value. */
void arrays_reset(void *set);
/* Does to the caches what a time step does: it rewrites every cell and reads the ghosts. */
void arrays_step(void *set);
/* Whether every cell and ghost has the value that an exchange after the last step gives. */
bool arrays_check(void *set);

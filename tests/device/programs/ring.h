/* A periodic line of cells on the device, whose every value tells where and when it was written. */
#pragma once

#include "support/device.h"

#include <stdlib.h>

enum { CELLS = 6, GHOST = 2, STORED = CELLS + 2 * GHOST }; /* of each patch */

typedef struct {
  hc_comm *comm;
  hc_grid *grid;
  int npatches;
  int64_t period, bytes;
} test_ring;

static inline test_ring ring_new(hc_comm *comm, int npatches) {
  int size = hc_comm_size(comm);
  test_ring r = {comm, NULL, npatches, (int64_t)CELLS * size * npatches,
                 npatches * sizeof(double[STORED])};
  hc_topo *topo;
  hc_block block = {.cells = {r.period}, .periodic = {true}};
  assert_ok(hc_topo_new(&(hc_topo_spec){.ndim = 1, .nblocks = 1, .blocks = &block}, &topo));
  hc_patch *patches = calloc(npatches, sizeof *patches);
  assert_non_null(patches);
  for (int64_t i = 0; i < npatches; i++) {
    int64_t first = (i * size + hc_comm_rank(comm)) * CELLS;
    patches[i].box = (hc_box){{first}, {first + CELLS}};
  }
  assert_ok(hc_grid_from_patches(comm, topo, npatches, patches, &r.grid));
  hc_topo_release(topo), free(patches);
  return r;
}

static inline double ring_value(const test_ring *r, int stored, int step) {
  int64_t cell = hc_grid_patch(r->grid, stored / STORED).box.lo[0] + stored % STORED - GHOST;
  return (double)((cell + r->period) % r->period) + 1000.0 * step;
}

static inline bool is_ghost(int stored) {
  return stored % STORED < GHOST || stored % STORED >= GHOST + CELLS;
}

/* The arrays of all patches, with the cells of a step and ghosts of -1. */
static inline double *ring_arrays(const test_ring *r, int step) {
  double *host = malloc(r->bytes);
  assert_non_null(host);
  for (int i = 0; i < r->npatches * STORED; i++)
    host[i] = is_ghost(i) ? -1 : ring_value(r, i, step);
  double *arrays = test_device_new(r->comm, host, r->bytes);
  free(host);
  return arrays;
}

static inline void ring_bind(const test_ring *r, hc_field *field, double *arrays) {
  for (int i = 0; i < r->npatches; i++)
    assert_ok(hc_field_bind(field, i, arrays + (ptrdiff_t)i * STORED));
}

static inline hc_field *ring_field(const test_ring *r, double *arrays) {
  hc_field *field;
  assert_ok(hc_field_new(r->grid, &(hc_field_spec){.ghost = GHOST}, &field));
  if (arrays) ring_bind(r, field, arrays);
  return field;
}

static inline void ring_expect(const test_ring *r, const double *arrays, int step, bool exchanged) {
  double *host = malloc(r->bytes);
  assert_non_null(host);
  test_download(r->comm, host, arrays, r->bytes);
  for (int i = 0; i < r->npatches * STORED; i++)
    assert_int_equal((int64_t)host[i],
                     is_ghost(i) && !exchanged ? -1 : (int64_t)ring_value(r, i, step));
  free(host);
}

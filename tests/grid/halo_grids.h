/* Small grids and arrays of doubles for tests whose results are written out. */
#pragma once

#include "base/alloc.h"
#include "geometry/box.h"
#include "support/harness.h"
#include "support/oracle.h"

#define AT(...) ((const int64_t[HC_MAX_DIM]){__VA_ARGS__})

enum { UNTOUCHED = -999 };

/* Where the communicator is too small, the patches' ranks wrap round. */
static inline hc_grid *grid_on(hc_comm *comm, hc_topo *topo, hc_decomp_spec spec) {
  hc_decomp *wanted, *decomp;
  hc_grid *grid;
  assert_ok(hc_decomp_new(topo, &spec, &wanted));
  int count = hc_decomp_npatches(wanted);
  hc_patch *patches = hc_alloc(count, sizeof *patches);
  assert_non_null(patches);
  for (int i = 0; i < count; i++) {
    patches[i] = hc_decomp_patch(wanted, i);
    patches[i].rank %= hc_comm_size(comm);
  }
  assert_ok(hc_decomp_new(topo, &(hc_decomp_spec){.npatches = count, .patches = patches}, &decomp));
  assert_ok(hc_grid_new(comm, decomp, &grid));
  hc_decomp_release(wanted), hc_decomp_release(decomp), hc_topo_release(topo), free(patches);
  return grid;
}

static inline hc_topo *topo_of(hc_topo_spec spec) {
  hc_topo *topo;
  assert_ok(hc_topo_new(&spec, &topo));
  return topo;
}

static inline hc_grid *box_grid(hc_comm *comm, int ndim, hc_block block, hc_decomp_spec spec) {
  return grid_on(comm, topo_of((hc_topo_spec){ndim, 1, 0, &block}), spec);
}

/* A periodic line with four cells for each rank. */
static inline hc_grid *ring_grid(hc_comm *comm) {
  int size = hc_comm_size(comm);
  return box_grid(comm, 1, (hc_block){"ring", {4 * size}, {true}}, (hc_decomp_spec){size});
}

static inline int ndim_of(const hc_field *field) {
  return hc_topo_describe(hc_decomp_topo(hc_grid_decomp(hc_field_grid(field)))).ndim;
}

static inline double *element(const hc_view *view, const int64_t *p, int c) {
  int64_t offset = c * view->comp_stride;
  for (int a = 0; a < HC_MAX_DIM; a++) offset += (p[a] - view->box.lo[a]) * view->stride[a];
  return (double *)view->data + offset;
}

/* Point (i,j) of block b holds added + i + 10 j + 100 b + 1000 c in component c, and the ghosts
 * hold UNTOUCHED. */
static inline void number_points(hc_field *field, double added) {
  hc_grid *grid = hc_field_grid(field);
  int ndim = ndim_of(field), ncomp = hc_field_describe(field).ncomp;
  for (int i = 0; i < hc_grid_npatches(grid); i++) {
    hc_view view = hc_field_view(field, i);
    hc_box points = hc_field_points(field, i);
    double base = added + 100 * hc_grid_patch(grid, i).block;
    FOR_POINTS(p, ndim, &view.box) for (int c = 0; c < ncomp; c++) {
      bool inside = hc_box_contains_point(ndim, &points, p);
      *element(&view, p, c) = inside ? base + p[0] + 10 * p[1] + 1000 * c : UNTOUCHED;
    }
  }
}

static inline hc_field *numbered_field(hc_grid *grid, hc_field_spec spec) {
  hc_field *field;
  assert_ok(hc_field_new(grid, &spec, &field));
  number_points(field, 0);
  return field;
}

/* The ghosts of a field on ring_grid() that is one layer wide. */
static inline void assert_ring_filled(const hc_field *field, double added) {
  hc_view view = hc_field_view(field, 0);
  int64_t cells = 4 * hc_comm_size(hc_grid_comm(hc_field_grid(field)));
  FOR_POINTS(p, 1, &view.box) assert_true(*element(&view, p, 0) == added + (p[0] + cells) % cells);
}

/* A field on a periodic strip, of which each rank has WIDTH by `height` cells. */
#pragma once

#include "support/harness.h"

enum { WIDTH = 4 };

static inline hc_comm *with_hints(hc_comm *comm, const char *hints) {
  hc_info *info;
  hc_comm *out;
  assert_ok(hc_info_new(hints, &info));
  assert_ok(hc_comm_dup(comm, info, &out));
  hc_info_release(info);
  return out;
}

static inline hc_decomp *strip(int nranks, int64_t height, bool periodic) {
  hc_block block = {.name = "strip", .cells = {height, (int64_t)WIDTH * nranks}};
  block.periodic[1] = periodic;
  hc_topo *topo;
  hc_decomp *decomp;
  assert_ok(hc_topo_new(&(hc_topo_spec){.ndim = 2, .nblocks = 1, .blocks = &block}, &topo));
  assert_ok(hc_decomp_new(topo, &(hc_decomp_spec){.nranks = nranks, .cuts = {1, nranks}}, &decomp));
  hc_topo_release(topo);
  return decomp;
}

static inline hc_grid *strip_grid(hc_comm *comm, int64_t height) {
  hc_decomp *decomp = strip(hc_comm_size(comm), height, true);
  hc_grid *grid;
  assert_ok(hc_grid_new(comm, decomp, &grid));
  hc_decomp_release(decomp);
  return grid;
}

static inline hc_field *strip_field(hc_comm *comm, int64_t height, hc_field_spec spec) {
  hc_grid *grid = strip_grid(comm, height);
  hc_field *field;
  assert_ok(hc_field_new(grid, &spec, &field));
  hc_grid_release(grid);
  return field;
}

/* j counts from this rank's first cell. */
static inline double *cell(const hc_field *field, int64_t i, int64_t j, int component) {
  hc_view v = hc_field_view(field, 0);
  j += hc_field_points(field, 0).lo[1];
  return (double *)v.data + (i - v.box.lo[0]) * v.stride[0] + (j - v.box.lo[1]) * v.stride[1] +
         component * v.comp_stride;
}

static inline bool is_alone(hc_comm *comm) {
  if (hc_comm_size(comm) == 1) test_skip(comm, "needs 2 ranks");
  return hc_comm_size(comm) == 1;
}

static inline bool is_last(const hc_comm *comm) {
  return hc_comm_rank(comm) == hc_comm_size(comm) - 1;
}

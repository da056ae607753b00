/* Fields in random layouts, for the tests of reductions and copies. */
#pragma once

#include "support/harness.h"
#include "support/scenes.h"

#include <stdlib.h>
#include <string.h>

enum { POISON = 99 };

typedef struct {
  hc_field *field;
  hc_grid *grid;
  hc_field_spec spec;
  int ndim, npatches;
  hc_view *views; /* where the values are, even behind callbacks */
  void **arrays;
} sample;

static inline char *element(const sample *s, int patch, const int64_t *p, int c) {
  const hc_view *view = &s->views[patch];
  int64_t at = c * view->comp_stride;
  for (int a = 0; a < s->ndim; a++) at += (p[a] - view->box.lo[a]) * view->stride[a];
  return (char *)view->data + at * hc_type_size(s->spec.type);
}

static inline void put(hc_type type, void *at, double value) {
  if (type == HC_F64) *(double *)at = value;
  else if (type == HC_F32) *(float *)at = (float)value;
  else if (type == HC_I64) *(int64_t *)at = (int64_t)value;
  else *(int16_t *)at = (int16_t)value;
}

static inline double get(hc_type type, const void *at) {
  if (type == HC_F64) return *(const double *)at;
  if (type == HC_F32) return *(const float *)at;
  return type == HC_I64 ? (double)*(const int64_t *)at : *(const int16_t *)at;
}

static inline void move_box(const sample *s, int patch, const hc_box *box, char *packed, bool out) {
  int64_t size = hc_type_size(s->spec.type);
  FOR_POINTS(p, s->ndim, box) {
    for (int c = 0; c < s->spec.ncomp; c++, packed += size)
      memcpy(out ? packed : element(s, patch, p, c), out ? element(s, patch, p, c) : packed, size);
  }
}

static inline void pack_sample(void *s, int patch, const hc_box *box, void *packed) {
  move_box(s, patch, box, packed, true);
}

static inline void unpack_sample(void *s, int patch, const hc_box *box, const void *packed) {
  move_box(s, patch, box, (char *)packed, false);
}

/* An array of the caller's, with the axes and the components in any order. */
static inline void lay_out(sample *s, int patch, uint64_t *random) {
  hc_view *view = &s->views[patch];
  view->box = hc_grid_patch(s->grid, patch).box;
  int order[HC_MAX_DIM + 1] = {0};
  for (int i = 1; i <= s->ndim; i++) {
    int64_t j = random_in(random, 0, i);
    order[i] = order[j], order[j] = i;
  }
  int64_t count = 1;
  for (int i = 0; i <= s->ndim; i++) {
    int a = order[i];
    *(a == s->ndim ? &view->comp_stride : &view->stride[a]) = count;
    if (a < s->ndim) view->box.lo[a] -= s->spec.ghost;
    if (a < s->ndim) view->box.hi[a] += s->spec.ghost + s->spec.nodal[a];
    count *= a == s->ndim ? s->spec.ncomp : view->box.hi[a] - view->box.lo[a];
  }
  view->data = s->arrays[patch] = malloc(count * hc_type_size(s->spec.type));
}

/* All of it is POISON. random is the same on all ranks; NULL leaves the layout to the library. */
static inline sample *sample_new(hc_comm *comm, hc_decomp *decomp, hc_field_spec spec,
                                 uint64_t *random) {
  sample *s = calloc(1, sizeof *s);
  assert_non_null(s);
  assert_ok(hc_grid_new(comm, decomp, &s->grid));
  s->ndim = hc_topo_describe(hc_decomp_topo(decomp)).ndim;
  s->npatches = hc_grid_npatches(s->grid);
  s->views = calloc(s->npatches + 1, sizeof *s->views);
  s->arrays = calloc(s->npatches + 1, sizeof *s->arrays);
  int64_t kind = random ? random_in(random, 0, 4) : 0;
  if (random && s->ndim < 4) spec.ghost = (int)random_in(random, 0, 1);
  if (!spec.ncomp) spec.ncomp = 1;
  s->spec = spec;
  uint64_t own = random ? random_bits(random) + hc_comm_rank(comm) : 0;
  for (int i = 0; kind > 1 && i < s->npatches; i++) lay_out(s, i, &own);
  hc_field_callbacks callbacks = {pack_sample, unpack_sample, NULL, s};
  if (kind == 4) spec.callbacks = &callbacks;
  else if (kind > 1) spec.views = s->views;
  assert_ok(hc_field_new(s->grid, &spec, &s->field));
  for (int i = 0; i < s->npatches; i++) {
    if (kind <= 1) s->views[i] = hc_field_view(s->field, i);
    FOR_POINTS(p, s->ndim, &s->views[i].box) {
      for (int c = 0; c < spec.ncomp; c++) put(spec.type, element(s, i, p, c), POISON);
    }
  }
  return s;
}

static inline void sample_free(sample *s) {
  hc_field_release(s->field);
  hc_grid_release(s->grid);
  for (int i = 0; i < s->npatches; i++) free(s->arrays[i]);
  free(s->arrays);
  free(s->views);
  free(s);
}

/* A small integer for each element, so that plain sums are exact and extremes are tied. */
static inline double value_at(uint64_t salt, int ndim, int block, const int64_t *p, int c) {
  uint64_t state = (salt * 64 + block) * 8 + c;
  for (int a = 0; a < ndim; a++) state = state * 1021 + p[a];
  return (double)random_in(&state, -40, 40);
}

static inline bool is_owned(const scene *sc, const bool *nodal, int patch, const int64_t *p) {
  hc_stencil stencil = {0};
  memcpy(stencil.nodal, nodal, sizeof stencil.nodal);
  return oracle_at(sc->oracle, &stencil, patch, p).kind == ORACLE_OWNED;
}

/* Sets the points to value_at(); with a scene, only those that its oracle calls owned. */
static inline void sample_fill(const sample *s, uint64_t salt, const scene *owners) {
  const int *indices;
  hc_decomp_rank_patches(hc_grid_decomp(s->grid), hc_comm_rank(hc_grid_comm(s->grid)), &indices);
  for (int i = 0; i < s->npatches; i++) {
    hc_box points = hc_field_points(s->field, i);
    int block = hc_grid_patch(s->grid, i).block;
    FOR_POINTS(p, s->ndim, &points) {
      if (owners && !is_owned(owners, s->spec.nodal, indices[i], p)) continue;
      for (int c = 0; c < s->spec.ncomp; c++)
        put(s->spec.type, element(s, i, p, c), value_at(salt, s->ndim, block, p, c));
    }
  }
}

/* One block, cut as the spec says; for the caller to release. */
static inline hc_decomp *cut_block(int ndim, hc_block block, hc_decomp_spec spec) {
  hc_topo *topo;
  hc_decomp *decomp;
  assert_ok(hc_topo_new(&(hc_topo_spec){.ndim = ndim, .nblocks = 1, .blocks = &block}, &topo));
  assert_ok(hc_decomp_new(topo, &spec, &decomp));
  hc_topo_release(topo);
  return decomp;
}

/* A field on one block that is spread over all ranks. */
static inline sample *sample_on_block(hc_comm *comm, int ndim, hc_block block, hc_field_spec spec) {
  hc_decomp *decomp = cut_block(ndim, block, (hc_decomp_spec){.nranks = hc_comm_size(comm)});
  sample *s = sample_new(comm, decomp, spec, NULL);
  hc_decomp_release(decomp);
  return s;
}

/* Runs a statement for each point p of each of this rank's patches i. */
#define FOR_SAMPLE(s, i, p)                                                                        \
  for (int(i) = 0; (i) < (s)->npatches; (i)++)                                                     \
    for (hc_box p##_box = hc_field_points((s)->field, i), *p##_once = &p##_box; p##_once;          \
         p##_once = NULL)                                                                          \
  FOR_POINTS(p, (s)->ndim, &p##_box)

/* Every rank does the oracle's work, so more ranks get fewer seeds. */
static inline int seeds_for(const hc_comm *comm, int alone) {
  return alone / hc_comm_size(comm) + 1;
}

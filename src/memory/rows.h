/* The loops that all of the layer's kernels share. */
#pragma once

#include "base/integers.h"
#include "base/machine.h"
#include "memory/copy.h"

/* The kernel that moves the copy's rows as they are. */
hc_kernel *hc_move_kernel(const hc_copy *copy);

typedef void hc_row_fn(char *to, char *from, int64_t bytes, const void *context);

HC_INLINE void hc_each_indexed_row(const hc_copy *c, char *to, const hc_copy_end *t, char *from,
                                   const hc_copy_end *f, hc_row_fn *row, const void *context) {
  const int64_t bytes = c->row, n = c->extent[0], ts = t->stride[0], fs = f->stride[0];
  const int64_t *ti = t->index, *fi = f->index;
  for (int64_t j = 0; j < c->extent[1]; j++, to += t->stride[1], from += f->stride[1]) {
    if (!ti)
      for (int64_t i = 0; i < n; i++) row(to + i * ts, from + fi[i] * fs, bytes, context);
    else if (!fi)
      for (int64_t i = 0; i < n; i++) row(to + ti[i] * ts, from + i * fs, bytes, context);
    else
      for (int64_t i = 0; i < n; i++) row(to + ti[i] * ts, from + fi[i] * fs, bytes, context);
  }
}

HC_INLINE void hc_each_strided_row(const hc_copy *c, char *to, const hc_copy_end *t, char *from,
                                   const hc_copy_end *f, hc_row_fn *row, const void *context,
                                   bool paired) {
  const int64_t bytes = c->row, n0 = c->extent[0], n1 = c->extent[1];
  const int64_t t0 = t->stride[0], t1 = t->stride[1], f0 = f->stride[0], f1 = f->stride[1];
  const int64_t to_twin = t->twin, from_twin = f->twin;
  for (int64_t j = 0; j < n1; j++, to += t1, from += f1) {
    char *a = to, *b = from;
    for (int64_t i = 0; i < n0; i++, a += t0, b += f0) {
      row(a, b, bytes, context);
      if (paired) row(a + to_twin, b + from_twin, bytes, context);
    }
  }
}

/* Loops 0 and 1. `row` is a constant, so each caller gets loops of its own with the row inlined. */
HC_INLINE void hc_each_row(const hc_copy *c, char *to, const hc_copy_end *t, char *from,
                           const hc_copy_end *f, hc_row_fn *row, const void *context) {
  if (c->paired) hc_each_strided_row(c, to, t, from, f, row, context, true);
  else if (!t->index && !f->index) hc_each_strided_row(c, to, t, from, f, row, context, false);
  else hc_each_indexed_row(c, to, t, from, f, row, context);
}

/* A position in loops 2 and up. */
typedef struct {
  int64_t at[HC_REGION_DIM], to, from;
} hc_plane;

static inline hc_plane hc_first_plane(const hc_copy *c) {
  return (hc_plane){.to = c->to.offset, .from = c->from.offset};
}

static inline bool hc_next_plane(const hc_copy *c, hc_plane *p) {
  for (int a = 2; a < c->ndim; a++) {
    p->to += c->to.stride[a], p->from += c->from.stride[a];
    if (++p->at[a] < c->extent[a]) return true;
    p->to -= c->extent[a] * c->to.stride[a], p->from -= c->extent[a] * c->from.stride[a];
    p->at[a] = 0;
  }
  return false;
}

/* Runs forwards, negating. */
void hc_copy_run_negated(const hc_copy *copy, char *to, const char *from);

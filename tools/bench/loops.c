#include "loops.h"

#include "base/machine.h"

#include <string.h>

void nest_add(nest *n, struct loop loop) {
  struct loop *last = &n->loops[n->depth ? n->depth - 1 : 0];
  if (!n->depth) n->loops[0].count = n->loops[1].count = 1;
  if (loop.count == 1) return;
  if (!n->depth && loop.to_step == n->row && loop.from_step == n->row) n->row *= loop.count;
  else if (n->depth && loop.to_step == last->count * last->to_step &&
           loop.from_step == last->count * last->from_step)
    last->count *= loop.count;
  else n->loops[n->depth++] = loop;
}

typedef void row_function(char *to, char *from, int64_t bytes, int variant);

HC_INLINE void each_row(const nest *n, char *to, char *from, row_function *row, int64_t bytes,
                        int variant) {
  const struct loop inner = n->loops[0], outer = n->loops[1];
  for (int64_t k = 0; k < outer.count; k++, to += outer.to_step, from += outer.from_step) {
    char *t = to, *f = from;
    for (int64_t j = 0; j < inner.count; j++, t += inner.to_step, f += inner.from_step)
      row(t, f, bytes, variant);
  }
}

/* Without -march=native, compilers split a memcpy of this size however wide the registers are. */
typedef char vector __attribute__((vector_size(32), aligned(1), may_alias));

HC_INLINE void copy_piece(char *to, const char *from, int size) {
  if (size == sizeof(vector)) *(vector *)to = *(const vector *)from;
  else memcpy(to, from, size);
}

/* In pieces of a size that the compiler knows, of which the last may overlap. */
HC_INLINE void copy_row(char *to, char *from, int64_t bytes, int piece) {
  for (int64_t i = 0; i < bytes - piece; i += piece) copy_piece(to + i, from + i, piece);
  copy_piece(to + bytes - piece, from + bytes - piece, piece);
}

HC_INLINE void copy_whole_row(char *to, char *from, int64_t bytes, int variant) {
  (void)variant;
  memcpy(to, from, bytes);
}

BENCH_TUNED static void copy_plane(const nest *n, char *to, char *from, int variant) {
  (void)variant;
  int64_t bytes = n->row;
  switch (bytes) {
  case 1: each_row(n, to, from, copy_whole_row, 1, 0); break;
  case 2: each_row(n, to, from, copy_whole_row, 2, 0); break;
  case 4: each_row(n, to, from, copy_whole_row, 4, 0); break;
  case 8: each_row(n, to, from, copy_whole_row, 8, 0); break;
  case 16: each_row(n, to, from, copy_whole_row, 16, 0); break;
  case 24: each_row(n, to, from, copy_whole_row, 24, 0); break;
  default:
    if (bytes > 512) each_row(n, to, from, copy_whole_row, bytes, 0);
    else if (bytes >= 32) each_row(n, to, from, copy_row, bytes, 32);
    else if (bytes > 8) each_row(n, to, from, copy_row, bytes, 8);
    else each_row(n, to, from, copy_row, bytes, 2);
  }
}

enum { REPLACE = 1, CLEAR = 2 };

HC_INLINE void fold_row(char *to, char *from, int64_t bytes, int variant) {
  double *ghosts = (double *)to, *cells = (double *)from;
#pragma omp simd
  for (int64_t i = 0; i < bytes / (int64_t)sizeof(double); i++) {
    cells[i] = variant & REPLACE ? ghosts[i] : cells[i] + ghosts[i];
    if (variant & CLEAR) ghosts[i] = 0;
  }
}

HC_INLINE void fold_rows(const nest *n, char *to, char *from, int variant) {
  if (n->row == 8) each_row(n, to, from, fold_row, 8, variant);
  else if (n->row == 16) each_row(n, to, from, fold_row, 16, variant);
  else each_row(n, to, from, fold_row, n->row, variant);
}

BENCH_TUNED static void fold_plane(const nest *n, char *to, char *from, int variant) {
  if (variant == (REPLACE | CLEAR)) fold_rows(n, to, from, REPLACE | CLEAR);
  else if (variant == CLEAR) fold_rows(n, to, from, CLEAR);
  else fold_rows(n, to, from, 0);
}

typedef void plane_function(const nest *n, char *to, char *from, int variant);

static void each_plane(const nest *n, int depth, char *to, char *from, plane_function *plane,
                       int variant) {
  const struct loop *loop = &n->loops[depth - 1];
  for (int64_t i = 0; i < loop->count; i++, to += loop->to_step, from += loop->from_step)
    if (depth == 3) plane(n, to, from, variant);
    else each_plane(n, depth - 1, to, from, plane, variant);
}

HC_INLINE void run(const nest *n, plane_function *plane, int variant) {
  if (n->depth <= 2) plane(n, n->to, n->from, variant);
  else each_plane(n, n->depth, n->to, n->from, plane, variant);
}

void nest_copy(const nest *n) { run(n, copy_plane, 0); }

void nest_fold(const nest *n, bool replace, bool clear) {
  run(n, fold_plane, replace * REPLACE | clear * CLEAR);
}

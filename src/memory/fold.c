/* Copies that do arithmetic: negating, combining and clearing. Sums of doubles and floats have
 * kernels of their own; all else goes row by row through the operators. */
#include "memory/rows.h"

#include <string.h>

typedef struct {
  const hc_combiner *combiner; /* NULL: put */
  hc_type type;
  bool negate, clear;
  int64_t size;
} action;

static void combine_row(char *to, char *from, int64_t bytes, const action *act) {
  int64_t count = bytes / act->size;
  if (!act->combiner) {
    memcpy(to, from, bytes);
    if (act->negate) hc_negate(act->type, to, count);
  } else {
    if (act->negate) hc_negate(act->type, from, count);
    hc_combine(act->combiner, to, from, to, count);
    if (act->negate) hc_negate(act->type, from, count);
  }
  if (act->clear) memset(from, 0, bytes);
}

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type
#define STEP(T, width)                                                                             \
  {                                                                                                \
    typedef T vector __attribute__((vector_size(width), aligned(1), may_alias));                   \
    vector value = *(vector *)(from + i);                                                          \
    if (negate) value = -value;                                                                    \
    if (add) value += *(vector *)(to + i);                                                         \
    *(vector *)(to + i) = value;                                                                   \
    if (clear) *(vector *)(from + i) = (vector){0};                                                \
    i += (width);                                                                                  \
  }
#define REAL_ROW(name, T)                                                                          \
  HC_INLINE void name(char *to, char *from, int64_t bytes, bool add, bool negate, bool clear) {    \
    int64_t i = 0;                                                                                 \
    while (i + 64 <= bytes) {                                                                      \
      STEP(T, 32) STEP(T, 32)                                                                      \
    }                                                                                              \
    if (bytes & 32) STEP(T, 32)                                                                    \
    if (bytes & 16) STEP(T, 16)                                                                    \
    if (bytes & 8) STEP(T, 8)                                                                      \
    if (sizeof(T) == 4 && bytes & 4) STEP(T, sizeof(T))                                            \
  }
// NOLINTEND(bugprone-macro-parentheses)
REAL_ROW(f64_row, double)
REAL_ROW(f32_row, float)

typedef void fold_kernel(const hc_copy *, char *, const hc_copy_end *, char *, const hc_copy_end *,
                         const action *);

/* Rows of one or two doubles are the faces of the consecutive axis, and worth loops with no branch.
 */
enum { OF_8_BYTES, OF_16_BYTES, PLAIN, WIDE, NEGATING, VARIANTS };

// NOLINTBEGIN(bugprone-macro-parentheses): attributes are no expression
#define KERNEL(name, attributes, statement)                                                        \
  HC_INLINE void name##_row(char *to, char *from, int64_t bytes, const void *act) {                \
    (void)bytes, (void)act, statement;                                                             \
  }                                                                                                \
  attributes static void name(const hc_copy *c, char *to, const hc_copy_end *t, char *from,        \
                              const hc_copy_end *f, const action *act) {                           \
    hc_each_row(c, to, t, from, f, name##_row, act);                                               \
  }
// NOLINTEND(bugprone-macro-parentheses)
#define KERNELS(name, row, add, clear)                                                             \
  KERNEL(name##_8, , row(to, from, 8, add, false, clear))                                          \
  KERNEL(name##_16, , row(to, from, 16, add, false, clear))                                        \
  KERNEL(name##_plain, , row(to, from, bytes, add, false, clear))                                  \
  KERNEL(name##_wide, HC_WIDE, row(to, from, bytes, add, false, clear))                            \
  KERNEL(name##_negating, , row(to, from, bytes, add, true, clear))                                \
  static fold_kernel *const name[VARIANTS] = {name##_8, name##_16, name##_plain, name##_wide,      \
                                              name##_negating};
#define FAMILY(T)                                                                                  \
  KERNEL(T##_negate, , T##_row(to, from, bytes, false, true, false))                               \
  KERNELS(T##_take, T##_row, false, true)                                                          \
  KERNELS(T##_add, T##_row, true, false)                                                           \
  KERNELS(T##_absorb, T##_row, true, true)

FAMILY(f64)
FAMILY(f32)
KERNEL(any, , combine_row(to, from, bytes, act))

static fold_kernel *kernel_for(const action *act, int64_t row) {
  bool add = act->combiner, doubles = act->type == HC_F64 || act->type == HC_C128;
  if ((add && act->combiner->op != HC_SUM) ||
      (!doubles && act->type != HC_F32 && act->type != HC_C64))
    return any;
  if (!add && !act->clear) return !act->negate ? any : doubles ? f64_negate : f32_negate;
  int variant = act->negate             ? NEGATING
                : row == 8              ? OF_8_BYTES
                : row == 16             ? OF_16_BYTES
                : hc_has_wide_vectors() ? WIDE
                                        : PLAIN;
  if (!add) return (doubles ? f64_take : f32_take)[variant];
  if (!act->clear) return (doubles ? f64_add : f32_add)[variant];
  return (doubles ? f64_absorb : f32_absorb)[variant];
}

void hc_copy_run_negated(const hc_copy *copy, char *to, const char *from) {
  action act = {.type = copy->type, .negate = true, .size = hc_type_size(copy->type)};
  fold_kernel *kernel = kernel_for(&act, copy->row);
  hc_plane p = hc_first_plane(copy);
  do kernel(copy, to + p.to, &copy->to, (char *)from + p.from, &copy->from, &act);
  while (hc_next_plane(copy, &p));
}

static void fold_with_codec(const hc_copy *copy, char *to, char *from, const hc_combiner *combiner,
                            bool clear) {
  const hc_codec *codec = copy->codec;
  if (copy->to.slot == HC_SLOT_PACKED) {
    codec->accumulate(codec, to + copy->to.offset, combiner);
    return;
  }
  int64_t bytes = hc_copy_bytes(copy);
  char *packed = from + copy->from.offset;
  codec->pack(codec, packed);
  if (copy->negate) hc_negate(copy->type, packed, bytes / hc_type_size(copy->type));
  if (clear) codec->unpack(codec, copy->zeros);
}

void hc_copy_fold(const hc_copy *copy, char *to, char *from, const hc_combiner *combiner,
                  bool clear) {
  if (copy->codec) {
    fold_with_codec(copy, to, from, combiner, clear);
    return;
  }
  action act = {combiner, copy->type, copy->negate, clear, hc_type_size(copy->type)};
  fold_kernel *kernel = kernel_for(&act, copy->row);
  hc_plane p = hc_first_plane(copy);
  do kernel(copy, from + p.from, &copy->from, to + p.to, &copy->to, &act);
  while (hc_next_plane(copy, &p));
}

HC_INLINE void zero_row(char *to, char *from, int64_t bytes, const void *context) {
  (void)from, (void)context;
  memset(to, 0, bytes);
}

void hc_copy_zero(const hc_copy *copy, char *to) {
  if (copy->codec) {
    copy->codec->unpack(copy->codec, copy->zeros);
    return;
  }
  hc_plane p = hc_first_plane(copy);
  do hc_each_row(copy, to + p.to, &copy->to, to + p.to, &copy->to, zero_row, NULL);
  while (hc_next_plane(copy, &p));
}

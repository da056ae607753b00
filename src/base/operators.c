#include "base/operators.h"

#include "base/machine.h"

#include <math.h>
#include <string.h>

typedef void kernel_fn(const hc_combiner *, void *, const void *, void *, int64_t);

/* out may equal an operand but never overlaps one otherwise, which is all that `omp simd` asks. */
// NOLINTBEGIN(bugprone-macro-parentheses): T is a type
#define LOOP(name, attributes, T, expression)                                                      \
  attributes static void name(const hc_combiner *combiner, void *out, const void *left,            \
                              void *right, int64_t count) {                                        \
    (void)combiner;                                                                                \
    _Pragma("omp simd") for (int64_t i = 0; i < count; i++) {                                      \
      T a = ((const T *)left)[i], b = ((const T *)right)[i];                                       \
      ((T *)out)[i] = expression;                                                                  \
    }                                                                                              \
  }
// NOLINTEND(bugprone-macro-parentheses)
#define KERNEL(name, T, expression) LOOP(name, , T, expression)
#define KERNELS(name, T, expression)                                                               \
  LOOP(name, , T, expression) LOOP(name##_wide, HC_WIDE, T, expression)

/* Whether a comes before b in a minimum or maximum of floating-point numbers. */
#define BELOW(a, b) ((a) < (b) || isnan(a) || ((a) == (b) && signbit(a)))
#define ABOVE(a, b) ((a) > (b) || isnan(a) || ((a) == (b) && signbit(b)))

#define REAL(name, T)                                                                              \
  KERNELS(sum_##name, T, a + b)                                                                    \
  KERNEL(prod_##name, T, (a) * (b))                                                                \
  KERNELS(min_##name, T, BELOW(a, b) ? a : b)                                                      \
  KERNELS(max_##name, T, ABOVE(a, b) ? a : b)

#define COMPLEX(name, T)                                                                           \
  KERNELS(sum_##name, T, a + b)                                                                    \
  KERNEL(prod_##name, T, (a) * (b))

/* Only the order depends on the sign; all else is done unsigned, which wraps round. */
#define INTEGER(bits)                                                                              \
  KERNELS(sum_##bits, uint##bits##_t, a + b)                                                       \
  KERNEL(prod_##bits, uint##bits##_t, 1U * a * b)                                                  \
  KERNEL(land_##bits, uint##bits##_t, (a) && (b))                                                  \
  KERNEL(lor_##bits, uint##bits##_t, a || b)                                                       \
  KERNEL(lxor_##bits, uint##bits##_t, !a != !b)                                                    \
  KERNEL(band_##bits, uint##bits##_t, (a) & (b))                                                   \
  KERNEL(bor_##bits, uint##bits##_t, a | b)                                                        \
  KERNEL(bxor_##bits, uint##bits##_t, a ^ b)                                                       \
  KERNELS(min_i##bits, int##bits##_t, a < b ? a : b)                                               \
  KERNELS(max_i##bits, int##bits##_t, a > b ? a : b)                                               \
  KERNELS(min_u##bits, uint##bits##_t, a < b ? a : b)                                              \
  KERNELS(max_u##bits, uint##bits##_t, a > b ? a : b)

#define IS_NAN(x) isnan((double)(x).value)
#define TIED(a, b) ((a).value == (b).value || (IS_NAN(a) && IS_NAN(b)))
#define LOCATED(name, T)                                                                           \
  KERNEL(minloc_##name, T,                                                                         \
         (TIED(a, b) ? a.index <= b.index : IS_NAN(a) || a.value < b.value) ? a : b)               \
  KERNEL(maxloc_##name, T,                                                                         \
         (TIED(a, b) ? a.index <= b.index : IS_NAN(a) || a.value > b.value) ? a : b)

// clang-format off
REAL(f64, double) REAL(f32, float)
COMPLEX(c128, double _Complex) COMPLEX(c64, float _Complex)
INTEGER(8) INTEGER(16) INTEGER(32) INTEGER(64)
LOCATED(f64, hc_f64_loc) LOCATED(f32, hc_f32_loc) LOCATED(i32, hc_i32_loc) LOCATED(i64, hc_i64_loc)

#define BOTH(name) {name, name##_wide}
#define REAL_ROW(name)                                                                             \
  {[HC_SUM] = BOTH(sum_##name), [HC_PROD] = {prod_##name},                                         \
   [HC_MIN] = BOTH(min_##name), [HC_MAX] = BOTH(max_##name)}
#define COMPLEX_ROW(name) {[HC_SUM] = BOTH(sum_##name), [HC_PROD] = {prod_##name}}
#define INTEGER_ROW(sign, bits)                                                                    \
  {[HC_SUM] = BOTH(sum_##bits), [HC_SUM_EXACT] = BOTH(sum_##bits), [HC_PROD] = {prod_##bits},      \
   [HC_MIN] = BOTH(min_##sign##bits), [HC_MAX] = BOTH(max_##sign##bits),                           \
   [HC_LAND] = {land_##bits}, [HC_LOR] = {lor_##bits}, [HC_LXOR] = {lxor_##bits},                  \
   [HC_BAND] = {band_##bits}, [HC_BOR] = {bor_##bits}, [HC_BXOR] = {bxor_##bits}}
#define LOCATED_ROW(name) {[HC_MINLOC] = {minloc_##name}, [HC_MAXLOC] = {maxloc_##name}}

static const struct { kernel_fn *plain, *wide; } kernels[][HC_USER] = {
    [HC_F64] = REAL_ROW(f64),        [HC_F32] = REAL_ROW(f32),
    [HC_C128] = COMPLEX_ROW(c128),   [HC_C64] = COMPLEX_ROW(c64),
    [HC_I8] = INTEGER_ROW(i, 8),     [HC_U8] = INTEGER_ROW(u, 8),
    [HC_I16] = INTEGER_ROW(i, 16),   [HC_U16] = INTEGER_ROW(u, 16),
    [HC_I32] = INTEGER_ROW(i, 32),   [HC_U32] = INTEGER_ROW(u, 32),
    [HC_I64] = INTEGER_ROW(i, 64),   [HC_U64] = INTEGER_ROW(u, 64),
    [HC_F64_LOC] = LOCATED_ROW(f64), [HC_F32_LOC] = LOCATED_ROW(f32),
    [HC_I32_LOC] = LOCATED_ROW(i32), [HC_I64_LOC] = LOCATED_ROW(i64),
};
// clang-format on

static void call_user(const hc_combiner *combiner, void *out, const void *left, void *right,
                      int64_t count) {
  void *result = out == left ? right : out;
  if (result != right) memcpy(result, right, count * combiner->size);
  combiner->user.combine(left, result, count, combiner->user.context);
  if (result != out) memcpy(out, result, count * combiner->size);
}

const char *hc_op_name(hc_op op) {
  static const char *const names[] = {
      "HC_SUM",  "HC_MIN", "HC_MAX",  "HC_PROD",   "HC_LAND",   "HC_LOR",       "HC_LXOR",
      "HC_BAND", "HC_BOR", "HC_BXOR", "HC_MINLOC", "HC_MAXLOC", "HC_SUM_EXACT", "HC_USER"};
  return (unsigned)op <= HC_USER ? names[op] : "an unknown operator";
}

hc_status hc_combiner_init(hc_combiner *combiner, hc_type type, hc_op op, const hc_user_op *user) {
  *combiner = (hc_combiner){.type = type, .op = op};
  HC_TRY(hc_count_bytes(1, type, &combiner->size));
  HC_REQUIRE((unsigned)op <= HC_USER, "%d is not an operator", (int)op);
  if (op == HC_USER) {
    HC_REQUIRE(user && user->combine, "HC_USER needs a function in hc_opts.user_op");
    combiner->kernel = call_user;
    combiner->user = *user;
    return HC_OK;
  }
  HC_REQUIRE((size_t)type < sizeof kernels / sizeof *kernels && kernels[type][op].plain,
             "%s elements have no %s", hc_type_name(type), hc_op_name(op));
  bool wide = kernels[type][op].wide && hc_has_wide_vectors();
  combiner->kernel = wide ? kernels[type][op].wide : kernels[type][op].plain;
  return HC_OK;
}

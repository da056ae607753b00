#include "base/exact.h"

#include "base/integers.h"
#include "base/machine.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum {
  DIGIT_BITS = 32,
  LEAST_EXPONENT = DBL_MIN_EXP - DBL_MANT_DIG, /* the weight of bit 0 */
  MAX_LOAD = 1 << 29,
};

/* ---- The long accumulator ---- */

void hc_exact_settle(hc_exact *sum) {
  int64_t carry = 0;
  for (int i = 0; i < HC_EXACT_DIGITS - 1; i++) {
    carry += sum->digit[i];
    sum->digit[i] = (uint32_t)carry;
    carry >>= DIGIT_BITS;
  }
  sum->digit[HC_EXACT_DIGITS - 1] += carry;
  sum->load = sum->load != 0;
  sum->plus = sum->plus != 0;
  sum->minus = sum->minus != 0;
  sum->not_minus_zero = sum->not_minus_zero != 0;
}

static void add_load(hc_exact *sum, int64_t load) {
  sum->load += load;
  if (sum->load > MAX_LOAD) hc_exact_settle(sum);
}

/* The caller accounts for the load. */
HC_INLINE void add_term(hc_exact *sum, double term) {
  uint64_t bits;
  memcpy(&bits, &term, sizeof bits);
  unsigned exponent = bits >> 52 & 0x7ff;
  uint64_t mantissa = bits & ((UINT64_C(1) << 52) - 1);
  int64_t sign = (int64_t)bits >> 63 | 1;
  if (exponent == 0x7ff) {
    sum->plus |= mantissa || sign > 0;
    sum->minus |= mantissa || sign < 0;
    return;
  }
  sum->not_minus_zero |= bits != UINT64_C(1) << 63;
  mantissa |= (uint64_t)(exponent != 0) << 52;
  unsigned position = exponent - (exponent != 0), shift = position % DIGIT_BITS;
  int64_t *digit = sum->digit + position / DIGIT_BITS;
  uint64_t upper = mantissa >> (DIGIT_BITS - shift);
  digit[0] += sign * (uint32_t)(mantissa << shift);
  digit[1] += sign * (uint32_t)upper;
  digit[2] += sign * (int64_t)(upper >> DIGIT_BITS);
}

void hc_exact_add(hc_exact *sum, double term) {
  add_load(sum, 1);
  add_term(sum, term);
}

void hc_exact_merge(hc_exact *sum, const hc_exact *other) {
  for (int i = 0; i < HC_EXACT_DIGITS; i++) sum->digit[i] += other->digit[i];
  sum->plus |= other->plus;
  sum->minus |= other->minus;
  sum->not_minus_zero |= other->not_minus_zero;
  add_load(sum, other->load);
}

void hc_exact_add_f64(hc_exact *sum, const double *terms, int64_t count, int64_t stride) {
  for (int64_t i = 0; i < count; i++) hc_exact_add(sum, terms[i * stride]);
}

void hc_exact_add_f32(hc_exact *sum, const float *terms, int64_t count, int64_t stride) {
  for (int64_t i = 0; i < count; i++) hc_exact_add(sum, terms[i * stride]);
}

/* ---- Rounding ---- */

/* The 64 bits from that position up, of a settled sum that is not negative. */
static uint64_t bits_from(const hc_exact *sum, int position) {
  uint64_t bits = 0;
  int first = position / DIGIT_BITS, shift = position % DIGIT_BITS;
  for (int i = first; i < first + 3 && i < HC_EXACT_DIGITS; i++) {
    int at = (i - first) * DIGIT_BITS - shift;
    if (at < 0) bits |= (uint64_t)sum->digit[i] >> -at;
    else if (at < 64) bits |= (uint64_t)sum->digit[i] << at;
  }
  return bits;
}

static bool any_bit_below(const hc_exact *sum, int position) {
  int64_t bits = sum->digit[position / DIGIT_BITS] & ((INT64_C(1) << position % DIGIT_BITS) - 1);
  for (int i = 0; i < position / DIGIT_BITS; i++) bits |= sum->digit[i];
  return bits != 0;
}

/* To `precision` bits, of which none weighs less than 2^least. */
static double round_to(const hc_exact *exact, int precision, int least) {
  if (exact->plus || exact->minus) return !exact->minus ? INFINITY : !exact->plus ? -INFINITY : NAN;
  hc_exact sum = *exact;
  hc_exact_settle(&sum);
  bool negative = sum.digit[HC_EXACT_DIGITS - 1] < 0;
  if (negative) {
    for (int i = 0; i < HC_EXACT_DIGITS; i++) sum.digit[i] = -sum.digit[i];
    hc_exact_settle(&sum);
  }
  int top = HC_EXACT_DIGITS - 1;
  while (top >= 0 && !sum.digit[top]) top--;
  if (top < 0) return sum.load && !sum.not_minus_zero ? -0.0 : 0.0;

  int length = top * DIGIT_BITS + 64 - __builtin_clzll(sum.digit[top]);
  int last = hc_max(length - precision, least - LEAST_EXPONENT);
  uint64_t mantissa = bits_from(&sum, last);
  if (last > 0 && bits_from(&sum, last - 1) & 1)
    mantissa += mantissa & 1 || any_bit_below(&sum, last - 1);
  double size = ldexp((double)mantissa, last + LEAST_EXPONENT);
  return negative ? -size : size;
}

double hc_exact_f64(const hc_exact *sum) { return round_to(sum, DBL_MANT_DIG, LEAST_EXPONENT); }

float hc_exact_f32(const hc_exact *sum) {
  return (float)round_to(sum, FLT_MANT_DIG, FLT_MIN_EXP - FLT_MANT_DIG);
}

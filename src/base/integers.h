/* Integer arithmetic that every layer needs. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* No array or message is larger, so sums of a few sizes cannot overflow. */
#define HC_MAX_BYTES (INT64_C(1) << 56)

static inline int64_t hc_min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t hc_max(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t hc_ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
static inline int64_t hc_round_up(int64_t a, int64_t step) { return hc_ceil_div(a, step) * step; }
/* -1, 0 or 1, for qsort. */
static inline int hc_compare(int64_t a, int64_t b) { return (a > b) - (a < b); }

/* Folds a value into a digest by which ranks compare what they were given. */
static inline uint64_t hc_mix(uint64_t digest, uint64_t value) {
  digest = (digest + value + 1) * UINT64_C(0x9e3779b97f4a7c15);
  return digest ^ digest >> 29;
}

static inline uint64_t hc_mix_text(uint64_t digest, const char *text) {
  while (text && *text) digest = hc_mix(digest, (unsigned char)*text++);
  return hc_mix(digest, 0);
}

/* Its sender adds this and its receiver subtracts it, so the sum over all ranks is 0 if they agree.
 */
static inline uint64_t hc_message_digest(int from, int to, int64_t size) {
  return hc_mix(hc_mix(hc_mix(0, from), to), size);
}

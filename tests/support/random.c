#include "harness.h"

/* SplitMix64. */
uint64_t random_bits(uint64_t *state) {
  uint64_t z = *state += UINT64_C(0x9e3779b97f4a7c15);
  z = (z ^ z >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
  z = (z ^ z >> 27) * UINT64_C(0x94d049bb133111eb);
  return z ^ z >> 31;
}

int64_t random_in(uint64_t *state, int64_t lo, int64_t hi) {
  return lo + (int64_t)(random_bits(state) % (uint64_t)(hi - lo + 1));
}

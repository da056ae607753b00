/* Element types. */
#include "base/integers.h"
#include "base/operators.h"

#include <inttypes.h>

static const struct {
  const char *name;
  int size;
  bool is_signed;
} types[] = {
    [HC_F64] = {"f64", 8, true},
    [HC_F32] = {"f32", 4, true},
    [HC_I32] = {"i32", 4, true},
    [HC_I64] = {"i64", 8, true},
    [HC_U8] = {"u8", 1, false},
    [HC_I8] = {"i8", 1, true},
    [HC_I16] = {"i16", 2, true},
    [HC_U16] = {"u16", 2, false},
    [HC_U32] = {"u32", 4, false},
    [HC_U64] = {"u64", 8, false},
    [HC_C64] = {"c64", 8, true},
    [HC_C128] = {"c128", 16, true},
    [HC_F64_LOC] = {"f64_loc", 16, false},
    [HC_F32_LOC] = {"f32_loc", 8, false},
    [HC_I32_LOC] = {"i32_loc", 8, false},
    [HC_I64_LOC] = {"i64_loc", 16, false},
};

static bool is_listed(hc_type type) { return (unsigned)type < sizeof types / sizeof *types; }
static bool is_opaque(hc_type type) { return (int)type > HC_OPAQUE_BASE; }

int64_t hc_type_size(hc_type type) {
  return is_listed(type) ? types[type].size : is_opaque(type) ? (int)type - HC_OPAQUE_BASE : 0;
}

const char *hc_type_name(hc_type type) {
  return is_listed(type) ? types[type].name : is_opaque(type) ? "opaque" : "unknown";
}

bool hc_type_is_signed(hc_type type) { return is_listed(type) && types[type].is_signed; }

hc_status hc_count_bytes(int64_t count, hc_type type, int64_t *bytes) {
  int64_t size = hc_type_size(type);
  HC_REQUIRE(size, "%d is not an element type", (int)type);
  HC_REQUIRE(count >= 0, "the count is negative: %" PRId64, count);
  HC_REQUIRE(!__builtin_mul_overflow(count, size, bytes) && *bytes <= HC_MAX_BYTES,
             "%" PRId64 " elements of %" PRId64 " bytes are more than the limit of 2^56 bytes",
             count, size);
  return HC_OK;
}

#define NEGATE(T, n)                                                                               \
  for (int64_t i = 0; i < (n); i++) ((T *)data)[i] = (T)(-((T *)data)[i])

/* Integers go through their unsigned twins, so that the least value wraps round. */
void hc_negate(hc_type type, void *data, int64_t count) {
  switch (type) {
  case HC_F64:
  case HC_C128: NEGATE(double, type == HC_F64 ? count : 2 * count); break;
  case HC_F32:
  case HC_C64: NEGATE(float, type == HC_F32 ? count : 2 * count); break;
  case HC_I8: NEGATE(uint8_t, count); break;
  case HC_I16: NEGATE(uint16_t, count); break;
  case HC_I32: NEGATE(uint32_t, count); break;
  case HC_I64: NEGATE(uint64_t, count); break;
  default: break;
  }
}

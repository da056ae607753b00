/* Operators on arrays of elements. */
#pragma once

#include "base/status.h"

/* An operator bound to a type. */
typedef struct hc_combiner {
  void (*kernel)(const struct hc_combiner *, void *out, const void *left, void *right,
                 int64_t count);
  hc_type type;
  hc_op op;
  int64_t size; /* of an element */
  hc_user_op user;
} hc_combiner;

/* Fails if the type lacks the operator. HC_SUM_EXACT is a method and not a kernel, so it is taken
 * only for integers, where it is HC_SUM. user matters only to HC_USER. */
HC_EXPORT hc_status hc_combiner_init(hc_combiner *combiner, hc_type type, hc_op op,
                                     const hc_user_op *user);

/* out[i] = left[i] (op) right[i]. out may be either operand; if it is left, and only then, right
 * may be overwritten. */
static inline void hc_combine(const hc_combiner *combiner, void *out, const void *left,
                              const void *right, int64_t count) {
  combiner->kernel(combiner, out, left, (void *)right, count);
}

/* Whether hc_negate takes the type: signed integers, floating point and complex. */
bool hc_type_is_signed(hc_type type);
void hc_negate(hc_type type, void *data, int64_t count);

/* The bytes in count elements. Fails on an unknown type, or a negative or absurd count. */
HC_EXPORT hc_status hc_count_bytes(int64_t count, hc_type type, int64_t *bytes);

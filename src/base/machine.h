/* What the library assumes about processors. */
#pragma once

#include <stdbool.h>

enum { HC_CACHE_LINE = 64, HC_HUGE_PAGE = 2 << 20 };

#define HC_INLINE static inline __attribute__((always_inline))

/* A kernel is an HC_INLINE body with two thin callers, of which one is marked HC_WIDE and is chosen
 * at run time if hc_has_wide_vectors(). */
#ifdef __x86_64__
#define HC_WIDE __attribute__((target("avx2")))
static inline bool hc_has_wide_vectors(void) { return __builtin_cpu_supports("avx2"); }
#else
#define HC_WIDE
static inline bool hc_has_wide_vectors(void) { return false; }
#endif

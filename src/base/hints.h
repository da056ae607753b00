/* Hints as numbers: they are parsed once, when they are set. */
#pragma once

#include "base/alloc.h"

typedef enum {
  HC_HINT_SHARED_MEMORY,
  HC_HINT_DIRECT_COPY,
  HC_HINT_RANKS_PER_NODE,
  HC_HINT_ENGINE,
  HC_HINT_NATIVE,
  HC_HINT_GPU_AWARE_MPI,
  HC_HINT_TIMEOUT,
  HC_HINT_WATCHDOG,
  HC_HINT_CHECK,
  HC_HINT_POISON,
  HC_HINT_TIMERS,
  HC_HINT_TRACE,
  HC_HINT_BATCH_ORDER,
  HC_HINT_BATCH_SEND,
  HC_HINT_BATCH_HOLD,
  HC_HINT_BATCH_WAIT,
  HC_HINT_BATCH_BARRIER,
  HC_HINT_BATCH_COMBINE,
  HC_HINT_COUNT
} hc_hint;

/* The values of a switch. Any other choice is its position in the list of values in hints.c. */
enum { HC_OFF, HC_ON, HC_AUTO };

typedef struct {
  double value[HC_HINT_COUNT];
} hc_hints;

enum { HC_ENGINE_MESSAGES, HC_ENGINE_NEIGHBOURHOOD };

/* What the hint `poison` writes: all ones is a NaN in every floating-point type. */
enum { HC_POISON = 0xff };

/* A hint for MPI. The value lies in the key's allocation. */
typedef struct {
  char *key, *value;
} hc_mpi_hint;

struct hc_info {
  hc_hints hints;
  uint64_t given; /* a bit for each hc_hint */
  HC_LIST(hc_mpi_hint) mpi;
};

/* The defaults, overridden by HALOCLINE_INFO and then by info, which may be NULL. */
HC_EXPORT hc_status hc_info_resolve(const hc_info *info, hc_info **out);

/* Overrides hints by those given in info, which may be NULL. */
static inline void hc_hints_apply(hc_hints *hints, const hc_info *info) {
  for (int i = 0; info && i < HC_HINT_COUNT; i++)
    if (info->given >> i & 1) hints->value[i] = info->hints.value[i];
}

/* One hint, as a call with this info sees it. */
static inline double hc_hint_of(const hc_hints *hints, const hc_info *info, hc_hint hint) {
  return (info && info->given >> hint & 1 ? &info->hints : hints)->value[hint];
}

/* Whether all ranks must give this hint the same value, since it shapes what they exchange. */
bool hc_hint_is_collective(hc_hint hint);

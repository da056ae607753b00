/* Heap memory, growing lists and reference counts. All of it is given back with free(). */
#pragma once

#include "base/status.h"

#include <stdatomic.h>
#include <stdlib.h>

/* count zeroed items. NULL only on failure, with the message set for HC_ERR_MEMORY. */
HC_EXPORT __attribute__((malloc)) void *hc_alloc(int64_t count, size_t size);
/* As hc_alloc, filled from items. */
HC_EXPORT __attribute__((malloc)) void *hc_duplicate(const void *items, int64_t count, size_t size);
/* Bulk data: not zeroed, aligned to cache lines, and on huge pages if it is large. */
HC_EXPORT __attribute__((malloc)) void *hc_alloc_buffer(int64_t bytes);

/* Sets a pointer to count zeroed items, and gives a status. */
#define HC_ALLOC(pointer, count)                                                                   \
  (((pointer) = hc_alloc((count), sizeof *(pointer))) ? HC_OK : HC_ERR_MEMORY)

/* A growing array. All zero is the empty list. */
#define HC_LIST(type)                                                                              \
  struct {                                                                                         \
    type *items; /* NOLINT(bugprone-macro-parentheses): a type */                                  \
    int64_t count, capacity;                                                                       \
  }

/* Grows items to hold `wanted`; on failure returns them as they are and leaves the capacity. */
HC_EXPORT void *hc_grow(void *items, int64_t *capacity, int64_t wanted, size_t size);

/* Makes room for `wanted` items in all, and gives a status. */
#define HC_RESERVE(list, wanted)                                                                   \
  ((wanted) <= (list)->capacity || ((list)->items = hc_grow((list)->items, &(list)->capacity,      \
                                                            (wanted), sizeof *(list)->items),      \
                                    (wanted) <= (list)->capacity)                                  \
       ? HC_OK                                                                                     \
       : HC_ERR_MEMORY)

/* Appends a value, and gives a status. */
#define HC_PUSH(list, ...)                                                                         \
  (HC_RESERVE(list, (list)->count + 1) == HC_OK                                                    \
       ? ((list)->items[(list)->count] = (__VA_ARGS__), (list)->count++, HC_OK)                    \
       : HC_ERR_MEMORY)

/* References besides the first, so that a zeroed object has one owner. */
typedef atomic_int hc_refs;

static inline void hc_ref(hc_refs *refs) {
  atomic_fetch_add_explicit(refs, 1, memory_order_relaxed);
}

/* Whether that was the last reference. */
static inline bool hc_unref(hc_refs *refs) {
  return atomic_fetch_sub_explicit(refs, 1, memory_order_acq_rel) == 0;
}

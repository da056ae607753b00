/* Stands in front of the C library's allocator, to count a thread's calls and to fail one. */
#pragma once

#include <dlfcn.h>
#include <errno.h>
#include <stdint.h>
#include <stdlib.h>

static _Thread_local int64_t allocations, failing_at;

/* The sanitisers allocate before they are ready to check anything. */
#define UNCHECKED __attribute__((no_sanitize("address", "thread", "undefined")))

#define ALLOCATOR(type, name, parameters, arguments, failure)                                      \
  UNCHECKED type name parameters {                                                                 \
    static __typeof__(name) *_Atomic real;                                                         \
    if (!real) real = (__typeof__(name) *)dlsym(RTLD_NEXT, #name);                                 \
    return ++allocations == failing_at ? (failure) : real arguments;                               \
  }

// clang-format off
ALLOCATOR(void *, malloc, (size_t size), (size), NULL)
ALLOCATOR(void *, calloc, (size_t count, size_t size), (count, size), NULL)
ALLOCATOR(void *, realloc, (void *old, size_t size), (old, size), NULL)
ALLOCATOR(int, posix_memalign, (void **out, size_t unit, size_t size), (out, unit, size), ENOMEM)
// clang-format on

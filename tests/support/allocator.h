/* Stands in front of the C library's allocator, to count calls, to fail one, and to keep track of
 * the blocks that Halocline holds. One source of a program includes it. */
#pragma once

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* This thread's calls so far, and the number of the one that is to fail. */
static _Thread_local int64_t allocations, failing_at;
/* If positive, counts down the calls of all threads, and the one that reaches 0 fails. */
static _Atomic int64_t failing_after;
/* Blocks that have not been freed, once watch_only_halocline() has been called. */
static _Atomic int64_t blocks_held;

/* The sanitisers allocate before they are ready to check anything. */
#define UNCHECKED __attribute__((no_sanitize("address", "thread", "undefined")))

enum { MOST_CODE_RANGES = 16, HELD_BUCKETS = 1 << 14, HELD_PER_BUCKET = 32 };

static struct { uintptr_t start, bytes; } code_ranges[MOST_CODE_RANGES];
static int ncode_ranges;
static void *_Atomic held[HELD_BUCKETS][HELD_PER_BUCKET];

static inline int note_code(struct dl_phdr_info *object, size_t size, void *unused) {
  (void)size, (void)unused;
  const char *file = strrchr(object->dlpi_name, '/');
  for (int i = 0; file && strstr(file, "libhalocline") && i < object->dlpi_phnum; i++) {
    if (object->dlpi_phdr[i].p_type != PT_LOAD || !(object->dlpi_phdr[i].p_flags & PF_X)) continue;
    if (ncode_ranges == MOST_CODE_RANGES) abort();
    code_ranges[ncode_ranges].start = object->dlpi_addr + object->dlpi_phdr[i].p_vaddr;
    code_ranges[ncode_ranges++].bytes = object->dlpi_phdr[i].p_memsz;
  }
  return 0;
}

/* From now on the calls of MPI, HDF5, the C library and the test itself pass unseen. Call it once,
 * before any thread starts. */
static inline void watch_only_halocline(void) {
  dl_iterate_phdr(note_code, NULL);
  if (!ncode_ranges) abort();
}

UNCHECKED static bool is_watched(const void *caller) {
  for (int i = 0; i < ncode_ranges; i++)
    if ((uintptr_t)caller - code_ranges[i].start < code_ranges[i].bytes) return true;
  return !ncode_ranges;
}

/* Relaxed, like all here, so that ThreadSanitizer sees no order that the library lacks. */
#define RELAXED_ADD(counter, step) atomic_fetch_add_explicit(counter, step, memory_order_relaxed)

UNCHECKED static bool must_fail(const void *caller) {
  if (!is_watched(caller)) return false;
  if (++allocations == failing_at) return true;
  return atomic_load_explicit(&failing_after, memory_order_relaxed) > 0 &&
         RELAXED_ADD(&failing_after, -1) == 1;
}

UNCHECKED static bool replace_held(const void *block, void *old, void *new) {
  void *_Atomic *bucket =
      held[((uintptr_t)block * UINT64_C(0x9e3779b97f4a7c15) >> 40) % HELD_BUCKETS];
  for (int i = 0; i < HELD_PER_BUCKET; i++) {
    void *seen = atomic_load_explicit(&bucket[i], memory_order_relaxed);
    if (seen == old && atomic_compare_exchange_strong_explicit(
                           &bucket[i], &seen, new, memory_order_relaxed, memory_order_relaxed))
      return true;
  }
  return false;
}

UNCHECKED static void *hold(void *block, const void *caller) {
  if (!block || !ncode_ranges || !is_watched(caller)) return block;
  if (!replace_held(block, NULL, block)) abort();
  RELAXED_ADD(&blocks_held, 1);
  return block;
}

UNCHECKED static void let_go(void *block) {
  if (block && ncode_ranges && replace_held(block, block, NULL)) RELAXED_ADD(&blocks_held, -1);
}

#define CALLER __builtin_return_address(0)
#define FIND_REAL(name)                                                                            \
  static __typeof__(name) *_Atomic found;                                                          \
  __typeof__(name) *real = atomic_load_explicit(&found, memory_order_relaxed);                     \
  if (!real) found = real = (__typeof__(name) *)dlsym(RTLD_NEXT, #name)

UNCHECKED void *malloc(size_t size) {
  FIND_REAL(malloc);
  return must_fail(CALLER) ? NULL : hold(real(size), CALLER);
}

UNCHECKED void *calloc(size_t count, size_t size) {
  FIND_REAL(calloc);
  return must_fail(CALLER) ? NULL : hold(real(count, size), CALLER);
}

UNCHECKED void *realloc(void *old, size_t size) {
  FIND_REAL(realloc);
  if (must_fail(CALLER)) return NULL;
  let_go(old);
  return hold(real(old, size), CALLER);
}

UNCHECKED int posix_memalign(void **out, size_t unit, size_t size) {
  FIND_REAL(posix_memalign);
  int error = must_fail(CALLER) ? ENOMEM : real(out, unit, size);
  if (!error) hold(*out, CALLER);
  return error;
}

UNCHECKED void free(void *block) {
  static void (*_Atomic found)(void *);
  static _Thread_local volatile bool finding; /* dlsym frees its last error's text */
  if (finding) return;
  void (*real)(void *) = atomic_load_explicit(&found, memory_order_relaxed);
  if (!real) {
    finding = true;
    found = real = (void (*)(void *))dlsym(RTLD_NEXT, "free");
    finding = false;
  }
  let_go(block);
  real(block);
}

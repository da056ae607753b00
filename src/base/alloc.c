#include "base/alloc.h"

#include "base/integers.h"
#include "base/machine.h"

#include <string.h>
#include <sys/mman.h>

static void *no_room(int64_t count, size_t size) {
  hc_set_error("out of memory for %.0f bytes", (double)count * (double)size);
  return NULL;
}

static bool is_sane(int64_t count, size_t size) {
  int64_t bytes;
  return count >= 0 && !__builtin_mul_overflow(count, size, &bytes) && bytes <= HC_MAX_BYTES;
}

void *hc_alloc(int64_t count, size_t size) {
  void *items = is_sane(count, size) ? calloc(1, hc_max(count * size, 1)) : NULL;
  return items ? items : no_room(count, size);
}

void *hc_duplicate(const void *items, int64_t count, size_t size) {
  void *copy = hc_alloc(count, size);
  if (copy && count) memcpy(copy, items, count * size);
  return copy;
}

void *hc_alloc_buffer(int64_t bytes) {
  bool huge = bytes >= HC_HUGE_PAGE;
  void *buffer;
  if (!is_sane(bytes, 1) ||
      posix_memalign(&buffer, huge ? HC_HUGE_PAGE : HC_CACHE_LINE, hc_max(bytes, 1)))
    return no_room(bytes, 1);
  if (huge) madvise(buffer, bytes, MADV_HUGEPAGE);
  return buffer;
}

void *hc_grow(void *items, int64_t *capacity, int64_t wanted, size_t size) {
  int64_t count = hc_max(wanted, hc_max(2 * *capacity, 2));
  void *grown = is_sane(count, size) ? realloc(items, count * size) : NULL;
  if (!grown) {
    no_room(count, size);
    return items;
  }
  *capacity = count;
  return grown;
}

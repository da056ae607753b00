#include "slabs.h"

#include "base/machine.h"
#include "files.h"

#include <errno.h>
#include <fcntl.h>
#include <isa-l/crc.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>

#ifndef MADV_POPULATE_READ /* Linux 5.14 */
#define MADV_POPULATE_READ 22
#endif

enum { SLAB_BYTES = 512 << 10, WINDOW_BYTES = 16 << 20, WRITEBACK_BYTES = 8 << 20 };

static int64_t count_points(const hc_topo *topo, const hc_field_spec *field, int block) {
  return hc_dataset_bytes(topo, field, block) / hc_point_bytes(field);
}

int64_t hc_slab_capacity(const hc_topo *topo, const hc_field_spec *field) {
  int64_t largest = 0;
  for (int b = 0; b < topo->nblocks; b++)
    largest = hc_max(largest, hc_dataset_bytes(topo, field, b));
  return hc_min(largest, hc_max(SLAB_BYTES, hc_point_bytes(field)) + HC_HUGE_PAGE);
}

void hc_shares_deal(const hc_topo *topo, const hc_field_spec *field, int nranks, hc_share *shares) {
  int64_t total = 0;
  for (int b = 0; b < topo->nblocks; b++) total += count_points(topo, field, b);
  hc_share next = {0};
  for (int r = 0; r < nranks; r++) {
    next.left = total / nranks + (r < total % nranks);
    shares[r] = next;
    next.at += next.left;
    while (next.block < topo->nblocks && next.at >= count_points(topo, field, next.block))
      next.at -= count_points(topo, field, next.block++);
  }
}

bool hc_share_next(const hc_topo *topo, const hc_field_spec *field, hc_share *share,
                   hc_slab *slab) {
  if (!share->left) return false;
  int64_t size = hc_point_bytes(field), most = hc_min(share->left, hc_max(SLAB_BYTES / size, 1));
  hc_box whole = hc_dataset_box(topo, field, share->block);
  *slab = (hc_slab){.block = share->block, .at = share->at * size};
  /* An axis can have more than one layer only if the slab spans all those before it. */
  int64_t points = 1, stride = 1;
  for (int a = 0; a < topo->ndim; stride *= whole.hi[a++]) {
    int64_t lo = share->at / stride % whole.hi[a];
    int64_t layers = points == stride ? hc_min(most / stride, whole.hi[a] - lo) : 1;
    slab->box.lo[a] = lo, slab->box.hi[a] = lo + layers;
    points *= layers;
  }
  slab->bytes = points * size;
  share->left -= points, share->at += points;
  if (share->at == stride) share->block++, share->at = 0;
  slab->last = !share->left || !share->at;
  return true;
}

/* A CRC is linear, so each slab adds its own, carried past the bytes that follow it. */
void hc_slab_add_crc(hc_slab_file *file, const hc_slab *slab) {
  int64_t after = hc_dataset_bytes(file->topo, file->field, slab->block) - slab->at - slab->bytes;
  file->crcs[slab->block] ^=
      crc32_combine(crc32_gzip_refl(0, (const unsigned char *)file->data, slab->bytes), 0, after);
}

/* Writes end at multiples of a huge page where they can, which suits the kernel's cache and a file
 * system's stripes. What lies beyond waits in the buffer, in front of the next slab. */
void hc_slab_write(hc_slab_file *file, const hc_slab *slab) {
  int64_t end = file->datasets[slab->block].offset + slab->at + slab->bytes;
  int64_t start = end - slab->bytes - (file->data - file->buffer);
  int64_t stop = slab->last ? end : end / HC_HUGE_PAGE * HC_HUGE_PAGE;
  file->data = file->buffer + (end - hc_max(start, stop));
  if (stop <= start || file->error) return;
  if (hc_write_at(file->fd, file->buffer, stop - start, start)) file->error = errno;
  memmove(file->buffer, file->buffer + (stop - start), end - stop);
  /* The disk starts on each stretch as it is finished, and not only at the final flush. */
  int64_t finished = stop / WRITEBACK_BYTES * WRITEBACK_BYTES;
  if (finished > start)
    sync_file_range(file->fd, finished - WRITEBACK_BYTES, WRITEBACK_BYTES, SYNC_FILE_RANGE_WRITE);
}

void hc_slab_unmap(hc_slab_file *file) {
  if (file->window.base) munmap(file->window.base, file->window.end - file->window.start);
  file->window.base = NULL, file->window.start = file->window.end = 0;
}

/* Mapping saves a copy, which pays for verifying a file before reading it. The pages are fetched
 * here, where a bad disk or a short file is an error and not a signal. */
static void map_window(hc_slab_file *file, const hc_slab *slab, int64_t offset) {
  hc_slab_unmap(file);
  int64_t rest = hc_dataset_bytes(file->topo, file->field, slab->block) - slab->at;
  int64_t start = offset - offset % (rest < WINDOW_BYTES ? sysconf(_SC_PAGESIZE) : HC_HUGE_PAGE);
  int64_t end = offset + hc_max(slab->bytes, hc_min(rest, WINDOW_BYTES));
  file->window.start = start, file->window.end = end;
  if (end - start < SLAB_BYTES) return;
  char *base = mmap(NULL, end - start, PROT_READ, MAP_SHARED, file->fd, start);
  if (base == MAP_FAILED) return;
  madvise(base, end - start, MADV_SEQUENTIAL);
  madvise(base, end - start, MADV_HUGEPAGE); /* which also reads ahead in large pieces */
  if (madvise(base, end - start, MADV_POPULATE_READ) == 0) file->window.base = base;
  else munmap(base, end - start);
}

void hc_slab_read(hc_slab_file *file, const hc_slab *slab) {
  file->data = file->buffer;
  if (file->error) return;
  int64_t offset = file->datasets[slab->block].offset + slab->at;
  if (offset < file->window.start || offset + slab->bytes > file->window.end)
    map_window(file, slab, offset);
  if (file->window.base) file->data = file->window.base + (offset - file->window.start);
  else if (hc_read_at(file->fd, file->data, slab->bytes, offset)) file->error = errno;
}

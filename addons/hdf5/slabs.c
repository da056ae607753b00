#include "slabs.h"

#include "files.h"

#include <errno.h>
#include <fcntl.h>
#include <libdeflate.h>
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
  return hc_max(hc_min(largest, SLAB_BYTES), hc_point_bytes(field));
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
  return true;
}

/* A CRC is linear, so each slab adds its own, carried past the bytes that follow it. */
void hc_slab_add_crc(hc_slab_file *file, const hc_slab *slab) {
  int64_t after = hc_dataset_bytes(file->topo, file->field, slab->block) - slab->at - slab->bytes;
  file->crcs[slab->block] ^= crc32_combine(libdeflate_crc32(0, file->data, slab->bytes), 0, after);
}

void hc_slab_write(hc_slab_file *file, const hc_slab *slab) {
  if (file->error) return;
  int64_t offset = file->datasets[slab->block].offset + slab->at;
  if (hc_write_at(file->fd, file->data, slab->bytes, offset)) file->error = errno;
  /* The disk starts on each stretch as it is finished, and not only at the final flush. */
  int64_t finished = (offset + slab->bytes) / WRITEBACK_BYTES * WRITEBACK_BYTES;
  if (finished > offset)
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
  int64_t start = offset - offset % sysconf(_SC_PAGESIZE);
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

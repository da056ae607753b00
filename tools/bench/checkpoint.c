/* Checkpoints beside plain writes and reads of the same bytes, with the same flush and rename. The
 * files go into the current folder, and HALOCLINE_BENCH_MIB sets their size. */
#include "frame.h"

#include "base/integers.h"

#include <fcntl.h>
#include <halocline/hdf5.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { SIDE = 256, DEFAULT_MIB = 128, QUICK_MIB = 2, MOST_EXTRA_KIB = 128 << 10 };

typedef struct {
  bench *b;
  char checkpoint[64], plain[64], temporary[64];
  hc_field *field;
  char *array; /* as many bytes as this rank's share of the field */
  int64_t bytes;
  long resident_kib; /* before a method's turn */
} files;

static void must(bool done) {
  if (!done) HC_CHECK(hc_fail(HC_ERR_IO, "the benchmark's files in this folder: %m"));
}

static void flush_and_close(int fd) { must(fd >= 0 && fsync(fd) == 0 && close(fd) == 0); }

static void move_plain(const files *f, int fd, bool writing) {
  for (int64_t done = 0, moved, at = f->b->rank * f->bytes; done < f->bytes; done += moved) {
    moved = writing ? pwrite(fd, f->array + done, f->bytes - done, at + done)
                    : pread(fd, f->array + done, f->bytes - done, at + done);
    must(moved > 0);
  }
}

static void write_plain(void *state) {
  const files *f = state;
  int fd = open(f->temporary, O_WRONLY | O_CREAT, 0666);
  move_plain(f, fd, true);
  flush_and_close(fd);
  MPI_Barrier(MPI_COMM_WORLD);
  if (f->b->rank != 0) return;
  must(rename(f->temporary, f->plain) == 0);
  flush_and_close(open(".", O_RDONLY));
}

static void read_plain(void *state) {
  const files *f = state;
  int fd = open(f->plain, O_RDONLY);
  move_plain(f, fd, false);
  close(fd);
}

static void write_checkpoint(void *state) {
  files *f = state;
  HC_CHECK(hc_checkpoint_write(f->checkpoint, &(hc_checkpoint_spec){1, &f->field, .no_xdmf = true},
                               NULL));
}

static void read_checkpoint(void *state) {
  files *f = state;
  HC_CHECK(hc_checkpoint_read(f->checkpoint, &(hc_checkpoint_spec){1, &f->field}, NULL));
}

static void evict_from_cache(void *state) {
  const files *f = state;
  for (int i = 0; i < 2; i++) {
    int fd = open(i ? f->plain : f->checkpoint, O_RDONLY);
    must(fd >= 0 && posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED) == 0 && close(fd) == 0);
  }
}

/* Sets each cell to its number times `factor`, and says whether it held its number before. */
static bool renumber(const files *f, double factor) {
  hc_view view = hc_field_view(f->field, 0);
  hc_box box = hc_field_points(f->field, 0);
  bool right = true;
  for (int64_t k = box.lo[2]; k < box.hi[2]; k++)
    for (int64_t j = box.lo[1]; j < box.hi[1]; j++) {
      double *row = (double *)view.data + (k - view.box.lo[2]) * view.stride[2] +
                    (j - view.box.lo[1]) * view.stride[1];
      for (int64_t i = box.lo[0]; i < box.hi[0]; i++) {
        double number = (double)((k * SIDE + j) * SIDE + i), *cell = row + i - view.box.lo[0];
        right &= *cell == number, *cell = factor * number;
      }
    }
  return right;
}

static long peak_kib(void) {
  FILE *status = fopen("/proc/self/status", "r");
  long kib = 0;
  for (char line[256]; status && fgets(line, sizeof line, status);)
    if (!strncmp(line, "VmHWM:", 6)) kib = strtol(line + 6, NULL, 10);
  if (status) fclose(status);
  return kib;
}

static void forget_peak(void *state) {
  FILE *refs = fopen("/proc/self/clear_refs", "w");
  if (refs) fputs("5", refs), fclose(refs);
  ((files *)state)->resident_kib = peak_kib();
}

static bool check(void *state) {
  const files *f = state;
  return renumber(f, 1) && peak_kib() - f->resident_kib <= MOST_EXTRA_KIB;
}

static void make_data(files *f, int64_t mib, int axis) {
  hc_block block = {.cells = {SIDE, SIDE, hc_max(2 * mib, f->b->size)}};
  hc_decomp_spec cuts = {f->b->size, {1, 1, 1}};
  cuts.cuts[axis] = f->b->size;
  hc_topo *topo;
  hc_decomp *decomp;
  hc_grid *grid;
  HC_CHECK(hc_topo_new(&(hc_topo_spec){3, 1, 0, &block}, &topo));
  HC_CHECK(hc_decomp_new(topo, &cuts, &decomp));
  HC_CHECK(hc_grid_new(f->b->comm, decomp, &grid));
  HC_CHECK(hc_field_new(grid, &(hc_field_spec){"u", .ghost = 2}, &f->field));
  hc_grid_release(grid), hc_decomp_release(decomp), hc_topo_release(topo);
  f->bytes = block.cells[2] * SIDE * SIDE * (int64_t)sizeof(double) / f->b->size;
  f->array = memset(bench_alloc(f->bytes, 1), 1, f->bytes);
  renumber(f, 1);
}

/* Before any timing, the field makes a round trip. */
static void make_files(files *f) {
  long id = getpid();
  MPI_Bcast(&id, 1, MPI_LONG, 0, MPI_COMM_WORLD);
  snprintf(f->checkpoint, sizeof f->checkpoint, "halocline-bench-%ld.h5", id);
  snprintf(f->plain, sizeof f->plain, "halocline-bench-%ld.bin", id);
  snprintf(f->temporary, sizeof f->temporary, "halocline-bench-%ld.tmp", id);
  write_plain(f), write_checkpoint(f);
  renumber(f, -1), read_checkpoint(f);
  if (!renumber(f, 1)) HC_CHECK(hc_fail(HC_ERR_MISMATCH, "the checkpoint gave wrong values"));
}

static void run_rows(bench *b, int64_t mib, int axis) {
  static const char *const jobs[] = {"write", "read cached", "read from disk"};
  files f = {b};
  for (int job = 0; job < 3; job++) {
    if (!bench_begin(b, "%s %lld MiB, cut on axis %d", jobs[job], (long long)mib, axis)) continue;
    if (!f.field) make_data(&f, mib, axis), make_files(&f);
    bench_time(b, &(bench_row){{{"plain", job ? read_plain : write_plain, true},
                                {"halocline", job ? read_checkpoint : write_checkpoint}},
                               &f,
                               forget_peak,
                               job == 2 ? evict_from_cache : NULL,
                               check});
  }
  if (f.field && b->rank == 0) unlink(f.checkpoint), unlink(f.plain);
  hc_field_release(f.field), free(f.array);
}

static void run(bench *b) {
  const char *wanted = getenv("HALOCLINE_BENCH_MIB");
  char *end = "";
  int64_t mib = wanted ? strtol(wanted, &end, 10) : b->quick ? QUICK_MIB : DEFAULT_MIB;
  if (*end || mib < 1 || mib > 1 << 24)
    HC_CHECK(hc_fail(HC_ERR_ARGUMENT, "HALOCLINE_BENCH_MIB must be a number from 1 to 2^24"));
  run_rows(b, mib, 2);
  if (b->size <= SIDE) run_rows(b, mib, 0);
}

const bench_group checkpoint_group = {"checkpoints, beside plain file I/O in this folder", run};

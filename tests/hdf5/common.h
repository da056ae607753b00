/* Folders, grids and fields with known values, for the tests of checkpoints. */
#pragma once

#include "support/harness.h"
#include "support/oracle.h"

#include <dirent.h>
#include <halocline/hdf5.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
  char folder[200], path[300], other[300];
} place;

/* An empty folder, and two paths in it. */
static inline place place_new(hc_comm *comm) {
  place p = {"checkpoint-XXXXXX"};
  if (!comm || hc_comm_is_root(comm)) assert_non_null(mkdtemp(p.folder));
  if (comm) assert_ok(hc_bcast(comm, p.folder, sizeof p.folder, HC_U8, 0, NULL));
  snprintf(p.path, sizeof p.path, "%s/state.h5", p.folder);
  snprintf(p.other, sizeof p.other, "%s/other.h5", p.folder);
  return p;
}

static inline int count_files(const place *p, bool remove_them) {
  DIR *folder = opendir(p->folder);
  assert_non_null(folder);
  int count = 0;
  for (const struct dirent *entry; (entry = readdir(folder));)
    if (entry->d_name[0] != '.') {
      count++;
      if (remove_them) unlinkat(dirfd(folder), entry->d_name, 0);
    }
  closedir(folder);
  return count;
}

static inline void place_free(hc_comm *comm, const place *p) {
  if (comm) assert_ok(hc_barrier(comm, NULL));
  if (comm && !hc_comm_is_root(comm)) return;
  count_files(p, true);
  assert_int_equal(rmdir(p->folder), 0);
}

static inline char *read_file(const char *path, long *bytes) {
  FILE *file = fopen(path, "rb");
  assert_non_null(file);
  fseek(file, 0, SEEK_END), *bytes = ftell(file), fseek(file, 0, SEEK_SET);
  char *data = malloc(*bytes);
  assert_int_equal(fread(data, 1, *bytes, file), *bytes);
  fclose(file);
  return data;
}

static inline hc_grid *grid_of(hc_comm *comm, hc_topo *topo, hc_decomp_spec spec) {
  hc_decomp *decomp;
  hc_grid *grid;
  spec.nranks = hc_comm_size(comm);
  assert_ok(hc_decomp_new(topo, &spec, &decomp));
  assert_ok(hc_grid_new(comm, decomp, &grid));
  hc_decomp_release(decomp);
  return grid;
}

static inline hc_grid *box_grid(hc_comm *comm, int ndim, hc_block block, hc_decomp_spec spec) {
  hc_topo *topo;
  assert_ok(hc_topo_new(&(hc_topo_spec){.ndim = ndim, .nblocks = 1, .blocks = &block}, &topo));
  hc_grid *grid = grid_of(comm, topo, spec);
  hc_topo_release(topo);
  return grid;
}

/* Takes over the caller's reference to the grid. */
static inline hc_field *only_field(hc_grid *grid, hc_field_spec spec) {
  hc_field *field;
  assert_ok(hc_field_new(grid, &spec, &field));
  hc_grid_release(grid);
  return field;
}

static inline int ndim_of(const hc_field *field) {
  return hc_topo_describe(hc_decomp_topo(hc_grid_decomp(hc_field_grid(field)))).ndim;
}

static inline void *element_at(const hc_view *view, int ndim, int64_t size, const int64_t *p,
                               int c) {
  int64_t offset = c * view->comp_stride;
  for (int a = 0; a < ndim; a++) offset += (p[a] - view->box.lo[a]) * view->stride[a];
  return (char *)view->data + offset * size;
}

/* Sets a field of doubles to salt + 1e6 block + 1e4 p[2] + 100 p[1] + p[0] + component / 8, or says
 * whether it is so on this rank. */
static inline bool visit_numbers(hc_field *field, double salt, bool set) {
  int ndim = ndim_of(field), ncomp = hc_field_describe(field).ncomp;
  for (int i = 0; i < hc_grid_npatches(hc_field_grid(field)); i++) {
    hc_view view = hc_field_view(field, i);
    hc_box points = hc_field_points(field, i);
    double base = salt + 1e6 * hc_grid_patch(hc_field_grid(field), i).block;
    FOR_POINTS(p, ndim, &points)
    for (int c = 0; c < ncomp; c++) {
      double *x = element_at(&view, ndim, sizeof *x, p, c);
      double value = base + 1e4 * p[2] + 100.0 * p[1] + p[0] + c / 8.0;
      if (set) *x = value;
      else if (*x != value) return false;
    }
  }
  return true;
}

static inline void set_numbers(hc_field *field, double salt) { visit_numbers(field, salt, true); }
static inline bool has_numbers(hc_field *field, double salt) {
  return visit_numbers(field, salt, false);
}

static inline hc_status write_one(const char *path, hc_field *field) {
  return hc_checkpoint_write(path, &(hc_checkpoint_spec){1, &field}, NULL);
}

static inline hc_status read_one(const char *path, hc_field *field) {
  return hc_checkpoint_read(path, &(hc_checkpoint_spec){1, &field}, NULL);
}

/* Saving a run and taking it up again. */
#include "solver.h"

#ifdef WITH_HDF5
#include <halocline/hdf5.h>

/* One spec serves for writing and for reading. */
static hc_status with_state(solver *s, const char *path,
                            hc_status (*call)(const char *, const hc_checkpoint_spec *,
                                              const hc_opts *)) {
  hc_attribute step = {.name = "step", .type = HC_I64, .data = &s->steps};
  hc_checkpoint_spec spec = {
      .nfields = 1, .fields = &s->now, .nattributes = 1, .attributes = &step};
  return call(path, &spec, NULL);
}

void solver_save(solver *s, const char *path) {
  HC_CHECK(with_state(s, path, hc_checkpoint_write));
}

static int saved_size(hc_comm *comm, const char *path) {
  hc_checkpoint *file;
  HC_CHECK(hc_checkpoint_open(comm, path, &file));
  int64_t n = hc_topo_describe(hc_checkpoint_topo(file)).blocks[0].cells[0];
  hc_checkpoint_release(file);
  return (int)n;
}

solver solver_load(hc_comm *comm, int n, const char *path) {
  solver s = solver_new(comm, n ? n : saved_size(comm, path));
  HC_CHECK(with_state(&s, path, hc_checkpoint_read));
  return s;
}
#endif

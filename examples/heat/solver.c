#include "solver.h"

#include "cube.h"
#include "stencil.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

solver solver_new(hc_comm *comm, int n) {
  solver s = {n};
  hc_topo *topo;
  hc_decomp *decomp;
  HC_CHECK(hc_gallery_new("cubed-sphere", n, &topo));
  HC_CHECK(hc_decomp_new(topo, &(hc_decomp_spec){.nranks = hc_comm_size(comm)}, &decomp));
  HC_CHECK(hc_grid_new(comm, decomp, &s.grid));
  hc_field_spec spec = {.name = "temperature", .ghost = 1};
  HC_CHECK(hc_field_new(s.grid, &spec, &s.now));
  HC_CHECK(hc_field_new(s.grid, &spec, &s.next));
  hc_decomp_release(decomp);
  hc_topo_release(topo);
  return s;
}

void solver_free(solver *s) {
  hc_field_release(s->now);
  hc_field_release(s->next);
  hc_grid_release(s->grid);
}

/* The library's arrays are packed, so the cells of a row follow each other. */
static double *cell(const hc_view *view, int64_t i, int64_t j) {
  return (double *)view->data + (i - view->box.lo[0]) + (j - view->box.lo[1]) * view->stride[1];
}

/* The ribbons run from one corner of the cube to the opposite one, through every block. */
static double first_temperature(const double *x) {
  static const double pole[] = {1, 1, 1}, east[] = {1, -1, 0}, north[] = {1, 1, -2};
  double from_pole = acos(fmax(-1, fmin(1, dot(x, pole) / sqrt(3 * dot(x, x)))));
  double longitude = atan2(dot(x, north) / sqrt(3), dot(x, east));
  return sin(3 * longitude + 7 * from_pole) > 0.6;
}

/* The host works the temperatures out, and a copy takes them to wherever the field lies. */
void solver_ignite(solver *s) {
  hc_field *first;
  HC_CHECK(hc_field_new(s->grid, &(hc_field_spec){.memory = HC_MEMORY_HOST}, &first));
  for (int p = 0; p < hc_grid_npatches(s->grid); p++) {
    hc_patch patch = hc_grid_patch(s->grid, p);
    hc_view u = hc_field_view(first, p);
    const panel *face = &panels[patch.block];
    for (int64_t j = patch.box.lo[1]; j < patch.box.hi[1]; j++)
      for (int64_t i = patch.box.lo[0]; i < patch.box.hi[0]; i++) {
        double along[] = {(2 * i + 1.0) / s->n - 1, (2 * j + 1.0) / s->n - 1}, x[3];
        for (int a = 0; a < 3; a++)
          x[a] = face->outward[a] + along[0] * face->along[0][a] + along[1] * face->along[1][a];
        *cell(&u, i, j) = first_temperature(x);
      }
  }
  HC_CHECK(hc_field_copy(s->now, first, NULL));
  hc_field_release(first);
}

static void diffuse(const solver *s, int patch, hc_box box) {
  hc_view now = hc_field_view(s->now, patch), next = hc_field_view(s->next, patch);
  int64_t row = now.stride[1], nx = box.hi[0] - box.lo[0];
#ifdef WITH_CUDA
  if (hc_comm_has_device(hc_grid_comm(s->grid))) {
    diffuse_on_gpu(cell(&now, box.lo[0], box.lo[1]), cell(&next, box.lo[0], box.lo[1]), row,
                   (int)nx, (int)(box.hi[1] - box.lo[1]));
    return;
  }
#endif
  for (int64_t j = box.lo[1]; j < box.hi[1]; j++) {
    const double *restrict u = cell(&now, box.lo[0], j);
    double *restrict v = cell(&next, box.lo[0], j);
    for (int64_t i = 0; i < nx; i++) v[i] = diffused(&u[i], row);
  }
}

/* The inner cells need no ghosts, so they are updated while the halo is in flight. */
void solver_step(solver *s) {
  int npatches = hc_grid_npatches(s->grid);
  hc_request *halo;
  HC_CHECK(hc_field_sync(s->now, &(hc_opts){.request = &halo}));
  for (int p = 0; p < npatches; p++) diffuse(s, p, hc_field_inner_box(s->now, p));
  HC_CHECK(hc_wait(halo));
  for (int p = 0; p < npatches; p++) {
    hc_box outer[2 * HC_MAX_DIM];
    int count = hc_field_outer_boxes(s->now, p, outer);
    for (int k = 0; k < count; k++) diffuse(s, p, outer[k]);
  }
  s->steps++;
  hc_field *old = s->now;
  s->now = s->next;
  s->next = old;
}

double solver_heat(const solver *s) {
  double heat;
  HC_CHECK(hc_field_reduce(s->now, HC_SUM, &heat, NULL));
  return heat;
}

double *solver_gather(const solver *s) {
  hc_comm *comm = hc_grid_comm(s->grid);
  size_t block_cells = (size_t)s->n * s->n;
  double *cells = NULL;
  if (hc_comm_is_root(comm) && !(cells = calloc(PANELS * block_cells, sizeof *cells))) {
    perror("cannot gather the temperature");
    hc_comm_abort(comm, EXIT_FAILURE);
  }
  for (int b = 0; b < PANELS; b++)
    HC_CHECK(hc_field_gather(s->now, &(hc_array_spec){.block = b},
                             cells ? cells + b * block_cells : NULL, NULL));
  return cells;
}

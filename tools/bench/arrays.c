#include "arrays.h"

#include "geometry/box.h"
#include "walk.h"

#include <string.h>

hc_grid *grid_of(const bench *b, hc_topo *topo, const hc_decomp_spec *spec) {
  hc_decomp *decomp;
  hc_grid *grid;
  HC_CHECK(hc_decomp_new(topo, spec, &decomp));
  HC_CHECK(hc_grid_new(b->comm, decomp, &grid));
  hc_decomp_release(decomp);
  hc_topo_release(topo);
  return grid;
}

hc_topo *box_of(int ndim, const int64_t *cells) {
  hc_block box = {0};
  hc_topo *topo;
  for (int a = 0; a < ndim; a++) box.cells[a] = cells[a], box.periodic[a] = true;
  HC_CHECK(hc_topo_new(&(hc_topo_spec){.ndim = ndim, .nblocks = 1, .blocks = &box}, &topo));
  return topo;
}

hc_grid *ring_of(const bench *b, int ndim, int n, int axis) {
  int64_t cells[HC_MAX_DIM];
  hc_decomp_spec spec = {.nranks = b->size};
  for (int a = 0; a < ndim; a++) {
    spec.cuts[a] = a == axis ? b->size : 1;
    cells[a] = (int64_t)n * spec.cuts[a];
  }
  return grid_of(b, box_of(ndim, cells), &spec);
}

int layout_axis(array_layout layout, int ndim, int place) {
  if (layout == PLANAR) return place < ndim ? place : COMPONENTS;
  return place == 0 ? COMPONENTS : layout == ROW_MAJOR ? ndim - place : place - 1;
}

/* Consecutive elements, all of cells or all of ghosts. */
typedef struct {
  int count;
  bool owned;
} stretch;

typedef struct array {
  char *data, *allocated;
  int64_t count;
  /* For each element: the value that a cell starts with; minus that of the cell which a ghost
   * stands for; or 0 for a ghost that is left alone. */
  int32_t *labels;
  HC_LIST(stretch) stretches;
} array;

static hc_view allocate(const arrays *set, const hc_field_spec *spec, int patch, array *out) {
  hc_view view = {.box = hc_grid_patch(set->grid, patch).box};
  int64_t count = 1;
  for (int place = 0; place <= set->ndim; place++) {
    int a = layout_axis(set->shape.layout, set->ndim, place);
    if (a == COMPONENTS) {
      view.comp_stride = count, count *= spec->ncomp;
      continue;
    }
    view.box.lo[a] -= spec->ghost, view.box.hi[a] += spec->ghost + spec->nodal[a];
    view.stride[a] = count, count *= hc_box_extent(&view.box, a);
  }
  view.data = out->allocated = bench_alloc(count, hc_type_size(spec->type));
  return view;
}

static void add_field(arrays *set, int f, bool library) {
  array_shape s = set->shape;
  hc_field_spec spec = {.type = s.type, .ncomp = s.ncomp, .ghost = s.ghost};
  const int direction = f + 1;
  if (s.staggered) spec.nodal[f] = true, spec.directions = &direction, spec.vector = "velocity";
  hc_view *views = bench_alloc(set->npatches, sizeof *views);
  for (int p = 0; !library && p < set->npatches; p++)
    views[p] = allocate(set, &spec, p, &set->each[f * set->npatches + p]);
  spec.views = library ? NULL : views;
  HC_CHECK(hc_field_new(set->grid, &spec, &set->fields[f]));
  free(views);
}

static void label(const arrays *set, const walker *w, int f, int patch, array *out) {
  hc_view view = hc_field_view(set->fields[f], patch);
  hc_box points = hc_field_points(set->fields[f], patch), at = view.box;
  int block = hc_grid_patch(set->grid, patch).block, ncomp = set->shape.ncomp;
  out->data = view.data, out->count = hc_box_volume(set->ndim, &view.box) * ncomp;
  out->labels = bench_alloc(out->count, sizeof *out->labels);
  do {
    int64_t offset = 0, outside = 0;
    for (int a = 0; a < set->ndim; a++) {
      offset += (at.lo[a] - view.box.lo[a]) * view.stride[a];
      outside += at.lo[a] < points.lo[a] || at.lo[a] >= points.hi[a];
    }
    int64_t cell = outside > 1 && set->shape.faces_only ? -1 : walker_cell(w, block, at.lo);
    for (int c = 0; cell >= 0 && c < ncomp; c++) {
      int32_t value = (int32_t)(1 + ((cell * ncomp + c) * set->shape.nfields + f) % INT32_MAX);
      out->labels[offset + c * view.comp_stride] = outside ? -value : value;
    }
  } while (hc_box_next_point(set->ndim, &view.box, at.lo));
}

static void find_stretches(array *a) {
  for (int64_t i = 0, first = 0; i < a->count; first = i) {
    bool owned = a->labels[i] > 0;
    while (i < a->count && (a->labels[i] > 0) == owned) i++;
    HC_CHECK(HC_PUSH(&a->stretches, (stretch){(int)(i - first), owned}));
  }
}

arrays arrays_new(hc_grid *grid, array_shape shape, bool library) {
  if (!shape.nfields) shape.nfields = 1;
  walker w = {0};
  HC_CHECK(walker_init(&w, hc_decomp_topo(hc_grid_decomp(grid))));
  arrays set = {shape, grid, w.spec.ndim, hc_grid_npatches(grid)};
  set.each = bench_alloc(shape.nfields * set.npatches, sizeof *set.each);
  for (int f = 0; f < shape.nfields; f++) {
    add_field(&set, f, library);
    for (int p = 0; p < set.npatches; p++) {
      label(&set, &w, f, p, &set.each[f * set.npatches + p]);
      find_stretches(&set.each[f * set.npatches + p]);
    }
  }
  walker_free(&w);
  HC_CHECK(hc_halo_new(&(hc_halo_spec){shape.nfields, set.fields, shape.faces_only}, &set.halo));
  return set;
}

static array *end_of(const arrays *set) { return set->each + set->shape.nfields * set->npatches; }

void arrays_free(arrays *set) {
  hc_plan_release(set->halo);
  for (int f = 0; f < set->shape.nfields; f++) hc_field_release(set->fields[f]);
  for (array *a = set->each; a < end_of(set); a++)
    free(a->allocated), free(a->labels), free(a->stretches.items);
  free(set->each);
}

/* ---- Values ---- */

/* Labels are reduced by a prime, to what the type holds exactly. */
static double value_of(hc_type type, int32_t label, int steps) {
  if (!label) return 0;
  if (type == HC_U8) return (uint8_t)(1 + abs(label) % 251 + steps);
  return (double)(type == HC_F32 ? 1 + abs(label) % 8388593 : abs(label)) + steps;
}

void arrays_reset(void *state) {
  arrays *set = state;
  hc_type type = set->shape.type;
  set->steps = 0;
  for (const array *a = set->each; a < end_of(set); a++)
    for (int64_t i = 0; i < a->count; i++) {
      double value = a->labels[i] > 0 ? value_of(type, a->labels[i], 0) : 0;
      if (type == HC_F64) ((double *)a->data)[i] = value;
      else if (type == HC_F32) ((float *)a->data)[i] = (float)value;
      else ((uint8_t *)a->data)[i] = (uint8_t)value;
    }
}

bool arrays_check(void *state) {
  const arrays *set = state;
  hc_type type = set->shape.type;
  bool right = true;
  for (const array *a = set->each; a < end_of(set); a++)
    for (int64_t i = 0; i < a->count; i++) {
      double value = type == HC_F64   ? ((double *)a->data)[i]
                     : type == HC_F32 ? ((float *)a->data)[i]
                                      : (double)((uint8_t *)a->data)[i];
      right &= value == value_of(type, a->labels[i], set->steps);
    }
  return right;
}

BENCH_TUNED static void step_array(const array *a, hc_type type) {
  int64_t size = hc_type_size(type);
  char *at = a->data;
  for (const stretch *s = a->stretches.items; s < a->stretches.items + a->stretches.count; s++) {
    int64_t count = s->count, bytes = count * size;
    if (!s->owned)
      for (int64_t i = 0; i < bytes + 63; i += 64)
        (void)((volatile char *)at)[hc_min(i, bytes - 1)];
    else if (type == HC_F64)
      for (int64_t i = 0; i < count; i++) ((double *)at)[i] += 1;
    else if (type == HC_F32)
      for (int64_t i = 0; i < count; i++) ((float *)at)[i] += 1;
    else
      for (int64_t i = 0; i < count; i++) ((uint8_t *)at)[i] += 1;
    at += bytes;
  }
}

void arrays_step(void *state) {
  arrays *set = state;
  for (const array *a = set->each; a < end_of(set); a++) step_array(a, set->shape.type);
  set->steps++;
}

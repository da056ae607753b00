/* Fields with a second copy of every array, in which the oracle's answers are carried out. */
#pragma once

#include "geometry/box.h"
#include "support/device.h"
#include "support/scenes.h"

#include <string.h>

enum { MAX_FIELDS = 4, MAX_COMPONENTS = 8 };

typedef struct {
  hc_view actual, expected;
  hc_box needed;        /* the patch and its ghosts */
  char *memory, *image; /* all of either, with padding */
  char *twin;           /* of memory, on the device: then the field lies there */
  int64_t bytes;
  bool ours; /* whether the field's array is to be freed here */
  int64_t nunfilled;
} model_array;

/* A point that an exchange may write, in some patch of any rank. */
typedef struct {
  int to, from;
  bool owned;
  uint8_t vanishing;
  int16_t point[HC_MAX_DIM], owner[HC_MAX_DIM];
  int8_t direction[HC_MAX_DIM]; /* +-(the owner's axis + 1) */
} fed_point;

typedef struct {
  hc_field *field;
  hc_field_spec spec;
  hc_stencil stencil;
  int ndim, directions[MAX_COMPONENTS];
  int vector[MAX_COMPONENTS]; /* equal for the components of one vector */
  model_array *arrays;
  HC_LIST(fed_point) fed;
} model_field;

typedef struct {
  hc_comm *comm;
  const scene *scene;
  hc_grid *grid;
  uint64_t seed, random; /* the latter differs by rank */
  bool faces_only;
  int ndim, round, npatches, nfields;
  int *indices, *locals; /* from this rank's patches to the decomposition's, and back or -1 */
  model_field fields[MAX_FIELDS];
  hc_plan *plan;
} model;

// NOLINTBEGIN(bugprone-macro-parentheses): names to declare
#define FOR_ARRAYS(m, f, patch)                                                                    \
  for (const model_field *f = (m)->fields; f < (m)->fields + (m)->nfields; f++)                    \
    for (int patch = 0; patch < (m)->npatches; patch++)
// NOLINTEND(bugprone-macro-parentheses)

/* ---- Elements of any type as integers ---- */

static void store(hc_type type, char *at, int64_t value) {
  if (type == HC_F64) *(double *)at = (double)value;
  else if (type == HC_F32) *(float *)at = (float)value;
  else if (type == HC_C128) ((double *)at)[0] = (double)value, ((double *)at)[1] = 2.0 * value;
  else if (type == HC_I64) *(int64_t *)at = value;
  else if (type == HC_I32) *(int32_t *)at = (int32_t)value;
  else if (type == HC_I16) *(int16_t *)at = (int16_t)value;
  else
    for (int64_t i = 0; i < hc_type_size(type); i++) at[i] = (char)(value >> 8 * (i % 5));
}

static int64_t load(hc_type type, const char *at) {
  if (type == HC_F64 || type == HC_C128) return (int64_t)(*(const double *)at);
  if (type == HC_F32) return (int64_t)(*(const float *)at);
  if (type == HC_I64) return *(const int64_t *)at;
  if (type == HC_I32) return *(const int32_t *)at;
  return type == HC_I16 ? *(const int16_t *)at : *(const uint8_t *)at;
}

static char *address(const model_field *f, const hc_view *view, const int64_t *p, int c) {
  int64_t offset = c * view->comp_stride;
  for (int a = 0; a < f->ndim; a++) offset += (p[a] - view->box.lo[a]) * view->stride[a];
  return (char *)view->data + offset * hc_type_size(f->spec.type);
}

static int64_t get(const model_field *f, const hc_view *view, const int64_t *p, int c) {
  return load(f->spec.type, address(f, view, p, c));
}

static void put(const model_field *f, const hc_view *view, const int64_t *p, int c, int64_t value) {
  store(f->spec.type, address(f, view, p, c), value);
}

static int64_t apply(hc_op op, int64_t x, int64_t y) {
  return op == HC_SUM ? x + y : op == HC_MIN ? hc_min(x, y) : hc_max(x, y);
}

/* Positive, with as many bits as leave sums exact. */
static int64_t start_value(const model *m, int round, const model_field *f, int patch,
                           const int64_t *p, int c) {
  uint64_t digest = hc_mix(hc_mix(hc_mix(hc_mix(m->seed, round), f - m->fields), patch), c);
  for (int a = 0; a < m->ndim; a++) digest = hc_mix(digest, p[a]);
  hc_type type = f->spec.type;
  int bits = type == HC_F32 ? 10 : type == HC_I16 ? 14 : type == HC_I32 ? 30 : 38;
  return 1 + (int64_t)(hc_mix(digest, 0) >> (64 - bits));
}

/* ---- A field that hides its arrays behind callbacks ---- */

static void pack_box(void *context, int patch, const hc_box *box, void *packed) {
  const model_field *f = context;
  int64_t size = hc_type_size(f->spec.type);
  char *next = packed;
  FOR_POINTS(p, f->ndim, box) for (int c = 0; c < f->spec.ncomp; c++, next += size) {
    memcpy(next, address(f, &f->arrays[patch].actual, p, c), size);
  }
}

static void unpack_box(void *context, int patch, const hc_box *box, const void *packed) {
  const model_field *f = context;
  int64_t size = hc_type_size(f->spec.type);
  const char *next = packed;
  FOR_POINTS(p, f->ndim, box) for (int c = 0; c < f->spec.ncomp; c++, next += size) {
    memcpy(address(f, &f->arrays[patch].actual, p, c), next, size);
  }
}

static void accumulate_box(void *context, int patch, const hc_box *box, const void *packed,
                           hc_op op) {
  const model_field *f = context;
  const hc_view *view = &f->arrays[patch].actual;
  const char *next = packed;
  FOR_POINTS(p, f->ndim, box) for (int c = 0; c < f->spec.ncomp; c++) {
    put(f, view, p, c, apply(op, get(f, view, p, c), load(f->spec.type, next)));
    next += hc_type_size(f->spec.type);
  }
}

/* ---- Building ---- */

static model model_new(hc_comm *comm, const scene *s, uint64_t seed, bool faces_only) {
  model m = {comm, s, NULL, seed, hc_mix(seed, hc_comm_rank(comm)), faces_only, s->ndim};
  int total = hc_decomp_npatches(s->decomp);
  assert_ok(hc_grid_new(comm, s->decomp, &m.grid));
  m.indices = hc_alloc(total, sizeof(int)), m.locals = hc_alloc(total, sizeof(int));
  for (int i = 0; i < total; i++) {
    bool here = hc_decomp_patch(s->decomp, i).rank == hc_comm_rank(comm);
    m.locals[i] = here ? m.npatches : -1;
    if (here) m.indices[m.npatches++] = i;
  }
  assert_int_equal(hc_grid_npatches(m.grid), m.npatches);
  return m;
}

static model_field *model_add(model *m, hc_type type, int ncomp, const hc_stencil *stencil) {
  model_field *f = &m->fields[m->nfields++];
  *f = (model_field){.spec = {.type = type, .ncomp = ncomp, .directions = f->directions},
                     .stencil = *stencil,
                     .ndim = m->ndim,
                     .arrays = hc_alloc(m->npatches, sizeof *f->arrays)};
  f->stencil.faces_only = m->faces_only;
  memcpy(f->spec.ghost_lo, stencil->lo, sizeof stencil->lo);
  memcpy(f->spec.ghost_hi, stencil->hi, sizeof stencil->hi);
  memcpy(f->spec.nodal, stencil->nodal, sizeof stencil->nodal);
  return f;
}

/* Packed; or with the axes and components in any order and direction, padded and with gaps. */
static void lay_out(model *m, const model_field *f, model_array *array, bool packed) {
  hc_view *view = &array->actual;
  int order[HC_MAX_DIM + 1] = {0};
  bool padded = !packed && m->ndim <= 4 && random_in(&m->random, 0, 1);
  for (int i = 0; i <= m->ndim; i++) {
    int other = packed ? i : random_in(&m->random, 0, i);
    order[i] = order[other], order[other] = i - 1;
  }
  view->box = array->needed;
  int64_t span = padded ? random_in(&m->random, 1, 2) : 1, first = 0;
  for (int i = 0; i <= m->ndim; i++) {
    int a = order[i];
    if (a >= 0 && padded) view->box.lo[a] -= random_in(&m->random, 0, 1);
    if (a >= 0 && padded) view->box.hi[a] += random_in(&m->random, 0, 1);
    int64_t extent = a < 0 ? f->spec.ncomp : hc_box_extent(&view->box, a);
    bool backwards = !packed && random_in(&m->random, 0, 3) == 0;
    *(a < 0 ? &view->comp_stride : &view->stride[a]) = backwards ? -span : span;
    if (backwards) first += span * (extent - 1);
    span = span * extent + (padded ? random_in(&m->random, 0, 1) : 0);
  }
  int64_t size = hc_type_size(f->spec.type);
  array->bytes = span * size, array->ours = true;
  array->memory = hc_alloc(span, size), array->image = hc_alloc(span, size);
  array->expected = *view;
  view->data = array->memory + first * size, array->expected.data = array->image + first * size;
}

typedef enum { STORE_LIBRARY, STORE_PACKED, STORE_STRIDED, STORE_CALLBACKS, STORE_ANY } storage;

/* What the field is bound to. */
static void *bound_array(const model_array *array) {
  char *data = array->actual.data;
  return array->twin ? array->twin + (data - array->memory) : data;
}

static void adopt_library_arrays(const model *m, model_field *f) {
  for (int patch = 0; patch < m->npatches; patch++) {
    model_array *array = &f->arrays[patch];
    hc_view view = hc_field_view(f->field, patch);
    assert_true(hc_box_equal(m->ndim, &view.box, &array->needed));
    assert_memory_equal(view.stride, array->actual.stride, sizeof view.stride);
    assert_int_equal((uintptr_t)view.data % 64, 0);
    if (hc_field_describe(f->field).memory == HC_MEMORY_DEVICE) {
      test_download(m->comm, array->memory, array->twin = view.data, array->bytes);
    } else {
      free(array->memory);
      array->actual.data = array->memory = view.data;
    }
    assert_int_equal(memcmp(array->memory, array->image, array->bytes), 0);
    array->ours = false;
  }
}

/* Makes the field. With STORE_ANY, each rank chooses for itself. */
static void model_store(model *m, int i, storage how) {
  model_field *f = &m->fields[i];
  bool on_host = !hc_comm_has_device(m->comm) ||
                 (how == STORE_ANY && m->seed % 4 == 0 && random_in(&m->random, 0, 1));
  if (how == STORE_ANY && m->seed % 3 == 0) how = random_in(&m->random, 0, STORE_CALLBACKS);
  else if (how == STORE_ANY) how = random_in(&m->random, 0, STORE_STRIDED);
  hc_view *views = hc_alloc(m->npatches, sizeof *views);
  for (int patch = 0; patch < m->npatches; patch++) {
    model_array *array = &f->arrays[patch];
    array->needed = oracle_padded(m->scene->oracle, &f->stencil, m->indices[patch]);
    lay_out(m, f, array, how != STORE_STRIDED);
    if (!on_host && (how == STORE_PACKED || how == STORE_STRIDED))
      array->twin = test_device_new(m->comm, NULL, array->bytes);
    views[patch] = how == STORE_PACKED ? (hc_view){0} : array->actual;
    views[patch].data = bound_array(array);
  }
  hc_field_spec spec = f->spec;
  hc_field_callbacks callbacks = {pack_box, unpack_box, i % 2 ? NULL : accumulate_box, f};
  if (on_host) spec.memory = HC_MEMORY_HOST;
  if (how == STORE_CALLBACKS) spec.callbacks = &callbacks;
  else if (how != STORE_LIBRARY && m->npatches) spec.views = views;
  assert_ok(hc_field_new(m->grid, &spec, &f->field));
  f->spec.callbacks = hc_field_describe(f->field).callbacks;
  if (how == STORE_LIBRARY) adopt_library_arrays(m, f);
  free(views);
}

static void ask_oracle(const model *m, model_field *f, int patch) {
  FOR_POINTS(p, m->ndim, &f->arrays[patch].needed) {
    oracle_answer answer = oracle_at(m->scene->oracle, &f->stencil, m->indices[patch], p);
    bool owned = answer.kind == ORACLE_OWNED, filled = answer.kind == ORACLE_FILLED;
    f->arrays[patch].nunfilled += !owned && !filled && answer.kind != ORACLE_UNTOUCHED;
    if (!filled && !(owned && answer.vanishing)) continue;
    fed_point fed = {m->indices[patch], answer.patch, owned, answer.vanishing};
    for (int a = 0; a < m->ndim; a++) {
      fed.point[a] = (int16_t)p[a], fed.owner[a] = (int16_t)answer.index[a];
      fed.direction[a] = (int8_t)(answer.sign[a] * (answer.axis[a] + 1));
    }
    assert_ok(HC_PUSH(&f->fed, fed));
  }
}

static void share_answers(const model *m, model_field *f) {
  int size = hc_comm_size(m->comm);
  int64_t *counts = hc_alloc(2 * size, sizeof *counts), *offsets = counts + size, total = 0;
  assert_ok(hc_allgather(m->comm, &f->fed.count, counts, 1, HC_I64, NULL));
  for (int r = 0; r < size; r++) offsets[r] = total, total += counts[r];
  fed_point *all = hc_alloc(total, sizeof *all);
  assert_ok(
      hc_allgatherv(m->comm, f->fed.items, all, counts, offsets, HC_OPAQUE(sizeof *all), NULL));
  free(f->fed.items), free(counts);
  f->fed.items = all, f->fed.count = f->fed.capacity = total;
}

static void model_connect(model *m) {
  hc_field *fields[MAX_FIELDS];
  for (int i = 0; i < m->nfields; i++) {
    for (int patch = 0; patch < m->npatches; patch++) ask_oracle(m, &m->fields[i], patch);
    share_answers(m, &m->fields[i]);
    fields[i] = m->fields[i].field;
  }
  assert_ok(hc_halo_new(&(hc_halo_spec){m->nfields, fields, m->faces_only}, &m->plan));
}

static void model_free(model *m) {
  FOR_ARRAYS(m, f, patch) {
    if (f->arrays[patch].ours) test_device_free(m->comm, f->arrays[patch].twin);
    if (f->arrays[patch].ours || f->arrays[patch].twin) free(f->arrays[patch].memory);
    free(f->arrays[patch].image);
  }
  hc_grid_release(m->grid);
  for (model_field *f = m->fields; f < m->fields + m->nfields; f++)
    hc_field_release(f->field), free(f->arrays), free(f->fed.items);
  hc_plan_release(m->plan);
  free(m->indices), free(m->locals);
}

/* ---- Running ---- */

static void model_reset(model *m) {
  m->round++;
  FOR_ARRAYS(m, f, patch) {
    const model_array *array = &f->arrays[patch];
    memset(array->memory, m->round, array->bytes);
    FOR_POINTS(p, m->ndim, &array->needed) for (int c = 0; c < f->spec.ncomp; c++) {
      put(f, &array->actual, p, c, start_value(m, m->round, f, m->indices[patch], p, c));
    }
    memcpy(array->image, array->memory, array->bytes);
    if (array->twin) test_upload(m->comm, array->twin, array->memory, array->bytes);
  }
}

/* Brings `actual` up to date. */
static void model_download(const model *m) {
  FOR_ARRAYS(m, f, patch) {
    const model_array *array = &f->arrays[patch];
    if (array->twin) test_download(m->comm, array->memory, array->twin, array->bytes);
  }
}

/* One component of a fed point, and the element that it stands for. */
typedef struct {
  int64_t point[HC_MAX_DIM], owner[HC_MAX_DIM];
  const model_field *source;
  int comp, sign;
} fed_element;

static fed_element element_of(const model *m, const model_field *f, const fed_point *fed, int c) {
  fed_element e = {.source = f, .comp = c, .sign = 1};
  for (int a = 0; a < m->ndim; a++) e.point[a] = fed->point[a], e.owner[a] = fed->owner[a];
  if (!f->directions[c]) return e;
  int axis = f->directions[c] - 1, direction = (int)fed->direction[axis];
  e.sign = fed->vanishing >> axis & 1 ? 0 : direction < 0 ? -1 : 1;
  for (const model_field *g = m->fields; g < m->fields + m->nfields; g++)
    for (int d = 0; d < g->spec.ncomp; d++)
      if (g->vector[d] == f->vector[c] && g->directions[d] == abs(direction))
        e.source = g, e.comp = d;
  return e;
}

/* Returns how many elements are written on this rank. */
static int64_t model_expect_forward(const model *m) {
  int64_t written = 0;
  for (const model_field *f = m->fields; f < m->fields + m->nfields; f++)
    for (const fed_point *fed = f->fed.items; fed < f->fed.items + f->fed.count; fed++)
      for (int c = 0; m->locals[fed->to] >= 0 && c < f->spec.ncomp; c++) {
        fed_element e = element_of(m, f, fed, c);
        if (fed->owned && e.sign) continue;
        put(f, &f->arrays[m->locals[fed->to]].expected, e.point, c,
            e.sign * start_value(m, m->round, e.source, fed->from, e.owner, e.comp));
        written++;
      }
  return written;
}

static void model_expect_reverse(const model *m, hc_op op) {
  for (const model_field *f = m->fields; f < m->fields + m->nfields; f++)
    for (const fed_point *fed = f->fed.items; fed < f->fed.items + f->fed.count; fed++) {
      int to = m->locals[fed->to], from = m->locals[fed->from];
      for (int c = 0; (to >= 0 || from >= 0) && c < f->spec.ncomp; c++) {
        fed_element e = element_of(m, f, fed, c);
        if (fed->owned && e.sign) continue;
        if (to >= 0 && op == HC_SUM) put(f, &f->arrays[to].expected, e.point, c, 0);
        if (from < 0 || !e.sign) continue;
        const hc_view *view = &e.source->arrays[from].expected;
        int64_t ghost = e.sign * start_value(m, m->round, f, fed->to, e.point, c);
        put(e.source, view, e.owner, e.comp,
            apply(op, get(e.source, view, e.owner, e.comp), ghost));
      }
    }
}

static void model_compare(const model *m) {
  model_download(m);
  FOR_ARRAYS(m, f, patch) {
    const model_array *array = &f->arrays[patch];
    if (!memcmp(array->memory, array->image, array->bytes)) continue;
    scene_print(m->scene);
    FOR_POINTS(p, m->ndim, &array->actual.box) for (int c = 0; c < f->spec.ncomp; c++) {
      const char *actual = address(f, &array->actual, p, c);
      if (memcmp(actual, address(f, &array->expected, p, c), hc_type_size(f->spec.type)) == 0)
        continue;
      fail_msg(
          "seed %llu, round %d: component %d of field %d (%s) at %s of patch %d is %lld, not %lld",
          (unsigned long long)m->seed, m->round, c, (int)(f - m->fields),
          hc_type_name(f->spec.type), hc_point_text(m->ndim, p).text, m->indices[patch],
          (long long)get(f, &array->actual, p, c), (long long)get(f, &array->expected, p, c));
    }
    fail_msg("seed %llu: a gap in an array was written", (unsigned long long)m->seed);
  }
}

#include "memory/device_table.h"

#include "base/integers.h"
#include "memory/copy.h"

void hc_shape_add(hc_shape *shape, int64_t extent) {
  hc_shape_axis *axis = &shape->axis[shape->ndim++];
  *axis = (hc_shape_axis){extent};
  shape->count *= extent;
  if (extent > INT32_MAX) return;
  while (INT64_C(1) << axis->shift < extent) axis->shift++;
  axis->magic = (uint32_t)((((INT64_C(1) << axis->shift) - extent) << 32) / extent + 1);
}

hc_status hc_jobs_add(hc_jobs *jobs, const hc_region *to, const hc_region *from, int flags) {
  return hc_region_bytes(to) ? HC_PUSH(jobs, (hc_job){*to, *from, flags}) : HC_OK;
}

void hc_jobs_free(hc_jobs *jobs) {
  for (int64_t i = 0; i < jobs->count; i++) free(jobs->items[i].lists);
  free(jobs->items);
  *jobs = (hc_jobs){0};
}

static int unit_of(const hc_copy *copy, int flags) {
  if (flags & (HC_NEGATES | HC_FOLDS) && copy->type < HC_OPAQUE_BASE)
    return (int)hc_type_size(copy->type);
  int64_t bits = HC_WIDEST_UNIT | copy->row | copy->to.offset | copy->from.offset;
  for (int a = 0; a < copy->ndim; a++) bits |= copy->to.stride[a] | copy->from.stride[a];
  return (int)(bits & -bits);
}

static void add_axis(hc_device_copy *c, int64_t extent, int64_t to_stride, int64_t from_stride) {
  c->to.stride[c->shape.ndim] = to_stride, c->from.stride[c->shape.ndim] = from_stride;
  hc_shape_add(&c->shape, extent);
}

/* Its index lists are still the host's. */
static hc_device_copy copy_of(const hc_job *job) {
  hc_copy rows = hc_copy_between(&job->to, &job->from, false);
  hc_device_copy c = {.unit = unit_of(&rows, job->flags),
                      .flags = job->flags,
                      .indexed_axis = -1,
                      .type = rows.type,
                      .shape.count = 1,
                      .to = {rows.to.slot, rows.to.offset, rows.to.index},
                      .from = {rows.from.slot, rows.from.offset, rows.from.index}};
  if (rows.row > c.unit) add_axis(&c, rows.row / c.unit, c.unit, c.unit);
  if (c.to.index || c.from.index) c.indexed_axis = c.shape.ndim;
  for (int a = 0; a < rows.ndim; a++)
    if (rows.extent[a] > 1 || c.shape.ndim == c.indexed_axis)
      add_axis(&c, rows.extent[a], rows.to.stride[a], rows.from.stride[a]);
  return c;
}

static int64_t tiles_of(const hc_device_copy *c) {
  return hc_ceil_div(c->shape.count, HC_TILE_UNITS);
}

static int64_t listed_in(const hc_device_copy *c) {
  return c->indexed_axis < 0 ? 0 : c->shape.axis[c->indexed_axis].extent;
}

/* Numbers the tiles phase by phase, and returns the length of all index lists. */
static int64_t deal_tiles(const hc_jobs *jobs, hc_device_copy *copies, int64_t *start,
                          int nphases) {
  int64_t listed = 0;
  for (int64_t i = 0; i < jobs->count; i++) {
    hc_device_copy *c = &copies[i];
    *c = copy_of(&jobs->items[i]);
    c->first_tile = start[jobs->items[i].phase + 1];
    start[jobs->items[i].phase + 1] += tiles_of(c);
    listed += listed_in(c) * (!!c->to.index + !!c->from.index);
  }
  for (int p = 0; p < nphases; p++) start[p + 1] += start[p];
  for (int64_t i = 0; i < jobs->count; i++) copies[i].first_tile += start[jobs->items[i].phase];
  return listed;
}

/* The phases, the index lists and the tiles' copies share an allocation, in that order. */
static hc_status upload_numbers(hc_device *device, hc_device_copy *copies, int64_t count,
                                int64_t listed, hc_lease **leases, hc_job_table *table) {
  hc_device_table *t = &table->whole;
  int64_t nwords = t->nphases + 1 + listed, *words;
  HC_TRY(HC_ALLOC(words, nwords + t->ntiles / 2 + 1));
  int64_t *next = mempcpy(words, table->phase_start, (t->nphases + 1) * sizeof *words);
  for (hc_device_copy *c = copies; c < copies + count; c++) {
    if (c->to.index) next = mempcpy(next, c->to.index, listed_in(c) * sizeof *next);
    if (c->from.index) next = mempcpy(next, c->from.index, listed_in(c) * sizeof *next);
    for (int64_t k = 0; k < tiles_of(c); k++)
      ((int32_t *)(words + nwords))[c->first_tile + k] = (int32_t)(c - copies);
  }
  hc_status status = hc_lease_new(device, HC_ON_DEVICE, nwords * 8 + t->ntiles * 4, words, leases);
  free(words);
  HC_TRY(status);
  t->phase_start = (const int64_t *)(*leases)->data;
  t->copy_of_tile = (const int32_t *)(t->phase_start + nwords);
  const int64_t *list = t->phase_start + t->nphases + 1;
  for (hc_device_copy *c = copies; c < copies + count; c++) {
    if (c->to.index) c->to.index = list, list += listed_in(c);
    if (c->from.index) c->from.index = list, list += listed_in(c);
  }
  return HC_OK;
}

hc_status hc_job_table_new(hc_device *device, const hc_jobs *jobs, int nphases, hc_lease **leases,
                           hc_job_table *table) {
  for (int64_t i = 0; i < jobs->count; i++) nphases = hc_max(nphases, jobs->items[i].phase + 1);
  *table = (hc_job_table){.whole.nphases = nphases};
  HC_TRY(HC_ALLOC(table->phase_start, nphases + 1));
  if (!jobs->count) return HC_OK;
  hc_device_copy *copies;
  HC_TRY(HC_ALLOC(copies, jobs->count));
  int64_t listed = deal_tiles(jobs, copies, table->phase_start, nphases);
  table->whole.ntiles = table->phase_start[nphases];
  hc_status status = upload_numbers(device, copies, jobs->count, listed, leases, table);
  if (status == HC_OK)
    status = hc_lease_new(device, HC_ON_DEVICE, jobs->count * sizeof *copies, copies, leases);
  if (status == HC_OK) table->whole.copies = (const hc_device_copy *)(*leases)->data;
  free(copies);
  return status;
}

hc_device_table hc_job_table_phase(const hc_job_table *table, int phase) {
  hc_device_table part = table->whole;
  part.first_tile = table->phase_start[phase];
  part.ntiles = table->phase_start[phase + 1] - part.first_tile;
  part.nphases = 1;
  if (part.ntiles) part.phase_start += phase;
  return part;
}

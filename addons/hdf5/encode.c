/* From what is to be written to the catalogue's tables. */
#include "catalogue.h"

#include <string.h>

static hc_status make_table(hc_table *table, int64_t rows, int64_t columns, int64_t **next) {
  HC_TRY(HC_ALLOC(*next, rows * columns));
  *table = (hc_table){rows, columns, *next};
  return HC_OK;
}

static int64_t *put_box(int64_t *next, int ndim, const hc_box *box) {
  for (int a = 0; a < ndim; a++) *next++ = box->lo[a];
  for (int a = 0; a < ndim; a++) *next++ = box->hi[a];
  return next;
}

static int64_t *put_face(int64_t *next, int ndim, const hc_face *face) {
  *next++ = face->block, *next++ = face->axis, *next++ = face->side;
  return put_box(next, ndim, &face->range);
}

static hc_status encode_topology(hc_table *tables, const hc_topo *topo) {
  int ndim = topo->ndim;
  int64_t *next;
  HC_TRY(make_table(&tables[HC_TABLE_BLOCKS], topo->nblocks, 2 * ndim, &next));
  for (int b = 0; b < topo->nblocks; b++) {
    for (int a = 0; a < ndim; a++) *next++ = topo->blocks[b].cells[a];
    for (int a = 0; a < ndim; a++) *next++ = topo->blocks[b].periodic[a];
  }
  HC_TRY(make_table(&tables[HC_TABLE_LINKS], topo->nlinks, 6 + 5 * ndim, &next));
  for (int l = 0; l < topo->nlinks; l++) {
    next = put_face(put_face(next, ndim, &topo->links[l].a), ndim, &topo->links[l].b);
    for (int a = 0; a < ndim; a++) *next++ = topo->links[l].transform[a];
  }
  return HC_OK;
}

static hc_status encode_fields(hc_table *tables, const hc_checkpoint_spec *spec, int ndim) {
  int64_t *next, ncomp = 0;
  HC_TRY(make_table(&tables[HC_TABLE_FIELDS], spec->nfields, 3 + ndim, &next));
  for (int f = 0; f < spec->nfields; f++) {
    const hc_field_spec *field = &spec->fields[f]->spec;
    *next++ = field->type, *next++ = field->ncomp, *next++ = spec->fields[f] == spec->coordinates;
    for (int a = 0; a < ndim; a++) *next++ = field->nodal[a];
    ncomp += field->ncomp;
  }
  HC_TRY(make_table(&tables[HC_TABLE_DIRECTIONS], ncomp, 1, &next));
  for (int f = 0; f < spec->nfields; f++) {
    const hc_field_spec *field = &spec->fields[f]->spec;
    for (int c = 0; c < field->ncomp; c++) *next++ = field->directions ? field->directions[c] : 0;
  }
  return HC_OK;
}

static hc_status append_holes(hc_table *table, int field, int ndim, const hc_holes *holes) {
  int64_t *grown, used = table->rows * table->columns;
  if (!holes->count) return HC_OK;
  HC_TRY(HC_ALLOC(grown, used + holes->count * table->columns));
  memcpy(grown, table->data, used * sizeof *grown);
  free(table->data);
  table->data = grown, table->rows += holes->count;
  int64_t *next = grown + used;
  for (int64_t h = 0; h < holes->count; h++) {
    *next++ = field, *next++ = holes->items[h].block;
    next = put_box(next, ndim, &holes->items[h].box);
  }
  return HC_OK;
}

static hc_status encode_holes(hc_table *table, const hc_checkpoint_spec *spec, int ndim) {
  int64_t *next;
  hc_holes holes = {0};
  hc_status status = make_table(table, 0, 2 + 2 * ndim, &next);
  for (int f = 0; status == HC_OK && f < spec->nfields; f++) {
    const hc_decomp *decomp = spec->fields[f]->grid->decomp;
    if (f == 0 || decomp != spec->fields[f - 1]->grid->decomp) {
      holes.count = 0;
      status = hc_find_holes(decomp, &holes);
    }
    if (status == HC_OK) status = append_holes(table, f, ndim, &holes);
  }
  free(holes.items);
  return status;
}

static hc_status encode_attributes(hc_table *table, const hc_checkpoint_spec *spec) {
  int64_t *next;
  HC_TRY(make_table(table, spec->nattributes, 3, &next));
  for (int i = 0; i < spec->nattributes; i++) {
    const hc_attribute *attribute = &spec->attributes[i];
    *next++ = attribute->text ? HC_U8 : attribute->type;
    *next++ = attribute->text ? (int64_t)strlen(attribute->data) + 1 : hc_max(attribute->count, 1);
    *next++ = attribute->text;
  }
  return HC_OK;
}

/* Only counts, while the table has no room. */
static void put_name(hc_table *table, const char *name) {
  size_t bytes = strlen(name) + 1;
  if (table->data) memcpy((char *)table->data + table->rows, name, bytes);
  table->rows += (int64_t)bytes;
}

static void put_names(hc_table *table, const hc_checkpoint_spec *spec, const hc_topo *topo) {
  table->rows = 0, table->columns = 1;
  for (int b = 0; b < topo->nblocks; b++) put_name(table, topo->blocks[b].name);
  for (int f = 0; f < spec->nfields; f++) {
    const char *vector = spec->fields[f]->spec.vector;
    put_name(table, hc_stored_name(spec, f));
    put_name(table, vector ? vector : "");
  }
  for (int i = 0; i < spec->nattributes; i++) put_name(table, spec->attributes[i].name);
}

hc_status hc_catalogue_encode(hc_catalogue *c, const hc_checkpoint_spec *spec) {
  const hc_topo *topo = spec->fields[0]->grid->topo;
  hc_table *names = &c->tables[HC_TABLE_NAMES];
  c->version = HC_CHECKPOINT_VERSION;
  put_names(names, spec, topo);
  if (!(names->data = hc_alloc(names->rows, 1))) return HC_ERR_MEMORY;
  put_names(names, spec, topo);
  HC_TRY(encode_topology(c->tables, topo));
  HC_TRY(encode_fields(c->tables, spec, topo->ndim));
  HC_TRY(encode_holes(&c->tables[HC_TABLE_HOLES], spec, topo->ndim));
  return encode_attributes(&c->tables[HC_TABLE_ATTRIBUTES], spec);
}

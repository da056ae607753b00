/* Whether a file has what the program asks for; if not, the message names both sides. */
#include "names.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* ---- The topology ---- */

static hc_phrase cells_text(const hc_topo *topo, int block) {
  hc_phrase phrase = {""};
  for (int a = 0; a < topo->ndim; a++)
    hc_append(phrase.text, sizeof phrase.text, "%s%" PRId64, a ? " x " : "",
              topo->blocks[block].cells[a]);
  return phrase;
}

static hc_phrase join_text(const hc_topo *topo, const hc_join *joins, int count, int i) {
  hc_phrase phrase = {""};
  if (i >= count) return count ? (hc_phrase){"has no further link"} : (hc_phrase){"is a wall"};
  hc_append(phrase.text, sizeof phrase.text, "joins %s to %s %s with the transform",
            hc_box_text(topo->ndim, &joins[i].from.range).text,
            hc_face_text(topo, &joins[i].to).text,
            hc_box_text(topo->ndim, &joins[i].to.range).text);
  for (int a = 0; a < topo->ndim; a++)
    hc_append(phrase.text, sizeof phrase.text, " %+d",
              joins[i].map.sign[a] * (joins[i].map.axis[a] + 1));
  return phrase;
}

static hc_status match_face(const hc_topo *file, const hc_topo *own, const hc_face *face) {
  int nx, ny, ndim = file->ndim;
  const hc_join *x = hc_joins_of_face(file, face->block, face->axis, face->side, &nx);
  const hc_join *y = hc_joins_of_face(own, face->block, face->axis, face->side, &ny);
  for (int i = 0; i < hc_max(nx, ny); i++)
    HC_REQUIRE(i < hc_min(nx, ny) && x[i].to.block == y[i].to.block &&
                   hc_box_equal(ndim, &x[i].from.range, &y[i].from.range) &&
                   hc_transform_equal(ndim, &x[i].map, &y[i].map),
               "in the file's topology %s %s, but in the program's it %s",
               hc_face_text(file, face).text, join_text(file, x, nx, i).text,
               join_text(own, y, ny, i).text);
  return HC_OK;
}

/* Blocks may be renamed, but one that has moved would get another's values. */
static hc_status match_order(const hc_topo *file, const hc_topo *own, const hc_named *sorted) {
  for (int b = 0; b < own->nblocks; b++) {
    hc_named key = {own->blocks[b].name};
    if (!strcmp(key.name, file->blocks[b].name)) continue;
    const hc_named *found = bsearch(&key, sorted, file->nblocks, sizeof key, hc_compare_names);
    HC_REQUIRE(!found, "%s is block %d of the file's topology, but block %d of the program's",
               hc_block_text(own, b).text, found->index, b);
  }
  return HC_OK;
}

static hc_status match_topology(const hc_topo *file, const hc_topo *own) {
  HC_REQUIRE(file->ndim == own->ndim, "the file's topology has %d axes, but the program's has %d",
             file->ndim, own->ndim);
  HC_REQUIRE(file->nblocks == own->nblocks,
             "the file's topology has %d blocks, but the program's has %d", file->nblocks,
             own->nblocks);
  for (int b = 0; b < own->nblocks; b++) {
    hc_box x = hc_block_box(file, b), y = hc_block_box(own, b);
    HC_REQUIRE(hc_box_equal(own->ndim, &x, &y),
               "%s has %s cells in the file, but %s in the program", hc_block_text(file, b).text,
               cells_text(file, b).text, cells_text(own, b).text);
  }
  for (int b = 0; b < own->nblocks; b++)
    for (int f = 0; f < 2 * own->ndim; f++)
      HC_TRY(match_face(file, own, &(hc_face){b, f / 2, (hc_side)(f % 2)}));
  hc_named *sorted;
  hc_status status = hc_sort_blocks(file, &sorted);
  if (status == HC_OK) status = match_order(file, own, sorted);
  free(sorted);
  return status;
}

/* ---- Fields and attributes ---- */

static hc_phrase elements_text(int64_t count, hc_type type) {
  hc_phrase phrase = {""};
  hc_append(phrase.text, sizeof phrase.text, "%" PRId64 " x %s", count, hc_type_name(type));
  if (type > HC_OPAQUE_BASE)
    hc_append(phrase.text, sizeof phrase.text, " of %" PRId64 " bytes", hc_type_size(type));
  return phrase;
}

static hc_status match_field(const hc_field_spec *file, const hc_holes *holes,
                             const hc_field *field) {
  static const char *const centring[] = {"cell-centred", "nodal"};
  const hc_field_spec *own = &field->spec;
  const hc_grid *grid = field->grid;
  HC_REQUIRE(file->type == own->type && file->ncomp == own->ncomp,
             "\"%.80s\" has %s at each point in the file, but %s in the program", file->name,
             elements_text(file->ncomp, file->type).text,
             elements_text(own->ncomp, own->type).text);
  for (int a = 0; a < grid->ndim; a++)
    HC_REQUIRE(file->nodal[a] == own->nodal[a],
               "\"%.80s\" is %s along axis %d in the file, but %s in the program", file->name,
               centring[file->nodal[a]], a, centring[own->nodal[a]]);
  for (int c = 0; file->directions && own->directions && c < own->ncomp; c++)
    HC_REQUIRE(file->directions[c] == own->directions[c],
               "\"%.80s\" has directions[%d] = %d in the file, but %d in the program", file->name,
               c, file->directions[c], own->directions[c]);
  for (int64_t h = 0; h < holes->count; h++) {
    const hc_patch *hole = &holes->items[h];
    hc_search search = hc_patches_meeting(grid->decomp, hole->block, &hole->box);
    int p = hc_search_next(&search);
    HC_REQUIRE(p < 0,
               "in the file \"%.80s\" has a hole at %s of %s, but the program has the patch %s",
               file->name, hc_box_text(grid->ndim, &hole->box).text,
               hc_block_text(grid->topo, hole->block).text,
               hc_box_text(grid->ndim, &grid->decomp->patches[p].box).text);
  }
  return HC_OK;
}

static hc_phrase attribute_text(const hc_attribute *attribute) {
  return attribute->text ? (hc_phrase){"text"}
                         : elements_text(hc_max(attribute->count, 1), attribute->type);
}

static hc_status match_attribute(const hc_attribute *file, const hc_attribute *own) {
  HC_REQUIRE(!strcmp(attribute_text(file).text, attribute_text(own).text),
             "the attribute \"%.80s\" is %s in the file, but %s in the program", file->name,
             attribute_text(file).text, attribute_text(own).text);
  HC_REQUIRE(!own->text || file->count <= own->count,
             "the text \"%.80s\" takes %" PRId64 " bytes in the file, but the program has room for "
             "%" PRId64,
             file->name, file->count, own->count);
  return HC_OK;
}

static hc_status find(const char *kind, const hc_named *sorted, int count, const char *name,
                      int *index) {
  const hc_named *found =
      bsearch(&(hc_named){name}, sorted, count, sizeof *sorted, hc_compare_names);
  if (found) return *index = found->index, HC_OK;
  char others[600] = "";
  for (int i = 0; i < count; i++)
    hc_append(others, sizeof others, "%s\"%.80s\"", i ? ", " : "", sorted[i].name);
  return hc_fail(HC_ERR_ARGUMENT, "there is no %s \"%.80s\"; the file has %s", kind, name,
                 count ? others : "none");
}

static hc_status match_all(const hc_catalogue *c, const hc_checkpoint_spec *spec, hc_named *list,
                           int *fields, int *attributes) {
  for (int f = 0; f < c->nfields; f++) list[f] = (hc_named){c->fields[f].name, f};
  hc_sort_names(list, c->nfields);
  for (int f = 0; f < spec->nfields; f++) {
    HC_TRY(find("field", list, c->nfields, hc_stored_name(spec, f), &fields[f]));
    HC_TRY(match_field(&c->fields[fields[f]], &c->holes[fields[f]], spec->fields[f]));
  }
  for (int i = 0; i < c->nattributes; i++) list[i] = (hc_named){c->attributes[i].name, i};
  hc_sort_names(list, c->nattributes);
  for (int i = 0; i < spec->nattributes; i++) {
    HC_TRY(find("attribute", list, c->nattributes, spec->attributes[i].name, &attributes[i]));
    HC_TRY(match_attribute(&c->attributes[attributes[i]], &spec->attributes[i]));
  }
  return HC_OK;
}

hc_status hc_catalogue_match(const hc_catalogue *c, const hc_checkpoint_spec *spec, int *fields,
                             int *attributes) {
  HC_TRY(match_topology(c->topo, spec->fields[0]->grid->topo));
  hc_named *list;
  HC_TRY(HC_ALLOC(list, hc_max(c->nfields, c->nattributes)));
  hc_status status = match_all(c, spec, list, fields, attributes);
  free(list);
  return status;
}

/* The one builder behind redistribution, transposes, gathers and scatters. Its cost goes by the
 * tiles, and by the patches that overlap this rank's. */
#pragma once

#include "geometry/decomposition.h"
#include "grid/field.h"

/* A field, or a plain array that is one block with a patch on each rank that has it. */
typedef struct {
  hc_field *field; /* or NULL */
  int root;
  hc_box cells;
  bool on_device; /* the array, on this rank */
} hc_copy_end;

enum { HC_FROM, HC_TO };

/* A tile, checked and spelled out. */
typedef struct {
  int block[2];
  hc_box cells[2];
  hc_transform map; /* carries the cells from the source to the destination */
} hc_move;

typedef struct {
  hc_copy_end ends[2]; /* at least one is a field */
  HC_LIST(hc_move) moves;
} hc_copy;

/* What one end holds: an array is like the field at the other. */
static inline const hc_field *hc_copy_model(const hc_copy *copy, int end) {
  return copy->ends[end].field ? copy->ends[end].field : copy->ends[!end].field;
}

/* Local. Checks that no two moves collide, and that each suits the nodal axes and the vectors. */
hc_status hc_copy_check(const hc_copy *copy);

/* Collective, for a copy that has passed the check and on which the ranks agree. The caller binds
 * an array to slot 0; the plan holds the fields. */
hc_status hc_copy_build(const hc_copy *copy, const char *call, const hc_info *info, hc_plan **out);

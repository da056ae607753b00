/* The ghost rule for single cells, from a topology's public description alone. `halocline check`
 * holds the library, which works on boxes, against it. */
#pragma once

#include "base/alloc.h"

#include <halocline/topology.h>

typedef struct {
  hc_topo_spec spec;
  int64_t *first_cell; /* cells are numbered through all blocks; one more entry has their count */
  hc_link *exits;      /* every link in both directions, by the block that it leaves */
  int *first_exit;
} walker;

/* The topology must outlive the walker, which starts zeroed and is freed also after a failure. */
hc_status walker_init(walker *w, const hc_topo *topo);
void walker_free(walker *w);

enum { BOUNDARY_GHOST = -1, SINGULAR_GHOST = -2 };

/* The number of the cell that a point of a block stands for, or one of the two kinds above. */
int64_t walker_cell(const walker *w, int block, const int64_t *point);

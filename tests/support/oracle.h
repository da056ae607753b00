/* The ghost rule, point by point and word for word. It reads only public specs and shares no logic
 * with the library. An oracle never changes, so threads may share one. */
#pragma once

#include "geometry/feeds.h" /* for hc_stencil alone */

typedef struct oracle oracle;

/* Takes the topology as it was typed, or NULL for the library's description of it. Copies both. */
oracle *oracle_new(const hc_topo_spec *spec, const hc_decomp *decomp);
void oracle_free(oracle *o);

typedef enum {
  ORACLE_OWNED,
  ORACLE_FILLED, /* a ghost, or a copy that is not the owner */
  ORACLE_BOUNDARY,
  ORACLE_SINGULAR,
  ORACLE_HOLE,
  ORACLE_UNTOUCHED, /* outside the stencil */
} oracle_kind;

typedef struct {
  oracle_kind kind;
  /* If owned or filled: the owner, and its oracle_number(). */
  int block, patch;
  int64_t index[HC_MAX_DIM], number;
  bool nodal[HC_MAX_DIM];
  /* If owned or filled: the component along axis a is the owner's along axis[a] times sign[a], or
   * zero if bit a of vanishing is set. */
  int axis[HC_MAX_DIM], sign[HC_MAX_DIM];
  unsigned vanishing;
  hc_face face; /* if boundary: where the walk stopped; the range is one cell */
} oracle_answer;

/* What becomes of point p, in the indices of the patch's block, in that patch's array. */
oracle_answer oracle_at(const oracle *o, const hc_stencil *stencil, int patch, const int64_t *p);

/* A positive number, exact as a double, that no other (block, index, nodal) has. It does not depend
 * on the decomposition. nodal may be NULL for a cell. */
int64_t oracle_number(const oracle *o, int block, const int64_t *index, const bool *nodal);

/* The points of a patch, and those with all their ghosts. */
hc_box oracle_points(const oracle *o, const hc_stencil *stencil, int patch);
hc_box oracle_padded(const oracle *o, const hc_stencil *stencil, int patch);

/* Runs a statement for each point of a box, axis 0 fastest, with `int64_t p[HC_MAX_DIM]` set. */
#define FOR_POINTS(p, ndim, box)                                                                   \
  for (int64_t(p)[HC_MAX_DIM] = {0}, p##_more = first_point(ndim, box, p); p##_more;               \
       p##_more = next_point(ndim, box, p))

bool first_point(int ndim, const hc_box *box, int64_t *p);
bool next_point(int ndim, const hc_box *box, int64_t *p);

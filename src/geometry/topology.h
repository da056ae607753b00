/* Inside a topology: every link and periodic axis as directed joins, listed by face. */
#pragma once

#include "geometry/box_tree.h"

/* One direction of a link; a fold is its own way back. Both ranges are boxes of cells inside their
 * blocks: along the face's axis they are the one layer that touches the face. */
typedef struct {
  hc_face from, to;
  /* Carries from.block's indices to to.block's, so that the first ghosts beyond `from` land on
   * to.range, and deeper ghosts on deeper cells. */
  hc_transform map;
  int link; /* the index in the caller's spec, or -1 for a periodic axis; may differ by rank */
} hc_join;

struct hc_topo {
  hc_refs refs;
  int ndim, nblocks, nlinks, njoins;
  hc_block *blocks; /* all named, and zero past ndim */
  hc_link *links;   /* as hc_topo_describe gives them */
  /* Sorted by face and then by range, however the links were given. The face with hc_face_index f
   * has those from first_join[f] to first_join[f + 1], and their ranges are disjoint. */
  hc_join *joins;
  int *first_join;
  hc_box_tree join_tree;
  char *names;
  int64_t ncells;
  /* Of the blocks' sizes and the joins. Names, the order and direction of links, repeated links,
   * and whether an axis is periodic by its flag or by a link make no difference. */
  uint64_t digest;
};

static inline hc_box hc_block_box(const hc_topo *topo, int block) {
  return hc_box_of_cells(topo->ndim, topo->blocks[block].cells);
}

static inline int hc_face_index(const hc_topo *topo, int block, int axis, hc_side side) {
  return (block * topo->ndim + axis) * 2 + (int)side;
}

/* All joins that leave a face. */
static inline const hc_join *hc_joins_of_face(const hc_topo *topo, int block, int axis,
                                              hc_side side, int *count) {
  const int *first = topo->first_join + hc_face_index(topo, block, axis, side);
  *count = first[1] - first[0];
  return topo->joins + first[0];
}

/* The joins that leave a face where the box lies along it; the box's entry `axis` is ignored.
 * hc_search_next gives indices into topo->joins. */
static inline hc_search hc_joins_meeting(const hc_topo *topo, int block, int axis, hc_side side,
                                         const hc_box *box) {
  hc_box along = *box;
  along.lo[axis] = 0;
  along.hi[axis] = topo->blocks[block].cells[axis];
  return hc_box_tree_search(&topo->join_tree, hc_face_index(topo, block, axis, side), &along);
}

/* The join that leaves a face next to a cell, whose entry `axis` is ignored; NULL at a wall. */
static inline const hc_join *hc_join_at(const hc_topo *topo, int block, int axis, hc_side side,
                                        const int64_t *cell) {
  hc_box box = hc_box_of_point(topo->ndim, cell);
  hc_search search = hc_joins_meeting(topo, block, axis, side, &box);
  int join = hc_search_next(&search);
  return join < 0 ? NULL : &topo->joins[join];
}

/* For messages: `"wing"`, with a long name cut short. An unnamed block is called `"block 3"`. */
HC_EXPORT hc_phrase hc_block_text(const hc_topo *topo, int block);
/* `"wing" (axis 1, low)` */
HC_EXPORT hc_phrase hc_face_text(const hc_topo *topo, const hc_face *face);

/* As hc_topo_new, for other constructors: no function's name stands before the message. */
HC_EXPORT hc_status hc_topo_build(const hc_topo_spec *spec, hc_topo **out);
/* Checks the spec's links, and fills in links, joins and their index. The blocks must be there. */
hc_status hc_topo_join(hc_topo *topo, const hc_topo_spec *spec);

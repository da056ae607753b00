/* Finds the boxes that meet a box in about log n + hits steps. One tree holds many groups of
 * boxes, such as the patches of each block, and a search looks at one group:
 *
 *   hc_search search = hc_box_tree_search(&tree, group, &box);
 *   for (int item; (item = hc_search_next(&search)) >= 0;) ...
 *
 * The hits come in an order that depends only on the items, so it is the same on all ranks. */
#pragma once

#include "base/alloc.h"
#include "geometry/box.h"

/* A binary tree of bounding boxes for each group, stored root first. A subtree with n items has
 * 2n - 1 nodes. */
typedef struct {
  int ndim;
  int *roots;      /* group g has the nodes from roots[g] to roots[g + 1] */
  int *exits;      /* for an inner node, the node after its subtree; for a leaf, ~item */
  int64_t *bounds; /* lo and hi for each node and axis */
} hc_box_tree;

/* Gives an item's box, which is not empty, and its group. */
typedef const hc_box *hc_box_source(const void *context, int item, int *group);

/* On failure the tree must still be freed. */
hc_status hc_box_tree_build(hc_box_tree *tree, int ndim, int ngroups, int nitems,
                            hc_box_source *source, const void *context);
void hc_box_tree_free(hc_box_tree *tree);
/* Finds two items of one group that meet, the lesser first. */
bool hc_box_tree_overlap(const hc_box_tree *tree, int ngroups, int pair[2]);

typedef struct {
  const hc_box_tree *tree;
  int node, end;
  hc_box box;
} hc_search;

static inline hc_search hc_box_tree_search(const hc_box_tree *tree, int group, const hc_box *box) {
  int end = tree->roots[group + 1];
  return (hc_search){tree, hc_box_is_empty(tree->ndim, box) ? end : tree->roots[group], end, *box};
}

/* The next item, or -1. */
static inline int hc_search_next(hc_search *search) {
  const hc_box_tree *tree = search->tree;
  while (search->node < search->end) {
    const int64_t *bounds = tree->bounds + (int64_t)search->node * 2 * tree->ndim;
    bool meets = true;
    for (int a = 0; a < tree->ndim; a++)
      meets &= bounds[2 * a] < search->box.hi[a] && search->box.lo[a] < bounds[2 * a + 1];
    int exit = tree->exits[search->node];
    search->node = meets || exit < 0 ? search->node + 1 : exit;
    if (meets && exit < 0) return ~exit;
  }
  return -1;
}

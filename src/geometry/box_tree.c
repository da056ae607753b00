#include "geometry/box_tree.h"

/* Building reorders records: an item's bounds as a node holds them, and then the item. */
typedef struct {
  hc_box_tree *tree;
  int width; /* of a record */
} builder;

/* A plane between the records' centres, in half cells. */
typedef struct {
  int axis;
  int64_t at;
} plane;

/* Sets bounds round the records, and halves the axis along which they lie most apart for their
 * size. Each level so uses up a bit of some index, which bounds the depth for any input. The axis
 * is -1 if all have one centre. */
static plane survey(const builder *b, const int64_t *records, int count, int64_t *bounds) {
  plane best = {.axis = -1};
  double best_spread = 0;
  for (int a = 0; a < b->tree->ndim; a++) {
    int64_t lo = INT64_MAX, hi = INT64_MIN, first = INT64_MAX, last = INT64_MIN;
    double length = 0;
    const int64_t *range = records + 2 * a;
    for (int i = 0; i < count; i++, range += b->width) {
      lo = hc_min(lo, range[0]);
      hi = hc_max(hi, range[1]);
      first = hc_min(first, range[0] + range[1]);
      last = hc_max(last, range[0] + range[1]);
      length += (double)(range[1] - range[0]);
    }
    bounds[2 * a] = lo;
    bounds[2 * a + 1] = hi;
    double spread = (double)(last - first) / length;
    if (spread > best_spread) {
      best_spread = spread;
      best = (plane){a, first + (last - first) / 2};
    }
  }
  return best;
}

static bool is_below(const int64_t *record, plane cut) {
  return record[2 * cut.axis] + record[2 * cut.axis + 1] <= cut.at;
}

/* Moves the records below the plane to the front, and counts them. Each side has some. */
static int separate(const builder *b, int64_t *records, int count, plane cut) {
  int64_t *front = records, *back = records + (int64_t)(count - 1) * b->width;
  for (;;) {
    while (is_below(front, cut)) front += b->width;
    while (!is_below(back, cut)) back -= b->width;
    if (front > back) return (int)((front - records) / b->width);
    for (int i = 0; i < b->width; i++) {
      int64_t kept = front[i];
      front[i] = back[i];
      back[i] = kept;
    }
  }
}

static void build_node(const builder *b, int node, int64_t *records, int count) {
  hc_box_tree *tree = b->tree;
  int64_t *bounds = tree->bounds + (int64_t)node * 2 * tree->ndim;
  if (count == 1) {
    for (int i = 0; i < b->width - 1; i++) bounds[i] = records[i];
    tree->exits[node] = ~(int)records[b->width - 1];
    return;
  }
  plane cut = survey(b, records, count, bounds);
  int below = cut.axis < 0 ? count / 2 : separate(b, records, count, cut);
  tree->exits[node] = node + 2 * count - 1;
  build_node(b, node + 1, records, below);
  build_node(b, node + 2 * below, records + (int64_t)below * b->width, count - below);
}

/* Writes the records group by group. ends comes zeroed, and leaves with where each group ends. */
static void gather(const builder *b, int ngroups, int nitems, hc_box_source *source,
                   const void *context, int *ends, int64_t *records) {
  int group;
  for (int i = 0; i < nitems; i++) {
    source(context, i, &group);
    ends[group + 1]++;
  }
  for (int g = 0; g < ngroups; g++) ends[g + 1] += ends[g];
  for (int i = 0; i < nitems; i++) {
    const hc_box *box = source(context, i, &group);
    int64_t *record = records + (int64_t)ends[group]++ * b->width;
    for (int a = 0; a < b->tree->ndim; a++) {
      record[2 * a] = box->lo[a];
      record[2 * a + 1] = box->hi[a];
    }
    record[b->width - 1] = i;
  }
}

hc_status hc_box_tree_build(hc_box_tree *tree, int ndim, int ngroups, int nitems,
                            hc_box_source *source, const void *context) {
  *tree = (hc_box_tree){.ndim = ndim};
  builder b = {tree, 2 * ndim + 1};
  HC_TRY(HC_ALLOC(tree->roots, ngroups + 1));
  HC_TRY(HC_ALLOC(tree->exits, 2 * (int64_t)nitems));
  tree->bounds = hc_alloc_buffer((int64_t)sizeof(int64_t) * nitems * 4 * ndim);
  if (!tree->bounds) return HC_ERR_MEMORY;
  int64_t *records = hc_alloc_buffer((int64_t)sizeof(int64_t) * nitems * b.width);
  if (!records) return HC_ERR_MEMORY;
  gather(&b, ngroups, nitems, source, context, tree->roots, records);
  int node = 0;
  for (int g = 0, first = 0; g < ngroups; g++) {
    int count = tree->roots[g] - first;
    tree->roots[g] = node;
    if (count == 0) continue;
    build_node(&b, node, records + (int64_t)first * b.width, count);
    node += 2 * count - 1;
    first += count;
  }
  tree->roots[ngroups] = node;
  free(records);
  return HC_OK;
}

void hc_box_tree_free(hc_box_tree *tree) {
  free(tree->roots);
  free(tree->exits);
  free(tree->bounds);
}

/* Each leaf searches only the nodes after it, so every pair is looked at once. */
bool hc_box_tree_overlap(const hc_box_tree *tree, int ngroups, int pair[2]) {
  hc_search search = {.tree = tree};
  for (int g = 0; g < ngroups; g++) {
    search.end = tree->roots[g + 1];
    for (int node = tree->roots[g]; node < search.end; node++) {
      if (tree->exits[node] >= 0) continue;
      const int64_t *bounds = tree->bounds + (int64_t)node * 2 * tree->ndim;
      for (int a = 0; a < tree->ndim; a++) {
        search.box.lo[a] = bounds[2 * a];
        search.box.hi[a] = bounds[2 * a + 1];
      }
      search.node = node + 1;
      int item = ~tree->exits[node], other = hc_search_next(&search);
      if (other < 0) continue;
      pair[0] = (int)hc_min(item, other);
      pair[1] = (int)hc_max(item, other);
      return true;
    }
  }
  return false;
}

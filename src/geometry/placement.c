/* Hands whole patches to ranks. */
#include "geometry/partition.h"

/* A patch or a rank. */
typedef struct {
  double weight;
  int index, npatches;
} load;

/* Each patch goes where its middle falls, but no rank is skipped or left without. */
static void place_in_runs(const load *loads, int nranks, hc_patches *patches) {
  double total = 0, before = 0;
  for (int64_t i = 0; i < patches->count; i++) total += loads[i].weight;
  int rank = -1;
  for (int64_t i = 0; i < patches->count; i++) {
    double middle = total > 0 ? (before + loads[i].weight / 2) / total
                              : ((double)i + 0.5) / (double)patches->count;
    bool is_due = middle * nranks >= rank + 1 || patches->count - i < nranks - rank;
    if (is_due && rank + 1 < nranks) rank++;
    patches->items[i].rank = rank;
    before += loads[i].weight;
  }
}

static int heaviest_first(const void *left, const void *right) {
  const load *x = left, *y = right;
  if (x->weight != y->weight) return x->weight > y->weight ? -1 : 1;
  return hc_compare(x->index, y->index);
}

static bool is_lighter(const load *x, const load *y) {
  if (x->weight != y->weight) return x->weight < y->weight;
  return x->npatches != y->npatches ? x->npatches < y->npatches : x->index < y->index;
}

/* Restores a heap, lightest first, whose top has gained weight. */
static void sink(load *heap, int count) {
  load top = heap[0];
  int at = 0;
  for (int child = 1; child < count; child = 2 * at + 1) {
    if (child + 1 < count && is_lighter(&heap[child + 1], &heap[child])) child++;
    if (!is_lighter(&heap[child], &top)) break;
    heap[at] = heap[child];
    at = child;
  }
  heap[at] = top;
}

static hc_status place_balanced(load *loads, int nranks, hc_patches *patches) {
  int nused = (int)hc_min(nranks, patches->count);
  load *ranks;
  HC_TRY(HC_ALLOC(ranks, nused));
  for (int r = 0; r < nused; r++) ranks[r].index = r;
  qsort(loads, patches->count, sizeof *loads, heaviest_first);
  for (int64_t i = 0; i < patches->count; i++) {
    patches->items[loads[i].index].rank = ranks[0].index;
    ranks[0].weight += loads[i].weight;
    ranks[0].npatches++;
    sink(ranks, nused);
  }
  free(ranks);
  return HC_OK;
}

hc_status hc_place(hc_scale *scale, int nranks, hc_patches *patches) {
  if (scale->spec->placement == HC_PLACE_ROUND_ROBIN) {
    for (int i = 0; i < patches->count; i++) patches->items[i].rank = i % nranks;
    return HC_OK;
  }
  load *loads;
  HC_TRY(HC_ALLOC(loads, patches->count));
  for (int i = 0; i < patches->count; i++) loads[i] = (load){hc_weigh_patch(scale, patches, i), i};
  hc_status status = HC_OK;
  if (scale->spec->placement == HC_PLACE_BALANCED) status = place_balanced(loads, nranks, patches);
  else place_in_runs(loads, nranks, patches);
  free(loads);
  return status;
}

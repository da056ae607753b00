#include "geometry/partition.h"

static bool gives_patches(const hc_decomp_spec *spec) { return spec->patches || spec->npatches; }

static hc_status check_spec(const hc_topo *topo, const hc_decomp_spec *spec) {
  HC_REQUIRE(topo && spec, "%s is NULL", topo ? "spec" : "topo");
  HC_REQUIRE(spec->nranks >= 0 && spec->nranks <= HC_MAX_RANKS,
             "nranks is %d, but must be from 0 to the limit of %d", spec->nranks, HC_MAX_RANKS);
  HC_REQUIRE(spec->npatches >= 0 && spec->npatches <= HC_MAX_PATCHES,
             "npatches is %d, but must be from 0 to the limit of %d", spec->npatches,
             HC_MAX_PATCHES);
  HC_REQUIRE(spec->patches || !spec->npatches, "npatches is %d, but patches is NULL",
             spec->npatches);
  HC_REQUIRE((unsigned)spec->placement <= HC_PLACE_BALANCED, "there is no placement %d",
             (int)spec->placement);
  bool has_cuts = false;
  for (int a = 0; a < topo->ndim; a++) has_cuts |= spec->cuts[a] != 0;
  int nways = has_cuts + gives_patches(spec) + !!spec->block_cuts;
  HC_REQUIRE(nways <= 1, "give only one of cuts, block_cuts and patches");
  HC_REQUIRE(nways || spec->nranks, "nranks is 0, and there are neither cuts nor patches");
  HC_REQUIRE(!spec->patch_costs || gives_patches(spec), "there are patch_costs but no patches");
  bool has_costs = spec->cost || spec->cell_costs || spec->patch_costs;
  HC_REQUIRE(!has_costs || !gives_patches(spec) || spec->placement == HC_PLACE_BALANCED,
             "the costs of given patches count only with placement = HC_PLACE_BALANCED");
  return HC_OK;
}

static hc_status read_patch(const hc_topo *topo, int i, const hc_patch *given, hc_patch *patch) {
  HC_REQUIRE(given->block >= 0 && given->block < topo->nblocks,
             "patch %d has block %d, but the blocks are 0 to %d", i, given->block,
             topo->nblocks - 1);
  hc_box whole = hc_block_box(topo, given->block);
  HC_REQUIRE(!hc_box_is_empty(topo->ndim, &given->box),
             "patch %d, %s of %s, is empty; a rank that owns nothing needs no patch", i,
             hc_box_text(topo->ndim, &given->box).text, hc_block_text(topo, given->block).text);
  HC_REQUIRE(hc_box_contains(topo->ndim, &whole, &given->box),
             "patch %d, %s, reaches outside %s, which is %s", i,
             hc_box_text(topo->ndim, &given->box).text, hc_block_text(topo, given->block).text,
             hc_box_text(topo->ndim, &whole).text);
  *patch = (hc_patch){given->block, given->rank, hc_box_intersect(topo->ndim, &whole, &given->box)};
  return HC_OK;
}

/* Copies the spec's patches, and sets *nranks if it is 0. */
static hc_status take_patches(hc_scale *scale, int *nranks, hc_patches *out) {
  const hc_decomp_spec *spec = scale->spec;
  HC_TRY(HC_RESERVE(out, spec->npatches));
  for (int i = 0; i < spec->npatches; i++)
    HC_TRY(read_patch(scale->topo, i, &spec->patches[i], &out->items[out->count++]));
  if (spec->placement != HC_PLACE_DEFAULT) {
    if (*nranks == 0) *nranks = (int)hc_max(spec->npatches, 1);
    return hc_place(scale, *nranks, out);
  }
  int bound = *nranks ? *nranks : HC_MAX_RANKS, last = 0;
  for (int i = 0; i < spec->npatches; i++) {
    int rank = spec->patches[i].rank;
    HC_REQUIRE(rank >= 0 && rank < bound, "patch %d has rank %d, but the ranks are 0 to %s%d", i,
               rank, *nranks ? "" : "at most ", bound - 1);
    last = (int)hc_max(last, rank);
  }
  if (*nranks == 0) *nranks = last + 1;
  return HC_OK;
}

static hc_status find_patches(hc_decomp *decomp, const hc_decomp_spec *spec) {
  hc_patches patches = {0};
  hc_scale scale;
  decomp->nranks = spec->nranks;
  hc_status status = hc_scale_init(&scale, decomp->topo, spec);
  if (status == HC_OK)
    status = (gives_patches(spec) ? take_patches : hc_cut)(&scale, &decomp->nranks, &patches);
  hc_scale_free(&scale);
  decomp->patches = patches.items;
  decomp->npatches = (int)patches.count;
  HC_TRY(status);
  HC_REQUIRE(patches.count <= HC_MAX_PATCHES, "%d ranks need more than the limit of %d patches",
             spec->nranks, HC_MAX_PATCHES);
  return scale.status;
}

static const hc_box *patch_box(const void *context, int item, int *group) {
  const hc_patch *patch = (const hc_patch *)context + item;
  *group = patch->block;
  return &patch->box;
}

static hc_status check_overlap(const hc_decomp *decomp) {
  const hc_topo *topo = decomp->topo;
  int pair[2];
  if (!hc_box_tree_overlap(&decomp->tree, topo->nblocks, pair)) return HC_OK;
  const hc_patch *x = &decomp->patches[pair[0]], *y = &decomp->patches[pair[1]];
  return hc_fail(HC_ERR_ARGUMENT,
                 "patches %d and %d overlap in %s: %s of rank %d and %s of rank %d", pair[0],
                 pair[1], hc_block_text(topo, x->block).text, hc_box_text(topo->ndim, &x->box).text,
                 x->rank, hc_box_text(topo->ndim, &y->box).text, y->rank);
}

static hc_status list_by_rank(hc_decomp *decomp) {
  HC_TRY(HC_ALLOC(decomp->first_of_rank, decomp->nranks + 1));
  HC_TRY(HC_ALLOC(decomp->by_rank, decomp->npatches));
  HC_TRY(HC_ALLOC(decomp->position, decomp->npatches));
  int *first = decomp->first_of_rank;
  for (int i = 0; i < decomp->npatches; i++)
    decomp->position[i] = first[decomp->patches[i].rank + 1]++;
  for (int r = 0; r < decomp->nranks; r++) first[r + 1] += first[r];
  for (int i = 0; i < decomp->npatches; i++)
    decomp->by_rank[first[decomp->patches[i].rank] + decomp->position[i]] = i;
  return HC_OK;
}

static hc_status fill(hc_decomp *decomp, const hc_decomp_spec *spec) {
  const hc_topo *topo = decomp->topo;
  HC_TRY(find_patches(decomp, spec));
  HC_TRY(hc_box_tree_build(&decomp->tree, topo->ndim, topo->nblocks, decomp->npatches, patch_box,
                           decomp->patches));
  if (gives_patches(spec)) HC_TRY(check_overlap(decomp));
  decomp->digest = hc_mix(topo->digest, decomp->nranks);
  for (int i = 0; i < decomp->npatches; i++) {
    const hc_patch *patch = &decomp->patches[i];
    decomp->ncells += hc_box_volume(topo->ndim, &patch->box);
    decomp->digest = hc_mix(hc_mix(decomp->digest, patch->block), patch->rank);
    decomp->digest = hc_mix_box(decomp->digest, topo->ndim, &patch->box);
  }
  return list_by_rank(decomp);
}

hc_status hc_decomp_build(hc_topo *topo, const hc_decomp_spec *spec, hc_decomp **out) {
  HC_REQUIRE(out, "out is NULL");
  *out = NULL;
  HC_TRY(check_spec(topo, spec));
  hc_decomp *decomp;
  HC_TRY(HC_ALLOC(decomp, 1));
  decomp->topo = hc_topo_retain(topo);
  hc_status status = fill(decomp, spec);
  if (status == HC_OK) *out = decomp;
  else hc_decomp_release(decomp);
  return status;
}

hc_status hc_decomp_new(hc_topo *topo, const hc_decomp_spec *spec, hc_decomp **out) {
  return hc_within(__func__, hc_decomp_build(topo, spec, out));
}

hc_decomp *hc_decomp_retain(hc_decomp *decomp) {
  if (decomp) hc_ref(&decomp->refs);
  return decomp;
}

void hc_decomp_release(hc_decomp *decomp) {
  if (!decomp || !hc_unref(&decomp->refs)) return;
  hc_topo_release(decomp->topo);
  hc_box_tree_free(&decomp->tree);
  free(decomp->position);
  free(decomp->by_rank);
  free(decomp->first_of_rank);
  free(decomp->patches);
  free(decomp);
}

hc_topo *hc_decomp_topo(const hc_decomp *decomp) { return decomp->topo; }
int hc_decomp_nranks(const hc_decomp *decomp) { return decomp->nranks; }
int hc_decomp_npatches(const hc_decomp *decomp) { return decomp->npatches; }

hc_patch hc_decomp_patch(const hc_decomp *decomp, int i) {
  return i >= 0 && i < decomp->npatches ? decomp->patches[i] : (hc_patch){.block = -1, .rank = -1};
}

int hc_decomp_rank_patches(const hc_decomp *decomp, int rank, const int **patches) {
  int count;
  const int *own = hc_patches_of_rank(decomp, rank < 0 ? decomp->nranks : rank, &count);
  if (patches) *patches = own;
  return count;
}

int hc_decomp_owner(const hc_decomp *decomp, int block, const int64_t *cell) {
  const hc_topo *topo = decomp->topo;
  if (block < 0 || block >= topo->nblocks) return -1;
  hc_box box = hc_block_box(topo, block);
  if (!hc_box_contains_point(topo->ndim, &box, cell)) return -1;
  box = hc_box_of_point(topo->ndim, cell);
  hc_search search = hc_patches_meeting(decomp, block, &box);
  return hc_search_next(&search);
}

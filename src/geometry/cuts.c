/* Cuts blocks into as many pieces as a spec says, and leaves the rest to bisection. */
#include "geometry/partition.h"

static const int *cuts_of(const hc_scale *scale, int block) {
  const hc_decomp_spec *spec = scale->spec;
  return spec->block_cuts ? spec->block_cuts + (int64_t)block * scale->topo->ndim : spec->cuts;
}

/* The pieces of one block, counting those for which it has too few cells. */
static hc_status count_pieces(const hc_scale *scale, int block, int64_t *count) {
  const int *cuts = cuts_of(scale, block);
  *count = 1;
  for (int a = 0; a < scale->topo->ndim; a++) {
    HC_REQUIRE(cuts[a] >= 0, "the cuts ask for %d pieces along axis %d of %s", cuts[a], a,
               hc_block_text(scale->topo, block).text);
    *count *= hc_max(cuts[a], 1);
    HC_REQUIRE(*count <= HC_MAX_PATCHES, "the cuts of %s give more than the limit of %d patches",
               hc_block_text(scale->topo, block).text, HC_MAX_PATCHES);
  }
  return HC_OK;
}

/* Appends the pieces that have cells, the longer ones first along each axis. A piece's rank is that
 * of the whole plus the piece's place in the full array of pieces. */
static hc_status cut_evenly(int ndim, const hc_patch *whole, const int *cuts, hc_patches *out) {
  hc_box places = {0};
  for (int a = 0; a < ndim; a++)
    places.hi[a] = hc_min(hc_max(cuts[a], 1), hc_box_extent(&whole->box, a));
  HC_TRY(HC_RESERVE(out, out->count + hc_box_volume(ndim, &places)));
  int64_t place[HC_MAX_DIM] = {0};
  do {
    hc_patch piece = *whole;
    for (int a = 0, stride = 1; a < ndim; stride *= (int)hc_max(cuts[a++], 1)) {
      int64_t extent = hc_box_extent(&whole->box, a);
      int64_t size = extent / places.hi[a], nlonger = extent % places.hi[a];
      piece.box.lo[a] += place[a] * size + hc_min(place[a], nlonger);
      piece.box.hi[a] = piece.box.lo[a] + size + (place[a] < nlonger);
      piece.rank += (int)place[a] * stride;
    }
    out->items[out->count++] = piece;
  } while (hc_box_next_point(ndim, &places, place));
  return HC_OK;
}

static hc_status cut_blocks(hc_scale *scale, int *nranks, hc_patches *out) {
  const hc_topo *topo = scale->topo;
  int64_t total = 0, count;
  for (int b = 0; b < topo->nblocks; b++) {
    HC_TRY(count_pieces(scale, b, &count));
    total += count;
  }
  HC_REQUIRE(total <= HC_MAX_PATCHES, "the cuts give %lld patches, more than the limit of %d",
             (long long)total, HC_MAX_PATCHES);
  for (int b = 0, first = 0; b < topo->nblocks; b++, first += (int)count) {
    HC_TRY(count_pieces(scale, b, &count));
    hc_patch whole = {b, first, hc_block_box(topo, b)};
    HC_TRY(cut_evenly(topo->ndim, &whole, cuts_of(scale, b), out));
  }
  if (*nranks == 0) *nranks = (int)total;
  if (*nranks >= total && scale->spec->placement == HC_PLACE_DEFAULT) return HC_OK;
  return hc_place(scale, *nranks, out);
}

/* Bisects the free axes for groups of `count` ranks, each of which shares its patches by the cuts.
 */
static hc_status bisect_and_cut(hc_scale *scale, int nranks, unsigned free_axes, int count,
                                hc_patches *out) {
  if (count == 1) return hc_bisect(scale, nranks, free_axes, out);
  hc_patches shared = {0};
  hc_status status = hc_bisect(scale, nranks / count, free_axes, &shared);
  if (status == HC_OK && shared.count * count > HC_MAX_PATCHES)
    status = hc_fail(HC_ERR_ARGUMENT, "the cuts give %lld patches, more than the limit of %d",
                     (long long)shared.count * count, HC_MAX_PATCHES);
  for (int64_t i = 0; status == HC_OK && i < shared.count; i++) {
    shared.items[i].rank *= count;
    status = cut_evenly(scale->topo->ndim, &shared.items[i], scale->spec->cuts, out);
  }
  free(shared.items);
  return status;
}

static int compare_corners(const void *left, const void *right) {
  const hc_patch *x = left, *y = right;
  int a = HC_MAX_DIM - 1;
  while (a > 0 && x->box.lo[a] == y->box.lo[a]) a--;
  return hc_compare(x->box.lo[a], y->box.lo[a]);
}

hc_status hc_cut(hc_scale *scale, int *nranks, hc_patches *out) {
  const hc_decomp_spec *spec = scale->spec;
  const hc_topo *topo = scale->topo;
  unsigned free_axes = 0, all_axes = (1u << topo->ndim) - 1;
  for (int a = 0; a < topo->ndim; a++) free_axes |= (unsigned)(spec->cuts[a] == 0) << a;
  int64_t count;
  HC_TRY(count_pieces(scale, 0, &count));
  if (!free_axes || spec->block_cuts || spec->placement != HC_PLACE_DEFAULT || *nranks < count)
    return cut_blocks(scale, nranks, out);

  HC_REQUIRE(*nranks % count == 0,
             "the cuts give %lld pieces, which does not divide nranks = %d; to leave ranks without "
             "cells, give the cuts along every axis",
             (long long)count, *nranks);
  HC_TRY(bisect_and_cut(scale, *nranks, free_axes, (int)count, out));
  if (topo->nblocks == 1 && free_axes != all_axes) { /* ranks run along axis 0 first */
    qsort(out->items, out->count, sizeof *out->items, compare_corners);
    for (int i = 0; i < out->count; i++) out->items[i].rank = i;
  }
  return HC_OK;
}

/* What boxes and patches cost. */
#include "geometry/partition.h"

/* Sums of up to HC_MAX_CELLS such costs stay finite, even times a rank count. */
static const double largest_cost = 1e200;
#define COST_RULE "but costs must be from 0 to 1e200"

static bool is_cost(double cost) { return cost >= 0 && cost <= largest_cost; }

static hc_status check_cell_costs(const hc_topo *topo, int block, const double *costs) {
  HC_REQUIRE(costs, "cell_costs[%d], for %s, is NULL", block, hc_block_text(topo, block).text);
  hc_box box = hc_block_box(topo, block);
  int64_t cell[HC_MAX_DIM] = {0};
  do {
    HC_REQUIRE(is_cost(*costs), "cell %s of %s costs %g, " COST_RULE,
               hc_point_text(topo->ndim, cell).text, hc_block_text(topo, block).text, *costs);
    costs++;
  } while (hc_box_next_point(topo->ndim, &box, cell));
  return HC_OK;
}

static hc_status sum_cell_costs(hc_scale *scale, int block) {
  const hc_topo *topo = scale->topo;
  HC_TRY(check_cell_costs(topo, block, scale->spec->cell_costs[block]));
  hc_box box = hc_block_box(topo, block);
  int64_t count = hc_box_volume(topo->ndim, &box), stride = 1;
  double *sums = hc_duplicate(scale->spec->cell_costs[block], count, sizeof *sums);
  if (!sums) return HC_ERR_MEMORY;
  scale->sums[block] = sums;
  for (int a = 0; a < topo->ndim; stride *= box.hi[a++]) {
    int64_t span = stride * box.hi[a];
    for (double *run = sums; run < sums + count; run += span)
      for (int64_t i = stride; i < span; i++) run[i] += run[i - stride];
  }
  return HC_OK;
}

hc_status hc_scale_init(hc_scale *scale, const hc_topo *topo, const hc_decomp_spec *spec) {
  *scale = (hc_scale){.topo = topo, .spec = spec};
  HC_REQUIRE(!!spec->cost + !!spec->cell_costs + !!spec->patch_costs <= 1,
             "give only one of cost, cell_costs and patch_costs");
  for (int i = 0; spec->patch_costs && i < spec->npatches; i++)
    HC_REQUIRE(is_cost(spec->patch_costs[i]), "patch %d costs %g, " COST_RULE, i,
               spec->patch_costs[i]);
  if (!spec->cell_costs) return HC_OK;
  HC_TRY(HC_ALLOC(scale->sums, topo->nblocks));
  for (int b = 0; b < topo->nblocks; b++) HC_TRY(sum_cell_costs(scale, b));
  return HC_OK;
}

void hc_scale_free(hc_scale *scale) {
  for (int b = 0; scale->sums && b < scale->topo->nblocks; b++) free(scale->sums[b]);
  free(scale->sums);
}

/* Takes the difference of the sums at the box's two ends, along each of the first naxes. */
static double sum_between(const double *sums, const int64_t *stride, const hc_box *box, int naxes) {
  if (naxes == 0) return *sums;
  int a = naxes - 1;
  double upper = sum_between(sums + (box->hi[a] - 1) * stride[a], stride, box, a);
  if (box->lo[a] == 0) return upper;
  return upper - sum_between(sums + (box->lo[a] - 1) * stride[a], stride, box, a);
}

double hc_weigh(hc_scale *scale, int block, const hc_box *box) {
  const hc_topo *topo = scale->topo;
  if (scale->sums) {
    int64_t stride[HC_MAX_DIM] = {1};
    for (int a = 1; a < topo->ndim; a++)
      stride[a] = stride[a - 1] * topo->blocks[block].cells[a - 1];
    double sum = sum_between(scale->sums[block], stride, box, topo->ndim);
    return sum > 0 ? sum : 0;
  }
  if (scale->spec->cost && scale->status == HC_OK) {
    double cost = scale->spec->cost(block, box, scale->spec->cost_context);
    if (is_cost(cost)) return cost;
    scale->status =
        hc_fail(HC_ERR_ARGUMENT, "cells %s of %s cost %g, " COST_RULE,
                hc_box_text(topo->ndim, box).text, hc_block_text(topo, block).text, cost);
  }
  return (double)hc_box_volume(topo->ndim, box);
}

double hc_weigh_patch(hc_scale *scale, const hc_patches *patches, int64_t i) {
  if (scale->spec->patch_costs) return scale->spec->patch_costs[i];
  return hc_weigh(scale, patches->items[i].block, &patches->items[i].box);
}

/* Topologies and decompositions with further, undecomposed axes. */
#include "geometry/decomposition.h"

static void add_axes(int ndim, const hc_extension *extension, hc_box *box) {
  for (int a = 0; a < extension->naxes; a++) box->hi[ndim + a] = extension->cells[a];
}

static hc_status build_extended(const hc_topo *topo, const hc_extension *extension,
                                hc_block *blocks, hc_link *links, hc_topo **out) {
  int ndim = topo->ndim;
  for (hc_block *block = blocks; block < blocks + topo->nblocks; block++)
    for (int a = 0; a < extension->naxes; a++) {
      block->cells[ndim + a] = extension->cells[a];
      block->periodic[ndim + a] = extension->periodic[a];
    }
  for (hc_link *link = links; link < links + topo->nlinks; link++) {
    add_axes(ndim, extension, &link->a.range);
    add_axes(ndim, extension, &link->b.range);
    for (int a = ndim; a < ndim + extension->naxes; a++) link->transform[a] = a + 1;
  }
  hc_topo_spec spec = {ndim + extension->naxes, topo->nblocks, topo->nlinks, blocks, links};
  return hc_topo_build(&spec, out);
}

static hc_status extend_topo(const hc_topo *topo, const hc_extension *extension, hc_topo **out) {
  HC_REQUIRE(out, "out is NULL");
  *out = NULL;
  HC_REQUIRE(topo && extension, "%s is NULL", topo ? "extension" : "topo");
  HC_REQUIRE(extension->naxes >= 0 && extension->naxes <= HC_MAX_DIM - topo->ndim,
             "naxes is %d, but a topology with %d axes can take from 0 to %d more",
             extension->naxes, topo->ndim, HC_MAX_DIM - topo->ndim);
  hc_block *blocks = hc_duplicate(topo->blocks, topo->nblocks, sizeof *blocks);
  hc_link *links = hc_duplicate(topo->links, topo->nlinks, sizeof *links);
  hc_status status =
      blocks && links ? build_extended(topo, extension, blocks, links, out) : HC_ERR_MEMORY;
  free(blocks);
  free(links);
  return status;
}

hc_status hc_topo_extend(const hc_topo *topo, const hc_extension *extension, hc_topo **out) {
  return hc_within(__func__, extend_topo(topo, extension, out));
}

static hc_status extend_decomp(const hc_decomp *decomp, const hc_extension *extension,
                               hc_decomp **out) {
  HC_REQUIRE(out, "out is NULL");
  *out = NULL;
  HC_REQUIRE(decomp, "decomp is NULL");
  hc_topo *topo;
  HC_TRY(extend_topo(decomp->topo, extension, &topo));
  hc_patch *patches = hc_duplicate(decomp->patches, decomp->npatches, sizeof *patches);
  hc_status status = HC_ERR_MEMORY;
  if (patches) {
    for (int i = 0; i < decomp->npatches; i++)
      add_axes(decomp->topo->ndim, extension, &patches[i].box);
    hc_decomp_spec spec = {decomp->nranks, .npatches = decomp->npatches, .patches = patches};
    status = hc_decomp_build(topo, &spec, out);
  }
  free(patches);
  hc_topo_release(topo);
  return status;
}

hc_status hc_decomp_extend(const hc_decomp *decomp, const hc_extension *extension,
                           hc_decomp **out) {
  return hc_within(__func__, extend_decomp(decomp, extension, out));
}

#include "geometry/topology.h"

#include <stdio.h>
#include <string.h>

enum { DEFAULT_NAME_BYTES = sizeof "block -2147483648", LONGEST_QUOTED_NAME = 80 };

hc_phrase hc_block_text(const hc_topo *topo, int block) {
  const char *name = topo->blocks[block].name;
  int length = (int)strnlen(name, LONGEST_QUOTED_NAME);
  while (length > 0 && (name[length] & 0xc0) == 0x80) length--; /* not inside a UTF-8 sequence */
  hc_phrase phrase;
  snprintf(phrase.text, sizeof phrase.text, "\"%.*s%s\"", length, name, name[length] ? "..." : "");
  return phrase;
}

hc_phrase hc_face_text(const hc_topo *topo, const hc_face *face) {
  hc_phrase phrase = hc_block_text(topo, face->block);
  hc_append(phrase.text, sizeof phrase.text, " (axis %d, %s)", face->axis,
            face->side == HC_LOW ? "low" : "high");
  return phrase;
}

static hc_status check_counts(const hc_topo_spec *spec) {
  HC_REQUIRE(spec, "spec is NULL");
  HC_REQUIRE(spec->ndim >= 1 && spec->ndim <= HC_MAX_DIM, "ndim is %d, but must be from 1 to %d",
             spec->ndim, HC_MAX_DIM);
  HC_REQUIRE(spec->nblocks >= 1 && spec->nblocks <= HC_MAX_BLOCKS,
             "nblocks is %d, but must be from 1 to the limit of %d", spec->nblocks, HC_MAX_BLOCKS);
  HC_REQUIRE(spec->nlinks >= 0 && spec->nlinks <= HC_MAX_LINKS,
             "nlinks is %d, but must be from 0 to the limit of %d", spec->nlinks, HC_MAX_LINKS);
  HC_REQUIRE(spec->blocks, "blocks is NULL");
  HC_REQUIRE(spec->links || spec->nlinks == 0, "nlinks is %d, but links is NULL", spec->nlinks);
  return HC_OK;
}

static bool is_named(const hc_block *block) { return block->name && block->name[0]; }

static hc_status copy_blocks(hc_topo *topo, const hc_block *blocks) {
  size_t bytes = 0;
  for (int b = 0; b < topo->nblocks; b++)
    bytes += is_named(&blocks[b]) ? strlen(blocks[b].name) + 1 : DEFAULT_NAME_BYTES;
  HC_TRY(HC_ALLOC(topo->names, bytes));
  HC_TRY(HC_ALLOC(topo->blocks, topo->nblocks));
  char *name = topo->names;
  for (int b = 0; b < topo->nblocks; b++) {
    hc_block *block = &topo->blocks[b];
    memcpy(block->cells, blocks[b].cells, topo->ndim * sizeof *block->cells);
    memcpy(block->periodic, blocks[b].periodic, topo->ndim * sizeof *block->periodic);
    block->name = name;
    if (is_named(&blocks[b])) name = stpcpy(name, blocks[b].name) + 1;
    else name += snprintf(name, DEFAULT_NAME_BYTES, "block %d", b) + 1;
  }
  return HC_OK;
}

static hc_status count_cells(hc_topo *topo) {
  for (int b = 0; b < topo->nblocks; b++) {
    hc_box box = hc_block_box(topo, b);
    for (int a = 0; a < topo->ndim; a++)
      HC_REQUIRE(box.hi[a] >= 1 && box.hi[a] <= HC_MAX_EXTENT,
                 "%s has %lld cells along axis %d, but must have from 1 to the limit of 2^40",
                 hc_block_text(topo, b).text, (long long)box.hi[a], a);
    int64_t cells = hc_box_volume(topo->ndim, &box);
    HC_REQUIRE(cells <= HC_MAX_CELLS - topo->ncells,
               "%s, with the cells %s, takes the topology past the limit of 2^56 cells",
               hc_block_text(topo, b).text, hc_box_text(topo->ndim, &box).text);
    topo->ncells += cells;
  }
  return HC_OK;
}

static uint64_t digest_of(const hc_topo *topo) {
  uint64_t digest = hc_mix(hc_mix(0, topo->ndim), topo->nblocks);
  for (int b = 0; b < topo->nblocks; b++)
    for (int a = 0; a < topo->ndim; a++) digest = hc_mix(digest, topo->blocks[b].cells[a]);
  for (const hc_join *join = topo->joins; join < topo->joins + topo->njoins; join++) {
    digest =
        hc_mix(digest, hc_face_index(topo, join->from.block, join->from.axis, join->from.side));
    digest = hc_mix(hc_mix_box(digest, topo->ndim, &join->from.range), join->to.block);
    for (int a = 0; a < topo->ndim; a++)
      digest = hc_mix(hc_mix(digest, (int64_t)(join->map.axis[a] + 1) * join->map.sign[a]),
                      join->map.offset[a]);
  }
  return digest;
}

static hc_status fill(hc_topo *topo, const hc_topo_spec *spec) {
  topo->ndim = spec->ndim;
  topo->nblocks = spec->nblocks;
  HC_TRY(copy_blocks(topo, spec->blocks));
  HC_TRY(count_cells(topo));
  HC_TRY(hc_topo_join(topo, spec));
  topo->digest = digest_of(topo);
  return HC_OK;
}

hc_status hc_topo_build(const hc_topo_spec *spec, hc_topo **out) {
  HC_REQUIRE(out, "out is NULL");
  *out = NULL;
  HC_TRY(check_counts(spec));
  hc_topo *topo;
  HC_TRY(HC_ALLOC(topo, 1));
  hc_status status = fill(topo, spec);
  if (status == HC_OK) *out = topo;
  else hc_topo_release(topo);
  return status;
}

hc_status hc_topo_new(const hc_topo_spec *spec, hc_topo **out) {
  return hc_within(__func__, hc_topo_build(spec, out));
}

hc_topo *hc_topo_retain(hc_topo *topo) {
  if (topo) hc_ref(&topo->refs);
  return topo;
}

void hc_topo_release(hc_topo *topo) {
  if (!topo || !hc_unref(&topo->refs)) return;
  hc_box_tree_free(&topo->join_tree);
  free(topo->first_join);
  free(topo->joins);
  free(topo->links);
  free(topo->blocks);
  free(topo->names);
  free(topo);
}

hc_topo_spec hc_topo_describe(const hc_topo *topo) {
  return (hc_topo_spec){topo->ndim, topo->nblocks, topo->nlinks, topo->blocks, topo->links};
}

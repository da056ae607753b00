/* libFuzzer: any bytes as the specs of a topology, a decomposition and a picture. What is accepted
 * must keep its invariants. */
#include "geometry/decomposition.h"

#include <halocline/picture.h>

#include <limits.h>
#include <math.h>

enum { MOST = 6, MOST_PIECES = 512 };

#define expect(condition) ((condition) ? (void)0 : abort())

typedef struct {
  const uint8_t *at, *end;
} input;

static int byte(input *in) { return in->at < in->end ? *in->at++ : 0; }

/* Mostly below `usual`, and sometimes at the edge of a type or a limit. */
static int64_t number(input *in, int usual) {
  static const int64_t edges[] = {-1,        INT_MIN,       INT_MAX,           INT64_MIN,
                                  INT64_MAX, HC_MAX_EXTENT, HC_MAX_EXTENT + 1, 1 << 16};
  int value = byte(in);
  return value < 248 ? value % usual : edges[value - 248];
}

static int small(input *in, int usual) {
  return (int)hc_max(INT_MIN, hc_min(number(in, usual), INT_MAX));
}

static hc_box read_box(input *in, int ndim) {
  hc_box box = {0};
  for (int a = 0; a < ndim; a++) box.lo[a] = number(in, 5), box.hi[a] = number(in, 9);
  return box;
}

static hc_face read_face(input *in, int ndim) {
  hc_face face = {.block = small(in, MOST)};
  face.axis = small(in, ndim + 1);
  face.side = (hc_side)small(in, 2);
  if (byte(in) % 2) face.range = read_box(in, ndim);
  return face;
}

static hc_topo *read_topology(input *in) {
  hc_block blocks[MOST] = {0};
  hc_link links[MOST] = {0};
  char name[8] = "";
  hc_topo_spec spec = {1 + byte(in) % HC_MAX_DIM, .blocks = blocks, links};
  spec.nblocks = 1 + byte(in) % MOST;
  spec.nlinks = byte(in) % MOST;
  for (hc_block *block = blocks; block < blocks + spec.nblocks; block++) {
    int periodic = byte(in);
    if (periodic >> 7) block->name = name;
    for (int a = 0; a < spec.ndim; a++) {
      int64_t cells = number(in, 8);
      block->cells[a] = cells ? cells : 8;
      block->periodic[a] = periodic >> a & 1;
    }
  }
  for (hc_link *link = links; link < links + spec.nlinks; link++) {
    link->a = read_face(in, spec.ndim);
    link->b = read_face(in, spec.ndim);
    for (int a = 0; a < spec.ndim; a++) {
      int entry = small(in, 16);
      link->transform[a] = entry >= 8 && entry < 16 ? 7 - entry : entry;
    }
  }
  for (int i = 0; i < 7; i++) name[i] = (char)byte(in);
  hc_topo *topo;
  return hc_topo_new(&spec, &topo) == HC_OK ? topo : NULL;
}

static void check_topology(const hc_topo *topo) {
  for (const hc_join *join = topo->joins; join < topo->joins + topo->njoins; join++) {
    const hc_face *to = &join->to;
    const hc_join *back = hc_join_at(topo, to->block, to->axis, to->side, to->range.lo);
    expect(back && back->to.block == join->from.block);
    hc_transform round_trip = hc_transform_compose(topo->ndim, &join->map, &back->map);
    hc_transform identity = hc_transform_identity();
    expect(hc_transform_equal(topo->ndim, &round_trip, &identity));
  }
  hc_topo_spec described = hc_topo_describe(topo);
  hc_topo *copy;
  expect(hc_topo_new(&described, &copy) == HC_OK && copy->digest == topo->digest);
  hc_topo_release(copy);
}

/* Need not add up, or even be a cost. */
static double read_cost(int block, const hc_box *box, void *in) {
  static const double odd[] = {0, 1e-320, 1e200, INFINITY, NAN};
  int value = byte(in);
  return value > 250 ? odd[value - 251] : (double)hc_box_extent(box, 0) * (value + block + 1);
}

/* Cuts that are within the limits but would only be slow become 1. */
static void read_cuts(input *in, int ndim, int *cuts) {
  for (int a = 0, pieces = 1; a < ndim; a++) {
    cuts[a] = small(in, 4);
    if (cuts[a] <= 0 || cuts[a] > HC_MAX_PATCHES) continue;
    if (cuts[a] > MOST_PIECES / pieces) cuts[a] = 1;
    pieces *= cuts[a];
  }
}

static hc_decomp *read_decomposition(input *in, hc_topo *topo) {
  hc_patch patches[MOST];
  int block_cuts[MOST * HC_MAX_DIM], ways = byte(in);
  hc_decomp_spec spec = {small(in, 40), .cost = ways & 1 ? read_cost : NULL, .cost_context = in};
  if (spec.nranks > MOST_PIECES && spec.nranks <= HC_MAX_RANKS) spec.nranks = MOST_PIECES;
  spec.placement = (hc_placement)small(in, 3);
  if (ways & 2) read_cuts(in, topo->ndim, spec.cuts);
  if (ways & 4) spec.block_cuts = block_cuts;
  for (int b = 0; ways & 4 && b < topo->nblocks; b++)
    read_cuts(in, topo->ndim, block_cuts + b * topo->ndim);
  if (ways & 8) spec.patches = patches, spec.npatches = byte(in) % MOST;
  for (int i = 0; i < spec.npatches; i++) {
    patches[i].block = small(in, MOST);
    patches[i].rank = small(in, MOST);
    patches[i].box = read_box(in, topo->ndim);
  }
  hc_decomp *decomp;
  if (hc_decomp_new(topo, &spec, &decomp) != HC_OK) return NULL;
  expect(spec.patches || decomp->ncells == topo->ncells);
  return decomp;
}

static void check_decomposition(const hc_decomp *decomp) {
  for (int i = 0; i < decomp->npatches; i++) {
    const hc_patch *patch = &decomp->patches[i];
    expect(patch->rank >= 0 && patch->rank < decomp->nranks);
    hc_search search = hc_patches_meeting(decomp, patch->block, &patch->box);
    expect(hc_search_next(&search) == i);
    expect(hc_search_next(&search) == -1);
  }
}

static void draw(input *in, const hc_decomp *decomp) {
  hc_picture_spec spec = {.graph = byte(in) % 2};
  spec.ghost = small(in, 3);
  for (int s = 0; s < 2; s++) spec.axes[s] = small(in, 4);
  for (int a = 0; a < HC_MAX_DIM; a++) spec.slice[a] = number(in, 8);
  char *svg;
  if (hc_picture_new(decomp, &spec, &svg) == HC_OK) hc_picture_release(svg);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  input in = {data, data + size};
  hc_topo *topo = read_topology(&in);
  if (!topo) return 0;
  check_topology(topo);
  hc_decomp *decomp = read_decomposition(&in, topo);
  if (decomp) check_decomposition(decomp);
  if (decomp && byte(&in) == 1) draw(&in, decomp);
  hc_decomp_release(decomp);
  hc_topo_release(topo);
  return 0;
}

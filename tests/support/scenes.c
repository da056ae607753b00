/* A scene starts as a lattice of blocks, each turned its own way, so that many corners close up.
 * Arbitrary links between what is left of the faces then make others singular. */
#include "scenes.h"

#include "geometry/box.h"
#include "harness.h"

#include <stdio.h>

enum { MAX_BLOCKS = 8, MAX_LINKS = 128, MAX_TURNING = 3, MAX_GHOST_AXES = 4, MAX_PADDED = 700 };

typedef struct {
  uint64_t random;
  int ndim, nblocks, nlinks;
  unsigned keep;
  unsigned turning; /* the axes that links may swap or reverse: few, or the oracle would be slow */
  hc_block *blocks;
  hc_link *links;
} draft;

static bool one_in(uint64_t *random, int n) { return random_in(random, 1, n) == 1; }

static unsigned random_axes(uint64_t *random, int ndim, int most) {
  unsigned axes = (1U << ndim) - 1;
  while (__builtin_popcount(axes) > most) axes &= ~(1U << random_in(random, 0, ndim - 1));
  return axes;
}

static hc_transform random_turn(draft *d) {
  hc_transform turn = hc_transform_identity();
  if (one_in(&d->random, 3)) return turn;
  for (int a = 0; a < d->ndim; a++) {
    if (!(d->turning >> a & 1)) continue;
    if (one_in(&d->random, 2)) turn.sign[a] = -1;
    int b = (int)random_in(&d->random, 0, a);
    if (!(d->turning >> b & 1) || (d->keep >> a & 1) != (d->keep >> b & 1)) continue;
    turn.axis[a] = turn.axis[b];
    turn.axis[b] = a;
  }
  return turn;
}

/* Its range is one layer thick, so that ranges can be intersected as boxes. */
static hc_face whole_face(const draft *d, int block, int axis, bool high) {
  hc_face face = {block, axis, high ? HC_HIGH : HC_LOW,
                  hc_box_of_cells(d->ndim, d->blocks[block].cells)};
  face.range.hi[axis] = 1;
  return face;
}

static bool overlap(int ndim, const hc_face *f, const hc_face *g) {
  return f->block == g->block && f->axis == g->axis && f->side == g->side &&
         hc_box_meets(ndim, &f->range, &g->range);
}

static bool is_free(const draft *d, const hc_face *face) {
  for (int i = 0; i < d->nlinks; i++)
    if (overlap(d->ndim, face, &d->links[i].a) || overlap(d->ndim, face, &d->links[i].b))
      return false;
  return !d->blocks[face->block].periodic[face->axis];
}

static void try_link(draft *d, const hc_face *a, const hc_face *b, const hc_transform *turn) {
  if (d->nlinks == MAX_LINKS || !is_free(d, a) || !is_free(d, b)) return;
  hc_link *link = &d->links[d->nlinks++];
  *link = (hc_link){.a = *a, .b = *b};
  for (int i = 0; i < d->ndim; i++) link->transform[i] = turn->sign[i] * (turn->axis[i] + 1);
}

/* Links whole faces, now and then in two parts. */
static void try_seam(draft *d, hc_face a, hc_face b, const hc_transform *turn) {
  int i = (int)random_in(&d->random, 0, d->ndim - 1), j = turn->axis[i];
  if (a.range.hi[i] > 1 && one_in(&d->random, 3)) {
    int64_t cut = random_in(&d->random, 1, a.range.hi[i] - 1);
    hc_face first_a = a, first_b = b;
    first_a.range.hi[i] = a.range.lo[i] = cut;
    if (turn->sign[i] > 0) first_b.range.hi[j] = b.range.lo[j] = cut;
    else first_b.range.lo[j] = b.range.hi[j] -= cut;
    if (!one_in(&d->random, 4)) try_link(d, &first_a, &first_b, turn);
  }
  try_link(d, &a, &b, turn);
}

typedef struct {
  int64_t at[HC_MAX_DIM];
  hc_transform turn; /* from the lattice's axes to the block's */
} site;

static void link_along(draft *d, const site *sites, const hc_box *lattice, int a) {
  bool wraps = one_in(&d->random, 3);
  for (int i = 0; i < d->nblocks; i++) {
    const hc_transform *mine = &sites[i].turn;
    hc_box next = hc_box_of_point(d->ndim, sites[i].at);
    if (wraps && lattice->hi[a] == 1 && !one_in(&d->random, 4))
      d->blocks[i].periodic[mine->axis[a]] = true;
    next.lo[a] = wraps && next.hi[a] == lattice->hi[a] ? 0 : next.hi[a];
    next.hi[a] = next.lo[a] + 1;
    for (int j = 0; j < d->nblocks; j++) {
      if (!hc_box_contains_point(d->ndim, &next, sites[j].at) || one_in(&d->random, 10)) continue;
      const hc_transform *theirs = &sites[j].turn;
      hc_transform back = hc_transform_invert(d->ndim, mine);
      hc_transform turn = hc_transform_compose(d->ndim, &back, theirs);
      try_seam(d, whole_face(d, i, mine->axis[a], mine->sign[a] > 0),
               whole_face(d, j, theirs->axis[a], theirs->sign[a] < 0), &turn);
    }
  }
}

static void add_lattice(draft *d) {
  static const int longest[] = {0, 9, 6, 4, 3, 2, 2, 2};
  int64_t cells[HC_MAX_DIM][3] = {0}, room = random_in(&d->random, 1, d->ndim > 3 ? 4 : MAX_BLOCKS);
  hc_box lattice = {0};
  for (int a = 0; a < d->ndim; a++) {
    room /= lattice.hi[a] = random_in(&d->random, 1, hc_min(room, 3));
    int most =
        d->ndim > 4 && !(d->turning >> a & 1) && one_in(&d->random, 2) ? 1 : longest[d->ndim];
    for (int i = 0; i < 3; i++) cells[a][i] = random_in(&d->random, 1, most);
  }
  site sites[MAX_BLOCKS] = {0};
  FOR_POINTS(at, d->ndim, &lattice) {
    if (d->nblocks && one_in(&d->random, 6)) continue;
    site *s = &sites[d->nblocks];
    s->turn = random_turn(d);
    for (int a = 0; a < d->ndim; a++) {
      s->at[a] = at[a];
      d->blocks[d->nblocks].cells[s->turn.axis[a]] = cells[a][at[a]];
    }
    d->nblocks++;
  }
  for (int a = 0; a < d->ndim; a++) link_along(d, sites, &lattice, a);
}

static hc_face random_face(draft *d) {
  int block = (int)random_in(&d->random, 0, d->nblocks - 1);
  int axis = (int)random_in(&d->random, 0, d->ndim - 1);
  return whole_face(d, block, axis, one_in(&d->random, 2));
}

static void shorten(draft *d, hc_face *face, int axis, int64_t length) {
  face->range.lo[axis] = random_in(&d->random, 0, face->range.hi[axis] - length);
  face->range.hi[axis] = face->range.lo[axis] + length;
}

static void try_any_link(draft *d) {
  hc_transform turn = random_turn(d);
  hc_face a = random_face(d);
  bool reversed = turn.sign[a.axis] < 0;
  hc_face b = whole_face(d, (int)random_in(&d->random, 0, d->nblocks - 1), turn.axis[a.axis],
                         (a.side == HC_HIGH) == reversed);
  for (int i = 0; i < d->ndim; i++) {
    int64_t length = hc_min(a.range.hi[i], b.range.hi[turn.axis[i]]);
    if (one_in(&d->random, 4)) length = random_in(&d->random, 1, length);
    shorten(d, &a, i, length);
    shorten(d, &b, turn.axis[i], length);
  }
  if (!overlap(d->ndim, &a, &b)) try_link(d, &a, &b, &turn);
}

static void try_fold_or_pole(draft *d) {
  hc_face a = random_face(d), b = a;
  int along = (int)random_in(&d->random, 0, d->ndim - 1);
  if (along == a.axis || !(d->turning >> along & 1) || !(d->turning >> a.axis & 1)) return;
  hc_transform turn = hc_transform_identity();
  int64_t length = a.range.hi[along];
  if (length > 1 && one_in(&d->random, 2)) {
    a.range.hi[along] = length / 2;
    b.range.lo[along] = length - length / 2;
    turn.sign[along] = one_in(&d->random, 2) ? -1 : 1;
  } else {
    if (one_in(&d->random, 3)) shorten(d, &a, along, random_in(&d->random, 1, length));
    b = a;
    for (int i = 0; i < d->ndim; i++)
      if (i == along || (d->turning >> i & 1 && one_in(&d->random, 3))) turn.sign[i] = -1;
  }
  try_link(d, &a, &b, &turn);
}

static void abbreviate_face(draft *d, hc_face *face) {
  hc_face whole = whole_face(d, face->block, face->axis, face->side == HC_HIGH);
  if (hc_box_equal(d->ndim, &face->range, &whole.range) && !one_in(&d->random, 4))
    face->range = (hc_box){0};
}

/* Leaves out, most of the time, what a user may leave out. */
static void abbreviate(draft *d, hc_link *link) {
  abbreviate_face(d, &link->a);
  abbreviate_face(d, &link->b);
  bool in_order = true;
  for (int i = 0, last = 0; i < d->ndim; i++) {
    if (i == link->a.axis) continue;
    in_order = in_order && link->transform[i] > last;
    last = link->transform[i];
  }
  for (int i = 0; i < d->ndim && in_order; i++) link->transform[i] = 0;
}

static hc_topo_spec random_topology(draft *d) {
  assert_ok(HC_ALLOC(d->blocks, MAX_BLOCKS));
  assert_ok(HC_ALLOC(d->links, MAX_LINKS));
  d->turning = random_axes(&d->random, d->ndim, MAX_TURNING);
  add_lattice(d);
  int64_t tries = one_in(&d->random, 4) ? 0 : random_in(&d->random, 1, 4 * d->nblocks + 4);
  for (int64_t i = 0; i < tries; i++) {
    if (one_in(&d->random, 3)) try_fold_or_pole(d);
    else try_any_link(d);
  }
  for (int i = 0; i < d->nlinks; i++) abbreviate(d, &d->links[i]);
  return (hc_topo_spec){.ndim = d->ndim,
                        .nblocks = d->nblocks,
                        .nlinks = d->nlinks,
                        .blocks = d->blocks,
                        .links = d->links};
}

/* Cuts random patches in two, deals them out in random order, and perhaps drops some. */
static int random_patches(const scene *s, uint64_t *random, int nranks, bool holes,
                          hc_patch *patches, int cuts) {
  int count = 0;
  for (; count < s->spec.nblocks; count++)
    patches[count] = (hc_patch){count, 0, hc_box_of_cells(s->ndim, s->spec.blocks[count].cells)};
  for (int i = 0; i < cuts; i++) {
    hc_patch *patch = &patches[random_in(random, 0, count - 1)];
    int a = (int)random_in(random, 0, s->ndim - 1);
    if (hc_box_extent(&patch->box, a) < 2) continue;
    patches[count] = *patch;
    patch->box.hi[a] = random_in(random, patch->box.lo[a] + 1, patch->box.hi[a] - 1);
    patches[count++].box.lo[a] = patch->box.hi[a];
  }
  for (int i = 0; i < count; i++) {
    hc_patch *other = &patches[random_in(random, i, count - 1)], chosen = *other;
    *other = patches[i];
    patches[i] = chosen;
    patches[i].rank = (int)random_in(random, 0, nranks - 1);
  }
  return holes && count > 1 ? count - (int)random_in(random, 1, (count + 2) / 3) : count;
}

hc_decomp *scene_decomp(const scene *s, uint64_t *random, int nranks, bool no_holes) {
  enum { MAX_CUTS = 10 };
  hc_patch patches[MAX_BLOCKS + MAX_CUTS];
  hc_decomp_spec spec = {.nranks = nranks};
  if (!one_in(random, 3)) {
    bool holes = one_in(random, 3) && !no_holes;
    int cuts = (int)random_in(random, 0, s->ndim > 3 ? 4 : MAX_CUTS);
    spec.npatches = random_patches(s, random, nranks, holes, patches, cuts);
    spec.patches = patches;
  }
  hc_decomp *decomp = NULL;
  assert_ok(hc_decomp_new(s->topo, &spec, &decomp));
  return decomp;
}

scene scene_new(const scene_options *options) {
  static const int dimensions[] = {1, 1, 2, 2, 2, 2, 2, 2, 2, 2, 3, 3, 3, 3, 3, 3, 4, 5, 6, 7};
  draft d = {.random = options->seed, .keep = options->keep};
  d.random = random_bits(&d.random);
  d.ndim = options->ndim ? options->ndim : dimensions[random_in(&d.random, 0, 19)];
  scene s = {.ndim = d.ndim, .spec = random_topology(&d)};
  assert_ok(hc_topo_new(&s.spec, &s.topo));
  s.decomp = scene_decomp(&s, &d.random, options->nranks ? options->nranks : 1, options->no_holes);
  s.oracle = oracle_new(&s.spec, s.decomp);
  return s;
}

void scene_free(scene *s) {
  oracle_free(s->oracle);
  hc_decomp_release(s->decomp);
  hc_topo_release(s->topo);
  free((void *)s->spec.blocks);
  free((void *)s->spec.links);
}

static int64_t most_padded_points(const scene *s, const hc_stencil *stencil) {
  int64_t most = 0;
  for (int b = 0; b < s->spec.nblocks; b++) {
    int64_t points = 1;
    for (int a = 0; a < s->ndim; a++)
      points *= s->spec.blocks[b].cells[a] + stencil->nodal[a] + stencil->lo[a] + stencil->hi[a];
    most = hc_max(most, points);
  }
  return most;
}

hc_stencil scene_stencil(const scene *s, uint64_t *random, unsigned nodal) {
  hc_stencil stencil = {.faces_only = one_in(random, 4)};
  unsigned axes = random_axes(random, s->ndim, MAX_GHOST_AXES);
  int widest = one_in(random, 4) ? (s->ndim < 3 ? 7 : 3) : 2;
  int even = one_in(random, 2) ? (int)random_in(random, 1, widest) : 0;
  for (int a = 0; a < s->ndim; a++) {
    stencil.nodal[a] = nodal >> a & 1;
    if (!(axes >> a & 1)) continue;
    stencil.lo[a] = even ? even : (int)random_in(random, 0, widest);
    stencil.hi[a] = even ? even : (int)random_in(random, 0, widest);
  }
  for (int i = 0; i < 200 && most_padded_points(s, &stencil) > MAX_PADDED; i++) {
    int *widths = one_in(random, 2) ? stencil.lo : stencil.hi;
    int *width = &widths[random_in(random, 0, s->ndim - 1)];
    *width -= *width > 0;
  }
  return stencil;
}

static void print_face(int ndim, const hc_face *face) {
  (void)fprintf(stderr, " block %d axis %d %s %s;", face->block, face->axis,
                face->side == HC_LOW ? "low" : "high", hc_box_text(ndim, &face->range).text);
}

void scene_print(const scene *s) {
  for (int b = 0; b < s->spec.nblocks; b++) {
    const hc_block *block = &s->spec.blocks[b];
    (void)fprintf(stderr, "block %d: %s, periodic along", b,
                  hc_point_text(s->ndim, block->cells).text);
    for (int a = 0; a < s->ndim; a++)
      if (block->periodic[a]) (void)fprintf(stderr, " %d", a);
    (void)fprintf(stderr, "\n");
  }
  for (int i = 0; i < s->spec.nlinks; i++) {
    const hc_link *link = &s->spec.links[i];
    (void)fprintf(stderr, "link %d:", i);
    print_face(s->ndim, &link->a);
    print_face(s->ndim, &link->b);
    for (int a = 0; a < s->ndim; a++) (void)fprintf(stderr, " %d", link->transform[a]);
    (void)fprintf(stderr, "\n");
  }
  for (int i = 0; i < hc_decomp_npatches(s->decomp); i++) {
    hc_patch patch = hc_decomp_patch(s->decomp, i);
    (void)fprintf(stderr, "patch %d: block %d %s, rank %d\n", i, patch.block,
                  hc_box_text(s->ndim, &patch.box).text, patch.rank);
  }
}

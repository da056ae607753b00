/* Positions are counted in half cells: node i stands at 2i and the centre of cell i at 2i + 1, so a
 * position also says along which axes its point is nodal. */
#include "oracle.h"

#include "harness.h"

#include <string.h>

/* One direction of a link: axis i runs along axis[i] beyond it, reversed if sign[i] < 0. */
typedef struct {
  hc_face from, to;
  int axis[HC_MAX_DIM], sign[HC_MAX_DIM];
} door;

struct oracle {
  int ndim, nblocks, npatches;
  hc_block *blocks;
  hc_patch *patches;
  HC_LIST(door) doors;
  int64_t *nodes_before; /* each block, and the end */
};

/* A position, and where the axes that we set out with point now. */
typedef struct {
  int block;
  int64_t x[HC_MAX_DIM];
  int axis[HC_MAX_DIM], sign[HC_MAX_DIM];
} spot;

typedef HC_LIST(spot) spots;

bool first_point(int ndim, const hc_box *box, int64_t *p) {
  for (int a = 0; a < ndim; a++)
    if ((p[a] = box->lo[a]) >= box->hi[a]) return false;
  return true;
}

bool next_point(int ndim, const hc_box *box, int64_t *p) {
  for (int a = 0; a < ndim; a++) {
    if (++p[a] < box->hi[a]) return true;
    p[a] = box->lo[a];
  }
  return false;
}

static int64_t index_of(int64_t x) { return (x - (x & 1)) / 2; }

/* ---- Links ---- */

static hc_face spelled_out(const oracle *o, hc_face face) {
  bool whole = true;
  for (int a = 0; a < o->ndim; a++)
    if (a != face.axis && (face.range.lo[a] || face.range.hi[a])) whole = false;
  if (whole) memcpy(face.range.hi, o->blocks[face.block].cells, sizeof face.range.hi);
  return face;
}

static void add_doors(oracle *o, const hc_link *link) {
  door there = {.from = spelled_out(o, link->a), .to = spelled_out(o, link->b)};
  door back = {.from = there.to, .to = there.from};
  for (int i = 0, next = 0; i < o->ndim; i++) {
    int entry = link->transform[i];
    if (i == link->a.axis) {
      entry = (link->b.axis + 1) * (link->a.side != link->b.side ? 1 : -1);
    } else if (entry == 0) {
      if (next == link->b.axis) next++;
      entry = ++next;
    }
    int j = abs(entry) - 1;
    there.axis[i] = j;
    back.axis[j] = i;
    there.sign[i] = back.sign[j] = entry > 0 ? 1 : -1;
  }
  assert_ok(HC_PUSH(&o->doors, there));
  assert_ok(HC_PUSH(&o->doors, back));
}

static int64_t face_position(const oracle *o, const hc_face *face) {
  return face->side == HC_HIGH ? 2 * o->blocks[face->block].cells[face->axis] : 0;
}

/* Whether the door lies level with the spot, its rim included. */
static bool in_front_of(const oracle *o, const door *d, const spot *s) {
  if (d->from.block != s->block) return false;
  for (int a = 0; a < o->ndim; a++)
    if (a != d->from.axis &&
        (s->x[a] < 2 * d->from.range.lo[a] || s->x[a] > 2 * d->from.range.hi[a]))
      return false;
  return true;
}

static spot through(const oracle *o, const door *d, const spot *s) {
  spot t = {.block = d->to.block};
  for (int i = 0; i < o->ndim; i++) {
    int j = d->axis[i];
    if (i == d->from.axis)
      t.x[j] = face_position(o, &d->to) + d->sign[i] * (s->x[i] - face_position(o, &d->from));
    else if (d->sign[i] > 0) t.x[j] = 2 * d->to.range.lo[j] + (s->x[i] - 2 * d->from.range.lo[i]);
    else t.x[j] = 2 * d->to.range.hi[j] - (s->x[i] - 2 * d->from.range.lo[i]);
    t.axis[i] = d->axis[s->axis[i]];
    t.sign[i] = d->sign[s->axis[i]] * s->sign[i];
  }
  return t;
}

/* ---- Copies and owners ---- */

static unsigned nodal_bits(const oracle *o, const spot *s) {
  unsigned bits = 0;
  for (int a = 0; a < o->ndim; a++) bits |= (unsigned)(s->x[a] % 2 == 0) << a;
  return bits;
}

static bool same_point(const spot *s, const spot *t) {
  return s->block == t->block && memcmp(s->x, t->x, sizeof s->x) == 0;
}

/* By block, index, nodal axes and orientation. */
static bool precedes(const oracle *o, const spot *s, const spot *t) {
  if (s->block != t->block) return s->block < t->block;
  for (int a = 0; a < o->ndim; a++)
    if (index_of(s->x[a]) != index_of(t->x[a])) return s->x[a] < t->x[a];
  if (nodal_bits(o, s) != nodal_bits(o, t)) return nodal_bits(o, s) < nodal_bits(o, t);
  for (int a = 0; a < o->ndim; a++) {
    if (s->axis[a] != t->axis[a]) return s->axis[a] < t->axis[a];
    if (s->sign[a] != t->sign[a]) return s->sign[a] > t->sign[a];
  }
  return false;
}

/* Wherever and however turned any chain of links leaves a point. */
static spots copies_of(const oracle *o, const spot *point) {
  spots all = {0};
  assert_ok(HC_PUSH(&all, *point));
  for (int64_t i = 0; i < all.count; i++) {
    for (int64_t k = 0; k < o->doors.count; k++) {
      const door *d = &o->doors.items[k];
      const spot *s = &all.items[i];
      if (!in_front_of(o, d, s) || s->x[d->from.axis] != face_position(o, &d->from)) continue;
      spot t = through(o, d, s);
      bool known = false;
      for (int64_t j = 0; j < all.count && !known; j++)
        known = same_point(&t, &all.items[j]) && !precedes(o, &t, &all.items[j]) &&
                !precedes(o, &all.items[j], &t);
      if (!known) assert_ok(HC_PUSH(&all, t));
    }
  }
  return all;
}

static spot least_copy(const oracle *o, const spot *point) {
  spot least = *point;
  if (!nodal_bits(o, point)) return least;
  spots all = copies_of(o, point);
  for (int64_t i = 0; i < all.count; i++)
    if (precedes(o, &all.items[i], &least)) least = all.items[i];
  free(all.items);
  return least;
}

/* The cells that touch a point and lie nearest its block. */
static hc_box touching_cells(const oracle *o, const spot *s) {
  hc_box cells = {0};
  for (int a = 0; a < o->ndim; a++) {
    int64_t i = index_of(s->x[a]);
    bool nodal = s->x[a] % 2 == 0;
    cells.lo[a] = nodal && i > 0 ? i - 1 : i;
    cells.hi[a] = nodal && i >= o->blocks[s->block].cells[a] ? i : i + 1;
  }
  return cells;
}

/* The patch with the first touching cell, axis 0 compared first; -1 if all are in holes. */
static int first_holder(const oracle *o, const spot *s) {
  hc_box cells = touching_cells(o, s);
  int holder = -1;
  int64_t least = INT64_MAX;
  for (int i = 0; i < o->npatches; i++) {
    const hc_patch *patch = &o->patches[i];
    bool holds = patch->block == s->block;
    int64_t order = 0;
    for (int a = 0; a < o->ndim && holds; a++) {
      holds = patch->box.lo[a] < cells.hi[a] && patch->box.hi[a] > cells.lo[a];
      order = 2 * order + (patch->box.lo[a] > cells.lo[a]);
    }
    if (holds && order < least) holder = i, least = order;
  }
  return holder;
}

static oracle_answer owner_of(const oracle *o, const spot *point) {
  oracle_answer answer = {.kind = ORACLE_HOLE};
  spots all = copies_of(o, point);
  const spot *owner = NULL;
  for (int64_t i = 0; i < all.count; i++) {
    if (owner && !precedes(o, &all.items[i], owner)) continue;
    int holder = first_holder(o, &all.items[i]);
    if (holder >= 0) owner = &all.items[i], answer.patch = holder;
  }
  if (owner) {
    answer.kind = ORACLE_FILLED;
    answer.block = owner->block;
    for (int a = 0; a < o->ndim; a++) {
      answer.index[a] = index_of(owner->x[a]);
      answer.nodal[a] = owner->x[a] % 2 == 0;
      answer.axis[a] = owner->axis[a];
      answer.sign[a] = owner->sign[a];
      for (const spot *s = all.items; s < all.items + all.count; s++)
        if (same_point(s, owner) && s->axis[a] == owner->axis[a] && s->sign[a] != owner->sign[a])
          answer.vanishing |= 1U << a;
    }
    answer.number = oracle_number(o, answer.block, answer.index, answer.nodal);
  }
  free(all.items);
  return answer;
}

/* ---- Walks ---- */

/* What all the walks to one ghost came to. */
typedef struct {
  int64_t steps[HC_MAX_DIM];  /* from the nearest cell to the cell that touches the ghost */
  int64_t corner[HC_MAX_DIM]; /* from the centre of that cell to the ghost */
  bool arrived, differ;
  spot end;    /* the least copy of any point reached */
  int closest; /* the fewest axes that a dropped walk left unfinished; 0 if none was dropped */
  hc_face wall;
} outcome;

/* One cell on along our own axis a. At a wall it stays, and says which. */
static bool step(const oracle *o, spot *s, int a, int direction, hc_face *wall) {
  int b = s->axis[a];
  spot t = *s;
  t.x[b] += 2 * direction * s->sign[a];
  if (t.x[b] > 0 && t.x[b] < 2 * o->blocks[t.block].cells[b]) {
    *s = t;
    return true;
  }
  hc_side side = t.x[b] < 0 ? HC_LOW : HC_HIGH;
  for (int64_t k = 0; k < o->doors.count; k++) {
    const door *d = &o->doors.items[k];
    if (d->from.axis != b || d->from.side != side || !in_front_of(o, d, &t)) continue;
    *s = through(o, d, &t);
    return true;
  }
  *wall = (hc_face){.block = s->block, .axis = b, .side = side};
  for (int i = 0; i < o->ndim; i++) wall->range.hi[i] = (wall->range.lo[i] = s->x[i] / 2) + 1;
  return false;
}

static void note_arrival(const oracle *o, spot cell, outcome *out) {
  for (int a = 0; a < o->ndim; a++) cell.x[cell.axis[a]] += cell.sign[a] * out->corner[a];
  spot end = least_copy(o, &cell);
  if (out->arrived && !same_point(&end, &out->end)) out->differ = true;
  if (!out->arrived || precedes(o, &end, &out->end)) out->end = end;
  out->arrived = true;
}

static int face_order(const hc_face *face) {
  return (face->block * HC_MAX_DIM + face->axis) * 2 + (int)face->side;
}

static void note_wall(const hc_face *wall, int unfinished, outcome *out) {
  if (out->closest && unfinished > out->closest) return;
  if (unfinished == out->closest && face_order(wall) >= face_order(&out->wall)) return;
  out->closest = unfinished;
  out->wall = *wall;
}

static void walk_every_order(const oracle *o, const spot *from, unsigned axes, outcome *out) {
  if (!axes) note_arrival(o, *from, out);
  for (int a = 0; a < o->ndim; a++) {
    if (!(axes >> a & 1)) continue;
    spot s = *from;
    hc_face wall;
    bool walking = true;
    for (int64_t i = 0; i < llabs(out->steps[a]) && walking; i++)
      walking = step(o, &s, a, out->steps[a] > 0 ? 1 : -1, &wall);
    if (walking) walk_every_order(o, &s, axes & ~(1U << a), out);
    else note_wall(&wall, __builtin_popcount(axes), out);
  }
}

static outcome walk_to(const oracle *o, const spot *ghost) {
  outcome out = {0};
  hc_box cells = touching_cells(o, ghost);
  FOR_POINTS(cell, o->ndim, &cells) {
    spot start = *ghost;
    unsigned axes = 0;
    for (int a = 0; a < o->ndim; a++) {
      int64_t last = o->blocks[ghost->block].cells[a] - 1;
      int64_t nearest = cell[a] < 0 ? 0 : cell[a] > last ? last : cell[a];
      start.x[a] = 2 * nearest + 1;
      out.steps[a] = cell[a] - nearest;
      out.corner[a] = ghost->x[a] - (2 * cell[a] + 1);
      if (out.steps[a]) axes |= 1U << a;
    }
    walk_every_order(o, &start, axes, &out);
  }
  return out;
}

/* Rules 1 to 3. */
static bool is_singular(const oracle *o, const spot *ghost, const outcome *out) {
  if (!out->arrived) return false;
  if (out->differ) return true;
  for (int a = 0; a < o->ndim; a++) {
    if (!out->steps[a]) continue;
    int64_t half = ghost->x[a] & 1;
    spot moved = *ghost;
    moved.x[a] = out->steps[a] < 0 ? half : 2 * o->blocks[ghost->block].cells[a] - half;
    outcome nearer = walk_to(o, &moved);
    if (is_singular(o, &moved, &nearer)) return true;
  }
  return false;
}

static bool in_stencil(const oracle *o, const hc_stencil *stencil, int patch, const int64_t *p) {
  hc_box own = oracle_points(o, stencil, patch);
  int outside = 0;
  for (int a = 0; a < o->ndim; a++) {
    if (p[a] < own.lo[a] - stencil->lo[a] || p[a] >= own.hi[a] + stencil->hi[a]) return false;
    outside += p[a] < own.lo[a] || p[a] >= own.hi[a];
  }
  return outside <= 1 || !stencil->faces_only;
}

oracle_answer oracle_at(const oracle *o, const hc_stencil *stencil, int patch, const int64_t *p) {
  if (!in_stencil(o, stencil, patch, p)) return (oracle_answer){.kind = ORACLE_UNTOUCHED};
  spot ghost = {.block = o->patches[patch].block};
  for (int a = 0; a < o->ndim; a++) {
    ghost.x[a] = 2 * p[a] + !stencil->nodal[a];
    ghost.axis[a] = a;
    ghost.sign[a] = 1;
  }
  outcome out = walk_to(o, &ghost);
  if (is_singular(o, &ghost, &out)) return (oracle_answer){.kind = ORACLE_SINGULAR};
  if (!out.arrived || out.closest == 1)
    return (oracle_answer){.kind = ORACLE_BOUNDARY, .face = out.wall};
  oracle_answer answer = owner_of(o, &out.end);
  bool itself = answer.kind == ORACLE_FILLED && answer.patch == patch;
  for (int a = 0; a < o->ndim; a++)
    itself = itself && answer.index[a] == p[a] && answer.nodal[a] == stencil->nodal[a];
  if (itself) answer.kind = ORACLE_OWNED;
  return answer;
}

/* ---- The rest of the interface ---- */

int64_t oracle_number(const oracle *o, int block, const int64_t *index, const bool *nodal) {
  int64_t place = 0, layer = 0;
  for (int a = o->ndim - 1; a >= 0; a--) {
    place = place * (o->blocks[block].cells[a] + 1) + index[a];
    layer = 2 * layer + (nodal && nodal[a]);
  }
  return layer * o->nodes_before[o->nblocks] + o->nodes_before[block] + place + 1;
}

hc_box oracle_points(const oracle *o, const hc_stencil *stencil, int patch) {
  hc_box box = o->patches[patch].box;
  for (int a = 0; a < o->ndim; a++) box.hi[a] += stencil->nodal[a];
  return box;
}

hc_box oracle_padded(const oracle *o, const hc_stencil *stencil, int patch) {
  hc_box box = oracle_points(o, stencil, patch);
  for (int a = 0; a < o->ndim; a++) box.lo[a] -= stencil->lo[a], box.hi[a] += stencil->hi[a];
  return box;
}

oracle *oracle_new(const hc_topo_spec *spec, const hc_decomp *decomp) {
  hc_topo_spec topo = spec ? *spec : hc_topo_describe(hc_decomp_topo(decomp));
  oracle *o = NULL;
  assert_ok(HC_ALLOC(o, 1));
  o->ndim = topo.ndim;
  o->nblocks = topo.nblocks;
  o->npatches = hc_decomp_npatches(decomp);
  assert_ok(HC_ALLOC(o->blocks, o->nblocks));
  assert_ok(HC_ALLOC(o->patches, o->npatches));
  assert_ok(HC_ALLOC(o->nodes_before, o->nblocks + 1));
  for (int i = 0; i < o->npatches; i++) o->patches[i] = hc_decomp_patch(decomp, i);
  for (int b = 0; b < o->nblocks; b++) {
    o->blocks[b] = topo.blocks[b];
    int64_t nodes = 1;
    for (int a = 0; a < o->ndim; a++) {
      nodes *= o->blocks[b].cells[a] + 1;
      if (o->blocks[b].periodic[a])
        add_doors(o, &(hc_link){.a = {.block = b, .axis = a, .side = HC_LOW},
                                .b = {.block = b, .axis = a, .side = HC_HIGH}});
    }
    o->nodes_before[b + 1] = o->nodes_before[b] + nodes;
  }
  for (int i = 0; i < topo.nlinks; i++) add_doors(o, &topo.links[i]);
  return o;
}

void oracle_free(oracle *o) {
  free(o->blocks);
  free(o->patches);
  free(o->doors.items);
  free(o->nodes_before);
  free(o);
}

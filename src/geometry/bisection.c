/* Recursive bisection. A run of blocks is parted between two of them where that balances, and
 * otherwise through one. A box that has its ranks to itself gives each of them one patch. */
#include "geometry/partition.h"

#include <float.h>
#include <math.h>

/* How far over the mean a rank may be before a cut with more surface is preferred. */
static const double tolerance = 1.03;
/* Cuts are tried out to the end only in boxes for this few ranks, and only in jobs this small. */
enum { LOOKAHEAD_RANKS = 64, LOOKAHEAD_JOB_RANKS = 4096 };

typedef struct {
  hc_scale *scale;
  int ndim;
  unsigned axes;
  double cell_weight; /* with costs only a trace, so that free cells are spread evenly too */
  double fair_load;   /* the mean over all ranks, times the tolerance */
  bool looks_ahead;
  int next_rank;
  hc_patches *out;
} bisector;

typedef struct {
  int block;
  hc_box box;
  double weight;
} piece;

/* A plane through a piece, with the weight and the ranks below it. */
typedef struct {
  int axis, nranks;
  int64_t at;
  double weight;
} cut;

static bool has_costs(const bisector *b) { return b->scale->spec->cost || b->scale->sums; }

static double least_weight(const bisector *b, const hc_box *box) {
  return b->cell_weight * (double)hc_box_volume(b->ndim, box);
}

/* How many ranks a box can keep busy. */
static int64_t capacity(const bisector *b, const hc_box *box) {
  int64_t count = 1;
  for (int a = 0; a < b->ndim; a++)
    if (b->axes >> a & 1) count *= hc_box_extent(box, a);
  return count;
}

static piece part(const bisector *b, const piece *whole, const cut *c, hc_side side) {
  piece p = *whole;
  (side == HC_LOW ? p.box.hi : p.box.lo)[c->axis] = c->at;
  p.weight = side == HC_LOW ? c->weight : fmax(whole->weight - c->weight, least_weight(b, &p.box));
  return p;
}

/* The lower part never outweighs the whole, so that costs which fail to add up still halve. */
static cut cut_at(const bisector *b, const piece *p, int axis, int64_t at) {
  hc_box below = p->box;
  below.hi[axis] = at;
  double spare = fmax(p->weight - least_weight(b, &p->box), 0);
  double weight = least_weight(b, &below) + fmin(hc_weigh(b->scale, p->block, &below), spare);
  return (cut){.axis = axis, .at = at, .weight = weight};
}

/* The plane from first to last whose weight below is nearest the target. */
static cut find_plane(const bisector *b, const piece *p, int axis, double target, int64_t first,
                      int64_t last) {
  if (!has_costs(b)) {
    double layer = p->weight / (double)hc_box_extent(&p->box, axis);
    int64_t at = hc_max(first, hc_min(last, p->box.lo[axis] + llround(target / layer)));
    return (cut){.axis = axis, .at = at, .weight = layer * (double)(at - p->box.lo[axis])};
  }
  cut low = cut_at(b, p, axis, first), high = cut_at(b, p, axis, last);
  while (high.at - low.at > 1) {
    cut middle = cut_at(b, p, axis, low.at + (high.at - low.at) / 2);
    *(middle.weight <= target ? &low : &high) = middle;
  }
  return target - low.weight < high.weight - target ? low : high;
}

static double heavier_side(double below, double total, int nbelow, int nranks) {
  return fmax(below / nbelow, (total - below) / (nranks - nbelow));
}

/* The ranks for the lower of two sides, which must be able to keep nranks busy between them. */
static int share_ranks(double below, double total, int nranks, int64_t room_below,
                       int64_t room_above) {
  int least = (int)hc_max(1, nranks - room_above), most = (int)hc_min(nranks - 1, room_below);
  double share = below < total ? below / total : 1;
  int n = (int)hc_max(least, hc_min(most, (int64_t)(share * nranks)));
  bool is_short =
      n < most && heavier_side(below, total, n + 1, nranks) < heavier_side(below, total, n, nranks);
  return n + is_short;
}

/* Lists the axes that can be cut, longest first. Of equals the last comes first, since faces across
 * it are contiguous in memory. */
static int list_axes(const bisector *b, const hc_box *box, int *axes) {
  int count = 0;
  for (int a = b->ndim - 1; a >= 0; a--) {
    if (!(b->axes >> a & 1) || hc_box_extent(box, a) < 2) continue;
    int i = count++;
    for (; i > 0 && hc_box_extent(box, axes[i - 1]) < hc_box_extent(box, a); i--)
      axes[i] = axes[i - 1];
    axes[i] = a;
  }
  return count;
}

/* How many patches would lie along the longest axis if all were cubes, as far as the shorter axes
 * allow. Cutting between them, and not in the middle, gives 3 x 3 x 3 for 27 ranks. */
static double count_layers(const hc_box *box, const int *axes, int naxes, int nranks) {
  for (;; naxes--) {
    double volume = 1;
    for (int i = 0; i < naxes; i++) volume *= (double)hc_box_extent(box, axes[i]);
    double side = pow(volume / nranks, 1.0 / naxes);
    if (naxes == 1 || side <= (double)hc_box_extent(box, axes[naxes - 1]))
      return fmax(2, round((double)hc_box_extent(box, axes[0]) / side));
  }
}

static cut cut_share(const bisector *b, const piece *p, int nranks, int axis, int nbelow) {
  int64_t lo = p->box.lo[axis], hi = p->box.hi[axis], layer = capacity(b, &p->box) / (hi - lo);
  cut c = find_plane(b, p, axis, p->weight * nbelow / nranks, lo + 1, hi - 1);
  c.nranks = share_ranks(c.weight, p->weight, nranks, layer * (c.at - lo), layer * (hi - c.at));
  return c;
}

static cut choose_cut(const bisector *b, const piece *p, int nranks, bool looks_ahead);

/* The heaviest load that a cut leads to, if no later one looks ahead. */
static double try_out(const bisector *b, const piece *p, int nranks, const cut *c) {
  double heaviest = 0;
  for (hc_side side = HC_LOW; side <= HC_HIGH; side++) {
    piece half = part(b, p, c, side);
    int n = side == HC_LOW ? c->nranks : nranks - c->nranks;
    cut next = n > 1 ? choose_cut(b, &half, n, false) : (cut){0};
    heaviest = fmax(heaviest, n > 1 ? try_out(b, &half, n, &next) : half.weight);
  }
  return heaviest;
}

/* The first cut that is fair, in order of rising surface; else the best, with a charge for surface.
 */
static cut choose_cut(const bisector *b, const piece *p, int nranks, bool looks_ahead) {
  int axes[HC_MAX_DIM] = {0}, naxes = list_axes(b, &p->box, axes);
  double layers = count_layers(&p->box, axes, naxes, nranks);
  int wanted = (int)hc_max(1, llround(nranks * floor(layers / 2) / layers));
  const int shares[] = {wanted, nranks - wanted, wanted - 1, nranks - wanted + 1};
  double fair = fmax(b->fair_load, p->weight / nranks * 1.001), best_score = INFINITY;
  cut best = {0};
  for (int i = 0; i < naxes; i++) {
    double surface =
        (double)hc_box_extent(&p->box, axes[0]) / (double)hc_box_extent(&p->box, axes[i]);
    double charge = 1 + (tolerance - 1) * (surface - 1);
    for (int s = 0; s < 4 && fair * charge < best_score; s++) {
      if (shares[s] < 1 || shares[s] >= nranks || (s % 2 && shares[s] == shares[s - 1])) continue;
      cut c = cut_share(b, p, nranks, axes[i], shares[s]);
      double load = looks_ahead ? try_out(b, p, nranks, &c)
                                : heavier_side(c.weight, p->weight, c.nranks, nranks);
      double score = fmax(load, fair) * charge;
      if (score < best_score) best = c, best_score = score;
    }
  }
  return best;
}

static hc_status give(bisector *b, const piece *pieces, int count) {
  for (int i = 0; i < count; i++)
    HC_TRY(HC_PUSH(b->out, (hc_patch){pieces[i].block, b->next_rank, pieces[i].box}));
  b->next_rank++;
  return HC_OK;
}

static hc_status bisect_box(bisector *b, const piece *p, int nranks) {
  if (nranks == 1) return give(b, p, 1);
  cut c = choose_cut(b, p, nranks, b->looks_ahead && nranks <= LOOKAHEAD_RANKS);
  piece half = part(b, p, &c, HC_LOW);
  HC_TRY(bisect_box(b, &half, c.nranks));
  half = part(b, p, &c, HC_HIGH);
  return bisect_box(b, &half, nranks - c.nranks);
}

/* Where a run of pieces parts: before piece `index`, or through it if is_through. */
typedef struct {
  int index, nranks;
  bool is_through;
  cut through;
  double load;
} parting;

typedef struct {
  double weight;
  int64_t room;
} tally;

static tally add(const bisector *b, tally sum, const piece *p) {
  return (tally){sum.weight + p->weight, sum.room + capacity(b, &p->box)};
}

static parting rate(parting where, tally below, tally all, int nranks) {
  where.nranks = share_ranks(below.weight, all.weight, nranks, below.room, all.room - below.room);
  where.load = heavier_side(below.weight, all.weight, where.nranks, nranks);
  return where;
}

/* The best border between pieces, among those that leave each side an eighth of the ranks. */
static parting part_between(const bisector *b, const piece *pieces, int count, tally all,
                            int nranks, double fair) {
  parting best = {.load = INFINITY};
  tally below = {0};
  for (int i = 1; i < count; i++) {
    below = add(b, below, &pieces[i - 1]);
    parting next = rate((parting){.index = i}, below, all, nranks);
    if (hc_min(next.nranks, nranks - next.nranks) < nranks / 8) continue;
    next.load = fmax(next.load, fair);
    bool is_more_even = abs(2 * next.nranks - nranks) < abs(2 * best.nranks - nranks);
    if (next.load < best.load || (next.load == best.load && is_more_even)) best = next;
  }
  return best;
}

static parting choose_parting(const bisector *b, const piece *pieces, int count, int nranks) {
  tally all = {0}, below = {0};
  for (int i = 0; i < count; i++) all = add(b, all, &pieces[i]);
  double fair = fmax(b->fair_load, all.weight / nranks * 1.001);
  parting best = part_between(b, pieces, count, all, nranks, fair);

  int nbelow = nranks / 2, index = 0;
  double target = all.weight * nbelow / nranks;
  while (index + 1 < count && below.weight + pieces[index].weight <= target)
    below = add(b, below, &pieces[index++]);
  const piece *p = &pieces[index];
  int axes[HC_MAX_DIM], naxes = list_axes(b, &p->box, axes);
  for (int i = 0; i < naxes && best.load > fair; i++) {
    int a = axes[i];
    cut c = find_plane(b, p, a, target - below.weight, p->box.lo[a] + 1, p->box.hi[a] - 1);
    piece low = part(b, p, &c, HC_LOW);
    parting next = rate((parting){index, .is_through = true, c}, add(b, below, &low), all, nranks);
    if (next.load < best.load) best = next;
  }
  if (best.load < INFINITY) return best;
  if (index == 0) below = add(b, below, &pieces[index++]);
  return rate((parting){.index = index}, below, all, nranks);
}

/* The pieces can keep nranks busy. They are overwritten. */
static hc_status bisect_run(bisector *b, piece *pieces, int count, int nranks) {
  if (nranks == 1) return give(b, pieces, count);
  if (count == 1) return bisect_box(b, pieces, nranks);
  parting where = choose_parting(b, pieces, count, nranks);
  piece *border = &pieces[where.index], high = *border;
  if (where.is_through) {
    high = part(b, border, &where.through, HC_HIGH);
    *border = part(b, border, &where.through, HC_LOW);
  }
  HC_TRY(bisect_run(b, pieces, where.index + where.is_through, where.nranks));
  *border = high;
  return bisect_run(b, border, count - where.index, nranks - where.nranks);
}

hc_status hc_bisect(hc_scale *scale, int nranks, unsigned axes, hc_patches *out) {
  const hc_topo *topo = scale->topo;
  bisector b = {scale, topo->ndim, axes, .looks_ahead = nranks <= LOOKAHEAD_JOB_RANKS, .out = out};
  piece *pieces;
  HC_TRY(HC_ALLOC(pieces, topo->nblocks));
  tally all = {0};
  for (int i = 0; i < topo->nblocks; i++) {
    pieces[i] = (piece){i, hc_block_box(topo, i)};
    if (has_costs(&b)) pieces[i].weight = hc_weigh(scale, i, &pieces[i].box);
    all = add(&b, all, &pieces[i]);
  }
  double cells = (double)topo->ncells;
  b.cell_weight = all.weight > 0 ? fmax(1e-6 * all.weight / cells, DBL_MIN) : 1;
  for (int i = 0; i < topo->nblocks; i++) pieces[i].weight += least_weight(&b, &pieces[i].box);
  nranks = (int)hc_min(nranks, all.room);
  b.fair_load = tolerance * (all.weight + b.cell_weight * cells) / nranks;
  hc_status status = HC_RESERVE(out, nranks + topo->nblocks - 1);
  if (status == HC_OK) status = bisect_run(&b, pieces, topo->nblocks, nranks);
  free(pieces);
  return status;
}

/* Migration. One pass lists and packs those that leave, and changes nothing; only when all ranks
 * have agreed do the arrivals fill the gaps. Those that stay are not moved, unless gaps remain. */
#include "grid/particles.h"

enum { STAYS = -1, ESCAPES = -2 };

/* Where the particles in a zone go. */
typedef struct {
  hc_zone zone;
  int64_t bin; /* or STAYS, or ESCAPES */
  int block;
  bool crosses;
  hc_transform map;
} route;

/* One for each direction out of a patch in three dimensions. */
enum { NROUTES = 27, LOOKAHEAD = 32 };

typedef struct {
  hc_zone home; /* the patch that the last stayer was in */
  bool known[NROUTES];
  route routes[NROUTES];
} router;

/* The cells that go the same way into a patch; none if that is not simple to say. */
static hc_box catchment(int ndim, const hc_way *way, const hc_box *patch) {
  if (way->ncrossings == 0) return *patch;
  if (way->ncrossings > 1) return (hc_box){0};
  hc_transform back = hc_transform_invert(ndim, &way->map);
  hc_box beyond = hc_transform_box(ndim, &back, patch), range = way->join->from.range;
  int axis = way->join->from.axis;
  range.lo[axis] = beyond.lo[axis];
  range.hi[axis] = beyond.hi[axis];
  return hc_box_intersect(ndim, &beyond, &range);
}

static hc_status find_route(hc_particles *p, int64_t i, route *found) {
  const hc_grid *grid = p->grid;
  int64_t cell[HC_MAX_DIM], image[HC_MAX_DIM];
  HC_TRY(hc_particles_cell(p, i, cell));
  int block = hc_block_of(p->shape, &p->own.view, i);
  hc_way way = hc_way_to_cell(grid->topo, block, cell);
  *found = (route){.bin = ESCAPES, .block = way.block, .crosses = way.ncrossings, .map = way.map};
  hc_transform_point(p->shape.ndim, &way.map, cell, image);
  int owner = way.arrives ? hc_decomp_owner(grid->decomp, way.block, image) : -1;
  if (owner < 0) return HC_OK;

  const hc_patch *patch = &grid->decomp->patches[owner];
  hc_box box = catchment(p->shape.ndim, &way, &patch->box);
  if (hc_box_contains_point(p->shape.ndim, &box, cell))
    found->zone = hc_zone_of_box(p->shape.ndim, block, &box);
  found->bin = STAYS;
  if (patch->rank == grid->context->rank && !found->crosses) return HC_OK;
  return hc_outbox_bin(&p->outbox, patch->rank, &found->bin);
}

HC_INLINE int direction(int ndim, const hc_zone *home, const double *x) {
  unsigned code = 0;
  for (int a = 0; a < ndim; a++) code = 3 * code + (x[a] >= home->lo[a]) + (x[a] >= home->hi[a]);
  return (int)(code % NROUTES);
}

HC_INLINE hc_status dispatch(hc_particles *p, hc_shape s, const hc_particle_view *view, router *r,
                             int64_t i) {
  const double *x = hc_position_of(s, view, i);
  int block = hc_block_of(s, view, i), d = direction(s.ndim, &r->home, x);
  route *way = &r->routes[d];
  if (!r->known[d] || !hc_zone_holds(s.ndim, &way->zone, block, x)) {
    HC_TRY(find_route(p, i, way));
    r->known[d] = true;
  }
  if (way->bin == STAYS) {
    r->home = way->zone;
    return HC_OK;
  }
  HC_TRY(HC_PUSH(&p->gaps, i));
  hc_bytes *records = way->bin == ESCAPES ? &p->escapees : &p->outbox.bins.items[way->bin].records;
  return hc_particle_pack(p, s, view, i, way->crosses ? &way->map : NULL, way->block, records);
}

HC_INLINE void prefetch(const void *start, int64_t bytes) {
  __builtin_prefetch(start);
  __builtin_prefetch((const char *)start + bytes - 1);
}

/* The leavers' payloads are first touched in a tight loop, so that their cache misses overlap.
 * Prefetches would be dropped while the scan keeps the memory busy. */
HC_INLINE hc_status sweep(hc_particles *p, int ndim, router *r) {
  const hc_particle_view view = p->own.view;
  hc_shape s = p->shape;
  s.ndim = ndim;
  for (int64_t first = 0; first < view.count; first += HC_SCAN_CHUNK) {
    int64_t found[HC_SCAN_CHUNK];
    int nfound = hc_particles_scan(p, first, &r->home, found);
    for (int k = 0; s.payload_bytes && k < nfound; k++)
      (void)*(volatile char *)hc_payload_of(s, &view, found[k]);
    for (int k = 0; k < nfound; k++) HC_TRY(dispatch(p, s, &view, r, found[k]));
  }
  return HC_OK;
}

static hc_status sort_out(hc_particles *p) {
  const hc_patch *patch = p->grid->patches;
  int ndim = p->shape.ndim;
  router r;
  r.home = p->grid->npatches ? hc_zone_of_box(ndim, patch->block, &patch->box) : (hc_zone){0};
  memset(r.known, 0, sizeof r.known);
  p->gaps.count = p->escapees.count = 0;
  return ndim == 2 ? sweep(p, 2, &r) : ndim == 3 ? sweep(p, 3, &r) : sweep(p, ndim, &r);
}

static hc_status make_room(hc_delivery *delivery) {
  hc_particles *p = (hc_particles *)delivery;
  HC_TRY(hc_store_prepare(p, &p->escaped, p->escapees.count / p->shape.record_bytes));
  return hc_store_prepare(p, &p->own, p->own.view.count - p->gaps.count + hc_particles_arriving(p));
}

/* From the last gap down, since the scan has left those in the cache. */
static void fill_gaps(hc_shape s, hc_particle_view own, const int64_t *gaps,
                      hc_particle_view parcel, int64_t count) {
  for (int64_t j = count; j--;) {
    int64_t soon = gaps[hc_max(j - LOOKAHEAD, 0)];
    prefetch(hc_position_of(s, &own, soon), hc_position_bytes(s));
    if (s.payload_bytes) prefetch(hc_payload_of(s, &own, soon), s.payload_bytes);
    __builtin_prefetch(hc_position_of(s, &parcel, hc_max(j - LOOKAHEAD, 0)));
    hc_particle_copy(s, &own, gaps[j], &parcel, j);
  }
}

/* Returns how many gaps the arrivals have filled. */
static int64_t take_arrivals(hc_particles *p) {
  int64_t filled = 0;
  for (int64_t k = 0; k < p->delivery.round.narrived; k++) {
    hc_particle_view parcel = hc_particles_parcel(p, k);
    int64_t count = hc_min(parcel.count, p->gaps.count - filled);
    if (count) fill_gaps(p->shape, p->own.view, p->gaps.items + filled, parcel, count);
    hc_store_append(p, &p->own, &parcel, count);
    filled += count;
  }
  return filled;
}

/* From the highest gap down, so that the last particle is never itself a gap. */
static void close_gaps(hc_particles *p, int64_t first) {
  hc_particle_view *own = &p->own.view;
  for (int64_t g = p->gaps.count - 1; g >= first; g--)
    if (p->gaps.items[g] != --own->count)
      hc_particle_copy(p->shape, own, p->gaps.items[g], own, own->count);
}

static void move_in(hc_delivery *delivery, hc_status status) {
  hc_particles *p = (hc_particles *)delivery;
  if (status == HC_OK) {
    hc_particle_view escapees =
        hc_records_view(p->shape, p->escapees.items, p->escapees.count / p->shape.record_bytes);
    p->escaped.view.count = 0;
    hc_store_grow(p, &p->escaped);
    hc_store_append(p, &p->escaped, &escapees, 0);
    hc_store_grow(p, &p->own);
    close_gaps(p, take_arrivals(p));
  }
  hc_particles_settle(p);
}

hc_status hc_particles_migrate(hc_particles *particles, const hc_opts *opts) {
  static const hc_particles_exchange how = {"hc_particles_migrate", sort_out, make_room, move_in};
  return hc_particles_start(particles, &how, opts);
}

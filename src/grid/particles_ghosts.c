/* Ghost copies of particles. A particle has an image wherever its cell has a ghost. */
#include "geometry/feeds.h"
#include "grid/particles.h"

/* ---- Windows ---- */

static hc_status add_window(hc_particles *p, const hc_feed *feed) {
  const hc_grid *grid = p->grid;
  const hc_patch *from = &grid->decomp->patches[feed->from], *to = &grid->decomp->patches[feed->to];
  hc_transform identity = hc_transform_identity();
  bool crosses =
      from->block != to->block || !hc_transform_equal(p->shape.ndim, &feed->map, &identity);
  if (from->rank != grid->context->rank || (to->rank == from->rank && !crosses)) return HC_OK;
  int npatches;
  hc_patches_of_rank(grid->decomp, to->rank, &npatches);
  hc_box cells = hc_transform_box(p->shape.ndim, &feed->map, &feed->box);
  hc_window window = {.patch = hc_grid_local_patch(grid, feed->from),
                      .rank = to->rank,
                      .from = hc_zone_of_box(p->shape.ndim, from->block, &cells),
                      .to = hc_zone_of_box(p->shape.ndim, to->block, &to->box),
                      .map = hc_transform_invert(p->shape.ndim, &feed->map),
                      .crosses = crosses,
                      .may_repeat = npatches > 1};
  for (int a = 0; a < p->shape.ndim; a++) {
    window.to.lo[a] -= p->spec.cutoff[a];
    window.to.hi[a] += p->spec.cutoff[a];
  }
  return HC_PUSH(&p->windows, window);
}

/* Pushes back the side of the zone that loses least, until the window no longer reaches in. */
static void avoid(int ndim, hc_zone *zone, const hc_zone *window) {
  double least = INFINITY, *side = NULL, edge = 0;
  for (int a = 0; a < ndim; a++) {
    double below = window->hi[a] - zone->lo[a], above = zone->hi[a] - window->lo[a];
    if (below < least) least = below, side = &zone->lo[a], edge = window->hi[a];
    if (above < least) least = above, side = &zone->hi[a], edge = window->lo[a];
  }
  if (side && least > 0) *side = edge;
}

/* Orders the windows by patch, and otherwise leaves them as they came. */
static hc_status index_windows(hc_particles *p) {
  const hc_grid *grid = p->grid;
  hc_window *sorted;
  HC_TRY(HC_ALLOC(p->first_window, grid->npatches + 1));
  HC_TRY(HC_ALLOC(p->interior, grid->npatches));
  HC_TRY(HC_ALLOC(sorted, p->windows.count));
  for (int k = 0; k < grid->npatches; k++)
    p->interior[k] = hc_zone_of_box(p->shape.ndim, grid->patches[k].block, &grid->patches[k].box);
  for (int64_t w = 0; w < p->windows.count; w++) p->first_window[p->windows.items[w].patch]++;
  for (int k = 0; k < grid->npatches; k++) p->first_window[k + 1] += p->first_window[k];
  for (int64_t w = p->windows.count; w--;) {
    const hc_window *window = &p->windows.items[w];
    sorted[--p->first_window[window->patch]] = *window;
    avoid(p->shape.ndim, &p->interior[window->patch], &window->from);
  }
  free(p->windows.items);
  p->windows.items = sorted;
  p->windows.capacity = p->windows.count;
  return HC_OK;
}

hc_status hc_particles_find_windows(hc_particles *p) {
  hc_stencil stencil = {0};
  hc_feeds feeds = {0};
  for (int a = 0; a < p->shape.ndim; a++)
    stencil.lo[a] = stencil.hi[a] = (int)ceil(p->spec.cutoff[a]);
  hc_status status = hc_feeds_of_rank(p->grid->decomp, &stencil, p->grid->context->rank, &feeds);
  for (int64_t f = 0; status == HC_OK && f < feeds.count; f++)
    status = add_window(p, &feeds.items[f]);
  free(feeds.items);
  return status == HC_OK ? index_windows(p) : status;
}

/* ---- Copies ---- */

static hc_status find_patch(const hc_particles *p, int64_t i, int *patch) {
  const hc_grid *grid = p->grid;
  int64_t cell[HC_MAX_DIM];
  HC_TRY(hc_particles_cell(p, i, cell));
  int block = hc_block_of(p->shape, &p->own.view, i);
  if (*patch >= 0 && grid->patches[*patch].block == block &&
      hc_box_contains_point(p->shape.ndim, &grid->patches[*patch].box, cell))
    return HC_OK;
  int owner = hc_decomp_owner(grid->decomp, block, cell);
  *patch = owner < 0 ? -1 : hc_grid_local_patch(grid, owner);
  HC_REQUIRE(
      *patch >= 0, "particle %lld is in cell %s of %s, outside the rank's patches; migrate first",
      (long long)i, hc_point_text(p->shape.ndim, cell).text, hc_block_text(grid->topo, block).text);
  return HC_OK;
}

/* Whether the window wants x, and if so its image. */
static bool wants(int ndim, const hc_window *window, const double *x, double *image) {
  if (!hc_zone_holds(ndim, &window->from, window->from.block, x)) return false;
  hc_map_position(ndim, &window->map, x, image);
  return hc_zone_holds(ndim, &window->to, window->to.block, image);
}

static bool sent_before(int ndim, const hc_window *first, const hc_window *window, const double *x,
                        const double *image) {
  double other[HC_MAX_DIM];
  for (; window->may_repeat && first < window; first++)
    if (first->rank == window->rank && first->to.block == window->to.block &&
        wants(ndim, first, x, other) && !memcmp(other, image, ndim * sizeof *image))
      return true;
  return false;
}

static hc_status send_images(hc_particles *p, int64_t i, int patch) {
  const double *x = hc_position_of(p->shape, &p->own.view, i);
  const hc_window *first = p->windows.items + p->first_window[patch];
  const hc_window *end = p->windows.items + p->first_window[patch + 1];
  for (const hc_window *window = first; window < end; window++) {
    double image[HC_MAX_DIM];
    int64_t bin;
    if (!wants(p->shape.ndim, window, x, image) ||
        sent_before(p->shape.ndim, first, window, x, image))
      continue;
    HC_TRY(hc_outbox_bin(&p->outbox, window->rank, &bin));
    HC_TRY(hc_particle_pack(p, p->shape, &p->own.view, i, window->crosses ? &window->map : NULL,
                            window->to.block, &p->outbox.bins.items[bin].records));
  }
  return HC_OK;
}

static hc_status sort_out(hc_particles *p) {
  static const hc_zone nowhere = {0};
  int patch = p->grid->npatches ? 0 : -1;
  for (int64_t first = 0; first < p->own.view.count; first += HC_SCAN_CHUNK) {
    int64_t near[HC_SCAN_CHUNK];
    int count = hc_particles_scan(p, first, patch < 0 ? &nowhere : &p->interior[patch], near);
    for (int k = 0; k < count; k++) {
      HC_TRY(find_patch(p, near[k], &patch));
      HC_TRY(send_images(p, near[k], patch));
    }
  }
  return HC_OK;
}

static hc_status make_room(hc_delivery *delivery) {
  hc_particles *p = (hc_particles *)delivery;
  return hc_store_prepare(p, &p->ghosts, hc_particles_arriving(p));
}

static void take_copies(hc_delivery *delivery, hc_status status) {
  hc_particles *p = (hc_particles *)delivery;
  if (status == HC_OK) {
    p->ghosts.view.count = 0;
    hc_store_grow(p, &p->ghosts);
    for (int64_t k = 0; k < delivery->round.narrived; k++) {
      hc_particle_view parcel = hc_particles_parcel(p, k);
      hc_store_append(p, &p->ghosts, &parcel, 0);
    }
  }
  hc_particles_settle(p);
}

hc_status hc_particles_sync(hc_particles *particles, const hc_opts *opts) {
  static const hc_particles_exchange how = {"hc_particles_sync", sort_out, make_room, take_copies};
  return hc_particles_start(particles, &how, opts);
}

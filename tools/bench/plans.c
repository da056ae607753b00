/* What it costs to build a halo plan. Plain MPI has no such step to compare with. */
#include "ring.h"

#include "geometry/box.h"
#include "geometry/feeds.h"

enum { GHOST = 2, PATCH = 4 };

typedef struct {
  hc_field *field;
  hc_plan *plan;
  int64_t ghost_bytes;
} job;

static void discard(void *state) {
  job *j = state;
  hc_plan_release(j->plan);
  j->plan = NULL;
}

static void build(void *state) {
  job *j = state;
  HC_CHECK(hc_halo_new(&(hc_halo_spec){1, &j->field}, &j->plan));
}

/* In a periodic box, a rank gives as many bytes as it has ghosts. */
static bool check(void *state) {
  job *j = state;
  hc_traffic traffic = hc_plan_traffic(j->plan);
  return traffic.bytes_received + traffic.bytes_by_route[HC_ROUTE_LOCAL] == j->ghost_bytes;
}

/* The array is never touched, so it takes only address space. */
static void time_big_patch(bench *b, int n) {
  int64_t width = n + 2 * GHOST, points = width * width * width;
  hc_grid *grid = ring_grid(b, (ring_shape){n, GHOST, 1, 2});
  hc_view view = {malloc(points * sizeof(double))};
  job j = {.ghost_bytes = (points - (int64_t)n * n * n) * (int64_t)sizeof(double)};
  HC_CHECK(hc_field_new(grid, &(hc_field_spec){.ghost = GHOST, .views = &view}, &j.field));
  bench_time(b, &(bench_row){{{"hc_halo_new", build}}, &j, .prepare = discard, .check = check});
  discard(&j);
  hc_field_release(j.field);
  hc_grid_release(grid);
  free(view.data);
}

/* ---- No machine at hand has a rank for each patch, so this times the geometry of one rank ---- */

typedef struct {
  hc_decomp *decomp;
  int rank;
  hc_feeds feeds;
} search;

static void find_feeds(void *state) {
  search *s = state;
  hc_stencil stencil = {{GHOST, GHOST, GHOST}, {GHOST, GHOST, GHOST}};
  s->feeds.count = 0;
  s->rank = (s->rank + 7919) % hc_decomp_nranks(s->decomp); /* whose patches no cache holds */
  HC_CHECK(hc_feeds_of_rank(s->decomp, &stencil, s->rank, &s->feeds));
}

static bool check_feeds(void *state) {
  const search *s = state;
  int64_t points = 0, width = PATCH + 2 * GHOST;
  for (int i = 0; i < s->feeds.count; i++) points += hc_box_volume(3, &s->feeds.items[i].box);
  return points == 2 * (width * width * width - PATCH * PATCH * PATCH); /* given and got */
}

static hc_decomp *many_patches(int side) {
  hc_block box = {.cells = {side * PATCH, side * PATCH, side * PATCH},
                  .periodic = {true, true, true}};
  hc_decomp_spec spec = {.nranks = side * side * side, .cuts = {side, side, side}};
  hc_topo *topo;
  hc_decomp *decomp;
  HC_CHECK(hc_topo_new(&(hc_topo_spec){.ndim = 3, .nblocks = 1, .blocks = &box}, &topo));
  HC_CHECK(hc_decomp_new(topo, &spec, &decomp));
  hc_topo_release(topo);
  return decomp;
}

static void time_many_patches(bench *b, int side) {
  search s = {many_patches(side)};
  bench_time(b, &(bench_row){{{"geometry", find_feeds}}, &s, .check = check_feeds});
  free(s.feeds.items);
  hc_decomp_release(s.decomp);
}

static void run(bench *b) {
  int n = b->quick ? 16 : 512, side = b->quick ? 5 : 100;
  if (bench_begin(b, "%d^3 cells a rank", n)) time_big_patch(b, n);
  if (bench_begin(b, "one rank among %d patches", side * side * side)) time_many_patches(b, side);
}

const bench_group plans_group = {"Building a halo plan.", run};

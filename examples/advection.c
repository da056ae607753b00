/* A tangent vector field is carried a third of the way round the cubed sphere by a rigid rotation.
 * Its components point along each panel's axes, so the halo exchange must turn them at the edges.
 * The upwind scheme is of first order: twice the cells should give half the error. */
#include <halocline/halocline.h>
#include <math.h>
#include <stdio.h>

typedef struct {
  double x, y, z;
} vec;

static vec add(vec a, double s, vec b) {
  return (vec){a.x + s * b.x, a.y + s * b.y, a.z + s * b.z};
}
static vec scale(double s, vec a) { return add((vec){0}, s, a); }
static double dot(vec a, vec b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
static vec cross(vec a, vec b) {
  return (vec){a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

/* The axes of the gallery's panels. */
static const vec panels[6][2] = {{{0, 1, 0}, {0, 0, 1}},  {{-1, 0, 0}, {0, 0, 1}},
                                 {{0, -1, 0}, {0, 0, 1}}, {{1, 0, 0}, {0, 0, 1}},
                                 {{0, 1, 0}, {-1, 0, 0}}, {{0, 1, 0}, {1, 0, 0}}};

/* A third of a turn round this axis, which takes the time 1, carries x to y. */
static const vec spin = {1.2091995761561452, 1.2091995761561452, 1.2091995761561452};

/* A node on the unit sphere. Those of ghost cells lie round the edge of the cube. */
static vec node(int64_t n, int panel, int64_t i, int64_t j) {
  double a = 2 * (double)i / (double)n - 1, b = 2 * (double)j / (double)n - 1;
  double on_a = fmax(-1, fmin(1, a)), on_b = fmax(-1, fmin(1, b));
  vec r = scale(1 - fabs(a - on_a) - fabs(b - on_b), cross(panels[panel][0], panels[panel][1]));
  r = add(add(r, on_a, panels[panel][0]), on_b, panels[panel][1]);
  return scale(1 / sqrt(dot(r, r)), r);
}

typedef struct {
  vec corner[4], axis[2], normal; /* the normal is as long as the cell is large */
} cell;

static cell cell_at(int64_t n, int panel, int64_t i, int64_t j) {
  cell c = {{node(n, panel, i, j), node(n, panel, i + 1, j), node(n, panel, i + 1, j + 1),
             node(n, panel, i, j + 1)}};
  vec rising = add(c.corner[2], -1, c.corner[0]), falling = add(c.corner[1], -1, c.corner[3]);
  c.axis[0] = scale(0.5, add(rising, 1, falling));
  c.axis[1] = scale(0.5, add(rising, -1, falling));
  c.normal = cross(c.axis[0], c.axis[1]);
  return c;
}

static double *at(hc_view v, int64_t i, int64_t j) {
  return (double *)v.data + (i - v.box.lo[0]) * v.stride[0] + (j - v.box.lo[1]) * v.stride[1];
}

static vec load(const cell *c, const double *u) {
  return add(scale(u[0], c->axis[0]), u[1], c->axis[1]);
}

/* Keeps the part of v that is tangent to the cell. */
static void store(const cell *c, vec v, double *u) {
  u[0] = dot(cross(v, c->axis[1]), c->normal) / dot(c->normal, c->normal);
  u[1] = dot(cross(c->axis[0], v), c->normal) / dot(c->normal, c->normal);
}

#define FOR_CELLS(grid, k, patch, i, j)                                                            \
  for (int(k) = 0; (k) < hc_grid_npatches(grid); (k)++)                                            \
    for (hc_patch(patch) = hc_grid_patch(grid, k); (patch).block >= 0; (patch).block = -1)         \
      for (int64_t(j) = (patch).box.lo[1]; (j) < (patch).box.hi[1]; (j)++)                         \
        for (int64_t(i) = (patch).box.lo[0]; (i) < (patch).box.hi[0]; (i)++)

static void advance(int64_t n, double dt, hc_field *next, hc_field *now) {
  static const int beyond[4][2] = {{0, -1}, {1, 0}, {0, 1}, {-1, 0}};
  HC_CHECK(hc_field_sync(now, NULL));
  FOR_CELLS(hc_field_grid(now), k, patch, i, j) {
    hc_view u = hc_field_view(now, k);
    cell c = cell_at(n, patch.block, i, j);
    vec v = load(&c, at(u, i, j)), change = cross(spin, v);
    for (int side = 0; side < 4; side++) {
      double inflow = dot(spin, add(c.corner[side], -1, c.corner[(side + 1) % 4]));
      if (inflow <= 0) continue;
      int64_t from_i = i + beyond[side][0], from_j = j + beyond[side][1];
      cell upwind = cell_at(n, patch.block, from_i, from_j);
      vec difference = add(load(&upwind, at(u, from_i, from_j)), -1, v);
      change = add(change, inflow / sqrt(dot(c.normal, c.normal)), difference);
    }
    store(&c, add(v, dt, change), at(hc_field_view(next, k), i, j));
  }
}

/* Adds the tangent part of a constant vector. */
static void add_constant(int64_t n, hc_field *field, vec constant) {
  FOR_CELLS(hc_field_grid(field), k, patch, i, j) {
    cell c = cell_at(n, patch.block, i, j);
    double *u = at(hc_field_view(field, k), i, j);
    store(&c, add(load(&c, u), 1, constant), u);
  }
}

static double relative_error(hc_comm *comm, int64_t n) {
  hc_topo *topo;
  hc_decomp *decomp;
  hc_grid *grid;
  hc_field *u[2];
  HC_CHECK(hc_gallery_new("cubed-sphere", n, &topo));
  HC_CHECK(hc_decomp_new(topo, &(hc_decomp_spec){.nranks = hc_comm_size(comm)}, &decomp));
  HC_CHECK(hc_grid_new(comm, decomp, &grid));
  hc_field_spec spec = {.name = "u", .ncomp = 2, .ghost = 1, .directions = (int[]){1, 2}};
  for (int k = 0; k < 2; k++) HC_CHECK(hc_field_new(grid, &spec, &u[k]));

  double size, error;
  add_constant(n, u[0], (vec){1, 0, 0});
  HC_CHECK(hc_field_norm(u[0], HC_REDUCE_NORM2, &size, NULL));
  for (int64_t step = 0, steps = 6 * n; step < steps; step++)
    advance(n, 1 / (double)steps, u[1 - step % 2], u[step % 2]);
  add_constant(n, u[0], (vec){0, -1, 0});
  HC_CHECK(hc_field_norm(u[0], HC_REDUCE_NORM2, &error, NULL));

  for (int k = 0; k < 2; k++) hc_field_release(u[k]);
  hc_grid_release(grid);
  hc_decomp_release(decomp);
  hc_topo_release(topo);
  return error / size;
}

static hc_status simulate(hc_comm *comm, void *unused) {
  (void)unused;
  double coarse = relative_error(comm, 10), fine = relative_error(comm, 20);
  if (hc_comm_is_root(comm))
    printf("relative error %.4f on 6 x 10 x 10 cells, %.4f on 6 x 20 x 20\n", coarse, fine);
  return fine < 0.1 && fine < 0.6 * coarse ? HC_OK : HC_ERR_MISMATCH;
}

int main(void) { return hc_run_threads(4, simulate, NULL) != HC_OK; }

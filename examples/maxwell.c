/* Maxwell's equations on a periodic Yee grid, driven by the current of moving charges. The current
 * is deposited into ghosts too, and a reverse sum brings it to its owners. If any were lost or
 * counted twice, Gauss's law would break. Cells, the speed of light and the permittivity are 1. */
#include <halocline/halocline.h>
#include <math.h>
#include <stdio.h>

enum { NX = 32, NY = 24, STEPS = 100 };
static const double dt = 0.5;

typedef struct {
  double charge, velocity[2];
} particle;

typedef struct {
  hc_grid *grid;
  hc_field *e[2], *current[2], *b, *gauss;
  hc_particles *particles;
} plasma;

/* Each rank has one patch. */
static double *at(hc_view v, int64_t i, int64_t j) {
  return (double *)v.data + (i - v.box.lo[0]) * v.stride[0] + (j - v.box.lo[1]) * v.stride[1];
}
#define AT(field, i, j) (*at(hc_field_view(field, 0), i, j))
#define FOR_BOX(i, j, box)                                                                         \
  for (int64_t(j) = (box).lo[1]; (j) < (box).hi[1]; (j)++)                                         \
    for (int64_t(i) = (box).lo[0]; (i) < (box).hi[0]; (i)++)

/* The component along an axis lies on the edges that run along it. */
static hc_field *edge_field(hc_grid *grid, const char *vector, int axis) {
  hc_field *field;
  hc_field_spec spec = {vector, .ghost = 1, .directions = &(int){axis + 1}, .vector = vector};
  spec.nodal[1 - axis] = true;
  HC_CHECK(hc_field_new(grid, &spec, &field));
  return field;
}

/* Opposite charges start in pairs, so that there is no field at first. */
static void add_pairs(const plasma *p) {
  hc_box cells = hc_grid_patch(p->grid, 0).box;
  int64_t count = 2 * (cells.hi[0] - cells.lo[0]) * (cells.hi[1] - cells.lo[1]), n = 0;
  HC_CHECK(hc_particles_resize(p->particles, count));
  hc_particle_view view = hc_particles_view(p->particles);
  FOR_BOX(i, j, cells) {
    for (int charge = -1; charge <= 1; charge += 2, n++) {
      double angle = (double)(7 * i + 3 * j * j + charge);
      view.position[2 * n] = (double)i + 0.3, view.position[2 * n + 1] = (double)j + 0.6;
      ((particle *)view.payload)[n] = (particle){charge, {0.9 * cos(angle), 0.9 * sin(angle)}};
    }
  }
}

/* Moves a charge along one axis, and gives each edge that it passes its share of the current. */
static void move(hc_view current, int axis, const particle *q, double *x) {
  double from = x[axis], to = from + dt * q->velocity[axis], side = floor(x[1 - axis]);
  for (int64_t cell = (int64_t)floor(fmin(from, to)); (double)cell < fmax(from, to); cell++) {
    double lo = (double)cell, path = fmin(fmax(to, lo), lo + 1) - fmin(fmax(from, lo), lo + 1);
    for (int64_t node = (int64_t)side; node <= (int64_t)side + 1; node++)
      *(axis ? at(current, node, cell) : at(current, cell, node)) +=
          q->charge * path / dt * (1 - fabs(x[1 - axis] - (double)node));
  }
  x[axis] = to;
}

static void push_particles(const plasma *p, hc_plan *current_halo) {
  hc_particle_view view = hc_particles_view(p->particles);
  for (int axis = 0; axis < 2; axis++) {
    hc_view current = hc_field_view(p->current[axis], 0);
    FOR_BOX(i, j, current.box) * at(current, i, j) = 0;
    for (int64_t n = 0; n < view.count; n++)
      move(current, axis, (particle *)view.payload + n, view.position + 2 * n);
  }
  HC_CHECK(hc_plan_reverse(current_halo, HC_SUM, NULL));
  HC_CHECK(hc_particles_migrate(p->particles, NULL));
}

static void push_fields(const plasma *p, hc_plan *e_halo) {
  hc_box cells = hc_field_points(p->b, 0);
  FOR_BOX(i, j, cells) {
    AT(p->b, i, j) -= dt * (AT(p->e[1], i + 1, j) - AT(p->e[1], i, j) - AT(p->e[0], i, j + 1) +
                            AT(p->e[0], i, j));
  }
  HC_CHECK(hc_field_sync(p->b, NULL));
  for (int axis = 0; axis < 2; axis++) {
    hc_box edges = hc_field_points(p->e[axis], 0);
    FOR_BOX(i, j, edges) {
      double curl =
          axis ? AT(p->b, i - 1, j) - AT(p->b, i, j) : AT(p->b, i, j) - AT(p->b, i, j - 1);
      AT(p->e[axis], i, j) += dt * (curl - AT(p->current[axis], i, j));
    }
  }
  HC_CHECK(hc_plan_run(e_halo, NULL));
}

/* The greatest difference between the charge at a node and the divergence of E there. */
static double gauss_error(const plasma *p) {
  hc_particle_view view = hc_particles_view(p->particles);
  for (int64_t n = 0; n < view.count; n++) {
    double x = view.position[2 * n], y = view.position[2 * n + 1];
    hc_box corners = {{(int64_t)x, (int64_t)y}, {(int64_t)x + 2, (int64_t)y + 2}};
    FOR_BOX(i, j, corners) {
      AT(p->gauss, i, j) += ((particle *)view.payload)[n].charge * (1 - fabs(x - (double)i)) *
                            (1 - fabs(y - (double)j));
    }
  }
  hc_plan *halo;
  HC_CHECK(hc_field_sync(p->gauss, &(hc_opts){.plan = &halo}));
  HC_CHECK(hc_plan_reverse(halo, HC_SUM, NULL));
  hc_plan_release(halo);
  hc_box nodes = hc_field_points(p->gauss, 0);
  FOR_BOX(i, j, nodes) {
    AT(p->gauss, i, j) -=
        AT(p->e[0], i, j) - AT(p->e[0], i - 1, j) + AT(p->e[1], i, j) - AT(p->e[1], i, j - 1);
  }
  double error;
  HC_CHECK(hc_field_norm(p->gauss, HC_REDUCE_NORMINF, &error, NULL));
  return error;
}

static hc_status simulate(hc_comm *comm, void *decomp) {
  plasma p;
  hc_plan *e_halo, *current_halo;
  HC_CHECK(hc_grid_new(comm, decomp, &p.grid));
  for (int axis = 0; axis < 2; axis++) {
    p.e[axis] = edge_field(p.grid, "E", axis);
    p.current[axis] = edge_field(p.grid, "J", axis);
  }
  HC_CHECK(hc_field_new(p.grid, &(hc_field_spec){"B", .ghost = 1}, &p.b));
  HC_CHECK(hc_field_new(p.grid, &(hc_field_spec){"charge", .nodal = {true, true}}, &p.gauss));
  HC_CHECK(hc_halo_new(&(hc_halo_spec){2, p.e}, &e_halo));
  HC_CHECK(hc_halo_new(&(hc_halo_spec){2, p.current}, &current_halo));
  HC_CHECK(hc_particles_new(p.grid, &(hc_particles_spec){sizeof(particle)}, &p.particles));

  add_pairs(&p);
  for (int step = 0; step < STEPS; step++) {
    push_particles(&p, current_halo);
    push_fields(&p, e_halo);
  }
  double error = gauss_error(&p), b_squared;
  HC_CHECK(hc_field_dot(p.b, p.b, &b_squared, NULL));
  if (hc_comm_is_root(comm))
    printf("magnetic energy %.6g; Gauss's law holds to %.1e\n", b_squared / 2, error);

  hc_particles_release(p.particles);
  hc_plan_release(e_halo), hc_plan_release(current_halo);
  for (int axis = 0; axis < 2; axis++)
    hc_field_release(p.e[axis]), hc_field_release(p.current[axis]);
  hc_field_release(p.b), hc_field_release(p.gauss);
  hc_grid_release(p.grid);
  return error < 1e-11 && b_squared > 1 && b_squared < 1e5 ? HC_OK : HC_ERR_MISMATCH;
}

int main(void) {
  hc_topo *topo;
  hc_decomp *decomp;
  hc_block box = {.cells = {NX, NY}, .periodic = {true, true}};
  HC_CHECK(hc_topo_new(&(hc_topo_spec){.ndim = 2, .nblocks = 1, .blocks = &box}, &topo));
  HC_CHECK(hc_decomp_new(topo, &(hc_decomp_spec){.cuts = {2, 2}}, &decomp));
  hc_status status = hc_run_threads(4, simulate, decomp);
  hc_decomp_release(decomp);
  hc_topo_release(topo);
  return status != HC_OK;
}

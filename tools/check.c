/* halocline check: decomposes a grid, exchanges its ghosts, and verifies every one of them. */
#include "command.h"
#include "walk.h"

#include "geometry/box.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { DEFAULT_RANKS = 4, DEFAULT_GHOST = 2, UNTOUCHED = -3 };

/* What each rank counts. */
enum { CELLS, FILLED, BOUNDARY, SINGULAR, WRONG, NEIGHBOURS, MESSAGES, BYTES, COUNTS };

typedef struct {
  grid_source source;
  int ranks, ghost, json;
  walker walker;
  hc_decomp *decomp;
} job;

typedef struct {
  int64_t sum[COUNTS], most[COUNTS], vertices;
  bool has_coordinates;
  double gap, reach; /* between copies of a vertex; from the origin */
} findings;

static int64_t *value_at(const hc_view *view, int ndim, const int64_t *point) {
  int64_t *value = view->data;
  for (int a = 0; a < ndim; a++) value += (point[a] - view->box.lo[a]) * view->stride[a];
  return value;
}

static void fill_box(const hc_view *view, int ndim, const hc_box *box, int64_t value) {
  hc_box at = *box;
  do *value_at(view, ndim, at.lo) = value;
  while (hc_box_next_point(ndim, box, at.lo));
}

/* ---- Ghosts ---- */

/* Gives each cell its number, and each ghost that the library will not fill its kind. */
static hc_status number_cells(const walker *w, hc_field *field, int i) {
  int ndim = w->spec.ndim, count;
  hc_patch patch = hc_grid_patch(hc_field_grid(field), i);
  hc_view view = hc_field_view(field, i);
  const hc_ghost_box *unfilled;
  HC_TRY(hc_field_unfilled_ghosts(field, i, false, &unfilled, &count));
  fill_box(&view, ndim, &view.box, UNTOUCHED);
  for (int k = 0; k < count; k++)
    fill_box(&view, ndim, &unfilled[k].box,
             unfilled[k].kind == HC_GHOST_BOUNDARY ? BOUNDARY_GHOST : SINGULAR_GHOST);
  hc_box at = patch.box;
  do *value_at(&view, ndim, at.lo) = walker_cell(w, patch.block, at.lo);
  while (hc_box_next_point(ndim, &patch.box, at.lo));
  return HC_OK;
}

/* Several patches may store a ghost of their block. That with the nearest cell counts it. */
static bool counts_ghost(const walker *w, const hc_patch *patch, const int64_t *point) {
  int ndim = w->spec.ndim;
  int64_t nearest[HC_MAX_DIM];
  for (int a = 0; a < ndim; a++)
    nearest[a] = hc_max(0, hc_min(point[a], w->spec.blocks[patch->block].cells[a] - 1));
  return hc_box_contains_point(ndim, &patch->box, nearest) &&
         !hc_box_contains_point(ndim, &patch->box, point);
}

static void inspect(const walker *w, const hc_field *field, int i, int64_t *counts) {
  int ndim = w->spec.ndim;
  hc_patch patch = hc_grid_patch(hc_field_grid(field), i);
  hc_view view = hc_field_view(field, i);
  hc_box at = view.box;
  counts[CELLS] += hc_box_volume(ndim, &patch.box);
  do {
    int64_t found = *value_at(&view, ndim, at.lo), expected = walker_cell(w, patch.block, at.lo);
    if (counts_ghost(w, &patch, at.lo))
      counts[found >= 0 ? FILLED : found == SINGULAR_GHOST ? SINGULAR : BOUNDARY]++;
    if (found == expected || counts[WRONG]++) continue;
    hc_phrase where = hc_point_text(ndim, at.lo);
    fprintf(stderr, "%s of block %d holds %lld, not %lld\n", where.text, patch.block,
            (long long)found, (long long)expected);
  } while (hc_box_next_point(ndim, &view.box, at.lo));
}

static hc_status exchange_numbers(const job *j, hc_field *field, hc_plan **halo, findings *out) {
  hc_grid *grid = hc_field_grid(field);
  HC_TRY(hc_halo_new(&(hc_halo_spec){1, &field}, halo));
  for (int i = 0; i < hc_grid_npatches(grid); i++) HC_TRY(number_cells(&j->walker, field, i));
  HC_TRY(hc_plan_run(*halo, NULL));

  hc_traffic traffic = hc_plan_traffic(*halo);
  int64_t counts[COUNTS] = {[NEIGHBOURS] = traffic.neighbours,
                            [MESSAGES] = traffic.messages_sent,
                            [BYTES] = traffic.bytes_sent};
  for (int i = 0; i < hc_grid_npatches(grid); i++) inspect(&j->walker, field, i, counts);
  HC_TRY(hc_allreduce(hc_grid_comm(grid), counts, out->sum, COUNTS, HC_I64, HC_SUM, NULL));
  return hc_allreduce(hc_grid_comm(grid), counts, out->most, COUNTS, HC_I64, HC_MAX, NULL);
}

static hc_status check_ghosts(const job *j, hc_grid *grid, findings *out) {
  hc_field *field;
  hc_plan *halo = NULL;
  HC_TRY(hc_field_new(grid, &(hc_field_spec){"cell numbers", HC_I64, .ghost = j->ghost}, &field));
  hc_status status = exchange_numbers(j, field, &halo, out);
  hc_plan_release(halo);
  hc_field_release(field);
  return status;
}

/* ---- Vertices ---- */

static hc_status on_vertices(hc_grid *grid, hc_field_spec spec, hc_field **out) {
  for (int a = 0; a < HC_MAX_DIM; a++) spec.nodal[a] = true;
  return hc_field_new(grid, &spec, out);
}

static hc_status count_vertices(const job *j, hc_grid *grid, findings *out) {
  hc_field *ones;
  HC_TRY(on_vertices(grid, (hc_field_spec){"ones", HC_I64}, &ones));
  for (int i = 0; i < hc_grid_npatches(grid); i++) {
    hc_view view = hc_field_view(ones, i);
    fill_box(&view, j->walker.spec.ndim, &view.box, 1);
  }
  hc_status status = hc_field_reduce(ones, HC_SUM, &out->vertices, NULL);
  hc_field_release(ones);
  return status;
}

/* An exchange moves each copy of a vertex onto its owner, which shows how far apart they were. */
static hc_status move_vertices(const job *j, hc_field *read, hc_field *moved, findings *out) {
  hc_grid *grid = hc_field_grid(read);
  int ndim = j->walker.spec.ndim, ncomp = hc_field_describe(read).ncomp;
  for (int i = 0; i < hc_grid_npatches(grid); i++) {
    hc_view view = hc_field_view(read, i);
    HC_TRY(source_coordinates(&j->source, hc_grid_patch(grid, i).block, view));
    memcpy(hc_field_view(moved, i).data, view.data,
           hc_box_volume(ndim, &view.box) * ncomp * sizeof(double));
  }
  HC_TRY(hc_field_sync(moved, NULL));
  for (int i = 0; i < hc_grid_npatches(grid); i++) {
    hc_view view = hc_field_view(read, i);
    double *before = view.data, *after = hc_field_view(moved, i).data;
    for (int64_t k = 0; k < hc_box_volume(ndim, &view.box) * ncomp; k++) after[k] -= before[k];
  }
  HC_TRY(hc_field_norm(moved, HC_REDUCE_NORMINF, &out->gap, NULL));
  return hc_field_norm(read, HC_REDUCE_NORMINF, &out->reach, NULL);
}

static hc_status check_coordinates(const job *j, hc_grid *grid, findings *out) {
  hc_cgns_contents contents = j->source.contents;
  out->has_coordinates = contents.ncoordinates && !contents.nperiodic;
  if (!out->has_coordinates) return HC_OK;
  hc_field *read = NULL, *moved = NULL;
  hc_field_spec spec = {"coordinates", .ncomp = contents.ncoordinates};
  hc_status status = on_vertices(grid, spec, &read);
  if (status == HC_OK) status = on_vertices(grid, spec, &moved);
  if (status == HC_OK) status = move_vertices(j, read, moved, out);
  hc_field_release(read);
  hc_field_release(moved);
  return status;
}

/* ---- The report ---- */

static double imbalance(const job *j, const findings *f) {
  return (double)f->most[CELLS] * j->ranks / (double)f->sum[CELLS];
}

static void print_text(const job *j, const hc_comm *comm, const findings *f) {
  const hc_topo_spec *spec = &j->walker.spec;
  long long sum[COUNTS], most[COUNTS];
  for (int k = 0; k < COUNTS; k++) sum[k] = f->sum[k], most[k] = f->most[k];
  printf("%s\n", j->source.name);
  printf("  grid       %d-D; blocks %d, links %d, cells %lld, vertices %lld\n", spec->ndim,
         spec->nblocks, spec->nlinks, sum[CELLS], (long long)f->vertices);
  printf("  ghosts     width %d; filled %lld, boundary %lld, singular %lld\n", j->ghost,
         sum[FILLED], sum[BOUNDARY], sum[SINGULAR]);
  printf("  balance    ranks %d (%s), patches %d; the busiest has %.2f times the mean\n", j->ranks,
         hc_comm_backend(comm), hc_decomp_npatches(j->decomp), imbalance(j, f));
  printf("  traffic    for one double a cell: messages %lld, bytes %lld\n", sum[MESSAGES],
         sum[BYTES]);
  printf("             the most on a rank: neighbours %lld, bytes %lld\n", most[NEIGHBOURS],
         most[BYTES]);
  if (f->has_coordinates)
    printf("  vertices   joined ones lie up to %.3g apart%s\n", f->gap,
           f->gap <= 1e-6 * f->reach ? "" : ", WHICH IS FAR: check the file's connections");
  hc_cgns_contents contents = j->source.contents;
  for (int i = 0; i < contents.nomitted; i++) printf("  left out   %s\n", contents.omitted[i]);
  hc_checkpoint_contents stored = j->source.stored;
  for (int i = 0; i < stored.nfields; i++)
    printf("  field      %s: %d x %s; its checksums are right\n", stored.fields[i].name,
           stored.fields[i].ncomp, hc_type_name(stored.fields[i].type));
  printf("  exchange   %s\n", sum[WRONG] ? "WRONG" : "every ghost is right");
}

static json_t *as_json(const job *j, const hc_comm *comm, const findings *f) {
  const hc_topo_spec *spec = &j->walker.spec;
  json_int_t sum[COUNTS], most[COUNTS];
  for (int k = 0; k < COUNTS; k++) sum[k] = f->sum[k], most[k] = f->most[k];
  json_t *omitted = json_array();
  hc_cgns_contents contents = j->source.contents;
  for (int i = 0; i < contents.nomitted; i++)
    json_array_append_new(omitted, json_text(contents.omitted[i]));
  json_t *fields = json_array();
  for (int i = 0; i < j->source.stored.nfields; i++)
    json_array_append_new(fields, json_text(j->source.stored.fields[i].name));
  // clang-format off
  return json_pack("{so si si si sI sI si sI sI sI sI ss si si sf sI sI sI sI so? so so}",
                   "grid", json_text(j->source.name), "ndim", spec->ndim,
                   "blocks", spec->nblocks, "links", spec->nlinks,
                   "cells", sum[CELLS], "vertices", (json_int_t)f->vertices,
                   "ghost", j->ghost, "filled", sum[FILLED], "boundary", sum[BOUNDARY],
                   "singular", sum[SINGULAR], "wrong", sum[WRONG],
                   "backend", hc_comm_backend(comm), "ranks", j->ranks,
                   "patches", hc_decomp_npatches(j->decomp), "imbalance", imbalance(j, f),
                   "messages", sum[MESSAGES], "bytes", sum[BYTES],
                   "most_neighbours", most[NEIGHBOURS], "most_bytes", most[BYTES],
                   "vertex_gap", f->has_coordinates ? json_real(f->gap) : NULL,
                   "omitted", omitted, "fields", fields);
  // clang-format on
}

static hc_status on_each_rank(hc_comm *comm, void *arg) {
  const job *j = arg;
  findings found = {0};
  hc_grid *grid;
  HC_TRY(source_verify(&j->source, comm));
  HC_TRY(hc_grid_new(comm, j->decomp, &grid));
  hc_status status = check_ghosts(j, grid, &found);
  if (status == HC_OK) status = count_vertices(j, grid, &found);
  if (status == HC_OK) status = check_coordinates(j, grid, &found);
  hc_grid_release(grid);
  if (status != HC_OK || !hc_comm_is_root(comm)) return status;
  if (j->json) HC_TRY(print_json(as_json(j, comm, &found)));
  else print_text(j, comm, &found);
  if (!found.sum[WRONG]) return HC_OK;
  return hc_fail(HC_ERR_MISMATCH, "%lld values are wrong", (long long)found.sum[WRONG]);
}

enum { NOT_GIVEN = INT32_MIN };

/* On the ranks of mpiexec if it started this process, and otherwise on threads. */
static hc_status on_launcher(hc_comm *launched, void *arg) {
  job *j = arg;
  bool mpi = !strcmp(hc_comm_backend(launched), "mpi");
  if (j->ranks == NOT_GIVEN) j->ranks = mpi ? hc_comm_size(launched) : DEFAULT_RANKS;
  HC_REQUIRE(!mpi || j->ranks == hc_comm_size(launched), "--ranks is %d, but mpiexec started %d",
             j->ranks, hc_comm_size(launched));
  HC_REQUIRE(mpi || (j->ranks >= 1 && j->ranks <= HC_MAX_THREADS), "--ranks must be from 1 to %d",
             HC_MAX_THREADS);
  HC_TRY(hc_decomp_new(j->source.topo, &(hc_decomp_spec){.nranks = j->ranks}, &j->decomp));
  return mpi ? on_each_rank(launched, j) : hc_run_threads(j->ranks, on_each_rank, j);
}

static hc_status check(job *j, const char *name) {
  HC_REQUIRE(j->ghost >= 0 && j->ghost <= HC_MAX_GHOST, "--ghost must be from 0 to %d",
             HC_MAX_GHOST);
  HC_TRY(source_open(&j->source, name));
  HC_TRY(walker_init(&j->walker, j->source.topo));
  return hc_run_by_name("auto", NULL, on_launcher, j);
}

static hc_status run(int argc, const char **argv) {
  job j = {.ranks = NOT_GIVEN, .ghost = DEFAULT_GHOST};
  const char *name;
  const struct poptOption options[] = {
      {"ranks", 'n', POPT_ARG_INT, &j.ranks, 0, "thread ranks (default: 4, or mpiexec's)", "N"},
      {"ghost", 'g', POPT_ARG_INT, &j.ghost, 0, "the width of the halo (default: 2)", "G"},
      {"json", 0, POPT_ARG_NONE, &j.json, 0, "print JSON"},
      SOURCE_OPTIONS(&j.source),
      POPT_TABLEEND};
  hc_status status = parse_options(argc, argv, options, "FILE|GALLERY_NAME", &name);
  if (status == HC_OK) status = check(&j, name);
  hc_decomp_release(j.decomp);
  walker_free(&j.walker);
  source_close(&j.source);
  return status;
}

const command check_command = {"Decomposes a grid, exchanges its ghosts and verifies them.", run};

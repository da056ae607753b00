/* Migration in a periodic box that is cut into slabs, beside packing for MPI_Alltoallv. The
 * baseline has the same arrays, reads each position once, and moves no particle that stays. */
#include "bench/frame.h"

#include "base/integers.h"

#include <stdlib.h>

enum { SLAB = 32 };

typedef struct {
  double x[3];
} place;

typedef struct {
  double velocity[3];
  int64_t id;
} cargo;

typedef struct {
  place at;
  cargo load;
} record;

typedef struct {
  int rank, size, total, step;
  hc_particles *set;
  hc_particle_view view; /* the set's, or the baseline's own */
  int *gaps, *destination;
  int *send_counts, *send_offsets, *receive_counts, *receive_offsets;
  record *outgoing, *incoming;
  MPI_Datatype record_type;
} job;

static void with_set(void *state) {
  job *j = state;
  HC_CHECK(hc_particles_migrate(j->set, NULL));
  j->view = hc_particles_view(j->set);
}

BENCH_TUNED static int find_leavers(job *j) {
  place *at = (place *)j->view.position;
  const double lo[3] = {j->rank * SLAB}, period[3] = {j->size * SLAB, SLAB, SLAB};
  int ngaps = 0;
  for (int i = 0, count = (int)j->view.count; i < count; i++) {
    double *x = at[i].x;
    if (x[0] >= lo[0] && x[0] < lo[0] + SLAB && x[1] >= 0 && x[1] < SLAB && x[2] >= 0 &&
        x[2] < SLAB)
      continue;
    for (int a = 0; a < 3; a++) x[a] += x[a] < 0 ? period[a] : x[a] >= period[a] ? -period[a] : 0;
    int owner = (int)x[0] / SLAB;
    if (owner == j->rank) continue;
    j->gaps[ngaps] = i;
    j->destination[ngaps++] = owner;
    j->send_counts[owner]++;
  }
  return ngaps;
}

static int add_up(int size, const int *counts, int *offsets) {
  int sum = 0;
  for (int r = 0; r < size; sum += counts[r++]) offsets[r] = sum;
  return sum;
}

BENCH_TUNED static void with_mpi(void *state) {
  job *j = state;
  place *at = (place *)j->view.position;
  cargo *load = j->view.payload;
  for (int r = 0; r < j->size; r++) j->send_counts[r] = 0;
  int ngaps = find_leavers(j), count = (int)j->view.count;
  add_up(j->size, j->send_counts, j->send_offsets);
  for (int g = 0; g < ngaps; g++)
    j->outgoing[j->send_offsets[j->destination[g]]++] = (record){at[j->gaps[g]], load[j->gaps[g]]};
  add_up(j->size, j->send_counts, j->send_offsets);
  MPI_Alltoall(j->send_counts, 1, MPI_INT, j->receive_counts, 1, MPI_INT, MPI_COMM_WORLD);
  int narrived = add_up(j->size, j->receive_counts, j->receive_offsets);
  MPI_Alltoallv(j->outgoing, j->send_counts, j->send_offsets, j->record_type, j->incoming,
                j->receive_counts, j->receive_offsets, j->record_type, MPI_COMM_WORLD);
  for (int k = 0; k < narrived; k++) {
    int i = k < ngaps ? j->gaps[k] : count++;
    at[i] = j->incoming[k].at, load[i] = j->incoming[k].load;
  }
  for (int g = ngaps - 1; g >= narrived; g--)
    count--, at[j->gaps[g]] = at[count], load[j->gaps[g]] = load[count];
  j->view.count = count;
}

/* One particle in ten, others at each step, jumps into the slab on its left or right. */
static void push(void *state) {
  job *j = state;
  place *at = (place *)j->view.position;
  j->step++;
  for (int64_t i = 0; i < j->view.count; i++) {
    uint64_t random = hc_mix(hc_mix(j->step, i), j->rank) >> 8;
    at[i].x[0] += SLAB * ((random % 20 == 0) - (random % 20 == 1));
  }
}

static place start_of(int64_t id, int rank) {
  return (place){{rank * SLAB + id % SLAB + 0.5, id % 31 + 0.25, id % 29 + 0.75}};
}

static bool check(void *state) {
  const job *j = state;
  const place *at = (const place *)j->view.position;
  const cargo *load = j->view.payload;
  uint64_t digest = 0;
  bool right = true;
  for (int64_t i = 0; i < j->view.count; i++) {
    place expected = start_of(load[i].id, j->rank);
    for (int a = 0; a < 3; a++) right &= at[i].x[a] == expected.x[a];
    digest += hc_mix(0, load[i].id);
  }
  for (int id = j->rank; id < j->total; id += j->size) digest -= hc_mix(0, id);
  MPI_Allreduce(MPI_IN_PLACE, &digest, 1, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
  return right && digest == 0;
}

static void populate(job *j) {
  for (int64_t i = 0; i < j->view.count; i++) {
    int64_t id = i * j->size + j->rank;
    ((place *)j->view.position)[i] = start_of(id, j->rank);
    ((cargo *)j->view.payload)[i] = (cargo){.id = id};
  }
}

static void set_up_set(const bench *b, job *j) {
  hc_block box = {.cells = {b->size * SLAB, SLAB, SLAB}, .periodic = {true, true, true}};
  hc_topo *topo;
  hc_decomp *decomp;
  hc_grid *grid;
  HC_CHECK(hc_topo_new(&(hc_topo_spec){.ndim = 3, .nblocks = 1, .blocks = &box}, &topo));
  HC_CHECK(
      hc_decomp_new(topo, &(hc_decomp_spec){.nranks = b->size, .cuts = {b->size, 1, 1}}, &decomp));
  HC_CHECK(hc_grid_new(b->comm, decomp, &grid));
  HC_CHECK(hc_particles_new(grid, &(hc_particles_spec){.payload_bytes = sizeof(cargo)}, &j->set));
  HC_CHECK(hc_particles_resize(j->set, j->view.count));
  j->view = hc_particles_view(j->set);
  populate(j);
  hc_grid_release(grid);
  hc_decomp_release(decomp);
  hc_topo_release(topo);
}

static void set_up_mpi(job *j) {
  int64_t room = 2 * j->view.count + 100;
  j->view.position = bench_alloc(room, sizeof(place));
  j->view.payload = bench_alloc(room, sizeof(cargo));
  j->gaps = bench_alloc(2 * room + 4 * j->size, sizeof(int));
  j->destination = j->gaps + room;
  j->send_counts = j->destination + room;
  j->send_offsets = j->send_counts + j->size;
  j->receive_counts = j->send_offsets + j->size;
  j->receive_offsets = j->receive_counts + j->size;
  j->outgoing = bench_alloc(room, sizeof(record));
  j->incoming = j->outgoing + room / 2;
  MPI_Type_contiguous(sizeof(record), MPI_BYTE, &j->record_type);
  MPI_Type_commit(&j->record_type);
  populate(j);
}

static void time_row(bench *b, int total) {
  if (!bench_begin(b, "migrating 10%% of %d", total)) return;
  job ours = {.rank = b->rank, .size = b->size, .total = total};
  ours.view.count = (total - b->rank + b->size - 1) / b->size;
  job theirs = ours;
  set_up_set(b, &ours);
  set_up_mpi(&theirs);
  bench_time(b, &(bench_row){.methods = {{"halocline", with_set, false, &ours},
                                         {"MPI_Alltoallv", with_mpi, true, &theirs}},
                             .prepare = push,
                             .check = check});
  hc_particles_release(ours.set);
  MPI_Type_free(&theirs.record_type);
  free(theirs.view.position), free(theirs.view.payload), free(theirs.gaps), free(theirs.outgoing);
}

static void run(bench *b) {
  time_row(b, 10000);
  if (!b->quick) time_row(b, 1000000);
}

const bench_group particles_group = {"particle migration, beside packing for MPI_Alltoallv", run};

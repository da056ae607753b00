/* A halo, an allreduce and a sparse exchange on simulated ranks; scripts/simulate runs it. All the
 * ranks share this process's globals. It prints a row of a table for each step: what the busiest
 * rank sends and allocates, and the simulated time. */
#include <halocline/halocline.h>
#include <halocline/mpi.h>

#include <stdio.h>
#include <stdlib.h>

enum { MOST_RANKS = 1 << 14, EDGE = 8, PARCELS = 4 };
enum { MESSAGES, BYTES_SENT, BYTES_ALLOCATED, SECONDS, COSTS };

static double costs[MOST_RANKS][COSTS];

static int my_rank(void) {
  int rank;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

/* The linker's --wrap sends the library's calls through these. */
#define COUNTED(type, name, parameters, arguments, counting)                                       \
  type __real_##name parameters;                                                                   \
  type __wrap_##name parameters {                                                                  \
    double *cost = costs[my_rank()];                                                               \
    counting;                                                                                      \
    return __real_##name arguments;                                                                \
  }
#define COUNTED_SEND(name)                                                                         \
  COUNTED(int, name,                                                                               \
          (const void *data, int n, MPI_Datatype type, int to, int tag, MPI_Comm comm,             \
           MPI_Request *request),                                                                  \
          (data, n, type, to, tag, comm, request), (cost[MESSAGES]++, cost[BYTES_SENT] += n))

COUNTED_SEND(MPI_Isend)
COUNTED_SEND(MPI_Issend)
COUNTED(void *, malloc, (size_t size), (size), cost[BYTES_ALLOCATED] += size)
COUNTED(void *, calloc, (size_t n, size_t size), (n, size), cost[BYTES_ALLOCATED] += n * size)
COUNTED(void *, realloc, (void *old, size_t size), (old, size), cost[BYTES_ALLOCATED] += size)
COUNTED(int, posix_memalign, (void **out, size_t unit, size_t size), (out, unit, size),
        cost[BYTES_ALLOCATED] += size)

static void require(bool right, const char *what) {
  if (right) return;
  fprintf(stderr, "%s is wrong on rank %d\n", what, my_rank());
  abort();
}

static void begin(void) {
  MPI_Barrier(MPI_COMM_WORLD);
  double *cost = costs[my_rank()];
  for (int i = 0; i < COSTS; i++) cost[i] = 0;
  cost[SECONDS] = -MPI_Wtime();
}

static void end(const char *step) {
  double *cost = costs[my_rank()], most[COSTS];
  int size;
  cost[SECONDS] += MPI_Wtime();
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Reduce(cost, most, COSTS, MPI_DOUBLE, MPI_MAX, 0, MPI_COMM_WORLD);
  if (my_rank() == 0)
    printf("| %s | %d | %.0f | %.0f | %.0f | %.1f |\n", step, size, most[MESSAGES],
           most[BYTES_SENT], most[BYTES_ALLOCATED], most[SECONDS] * 1e6);
}

#define STEP(name, call) (begin(), HC_CHECK(call), end(name))

/* Each point, wrapped round, holds its cell's number. Writes the patch or checks the whole array.
 */
static void visit(const hc_field *field, const int64_t *cells, bool checking) {
  hc_view view = hc_field_view(field, 0);
  hc_box box = checking ? view.box : hc_field_points(field, 0);
  int64_t p[3];
  for (p[2] = box.lo[2]; p[2] < box.hi[2]; p[2]++)
    for (p[1] = box.lo[1]; p[1] < box.hi[1]; p[1]++)
      for (p[0] = box.lo[0]; p[0] < box.hi[0]; p[0]++) {
        double *point = view.data, number = 0;
        for (int a = 0; a < 3; a++) {
          point += (p[a] - view.box.lo[a]) * view.stride[a];
          number = number * cells[a] + (p[a] + cells[a]) % cells[a];
        }
        if (checking) require(*point == number + 1, "a ghost");
        else *point = number + 1;
      }
}

static void halo(hc_comm *comm) {
  hc_block block = {.periodic = {true, true, true}};
  hc_decomp_spec cuts = {hc_comm_size(comm)};
  MPI_Dims_create(cuts.nranks, 3, cuts.cuts);
  for (int a = 0; a < 3; a++) block.cells[a] = EDGE * cuts.cuts[a];
  hc_topo *topo;
  hc_decomp *decomp;
  hc_grid *grid;
  hc_field *field;
  hc_plan *plan;
  HC_CHECK(hc_topo_new(&(hc_topo_spec){3, 1, 0, &block}, &topo));
  STEP("hc_decomp_new", hc_decomp_new(topo, &cuts, &decomp));
  STEP("hc_grid_new", hc_grid_new(comm, decomp, &grid));
  STEP("hc_field_new", hc_field_new(grid, &(hc_field_spec){.ghost = 1}, &field));
  STEP("hc_halo_new", hc_halo_new(&(hc_halo_spec){1, &field}, &plan));
  visit(field, block.cells, false);
  STEP("halo", hc_plan_run(plan, NULL));
  visit(field, block.cells, true);
  hc_plan_release(plan), hc_field_release(field), hc_grid_release(grid);
  hc_decomp_release(decomp), hc_topo_release(topo);
}

static void allreduce(hc_comm *comm) {
  double size = hc_comm_size(comm), sum = hc_comm_rank(comm);
  STEP("allreduce", HC_ALLREDUCE(comm, &sum, &sum, 1, HC_SUM, NULL));
  require(sum == size * (size - 1) / 2, "the sum");
}

/* Parcel k goes k * k + 1 ranks ahead, and holds its sender and k. */
static void sparse(hc_comm *comm) {
  int rank = hc_comm_rank(comm), size = hc_comm_size(comm), data[PARCELS][2], seen = 0;
  hc_parcel parcels[PARCELS];
  for (int k = 0; k < PARCELS; k++) {
    data[k][0] = rank, data[k][1] = k;
    parcels[k] = (hc_parcel){(rank + k * k + 1) % size, data[k], sizeof data[k]};
  }
  hc_inbox *inbox;
  STEP("sparse exchange", hc_sparse_exchange(comm, PARCELS, parcels, &inbox, NULL));
  for (int i = 0; i < hc_inbox_count(inbox); i++) {
    hc_parcel parcel = hc_inbox_parcel(inbox, i);
    const int *got = parcel.data;
    require(got[0] == parcel.rank && (got[0] + got[1] * got[1] + 1) % size == rank, "a parcel");
    seen += 1 << got[1];
  }
  require(hc_inbox_count(inbox) == PARCELS && seen == (1 << PARCELS) - 1, "the inbox");
  hc_inbox_release(inbox);
}

int main(int argc, char **argv) {
  hc_comm *comm;
  MPI_Init(&argc, &argv);
  require(my_rank() < MOST_RANKS, "the number of ranks");
  STEP("hc_comm_from_mpi", hc_comm_from_mpi(MPI_COMM_WORLD, NULL, &comm));
  halo(comm);
  allreduce(comm);
  sparse(comm);
  hc_comm_release(comm);
  return MPI_Finalize();
}

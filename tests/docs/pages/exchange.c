#include "scene.h"

enum { nx = 3, ny = 2, pitch = 5 };

static void sparse(hc_comm *comm, int rank) {
  int cells[] = {rank}, sources = 0;
#define take(source, data, bytes) assert(source == sources++ && *(const int *)data == source)
#include "sparse-exchange.1"
  assert(sources == (rank == 3 ? RANKS : 0));
}

static void interpolate(void *buffer, void *first) {
  for (int i = 0; i < nx * ny; i++) ((double *)buffer)[i] = *(double *)first + i;
}

static void batches(hc_comm *comm, int rank) {
  hc_batch *batch;
  double overlap = 10, corner[ny * pitch] = {0};
  int coarse_rank = 0, fine_rank = 2;
#include "batches.1"
  assert(corner[pitch + 1] == (rank == fine_rank ? 10 + nx + 1 : 0));
}

static void owners(hc_comm *comm, int rank) {
  int64_t nowned = 1, nghosts = 1, owned_ids[] = {rank}, ghost_ids[] = {(rank + 1) % RANKS};
  double u[2][3] = {{rank, 1, 2}}, v[2][3] = {{rank}};
#include "index-plans.1"
  HC_CHECK(hc_plan_run(plan, NULL));
  assert(u[0][0] == 2 * rank && u[0][2] == 4 && u[1][2] == 0 && v[1][0] == ghost_ids[0]);
}

static void sharers(hc_comm *comm, int rank) {
  hc_index *index;
  hc_plan *plan;
  int64_t count = 2, ids[] = {-1, rank};
  double u[] = {1, 1};
#include "gather-scatter.1"
  assert(u[0] == RANKS && u[1] == 1);
}

static void page(hc_comm *comm, int rank) {
  sparse(comm, rank);
  batches(comm, rank);
  owners(comm, rank);
  sharers(comm, rank);
}

#include "gpu_block.h"

#include "gpu_kernels.h"

enum { G = BLOCK_GHOST, DIRECTIONS = 26 };

typedef struct {
  gpu_ranks ranks;
  gpu_block block;
  double *out, *in; /* room for all ghosts */
  int *wrong;
  hc_plan *halo;
} job;

/* ---- By hand ---- */

typedef struct {
  gpu_box cells, ghosts;
} message;

/* Axes below `whole_below` are taken with their ghosts. */
static message message_towards(int n, const int *step, int whole_below) {
  message m;
  for (int a = 0; a < 3; a++) {
    bool whole = a < whole_below;
    m.cells.size[a] = m.ghosts.size[a] = whole ? n + 2 * G : step[a] ? G : n;
    m.cells.lo[a] = whole ? 0 : step[a] > 0 ? n : G;
    m.ghosts.lo[a] = m.cells.lo[a] - step[a] * n;
  }
  return m;
}

/* All the messages share one group, which costs NCCL least. */
static void send_round(const job *j, const message *messages, int count) {
  cudaStream_t stream = j->ranks.stream;
  size_t start[DIRECTIONS + 1] = {0};
  for (int i = 0; i < count; i++) {
    const int *size = messages[i].cells.size;
    start[i + 1] = start[i] + (size_t)j->block.nfields * size[0] * size[1] * size[2];
    gpu_pack(&j->block, messages[i].cells, j->out + start[i], stream);
  }
  NCCL_CHECK(ncclGroupStart());
  for (int i = 0; i < count; i++) {
    size_t length = start[i + 1] - start[i];
    NCCL_CHECK(ncclSend(j->out + start[i], length, ncclDouble, 0, j->ranks.nccl, stream));
    NCCL_CHECK(ncclRecv(j->in + start[i], length, ncclDouble, 0, j->ranks.nccl, stream));
  }
  NCCL_CHECK(ncclGroupEnd());
  for (int i = 0; i < count; i++)
    gpu_unpack(&j->block, messages[i].ghosts, j->in + start[i], stream);
}

void block_by_directions(void *state) {
  const job *j = state;
  message messages[DIRECTIONS];
  for (int d = 0, count = 0; d <= DIRECTIONS; d++)
    if (d != DIRECTIONS / 2)
      messages[count++] =
          message_towards(j->block.n, (int[]){d % 3 - 1, d / 3 % 3 - 1, d / 9 - 1}, 0);
  send_round(j, messages, DIRECTIONS);
}

void block_by_axes(void *state) {
  const job *j = state;
  for (int a = 0; a < 3; a++) {
    int down[3] = {0}, up[3] = {0};
    down[a] = -1, up[a] = 1;
    send_round(
        j, (message[]){message_towards(j->block.n, down, a), message_towards(j->block.n, up, a)},
        2);
  }
}

void block_by_fused_kernel(void *state) {
  const job *j = state;
  gpu_wrap(&j->block, j->ranks.stream);
}

/* ---- By Halocline ---- */

static hc_plan *halo_of(hc_comm *comm, const gpu_block *block) {
  int n = block->n;
  hc_block box = {.cells = {n, n, n}, .periodic = {true, true, true}};
  hc_topo *topo;
  hc_decomp *decomp;
  hc_grid *grid;
  hc_field *fields[BLOCK_MOST_FIELDS];
  hc_plan *halo;
  HC_CHECK(hc_topo_new(&(hc_topo_spec){.ndim = 3, .nblocks = 1, .blocks = &box}, &topo));
  HC_CHECK(hc_decomp_new(topo, &(hc_decomp_spec){.nranks = 1}, &decomp));
  HC_CHECK(hc_grid_new(comm, decomp, &grid));
  for (int f = 0; f < block->nfields; f++)
    HC_CHECK(hc_field_new(grid, &(hc_field_spec){.ghost = G, .views = &(hc_view){block->u[f]}},
                          &fields[f]));
  HC_CHECK(hc_halo_new(&(hc_halo_spec){.nfields = block->nfields, .fields = fields}, &halo));
  for (int f = 0; f < block->nfields; f++) hc_field_release(fields[f]);
  hc_grid_release(grid), hc_decomp_release(decomp), hc_topo_release(topo);
  return halo;
}

static void by_halocline(void *state) {
  const job *j = state;
  HC_CHECK(hc_plan_run(j->halo, &(hc_opts){.stream = j->ranks.stream}));
}

/* ---- Rows ---- */

static void reset(void *state) {
  const job *j = state;
  gpu_reset(&j->block, j->ranks.stream);
}

static bool check(void *state) {
  const job *j = state;
  cudaStream_t stream = j->ranks.stream;
  int wrong;
  CUDA_CHECK(cudaMemsetAsync(j->wrong, 0, sizeof wrong, stream));
  gpu_check(&j->block, j->wrong, stream);
  CUDA_CHECK(cudaGetLastError());
  CUDA_CHECK(cudaMemcpyAsync(&wrong, j->wrong, sizeof wrong, cudaMemcpyDeviceToHost, stream));
  CUDA_CHECK(cudaStreamSynchronize(stream));
  return !wrong;
}

static void time_row(bench *b, gpu_ranks ranks, gpu_block block, bench_row row) {
  int64_t n = block.n, stored = (n + 2 * G) * (n + 2 * G) * (n + 2 * G);
  int64_t ghosts = block.nfields * (stored - n * n * n);
  for (int f = 0; f < block.nfields; f++) block.u[f] = gpu_alloc(stored, sizeof(double));
  job j = {ranks,
           block,
           gpu_alloc(ghosts, sizeof(double)),
           gpu_alloc(ghosts, sizeof(double)),
           gpu_alloc(1, sizeof(int)),
           halo_of(ranks.comm, &block)};
  row.state = &j;
  gpu_time(b, row);
  hc_plan_release(j.halo);
  for (int f = 0; f < block.nfields; f++) CUDA_CHECK(cudaFree(block.u[f]));
  CUDA_CHECK(cudaFree(j.out));
  CUDA_CHECK(cudaFree(j.in));
  CUDA_CHECK(cudaFree(j.wrong));
}

/* Each rank has a block of its own, on the GPU that it would have among all the ranks. */
static gpu_ranks open_alone(const bench *b) {
  hc_comm *all, *alone;
  HC_CHECK(hc_comm_with_cuda(b->comm, HC_GPU_BY_RANK, NULL, &all));
  HC_CHECK(hc_comm_serial(&alone));
  gpu_ranks ranks = gpu_ranks_new(alone, hc_cuda_device(all));
  hc_comm_release(alone), hc_comm_release(all);
  return ranks;
}

void block_compare(bench *b, bench_method first, bench_method second) {
  static const int sizes[] = {64, 256, 512};
  bench_row row = {{{"Halocline", by_halocline}, first, second}, .reset = reset, .check = check};
  gpu_ranks ranks = {0};
  for (int i = 0; i < (b->quick ? 1 : 3); i++)
    for (int nfields = 1; nfields <= BLOCK_MOST_FIELDS; nfields *= BLOCK_MOST_FIELDS) {
      int n = b->quick ? 12 : sizes[i];
      if (!bench_begin(b, "%d^3 x %d, ghost %d", n, nfields, G)) continue;
      if (!ranks.comm) ranks = open_alone(b);
      time_row(b, ranks, (gpu_block){n, nfields}, row);
    }
  if (ranks.comm) gpu_ranks_free(&ranks);
}

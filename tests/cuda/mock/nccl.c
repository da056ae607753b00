/* Every operation is a group of messages. As in NCCL, a communicator's groups run in the order of
 * their calls, a first message waits on the host for its peer, and destroying waits for all ranks.
 * A non-blocking communicator does nothing until it is polled. */
#include "memory/device_kernels.h"
#include "mock.h"

#include <nccl.h>
#include <stdlib.h>

enum { MOST_RANKS = MOCK_GPUS, MOST_MESSAGES = 128 };

typedef struct parcel {
  struct parcel *next;
  size_t bytes;
  _Alignas(16) char data[];
} parcel;

typedef struct clique {
  struct clique *next;
  int64_t id;
  int size, arrived, gone, gpu[MOST_RANKS];
  bool greeted[MOST_RANKS][MOST_RANKS];
  parcel *mail[MOST_RANKS][MOST_RANKS];
} clique;

typedef struct {
  void *data;
  size_t bytes;
  int peer;
  bool send, folds, direct; /* a direct one is no part of a collective */
} message;

typedef struct {
  ncclComm_t comm;
  cudaStream_t stream;
  int64_t ticket;
  bool sent;
  hc_type type;
  hc_op op;
  int count;
  message messages[MOST_MESSAGES];
} group;

struct ncclComm {
  clique *all;
  int rank, gpu, nsplits;
  bool blocking;
  atomic_bool aborted;
  int64_t issued, served;
  ncclResult_t (*pending)(ncclComm_t), state;
  group waiting;
  clique *meeting; /* of a split, in whose `gpu` the ranks give their colours */
  ncclComm_t child, *out;
};

static clique *cliques;
static _Thread_local group open_group;
static _Thread_local int depth;

static clique *find_clique(int64_t id, int size) {
  clique *c = cliques;
  while (c && c->id != id) c = c->next;
  if (c) return c;
  if (!(c = calloc(1, sizeof *c))) abort();
  c->id = id, c->size = size, c->next = cliques;
  return cliques = c;
}

static clique *arrive(int64_t id, int size, int rank, int value) {
  mock_lock();
  clique *c = find_clique(id, size);
  c->gpu[rank] = value, c->arrived++;
  mock_unlock();
  return c;
}

static bool has_reached(const int *count, int size) {
  mock_lock();
  bool reached = *count == size;
  mock_unlock();
  return reached;
}

/* ---- Calls in progress ---- */

static ncclResult_t poll(ncclComm_t comm) {
  if (comm->state == ncclInProgress) comm->state = comm->pending(comm);
  return comm->state;
}

static ncclResult_t begin(ncclComm_t comm, ncclResult_t (*pending)(ncclComm_t)) {
  if (comm->state != ncclSuccess) abort();
  comm->pending = pending, comm->state = ncclInProgress;
  if (!comm->blocking) mock.background_calls++;
  while (comm->blocking && poll(comm) == ncclInProgress) mock_advance();
  return comm->state;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *asyncError) {
  if (!comm) return ncclInvalidArgument;
  *asyncError = mock.network_down ? ncclRemoteError : poll(comm);
  return ncclSuccess;
}

const char *ncclGetLastError(ncclComm_t comm) {
  return comm && comm->state == ncclInvalidUsage ? "Duplicate GPU detected" : "";
}

/* ---- Communicators ---- */

ncclResult_t ncclGetUniqueId(ncclUniqueId *uniqueId) {
  static _Atomic int64_t issued;
  int64_t id = ++issued;
  memset(uniqueId, 0xff, sizeof *uniqueId);
  memcpy(uniqueId, &id, sizeof id);
  return mock_fails_now() ? ncclSystemError : ncclSuccess;
}

static ncclComm_t new_comm(int rank, bool blocking) {
  ncclComm_t comm = calloc(1, sizeof *comm);
  if (!comm) abort();
  comm->rank = rank, comm->blocking = blocking, mock.objects++;
  cudaGetDevice(&comm->gpu);
  return comm;
}

static ncclResult_t finish_start(ncclComm_t comm) {
  if (mock.start_hangs || !has_reached(&comm->all->arrived, comm->all->size)) return ncclInProgress;
  for (int r = 0; r < comm->all->size; r++)
    if (r != comm->rank && comm->all->gpu[r] == comm->gpu) return ncclInvalidUsage;
  return ncclSuccess;
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t *comm, int nranks, ncclUniqueId commId, int rank,
                                    ncclConfig_t *config) {
  int64_t id;
  *comm = NULL;
  if (nranks > MOST_RANKS || commId.internal[NCCL_UNIQUE_ID_BYTES - 1] != (char)0xff) abort();
  if (mock_fails_now()) return ncclSystemError;
  memcpy(&id, &commId, sizeof id);
  *comm = new_comm(rank, !config || config->blocking);
  (*comm)->all = arrive(id, nranks, rank, (*comm)->gpu);
  return begin(*comm, finish_start);
}

ncclResult_t ncclCommInitRank(ncclComm_t *comm, int nranks, ncclUniqueId commId, int rank) {
  return ncclCommInitRankConfig(comm, nranks, commId, rank, NULL);
}

static int64_t derived(int64_t id, int number) {
  return (int64_t)(((uint64_t)id + number) * UINT64_C(0x9e3779b97f4a7c15) >> 1);
}

/* Each rank has given colour * MOST_RANKS + key, or -1. */
static ncclResult_t finish_split(ncclComm_t comm) {
  const clique *m = comm->meeting;
  if (!has_reached(&m->arrived, m->size)) return ncclInProgress;
  int mine = m->gpu[comm->rank], size = 0, rank = 0;
  if (mine < 0) return ncclSuccess;
  for (int r = 0; r < m->size; r++)
    if (m->gpu[r] >= 0 && m->gpu[r] / MOST_RANKS == mine / MOST_RANKS)
      size++, rank += m->gpu[r] < mine;
  comm->child->rank = rank, comm->child->gpu = comm->gpu;
  comm->child->all = arrive(derived(m->id, mine / MOST_RANKS), size, rank, comm->gpu);
  *comm->out = comm->child, comm->child = NULL;
  return ncclSuccess;
}

ncclResult_t ncclCommSplit(ncclComm_t comm, int color, int key, ncclComm_t *newcomm,
                           ncclConfig_t *config) {
  *newcomm = NULL, comm->out = newcomm;
  if (config && mock_fails_now()) return ncclSystemError;
  if (color >= 0) comm->child = new_comm(0, config ? config->blocking : comm->blocking);
  comm->meeting = arrive(derived(comm->all->id, ++comm->nsplits), comm->all->size, comm->rank,
                         color < 0 ? -1 : color * MOST_RANKS + key);
  return begin(comm, finish_split), ncclSuccess;
}

static ncclResult_t end(ncclComm_t comm, bool alone) {
  for (bool busy = true; busy; mock_advance()) {
    mock_lock();
    if (!(busy = comm->served < comm->issued)) comm->all->gone++;
    mock_unlock();
  }
  while (!alone && !has_reached(&comm->all->gone, comm->all->size)) mock_advance();
  mock.objects -= comm->child ? 2 : 1;
  return free(comm->child), free(comm), ncclSuccess;
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) {
  if (comm->state != ncclSuccess) abort();
  return end(comm, false);
}

ncclResult_t ncclCommAbort(ncclComm_t comm) {
  comm->aborted = true;
  mock.aborts++;
  return end(comm, true);
}

/* ---- Groups ---- */

static void send_now(ncclComm_t comm, const message *m) {
  parcel *p = calloc(1, sizeof *p + m->bytes), **link = &comm->all->mail[comm->rank][m->peer];
  if (!p) abort();
  p->bytes = m->bytes, memcpy(p->data, m->data, m->bytes);
  while (*link) link = &(*link)->next;
  *link = p;
}

static bool receive_now(const group *g, const message *m) {
  parcel **link = &g->comm->all->mail[m->peer][g->comm->rank], *p = *link;
  if (!p) return false;
  if (p->bytes != m->bytes) abort();
  if (!m->folds) memcpy(m->data, p->data, m->bytes);
  for (size_t i = 0; m->folds && i < m->bytes; i += hc_type_size(g->type))
    hc_device_combine_one(g->type, g->op, (char *)m->data + i, (char *)m->data + i, p->data + i);
  return *link = p->next, free(p), true;
}

static void admit_group(void *data) { ((group *)data)->ticket = ((group *)data)->comm->issued++; }

static bool run_group(void *data) {
  group *g = data;
  if (g->ticket != g->comm->served) return false;
  if (g->comm->aborted) return ++g->comm->served;
  if (mock.network_down) return false;
  for (int i = 0; i < g->count && !g->sent; i++)
    if (g->messages[i].send) send_now(g->comm, &g->messages[i]);
  g->sent = true;
  for (message *m = g->messages; m < g->messages + g->count; m++) {
    if (!m->send && !receive_now(g, m)) return false;
    m->send = true; /* so that it is passed over from now on */
  }
  return ++g->comm->served;
}

static ncclResult_t finish_group(ncclComm_t comm) {
  const group *g = &comm->waiting;
  bool connected = true;
  mock_lock();
  for (const message *m = g->messages; m < g->messages + g->count; m++)
    if (m->direct)
      comm->all->greeted[comm->rank][m->peer] = true,
      connected &= comm->all->greeted[m->peer][comm->rank];
  mock_unlock();
  if (!connected) return ncclInProgress;
  return mock_queue(g->stream, (mock_work){admit_group, run_group}, g,
                    offsetof(group, messages) + g->count * sizeof(message))
             ? ncclUnhandledCudaError
             : ncclSuccess;
}

ncclResult_t ncclGroupStart(void) { return depth++, ncclSuccess; }

ncclResult_t ncclGroupEnd(void) {
  ncclComm_t comm = open_group.comm;
  if (--depth || !comm) return ncclSuccess;
  comm->waiting = open_group, open_group.comm = NULL, open_group.count = 0;
  return begin(comm, finish_group);
}

static const hc_type types[] = {
    HC_I8, HC_U8, HC_I32, HC_U32, HC_I64, HC_U64, [ncclFloat32] = HC_F32, HC_F64};

static size_t bytes_of(size_t count, ncclDataType_t type) {
  if (type > ncclFloat64 || type == ncclFloat16) abort();
  return count * hc_type_size(types[type]);
}

static void add(ncclComm_t comm, cudaStream_t stream, message m) {
  if (open_group.count == MOST_MESSAGES || m.peer < 0 || m.peer >= comm->all->size) abort();
  open_group.comm = comm, open_group.stream = stream;
  open_group.messages[open_group.count++] = m;
}

ncclResult_t ncclSend(const void *sendbuff, size_t count, ncclDataType_t datatype, int peer,
                      ncclComm_t comm, cudaStream_t stream) {
  add(comm, stream,
      (message){(void *)sendbuff, bytes_of(count, datatype), peer, true, false, true});
  return depth++, ncclGroupEnd();
}

ncclResult_t ncclRecv(void *recvbuff, size_t count, ncclDataType_t datatype, int peer,
                      ncclComm_t comm, cudaStream_t stream) {
  add(comm, stream, (message){recvbuff, bytes_of(count, datatype), peer, false, false, true});
  return depth++, ncclGroupEnd();
}

/* ---- Collectives ---- */

typedef struct {
  int from, to;           /* a rank, or -1 for all */
  bool scatters, gathers; /* a part for each rank; without the second, what arrives is folded */
  ncclRedOp_t op;
} pattern;

static ncclResult_t collective(const char *send, char *recv, size_t count, ncclDataType_t type,
                               ncclComm_t comm, cudaStream_t stream, pattern p) {
  size_t bytes = bytes_of(count, type);
  open_group.type = types[type];
  open_group.op = (const hc_op[]){HC_SUM, HC_PROD, HC_MAX, HC_MIN}[p.op];
  for (int r = 0; r < comm->all->size; r++) {
    if ((p.from < 0 || p.from == comm->rank) && (p.to < 0 || p.to == r))
      add(comm, stream, (message){(char *)send + (p.scatters ? r * bytes : 0), bytes, r, true});
    if ((p.from < 0 || p.from == r) && (p.to < 0 || p.to == comm->rank))
      add(comm, stream,
          (message){recv + (p.gathers ? r * bytes : 0), bytes, r,
                    .folds = r && p.from < 0 && !p.gathers});
  }
  return depth++, ncclGroupEnd();
}

ncclResult_t ncclBroadcast(const void *sendbuff, void *recvbuff, size_t count,
                           ncclDataType_t datatype, int root, ncclComm_t comm,
                           cudaStream_t stream) {
  return collective(sendbuff, recvbuff, count, datatype, comm, stream, (pattern){root, -1});
}

ncclResult_t ncclAllGather(const void *sendbuff, void *recvbuff, size_t sendcount,
                           ncclDataType_t datatype, ncclComm_t comm, cudaStream_t stream) {
  return collective(sendbuff, recvbuff, sendcount, datatype, comm, stream,
                    (pattern){-1, -1, .gathers = true});
}

ncclResult_t ncclReduce(const void *sendbuff, void *recvbuff, size_t count, ncclDataType_t datatype,
                        ncclRedOp_t op, int root, ncclComm_t comm, cudaStream_t stream) {
  return collective(sendbuff, recvbuff, count, datatype, comm, stream,
                    (pattern){-1, root, .op = op});
}

ncclResult_t ncclAllReduce(const void *sendbuff, void *recvbuff, size_t count,
                           ncclDataType_t datatype, ncclRedOp_t op, ncclComm_t comm,
                           cudaStream_t stream) {
  return collective(sendbuff, recvbuff, count, datatype, comm, stream, (pattern){-1, -1, .op = op});
}

ncclResult_t ncclReduceScatter(const void *sendbuff, void *recvbuff, size_t recvcount,
                               ncclDataType_t datatype, ncclRedOp_t op, ncclComm_t comm,
                               cudaStream_t stream) {
  return collective(sendbuff, recvbuff, recvcount, datatype, comm, stream,
                    (pattern){-1, -1, .scatters = true, .op = op});
}

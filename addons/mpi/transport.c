#include "transport.h"

#include "comm/comm.h"
#include "plan/setup.h"

#include <halocline/mpi.h>
#include <inttypes.h>

hc_status hc_mpi_failure(const char *function, int code) {
  char text[MPI_MAX_ERROR_STRING] = "";
  int length;
  MPI_Error_string(code, text, &length);
  return hc_fail(HC_ERR_BACKEND, "%s failed: %s", function, text);
}

hc_status hc_mpi_bytes_init(hc_mpi_bytes *described, int64_t bytes) {
  enum { BLOCK = 1 << 30 };
  *described = (hc_mpi_bytes){(int)bytes, MPI_BYTE};
  if (bytes <= BLOCK) return HC_OK;
  MPI_Datatype block, whole;
  HC_TRY(HC_MPI(MPI_Type_contiguous, BLOCK, MPI_BYTE, &block));
  hc_status status =
      HC_MPI(MPI_Type_create_struct, 2, (int[]){(int)(bytes / BLOCK), (int)(bytes % BLOCK)},
             (MPI_Aint[]){0, bytes - bytes % BLOCK}, (MPI_Datatype[]){block, MPI_BYTE}, &whole);
  MPI_Type_free(&block);
  HC_TRY(status);
  *described = (hc_mpi_bytes){1, whole};
  return HC_MPI(MPI_Type_commit, &described->type);
}

static bool has_ended(void) {
  int ended;
  MPI_Finalized(&ended);
  return ended;
}

void hc_mpi_bytes_free(hc_mpi_bytes *described) {
  if (described->type != MPI_BYTE && !has_ended()) MPI_Type_free(&described->type);
}

void hc_mpi_comm_free(MPI_Comm *comm) {
  if (*comm != MPI_COMM_NULL && !has_ended()) MPI_Comm_free(comm);
}

static hc_mpi_transfer *state_of(hc_transfer *transfer) {
  return (hc_mpi_transfer *)transfer->state;
}

static MPI_Comm lane_of(hc_transport *transport, const hc_transfer *transfer) {
  return ((hc_mpi_transport *)transport)->lanes[transfer->lane];
}

static int source_of(const hc_transfer *t) { return t->peer == HC_ANY ? MPI_ANY_SOURCE : t->peer; }
static int tag_of(const hc_transfer *t) { return t->tag == HC_ANY ? MPI_ANY_TAG : t->tag; }

static hc_status post_send(hc_transport *transport, hc_transfer *t) {
  hc_mpi_bytes size;
  HC_TRY(hc_mpi_bytes_init(&size, t->bytes));
  state_of(t)->kind = HC_MPI_SEND;
  int code =
      (t->synchronous ? MPI_Issend : MPI_Isend)(t->data, size.count, size.type, t->peer, t->tag,
                                                lane_of(transport, t), &state_of(t)->request);
  hc_mpi_bytes_free(&size);
  return hc_mpi_status("MPI_Isend", code);
}

static hc_status post_receive(hc_transport *transport, hc_transfer *t) {
  hc_mpi_bytes size;
  HC_TRY(hc_mpi_bytes_init(&size, t->bytes));
  state_of(t)->kind = HC_MPI_RECEIVE;
  hc_status status = HC_MPI(MPI_Irecv, t->data, size.count, size.type, source_of(t), tag_of(t),
                            lane_of(transport, t), &state_of(t)->request);
  hc_mpi_bytes_free(&size);
  return status;
}

/* SimGrid lacks the call for large counts, so it is made only when it is needed. */
static void read_envelope(hc_transfer *t, MPI_Status *envelope) {
  int count = 0;
  MPI_Get_count(envelope, MPI_BYTE, &count);
  MPI_Count bytes = count;
  if (count == MPI_UNDEFINED) MPI_Get_elements_x(envelope, MPI_BYTE, &bytes);
  t->bytes = bytes, t->peer = envelope->MPI_SOURCE, t->tag = envelope->MPI_TAG;
}

static hc_status test(hc_transport *transport, hc_transfer *t, bool *done) {
  (void)transport;
  MPI_Status envelope;
  int flag = 0, code = MPI_Test(&state_of(t)->request, &flag, &envelope), class;
  *done = flag || code != MPI_SUCCESS;
  if (code == MPI_SUCCESS) {
    if (flag && state_of(t)->kind == HC_MPI_RECEIVE) read_envelope(t, &envelope);
    return HC_OK;
  }
  MPI_Error_class(code, &class);
  if (class != MPI_ERR_TRUNCATE) return hc_mpi_failure("MPI_Test", code);
  t->peer = envelope.MPI_SOURCE, t->tag = envelope.MPI_TAG;
  return hc_fail(HC_ERR_TRUNCATED,
                 "the message from rank %d is longer than its buffer of %" PRId64 " bytes", t->peer,
                 t->bytes);
}

static hc_status probe(hc_transport *transport, hc_transfer *t, bool *found) {
  MPI_Status envelope;
  int flag = 0;
  HC_TRY(HC_MPI(MPI_Iprobe, source_of(t), tag_of(t), lane_of(transport, t), &flag, &envelope));
  if (flag) read_envelope(t, &envelope);
  *found = flag;
  return HC_OK;
}

/* Only a receive can be cancelled reliably, and a collective's request cannot even be freed. */
static bool cancel(hc_transport *transport, hc_transfer *t) {
  (void)transport;
  hc_mpi_transfer *state = state_of(t);
  int done = 0;
  if (state->request == MPI_REQUEST_NULL || has_ended()) return true;
  if (state->kind == HC_MPI_RECEIVE) MPI_Cancel(&state->request);
  if (MPI_Test(&state->request, &done, MPI_STATUS_IGNORE) != MPI_SUCCESS) return true;
  if (!done && state->kind != HC_MPI_COLLECTIVE) MPI_Request_free(&state->request);
  return done;
}

static bool withdraw(hc_transport *transport, hc_transfer *t) {
  (void)transport;
  MPI_Request *request = &state_of(t)->request;
  MPI_Status envelope;
  int done = 0, cancelled = 0;
  MPI_Cancel(request);
  if (MPI_Request_get_status(*request, &done, &envelope) == MPI_SUCCESS && done)
    MPI_Test_cancelled(&envelope, &cancelled);
  if (cancelled) MPI_Request_free(request);
  return cancelled;
}

/* A probe that finds a message need not advance anything, so this one looks for an unused tag. */
static void progress(hc_transport *transport) {
  int flag;
  MPI_Iprobe(transport->rank, HC_TAG_UNUSED, hc_mpi_comm(transport), &flag, MPI_STATUS_IGNORE);
}

/* MPI would hand what nobody has received to the next communicator that gets the same context. */
static void close_lanes(hc_transport *transport) {
  for (int lane = 0; !transport->littered && lane < HC_LANE_COUNT; lane++)
    hc_mpi_comm_free(&((hc_mpi_transport *)transport)->lanes[lane]);
}

static hc_status pass_hints(MPI_Comm comm, const hc_info *info) {
  if (!info || !info->mpi.count) return HC_OK;
  MPI_Info hints;
  HC_TRY(HC_MPI(MPI_Info_create, &hints));
  for (int64_t i = 0; i < info->mpi.count; i++)
    MPI_Info_set(hints, info->mpi.items[i].key, info->mpi.items[i].value);
  hc_status status = HC_MPI(MPI_Comm_set_info, comm, hints);
  MPI_Info_free(&hints);
  return status;
}

/* Completes a transport whose library lane exists. Hints go to the user's lane alone: an assertion
 * such as mpi_assert_allow_overtaking is about the user's messages, and untrue of the library's. */
static hc_status open_lanes(hc_mpi_transport *mpi, const hc_info *info) {
  MPI_Comm library = mpi->lanes[HC_LANE_LIBRARY];
  MPI_Comm_set_errhandler(library, MPI_ERRORS_RETURN);
  MPI_Comm_rank(library, &mpi->base.rank);
  MPI_Comm_size(library, &mpi->base.size);
  HC_TRY(HC_MPI(MPI_Comm_dup, library, &mpi->lanes[HC_LANE_USER]));
  return pass_hints(mpi->lanes[HC_LANE_USER], info);
}

static hc_status subset(hc_transport *parent, const int *ranks, int count, uint64_t id,
                        const hc_info *info, hc_transport *out) {
  (void)id;
  hc_mpi_transport *mpi = (hc_mpi_transport *)out;
  *mpi = (hc_mpi_transport){*parent, {MPI_COMM_NULL, MPI_COMM_NULL}};
  out->littered = false;
  MPI_Group all, some;
  MPI_Comm_group(hc_mpi_comm(parent), &all);
  MPI_Group_incl(all, count, ranks, &some);
  /* Open MPI 4 sends this call's messages with its tag on the parent. */
  hc_status status = HC_MPI(MPI_Comm_create_group, hc_mpi_comm(parent), some, HC_TAG_SUBSET,
                            &mpi->lanes[HC_LANE_LIBRARY]);
  MPI_Group_free(&all), MPI_Group_free(&some);
  if (status == HC_OK) status = open_lanes(mpi, info);
  if (status != HC_OK) close_lanes(out);
  return status;
}

static double now(hc_transport *transport) { return (void)transport, MPI_Wtime(); }

static void abort_all(hc_transport *transport, int code) {
  if (!has_ended()) MPI_Abort(hc_mpi_comm(transport), code);
}

static const hc_transport_ops ops = {
    .send = post_send,
    .receive = post_receive,
    .test = test,
    .probe = probe,
    .cancel = cancel,
    .withdraw = withdraw,
    .progress = progress,
    .subset = subset,
    .close = close_lanes,
    .time = now,
    .abort = abort_all,
    .native = &hc_mpi_native,
    .neighbourhood = &hc_mpi_neighbourhood,
};

/* A host is known by its first rank. */
static hc_status find_host(hc_mpi_transport *mpi) {
  MPI_Comm all = mpi->lanes[HC_LANE_LIBRARY], host;
  HC_TRY(HC_MPI(MPI_Comm_split_type, all, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host));
  MPI_Group everyone, here;
  int first;
  MPI_Comm_group(all, &everyone), MPI_Comm_group(host, &here);
  MPI_Group_translate_ranks(here, 1, (int[]){0}, everyone, &first);
  MPI_Group_free(&everyone), MPI_Group_free(&here), MPI_Comm_free(&host);
  mpi->base.host = first;
  return HC_OK;
}

static hc_status check_usable(MPI_Comm comm) {
  int flag;
  MPI_Initialized(&flag);
  HC_REQUIRE(flag, "MPI has not been started: call MPI_Init first");
  HC_REQUIRE(!has_ended(), "MPI has been finalised");
  HC_REQUIRE(comm != MPI_COMM_NULL, "the communicator is MPI_COMM_NULL");
  HC_TRY(HC_MPI(MPI_Comm_test_inter, comm, &flag));
  HC_REQUIRE(!flag, "the communicator is an intercommunicator; merge it first");
  return HC_OK;
}

static hc_status start_meeting(void *comm, hc_transfer *t) {
  state_of(t)->kind = HC_MPI_COLLECTIVE;
  return HC_MPI(MPI_Ibarrier, *(MPI_Comm *)comm, &state_of(t)->request);
}

static hc_status from_mpi(MPI_Comm comm, const hc_info *info, hc_comm **out) {
  if (out) *out = NULL;
  HC_TRY(check_usable(comm));
  hc_mpi_transport mpi = {{.ops = &ops, .name = "mpi", .footprint = sizeof mpi},
                          {MPI_COMM_NULL, MPI_COMM_NULL}};
  hc_info *hints = NULL;
  hc_status status = hc_info_resolve(info, &hints);
  MPI_Comm_rank(comm, &mpi.base.rank);
  hc_status opened = hc_meet(&mpi.base, "hc_comm_from_mpi", hints, start_meeting, &comm);
  /* Unlike a duplicate, a split takes over none of the caller's hints and attributes. */
  if (opened == HC_OK) opened = HC_MPI(MPI_Comm_split, comm, 0, 0, &mpi.lanes[HC_LANE_LIBRARY]);
  if (opened != HC_OK) return hc_info_release(hints), opened;
  opened = open_lanes(&mpi, hints);
  if (opened == HC_OK) opened = find_host(&mpi);
  status =
      hc_comm_open(&mpi.base, "hc_comm_from_mpi", opened != HC_OK ? opened : status, hints, out);
  hc_info_release(hints);
  return status;
}

hc_status hc_comm_from_mpi(MPI_Comm comm, const hc_info *info, hc_comm **out) {
  return hc_within(__func__, from_mpi(comm, info, out));
}

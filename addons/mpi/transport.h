/* The MPI back end's transport, for the other files of the add-on. */
#pragma once

#include "transport/transport.h"

#include <mpi.h>

typedef struct {
  hc_transport base;
  MPI_Comm lanes[HC_LANE_COUNT]; /* which return errors */
} hc_mpi_transport;

/* On which the library's own messages and collectives travel. */
static inline MPI_Comm hc_mpi_comm(const hc_transport *transport) {
  return ((const hc_mpi_transport *)transport)->lanes[HC_LANE_LIBRARY];
}

/* What a transfer holds. */
typedef struct __attribute__((may_alias)) {
  MPI_Request request;
  enum { HC_MPI_SEND, HC_MPI_RECEIVE, HC_MPI_COLLECTIVE } kind;
} hc_mpi_transfer;

/* Where a non-blocking collective puts its request, so that the transport can test it. */
static inline MPI_Request *hc_mpi_collective_request(hc_transfer *transfer) {
  hc_mpi_transfer *state = (hc_mpi_transfer *)transfer->state;
  state->kind = HC_MPI_COLLECTIVE;
  return &state->request;
}

hc_status hc_mpi_failure(const char *function, int code);

/* The status for what an MPI function returned. */
static inline hc_status hc_mpi_status(const char *function, int code) {
  return code == MPI_SUCCESS ? HC_OK : hc_mpi_failure(function, code);
}
#define HC_MPI(function, ...) hc_mpi_status(#function, function(__VA_ARGS__))

/* Any number of bytes as a count and a datatype, which MPI 3.1 takes. Free it after the call. */
typedef struct {
  int count;
  MPI_Datatype type;
} hc_mpi_bytes;
hc_status hc_mpi_bytes_init(hc_mpi_bytes *described, int64_t bytes);
void hc_mpi_bytes_free(hc_mpi_bytes *described);

/* Takes NULL handles, and does nothing after MPI_Finalize. */
void hc_mpi_comm_free(MPI_Comm *comm);

extern const hc_native_ops hc_mpi_native;
extern const hc_neighbourhood_ops hc_mpi_neighbourhood;

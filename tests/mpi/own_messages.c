/* Halocline as a guest in a program that uses MPI itself, on the same communicator. */
#include "support/harness.h"

#include <halocline/mpi.h>

#include <stdlib.h>

enum { LARGE = 100000 };

/* Messages, a collective and a constructor: small and large, with tags that the program uses too.
 */
static void make_traffic(hc_comm *comm) {
  int me = hc_comm_rank(comm), size = hc_comm_size(comm), total = 1;
  int to = (me + 1) % size, from = (me + size - 1) % size, *data = calloc(LARGE, sizeof *data);
  assert_non_null(data);
  for (int count = 1; count <= LARGE; count += LARGE - 1) {
    hc_envelope got;
    data[count - 1] = me;
    assert_ok(hc_sendrecv_replace(comm, data, count, HC_I32, to, 0, HC_ANY_SOURCE, HC_ANY_TAG, &got,
                                  NULL));
    assert_true(got.source == from && got.count == count && data[count - 1] == from);
  }
  free(data);
  hc_comm *twin;
  assert_ok(hc_comm_dup(comm, NULL, &twin));
  assert_ok(hc_allreduce(twin, &total, &total, 1, HC_I32, HC_SUM, NULL));
  assert_int_equal(total, size);
  hc_comm_release(twin);
}

static void its_wildcard_takes_nothing_of_ours(hc_comm *comm) {
  int got = 0, sent = 42, arrived;
  MPI_Request wildcard;
  MPI_Irecv(&got, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &wildcard);
  make_traffic(comm);
  MPI_Test(&wildcard, &arrived, MPI_STATUS_IGNORE);
  assert_false(arrived);
  MPI_Send(&sent, 1, MPI_INT, hc_comm_rank(comm), 0, MPI_COMM_WORLD);
  MPI_Wait(&wildcard, MPI_STATUS_IGNORE);
  assert_int_equal(got, 42);
}

static void our_wildcard_takes_nothing_of_its(hc_comm *comm) {
  const int tags[] = {0, 1, 16, 1024, HC_MAX_TAG};
  enum { COUNT = sizeof tags / sizeof *tags };
  int to = (hc_comm_rank(comm) + 1) % hc_comm_size(comm);
  MPI_Request sends[COUNT];
  for (int i = 0; i < COUNT; i++)
    MPI_Isend(&tags[i], 1, MPI_INT, to, tags[i], MPI_COMM_WORLD, &sends[i]);
  make_traffic(comm);
  bool found;
  assert_ok(hc_try_probe(comm, HC_I32, HC_ANY_SOURCE, HC_ANY_TAG, NULL, &found));
  assert_false(found);
  for (int i = 0, got; i < COUNT; i++) {
    MPI_Recv(&got, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    assert_int_equal(got, tags[i]);
    MPI_Wait(&sends[i], MPI_STATUS_IGNORE);
  }
}

static void our_waits_let_its_messages_advance(hc_comm *comm) {
  int its = 0, ours = 0;
  if (hc_comm_rank(comm) == 0) {
    MPI_Request request;
    MPI_Irecv(&its, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &request);
    assert_ok(hc_send(comm, NULL, 0, HC_U8, 1, 0, NULL));
    assert_ok(hc_recv(comm, &ours, 1, HC_I32, 1, 0, NULL, NULL));
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    assert_true(its == 1 && ours == 2);
  } else if (hc_comm_rank(comm) == 1) {
    assert_ok(hc_recv(comm, NULL, 0, HC_U8, 0, 0, NULL, NULL));
    MPI_Ssend(&(int){1}, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    assert_ok(hc_send(comm, &(int){2}, 1, HC_I32, 0, 0, NULL));
  }
}

static void creation_by_name_leaves_its_mpi_running(hc_comm *comm) {
  hc_comm *named;
  int ended;
  assert_ok(hc_comm_by_name("mpi", NULL, &named));
  assert_int_equal(hc_comm_rank(named), hc_comm_rank(comm));
  assert_int_equal(hc_comm_size(named), hc_comm_size(comm));
  hc_comm_release(named);
  MPI_Finalized(&ended);
  assert_false(ended);
}

TEST_MAIN(RANK_TEST(its_wildcard_takes_nothing_of_ours),
          RANK_TEST(our_wildcard_takes_nothing_of_its),
          RANK_TEST(our_waits_let_its_messages_advance),
          RANK_TEST(creation_by_name_leaves_its_mpi_running))

#include "scene.h"

static void by_name(void) {
  struct {
    const char *backend;
  } input = {"auto"};
#include "creation-by-name.1"
  assert(strcmp(hc_comm_backend(comm), "serial") == 0);
}

static void page(hc_comm *comm, int rank) {
  if (rank == 0) by_name();

  hc_comm *cart, *graph;
#include "lattices.1"
  assert(hc_cart_of(cart)->dims[0] == 2 && hc_cart_of(cart)->dims[1] == 2);

  enum { n = 1 };
  double top[n] = {rank}, ghost[n];
#include "messages.1"
  assert(ghost[0] == (rank ^ 1));

  int neighbours[] = {(rank + RANKS - 1) % RANKS, (rank + 1) % RANKS};
  int64_t send_counts[] = {1, 1}, recv_counts[] = {1, 1};
  double send[] = {rank, rank}, recv[2];
#include "graphs.1"
  assert(recv[0] == neighbours[0] && recv[1] == neighbours[1]);
}

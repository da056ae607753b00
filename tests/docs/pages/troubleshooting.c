#include "scene.h"
#include <threads.h>

#include "the-program-hangs.2"

static void run(hc_comm *comm) {
  if (hc_comm_rank(comm) == 1) thrd_sleep(&(struct timespec){.tv_nsec = 200000000}, NULL);
  HC_CHECK(hc_barrier(comm, NULL));
}

static void page(hc_comm *all, int rank) {
  hc_info *info;
  hc_comm *comm;
  HC_CHECK(hc_info_new("timers=true,watchdog=0.01", &info));
  HC_CHECK(hc_comm_dup(all, info, &comm));
  FILE *log_file = tmpfile();
#include "the-program-hangs.3"

#include "the-program-is-slow.1"
  long logged = ftell(log_file);
  HC_CHECK(HC_ALLREDUCE(all, &logged, &logged, 1, HC_SUM, NULL));
  HC_CHECK(HC_ALLREDUCE(all, &waited, &waited, 1, HC_SUM, NULL));
  assert(logged > 0 && waited > 0);
}

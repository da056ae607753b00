/* The communicators whose ranks all lie in this process. */
#include "transport/threads.h"
#include "comm/comm.h"

#include <pthread.h>
#include <string.h>

static hc_status open_rank(hc_world *world, int rank, const char *name, const char *call,
                           const hc_info *hints, hc_comm **out) {
  hc_thread_transport transport = hc_world_join(world, rank, name);
  return hc_comm_open(&transport.base, call, HC_OK, hints, out);
}

static hc_status serial(const char *call, const hc_info *info, hc_comm **out) {
  hc_info *hints;
  hc_world *world = NULL;
  if (out) *out = NULL;
  hc_status status = hc_info_resolve(info, &hints);
  if (status == HC_OK) status = hc_world_new(1, &world);
  if (status == HC_OK) status = open_rank(world, 0, "serial", call, hints, out);
  hc_world_release(world), hc_info_release(hints);
  return hc_within(call, status);
}

hc_status hc_comm_serial(hc_comm **out) { return serial(__func__, NULL, out); }
hc_status hc_comm_serial_with(const hc_info *info, hc_comm **out) {
  return serial(__func__, info, out);
}

typedef struct {
  hc_status (*body)(hc_comm *, void *);
  void *arg;
  hc_info *hints;
  hc_world *world;
  pthread_mutex_t gate; /* held until all threads exist, or one cannot */
  bool cancelled;
} team;

typedef struct {
  team *team;
  int rank;
  pthread_t thread;
} player;

static void *play(void *argument) {
  const player *me = argument;
  team *t = me->team;
  pthread_mutex_lock(&t->gate), pthread_mutex_unlock(&t->gate);
  if (t->cancelled) return NULL;
  hc_comm *comm;
  hc_set_error("%s", "");
  hc_status status = open_rank(t->world, me->rank, "threads", "hc_run_threads", t->hints, &comm);
  if (status == HC_OK) status = t->body(comm, t->arg);
  if (status != HC_OK) hc_world_fail(t->world, me->rank, status);
  hc_comm_release(comm);
  return NULL;
}

/* The calling thread is rank 0. */
static hc_status run_team(team *t, player *players, int nranks) {
  int started = 1, error = 0;
  for (int rank = 0; rank < nranks; rank++) players[rank] = (player){.team = t, .rank = rank};
  pthread_mutex_lock(&t->gate);
  while (started < nranks &&
         !(error = pthread_create(&players[started].thread, NULL, play, &players[started])))
    started++;
  t->cancelled = error;
  pthread_mutex_unlock(&t->gate);
  play(&players[0]);
  for (int rank = 1; rank < started; rank++) pthread_join(players[rank].thread, NULL);
  if (error)
    return hc_fail(HC_ERR_MEMORY, "cannot start thread %d of %d: %s", started, nranks,
                   strerror(error));
  return hc_world_outcome(t->world);
}

static hc_status run_threads(int nranks, const hc_info *info, hc_status (*body)(hc_comm *, void *),
                             void *arg) {
  HC_REQUIRE(nranks >= 1 && nranks <= HC_MAX_THREADS, "the number of ranks is %d, not from 1 to %d",
             nranks, HC_MAX_THREADS);
  HC_REQUIRE(body, "the body is NULL");
  team t = {.body = body, .arg = arg, .gate = PTHREAD_MUTEX_INITIALIZER};
  player *players = NULL;
  hc_status status = hc_info_resolve(info, &t.hints);
  if (status == HC_OK) status = hc_world_new(nranks, &t.world);
  if (status == HC_OK) status = HC_ALLOC(players, nranks);
  if (status == HC_OK) status = run_team(&t, players, nranks);
  free(players), hc_world_release(t.world), hc_info_release(t.hints);
  return status;
}

hc_status hc_run_threads(int nranks, hc_status (*body)(hc_comm *, void *), void *arg) {
  return hc_within(__func__, run_threads(nranks, NULL, body, arg));
}

hc_status hc_run_threads_with(int nranks, const hc_info *info, hc_status (*body)(hc_comm *, void *),
                              void *arg) {
  return hc_within(__func__, run_threads(nranks, info, body, arg));
}

/* The transport between threads of one process. Serial is its one-rank case. */
#pragma once

#include "transport/transport.h"

typedef struct hc_world hc_world;

typedef struct {
  hc_transport base;
  hc_world *world;
  int *ranks;  /* each rank's in the world; NULL if they are the same */
  uint64_t id; /* of the group */
} hc_thread_transport;

hc_status hc_world_new(int size, hc_world **out);
void hc_world_release(hc_world *world);
/* One rank's transport, which holds a reference to the world until it is closed. */
hc_thread_transport hc_world_join(hc_world *world, int rank, const char *name);
/* Says, with this thread's message, that a rank has given up. The first to do so is kept. */
void hc_world_fail(hc_world *world, int rank, hc_status status);
/* That failure, once all threads have ended. */
hc_status hc_world_outcome(const hc_world *world);

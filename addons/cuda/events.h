/* A GPU's events, which also tell when its memory can be freed.
 *
 * CUDA does not promise that freeing memory waits for the work that uses it, and waiting for the
 * whole GPU would ruin any thread's capture of a graph. The core records an event behind all that
 * it queues, so waiting for those is enough. All calls expect the GPU to be current. */
#pragma once

#include "runtime.h"

typedef struct hc_event {
  cudaEvent_t handle;
  bool listed, released;
  struct hc_event *next;
} hc_event;

/* The events that have been recorded, and may not have been reached. */
typedef struct {
  hc_event *first;
} hc_event_list;

hc_status hc_event_new(hc_event **out);
hc_status hc_event_record(hc_event_list *list, hc_event *event, cudaStream_t stream);
/* Never waits: an event that is pending stays in the list. */
void hc_event_release(hc_event_list *list, hc_event *event);
/* Waits for all that are in the list, and empties it. */
void hc_events_await(hc_event_list *list);

#include "events.h"

#include "base/alloc.h"

hc_status hc_event_new(hc_event **out) {
  HC_TRY(HC_ALLOC(*out, 1));
  cudaError_t error = cudaEventCreateWithFlags(&(*out)->handle, cudaEventDisableTiming);
  if (error != cudaSuccess) free(*out), *out = NULL;
  return hc_cuda_status(error, "create an event");
}

hc_status hc_event_record(hc_event_list *list, hc_event *event, cudaStream_t stream) {
  if (!event->listed) event->listed = true, event->next = list->first, list->first = event;
  return hc_cuda_status(cudaEventRecord(event->handle, stream), "record an event on the stream");
}

static void destroy(hc_event *event) {
  hc_cuda_ignore(cudaEventDestroy(event->handle));
  free(event);
}

/* After a failure of the GPU nothing is pending, and the next wait reports it. */
static void drop_reached(hc_event_list *list, cudaError_t (*look)(cudaEvent_t)) {
  for (hc_event **link = &list->first, *event; (event = *link);) {
    cudaError_t error = look(event->handle);
    if (error == cudaErrorNotReady) {
      link = &event->next;
      continue;
    }
    hc_cuda_ignore(error);
    *link = event->next, event->listed = false;
    if (event->released) destroy(event);
  }
}

void hc_event_release(hc_event_list *list, hc_event *event) {
  event->released = true;
  if (event->listed) drop_reached(list, cudaEventQuery);
  else destroy(event);
}

void hc_events_await(hc_event_list *list) { drop_reached(list, cudaEventSynchronize); }

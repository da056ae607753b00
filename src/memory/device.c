#include "base/integers.h"
#include "memory/device_stage.h"

enum { SMALLEST_STAGE = 4096, MOST_IDLE = 16, MOST_IDLE_BYTES = 1 << 30 };

void hc_device_release(hc_device *device) {
  if (!device || !hc_unref(&device->refs)) return;
  hc_stages_free(device, device->idle);
  hc_stages_free(device, device->retired);
  device->ops->close(device);
}

hc_status hc_stage_new(hc_device *device, hc_device_memory memory, int64_t bytes,
                       const void *contents, hc_stage **list) {
  hc_stage *stage;
  void *data = NULL;
  HC_TRY(HC_ALLOC(stage, 1));
  hc_status status =
      device->ops->allocate(device, memory, hc_max(bytes, 1), bytes ? contents : NULL, &data);
  if (status != HC_OK) return free(stage), status;
  *stage = (hc_stage){memory, data, bytes, .next = *list};
  *list = stage;
  return HC_OK;
}

void hc_stages_free(hc_device *device, hc_stage *list) {
  for (hc_stage *stage = list, *next; stage; stage = next) {
    next = stage->next;
    if (stage->event) device->ops->event_release(device, stage->event);
    device->ops->release(device, stage->memory, stage->data);
    free(stage);
  }
}

void hc_stages_retire(hc_device *device, hc_stage *list) {
  for (hc_stage *stage = list, *next; stage; stage = next)
    next = stage->next, stage->next = device->retired, device->retired = stage;
}

hc_status hc_stage_take(hc_device *device, int64_t bytes, hc_stage **out) {
  int64_t size = SMALLEST_STAGE;
  while (size < bytes) size += hc_max(SMALLEST_STAGE, size / 4);
  *out = NULL;
  for (hc_stage **link = &device->idle; *link; link = &(*link)->next) {
    bool reached = false;
    if ((*link)->bytes == size) HC_TRY(device->ops->query(device, (*link)->event, &reached));
    if (!reached) continue;
    *out = *link, *link = (*out)->next, (*out)->next = NULL;
    return HC_OK;
  }
  HC_TRY(hc_stage_new(device, HC_PINNED, size, NULL, out));
  hc_status status = device->ops->event_new(device, &(*out)->event);
  if (status != HC_OK) hc_stages_free(device, *out), *out = NULL;
  return status;
}

void hc_stage_give_back(hc_device *device, hc_stage *stage) {
  if (!stage) return;
  stage->next = device->idle, device->idle = stage;
  int64_t bytes = 0;
  for (int kept = 1; stage->next && kept < MOST_IDLE; kept++, stage = stage->next)
    if ((bytes += stage->next->bytes) > MOST_IDLE_BYTES) break;
  hc_stages_free(device, stage->next);
  stage->next = NULL;
}

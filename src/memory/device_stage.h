/* Stages: the device's memory that something queued may still use, with the event that tells. */
#pragma once

#include "memory/device.h"

typedef struct hc_stage {
  hc_device_memory memory;
  char *data;
  int64_t bytes;
  void *event; /* whoever queues work on the stage records it */
  struct hc_stage *next;
} hc_stage;

/* Pinned memory for one call. Pinning is slow and unpinning waits for the device, so a few stages
 * are kept and handed out again once their events have been reached. */
hc_status hc_stage_take(hc_device *device, int64_t bytes, hc_stage **out);
/* Takes NULL. */
void hc_stage_give_back(hc_device *device, hc_stage *stage);

/* Memory that is not shared out, filled as hc_device_ops::allocate fills it. It has no event. */
hc_status hc_stage_new(hc_device *device, hc_device_memory memory, int64_t bytes,
                       const void *contents, hc_stage **list);
/* Frees a list of stages. */
void hc_stages_free(hc_device *device, hc_stage *list);
/* Keeps a list until the device's end, since a graph or a peer may still use it. */
void hc_stages_retire(hc_device *device, hc_stage *list);

/* Records sorted into one parcel per destination, at a cost that goes by the destinations in use.
 * All zero is the empty outbox. */
#pragma once

#include "exchange/round.h"
#include "exchange/table.h"

typedef HC_LIST(char) hc_bytes;

/* Moves a list to bulk memory with room for `wanted` bytes. */
hc_status hc_bytes_grow(hc_bytes *list, int64_t wanted);

/* Room for one more record, or NULL if there is no memory. */
static inline void *hc_bytes_extend(hc_bytes *list, int64_t bytes) {
  int64_t count = list->count;
  if (count + bytes > list->capacity && hc_bytes_grow(list, count + bytes) != HC_OK) return NULL;
  list->count = count + bytes;
  return list->items + count;
}

typedef struct {
  int rank;
  hc_bytes records;
} hc_bin;

typedef struct {
  hc_table by_rank;
  HC_LIST(hc_bin) bins; /* those past by_rank.count are spare */
} hc_outbox;

/* The index of a rank's bin, which holds until the outbox is cleared. */
hc_status hc_outbox_bin(hc_outbox *outbox, int rank, int64_t *bin);
hc_status hc_outbox_add(hc_outbox *outbox, int rank, const void *record, int64_t bytes);
/* Lists every bin as a parcel of the round. */
hc_status hc_outbox_post(const hc_outbox *outbox, hc_round *round);
/* Keeps the memory. */
void hc_outbox_clear(hc_outbox *outbox);
/* The round is the one that it was last posted to. */
void hc_outbox_free(hc_outbox *outbox, const hc_round *round);

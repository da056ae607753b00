#include "exchange/outbox.h"

#include "base/integers.h"

#include <string.h>

hc_status hc_bytes_grow(hc_bytes *list, int64_t wanted) {
  int64_t capacity = hc_max(wanted, 2 * list->capacity);
  char *items = hc_alloc_buffer(capacity);
  if (!items) return HC_ERR_MEMORY;
  if (list->count) memcpy(items, list->items, list->count);
  free(list->items);
  list->items = items;
  list->capacity = capacity;
  return HC_OK;
}

hc_status hc_outbox_bin(hc_outbox *outbox, int rank, int64_t *bin) {
  int64_t used = outbox->by_rank.count;
  if (used == outbox->bins.count) HC_TRY(HC_PUSH(&outbox->bins, (hc_bin){0}));
  HC_TRY(hc_table_add(&outbox->by_rank, rank, used, bin));
  outbox->bins.items[*bin].rank = rank;
  return HC_OK;
}

hc_status hc_outbox_add(hc_outbox *outbox, int rank, const void *record, int64_t bytes) {
  int64_t bin;
  HC_TRY(hc_outbox_bin(outbox, rank, &bin));
  void *room = hc_bytes_extend(&outbox->bins.items[bin].records, bytes);
  if (!room) return HC_ERR_MEMORY;
  memcpy(room, record, bytes);
  return HC_OK;
}

hc_status hc_outbox_post(const hc_outbox *outbox, hc_round *round) {
  for (int64_t i = 0; i < outbox->by_rank.count; i++) {
    const hc_bin *bin = &outbox->bins.items[i];
    HC_TRY(hc_round_add(round, bin->rank, bin->records.items, bin->records.count));
  }
  return HC_OK;
}

void hc_outbox_clear(hc_outbox *outbox) {
  for (int64_t i = 0; i < outbox->by_rank.count; i++) outbox->bins.items[i].records.count = 0;
  hc_table_clear(&outbox->by_rank);
}

void hc_outbox_free(hc_outbox *outbox, const hc_round *round) {
  for (int64_t i = 0; i < outbox->bins.count; i++)
    if (!round->stuck) free(outbox->bins.items[i].records.items);
  free(outbox->bins.items);
  hc_table_free(&outbox->by_rank);
}

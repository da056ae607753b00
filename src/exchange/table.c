#include "exchange/table.h"

#include "base/integers.h"

#include <string.h>

typedef struct hc_table_slot {
  int64_t key, successor; /* of the value, so that 0 marks a free slot */
} slot;

/* The key's slot, or the free one where it belongs. */
static slot *slot_of(const hc_table *table, int64_t key) {
  for (uint64_t i = hc_mix(hc_mix(0, key), 0);; i++) {
    slot *candidate = &table->slots[i & (table->capacity - 1)];
    if (!candidate->successor || candidate->key == key) return candidate;
  }
}

static hc_status grow(hc_table *table) {
  hc_table grown = {.count = table->count, .capacity = hc_max(2 * table->capacity, 16)};
  HC_TRY(HC_ALLOC(grown.slots, grown.capacity));
  for (int64_t i = 0; i < table->capacity; i++)
    if (table->slots[i].successor) *slot_of(&grown, table->slots[i].key) = table->slots[i];
  free(table->slots);
  *table = grown;
  return HC_OK;
}

int64_t hc_table_find(const hc_table *table, int64_t key) {
  return table->count ? slot_of(table, key)->successor - 1 : -1;
}

hc_status hc_table_add(hc_table *table, int64_t key, int64_t fresh, int64_t *value) {
  if (2 * table->count >= table->capacity) HC_TRY(grow(table));
  slot *found = slot_of(table, key);
  if (!found->successor) {
    *found = (slot){key, fresh + 1};
    table->count++;
  }
  *value = found->successor - 1;
  return HC_OK;
}

void hc_table_clear(hc_table *table) {
  if (table->count) memset(table->slots, 0, table->capacity * sizeof(slot));
  table->count = 0;
}

void hc_table_free(hc_table *table) { free(table->slots); }

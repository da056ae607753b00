/* A hash table from any 64-bit key to a number from 0 up. All zero is the empty table. */
#pragma once

#include "base/alloc.h"

typedef struct {
  struct hc_table_slot *slots;
  int64_t count, capacity;
} hc_table;

/* The key's value, or -1. */
int64_t hc_table_find(const hc_table *table, int64_t key);
/* Gives the key's value; a new key first gets the value `fresh`. */
hc_status hc_table_add(hc_table *table, int64_t key, int64_t fresh, int64_t *value);
/* Keeps the memory. */
void hc_table_clear(hc_table *table);
void hc_table_free(hc_table *table);

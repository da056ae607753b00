#include "grid/plan_cache.h"

#include "base/integers.h"

#include <string.h>

enum { LIFETIME = 32 }; /* in plans built since a plan's last use */

typedef struct {
  hc_plan_key key;
  hc_plan *plan;
  int64_t used_at;
} entry;

/* An entry stands in the list of each of its fields, as often as the key names the field. */
typedef struct {
  HC_LIST(entry *) entries;
  int64_t builds;
  entry *spare;
} cache;

static cache *cache_of(const hc_plan_key *key, int i) {
  return key->fields[i] ? key->fields[i]->parts[key->part].state : NULL;
}

static void evict(entry *old) {
  for (int f = 0; f < HC_KEY_FIELDS; f++) {
    cache *c = cache_of(&old->key, f);
    if (!c) continue;
    int64_t i = 0;
    while (c->entries.items[i] != old) i++;
    c->entries.items[i] = c->entries.items[--c->entries.count];
  }
  hc_plan_release(old->plan);
  free(old);
}

static void release_cache(void *state) {
  cache *c = state;
  // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): an evicted entry leaves this list
  while (c->entries.count) evict(c->entries.items[0]);
  free(c->entries.items);
  free(c->spare);
  free(c);
}

uint64_t hc_mix_call_hints(uint64_t digest, const hc_context *context, const hc_opts *opts) {
  for (int hint = 0; opts && opts->info && hint < HC_HINT_COUNT; hint++) {
    double value = hc_hint_of(&context->hints, opts->info, hint);
    if (value != context->hints.value[hint] && hc_hint_is_collective(hint))
      digest = hc_mix(hc_mix(digest, hint), (int64_t)value);
  }
  return digest;
}

hc_plan *hc_field_plan_find(const hc_plan_key *key, const hc_opts *opts) {
  cache *c = cache_of(key, 0);
  if (!c || (opts && opts->plan)) return NULL;
  hc_plan *found = NULL;
  for (int64_t i = 0; i < c->entries.count && (!found || hc_plan_busy(found)); i++) {
    entry *e = c->entries.items[i];
    if (e->key.digest != key->digest || memcmp(e->key.fields, key->fields, sizeof key->fields) != 0)
      continue;
    e->used_at = c->builds;
    found = e->plan;
  }
  return found;
}

hc_status hc_field_plan_reserve(const hc_plan_key *key) {
  for (int f = 0; f < HC_KEY_FIELDS; f++) {
    if (!key->fields[f]) continue;
    cache *c = cache_of(key, f);
    if (!c) HC_TRY(HC_ALLOC(c, 1));
    key->fields[f]->parts[key->part].state = c;
    key->fields[f]->parts[key->part].release = release_cache;
    HC_TRY(HC_RESERVE(&c->entries, c->entries.count + HC_KEY_FIELDS));
    if (f == 0 && !c->spare) HC_TRY(HC_ALLOC(c->spare, 1));
  }
  return HC_OK;
}

static entry *find_stale(const cache *c, const hc_field *field) {
  for (int64_t i = 0; i < c->entries.count; i++) {
    entry *e = c->entries.items[i];
    // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): an evicted entry leaves this list
    if (e->key.fields[0] == field && c->builds - e->used_at >= LIFETIME) return e;
  }
  return NULL;
}

hc_status hc_field_plan_adopt(const hc_plan_key *key, hc_plan *plan, const hc_opts *opts) {
  if (opts && opts->plan) {
    *opts->plan = plan;
    return HC_OK;
  }
  cache *first = key->fields[0]->parts[key->part].state;
  first->builds++;
  for (entry *stale; (stale = find_stale(first, key->fields[0]));) evict(stale);

  entry *added = first->spare;
  first->spare = NULL;
  *added = (entry){*key, plan, first->builds};
  for (int f = 0; f < HC_KEY_FIELDS; f++) {
    cache *c = cache_of(key, f);
    if (c) c->entries.items[c->entries.count++] = added;
  }
  return hc_plan_start(plan, opts);
}

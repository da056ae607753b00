/* How constructors fail on all ranks or none, and find out that the ranks disagree. */
#include "plan/tree.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* The items that are compared, most telling first: the call, the hints, the facts, their number. */
enum {
  FIRST_HINT = 1,
  FIRST_FACT = FIRST_HINT + HC_HINT_COUNT,
  FACT_COUNT = FIRST_FACT + HC_MAX_FACTS,
  ITEMS
};

/* What a range of ranks has to say. */
typedef struct {
  int rank; /* the first of them, whose items these are */
  int64_t items[ITEMS];
  char call[48];
  struct {
    int item, rank; /* the first item in which any differs from it, or ITEMS */
    int64_t value;
    char call[48];
  } other;
  hc_status status; /* of the first that has failed */
  int failed_rank;
  bool unanimous; /* all have the same status and message */
  char message[HC_MESSAGE_BYTES];
} verdict;

static void merge(void *data, const void *later_data, int64_t bytes) {
  (void)bytes;
  verdict *v = data;
  const verdict *later = later_data;
  v->unanimous &=
      later->unanimous && v->status == later->status && !strcmp(v->message, later->message);
  if (v->status == HC_OK && later->status != HC_OK) {
    v->status = later->status, v->failed_rank = later->failed_rank;
    memcpy(v->message, later->message, sizeof v->message);
  }
  for (int i = 0; i < v->other.item; i++) {
    if (v->items[i] == later->items[i]) continue;
    v->other.item = i, v->other.rank = later->rank, v->other.value = later->items[i];
    memcpy(v->other.call, later->call, sizeof v->other.call);
  }
  if (later->other.item < v->other.item) v->other = later->other;
}

static hc_status name_difference(const verdict *v, const hc_fact *facts, int nfacts) {
  int item = v->other.item, rank = v->other.rank;
  if (item < FIRST_HINT)
    return hc_fail(HC_ERR_MISMATCH, "rank %d is in %s, but rank %d is in %s", v->rank, v->call,
                   rank, v->other.call);
  if (item < FIRST_FACT)
    return hc_fail(HC_ERR_MISMATCH, "the hint %s differs between rank %d and rank %d",
                   hc_hint_describe(item - FIRST_HINT)->key, v->rank, rank);
  const hc_fact *fact = item - FIRST_FACT < nfacts ? &facts[item - FIRST_FACT] : NULL;
  if (!fact || fact->digest)
    return hc_fail(HC_ERR_MISMATCH, "%s differs between rank %d and rank %d",
                   fact ? fact->name : "an argument", v->rank, rank);
  return hc_fail(HC_ERR_MISMATCH, "%s is %" PRId64 " on rank %d, but %" PRId64 " on rank %d",
                 fact->name, v->items[item], v->rank, v->other.value, rank);
}

hc_status hc_agree_on(hc_context *context, const char *call, hc_status status,
                      const hc_hints *hints, const hc_fact *facts, int nfacts) {
  verdict v, scratch;
  memset(&v, 0, sizeof v); /* the padding is sent too */
  v.rank = v.failed_rank = context->rank, v.other.item = ITEMS;
  v.status = status, v.unanimous = true;
  if (status != HC_OK) snprintf(v.message, sizeof v.message, "%s", hc_last_error());
  snprintf(v.call, sizeof v.call, "%s", call);
  v.items[0] = (int64_t)hc_mix_text(0, call), v.items[FACT_COUNT] = nfacts;
  for (int i = 0; hints && i < HC_HINT_COUNT; i++)
    if (hc_hint_is_collective(i)) v.items[FIRST_HINT + i] = (int64_t)hints->value[i];
  for (int i = 0; status == HC_OK && i < nfacts; i++)
    if (i < HC_MAX_FACTS) v.items[FIRST_FACT + i] = facts[i].value;
    else v.items[FACT_COUNT] = (int64_t)hc_mix(v.items[FACT_COUNT], facts[i].value);

  context->position.agreements++;
  hc_tree everyone = {context, call, NULL, context->size, context->rank};
  HC_TRY(hc_tree_merge(&everyone, &v, &scratch, sizeof v, merge));
  if (v.status == HC_OK || v.other.item < FIRST_HINT)
    return v.other.item == ITEMS ? HC_OK : name_difference(&v, facts, hc_min(nfacts, HC_MAX_FACTS));
  if (v.unanimous) return hc_fail(v.status, "%s", v.message);
  return hc_fail(v.status, "on rank %d, %s", v.failed_rank, v.message);
}

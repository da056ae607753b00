/* The plans that fields keep for repeated calls. A plan goes when any of its fields is released, or
 * when its first field has had many others built without using it. So all ranks that make the same
 * calls find the same plans, whenever each releases its fields. */
#pragma once

#include "grid/field.h"

enum { HC_KEY_FIELDS = 3 };

typedef struct {
  hc_field_part part;
  hc_field *fields[HC_KEY_FIELDS]; /* all but the first may be NULL */
  uint64_t digest;                 /* of all else that shapes the plan */
} hc_plan_key;

/* Folds in the collective hints that the call changes. */
uint64_t hc_mix_call_hints(uint64_t digest, const hc_context *context, const hc_opts *opts);

/* A borrowed plan, or NULL, as always if opts asks for a new plan. It is in flight only if all
 * with that key are. */
hc_plan *hc_field_plan_find(const hc_plan_key *key, const hc_opts *opts);
/* Makes room, so that the next hc_field_plan_adopt cannot fail. */
hc_status hc_field_plan_reserve(const hc_plan_key *key);
/* Hands a new plan to opts->plan, or else keeps it and starts it. */
hc_status hc_field_plan_adopt(const hc_plan_key *key, hc_plan *plan, const hc_opts *opts);

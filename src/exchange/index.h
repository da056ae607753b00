/* The inside of an index. */
#pragma once

#include "comm/comm.h"
#include "plan/builder.h"

#include <halocline/index.h>

/* One entry's way between two ranks: its position on the sender and on the receiver. */
typedef struct {
  int64_t peer, from, to;
} hc_wire;

typedef HC_LIST(hc_wire) hc_wires;

/* Wires to one peer that travel as one region. */
typedef struct {
  int peer;
  int64_t first, count;
} hc_bundle;

/* Both ends have the wires between them in the same order. */
typedef struct {
  int64_t count;
  int64_t *from, *to;
  HC_LIST(hc_bundle) bundles; /* in ascending order of peer; one peer may have several */
} hc_wiring;

/* Combines the members of each group in order, a layer at a time, so that each step is one gather
 * and one vectorised operation. Layer j has member j of every group that large. Groups stand in
 * descending order of size, so those in a layer are the first ones. */
typedef struct {
  int64_t nlayers, *layer_size;
  int64_t *member; /* where each member is found, layer after layer */
  int64_t *place;  /* where each group stands */
} hc_fold;

struct hc_index {
  hc_refs refs;
  hc_comm *comm;
  uint64_t identity; /* the same on all ranks */
  bool shared;
  int64_t nentries, nghosts;
  hc_wiring out, in; /* `in` has this rank's wires to itself, and `out` has not */

  /* With shared ids, a group is the entries with one id, if it has more than one anywhere. Each
   * rank folds a group's entries into a partial result; the wires carry those to all sharers, who
   * fold them alike. The partial results lie in one array, the rank's own first. */
  int64_t ngroups;
  hc_fold entries, partials;
  int64_t *result_of; /* from a group's place in `entries` to its place in `partials` */
};

/* Collective. Finds the wires of the ids: from the owned to the needed or, if `shared`, each way
 * between any two ranks that list an id as owned, which each then does once. Its last
 * steps may fail on this rank alone. */
hc_status hc_directory_match(hc_comm *comm, const char *call, hc_status status, bool shared,
                             int64_t nowned, const int64_t *owned, int64_t nneeded,
                             const int64_t *needed, hc_wires *out, hc_wires *in);

/* Sorts the wires, and bundles them. */
hc_status hc_wiring_init(hc_wiring *wiring, hc_wires *wires);

/* The part of hc_index_new_shared that is its own; collective. */
hc_status hc_index_share(hc_index *index, const char *call, const int64_t *ids);

/* What a plan holds. */
typedef struct {
  hc_index *index;
  hc_index_plan_spec spec; /* with its defaults filled in */
  hc_combiner combiner;
  bool on_device[3]; /* the data, the ghosts, and the plan's own arrays */
} hc_index_user;

enum { HC_SLOT_DATA, HC_SLOT_GHOSTS, HC_SLOT_PARTIALS, HC_SLOT_RESULTS, HC_SLOT_LAYER };

/* The listed entries of one of the caller's arrays, or of a packed one of the plan's own. */
hc_region hc_index_region(const hc_index_user *user, int slot, const int64_t *list, int64_t count);

/* The two ends of a gather-scatter that combines on the host. Only device data can fail. */
hc_status hc_gather_partials(void *owner, void **slots, void *stream);
hc_status hc_scatter_results(void *owner, void **slots, void *stream);
/* Gives a gather-scatter of device data its two ends. */
void hc_build_device_folds(hc_builder *b, hc_index_user *user);

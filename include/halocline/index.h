/** @file
 * Index plans, for unstructured data whose entries have global ids. An id is any 64-bit number.
 * Constructors are collective, and fail on all ranks or none. */
#ifndef HALOCLINE_INDEX_H
#define HALOCLINE_INDEX_H

#include <halocline/comm.h>

HC_BEGIN_API

/** Who sends which entries to whom. It serves any number of plans, and keeps its communicator
 * alive. */
typedef struct hc_index hc_index;

/** Collective. Entry i of this rank's data has the id owned[i], and its ghost j is to hold the
 * entry with the id needed[j]. An id may be needed many times, and by its own rank. One that has
 * two owners, or is needed and has none, is an error. The lists are not kept. */
HC_NODISCARD hc_status hc_index_new(hc_comm *comm, int64_t nowned, const int64_t *owned,
                                    int64_t nneeded, const int64_t *needed, hc_index **out);
/** Collective; for gather-scatter. Entry i of this rank's data has the id ids[i], which any number
 * of entries on any ranks may share. There are no owners and no ghosts. */
HC_NODISCARD hc_status hc_index_new_shared(hc_comm *comm, int64_t count, const int64_t *ids,
                                           hc_index **out);
/** Local; takes NULL. Plans keep what they need. */
void hc_index_release(hc_index *index);

/** The caller's arrays. Component c of entry i is data[i * stride + c * comp_stride]. */
typedef struct {
  hc_type type;
  int ncomp; /**< 0 = 1. */
  void *data;
  void *ghosts;                /**< Laid out like data. NULL: they follow the owned entries. */
  int64_t stride, comp_stride; /**< In elements; both zero = packed, components fastest. */
  hc_op op;                    /**< For shared ids: how the sharers combine. */
  const hc_user_op *user_op;   /**< What HC_USER stands for; it is copied. */
  const hc_info *info;
} hc_index_plan_spec;

/** Collective. With owners, hc_plan_run() fills the ghosts and hc_plan_reverse() folds them back.
 * With shared ids, hc_plan_run() combines all entries that share an id, in the order of rank and
 * then of position, and gives each of them the same bits. */
HC_NODISCARD hc_status hc_index_plan_new(hc_index *index, const hc_index_plan_spec *spec,
                                         hc_plan **out);
/** Local and O(1): from now on the plan works on other arrays of the same layout, in the same
 * memory. */
HC_NODISCARD hc_status hc_index_plan_bind(hc_plan *plan, void *data, void *ghosts);

HC_END_API
#endif

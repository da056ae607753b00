/* Distributed graphs and their neighbourhood collective. */
#include "comm/schedule.h"
#include "comm/split.h"

static hc_status check_ends(const char *name, int count, const int *ranks, int size) {
  HC_REQUIRE(count >= 0, "n%s is negative: %d", name, count);
  HC_REQUIRE(ranks || !count, "%s is NULL", name);
  for (int i = 0; i < count; i++)
    HC_REQUIRE(ranks[i] >= 0 && ranks[i] < size, "%s[%d] is %d, but the ranks are 0 to %d", name, i,
               ranks[i], size - 1);
  return HC_OK;
}

static hc_status copy_spec(const hc_graph_spec *spec, int size, hc_graph_spec *graph) {
  HC_REQUIRE(spec, "spec is NULL");
  HC_TRY(check_ends("sources", spec->nsources, spec->sources, size));
  HC_TRY(check_ends("dests", spec->ndests, spec->dests, size));
  *graph = *spec;
  return HC_OK;
}

/* Sums of these tell lists of ranks apart, whatever their order. */
static uint64_t mark_of(int rank) { return hc_mix(hc_mix(0, rank), rank); }

/* Each edge adds its source's mark to its destination's entry, where the other end takes it away.
 */
static void check_edges(hc_split *split, const hc_graph_spec *graph) {
  const hc_context *context = &split->parent->context;
  uint64_t *balance = hc_split_table(split);
  for (int i = 0; balance && i < graph->ndests; i++)
    balance[graph->dests[i]] += mark_of(context->rank);
  for (int i = 0; balance && i < graph->nsources; i++)
    balance[context->rank] -= mark_of(graph->sources[i]);
  if (hc_split_sum(split, balance) && balance && balance[context->rank])
    split->status = hc_fail(
        HC_ERR_MISMATCH, "the sources of rank %d are not the ranks that list it as a destination",
        context->rank);
  free(balance);
}

hc_status hc_comm_graph(hc_comm *comm, const hc_graph_spec *spec, const hc_info *info,
                        hc_comm **out) {
  hc_split split;
  hc_layout layout = {.is_graph = true};
  HC_TRY(hc_split_begin(&split, __func__, comm, info, out));
  hc_split_note(&split, copy_spec(spec, comm->context.size, &layout.graph));
  check_edges(&split, &layout.graph);
  hc_split_add(&split, 0, comm->context.size, 1);
  return hc_split_end(&split, &layout);
}

const hc_graph_spec *hc_graph_of(const hc_comm *comm) {
  const hc_layout *layout = hc_layout_of(comm);
  return layout && layout->is_graph ? &layout->graph : NULL;
}

/* ---- The neighbourhood collective ---- */

/* The builder joins the edges between two ranks into one message, in order. */
void hc_plan_neighbour_alltoallv(hc_schedule *s) {
  const hc_graph_spec *graph = hc_graph_of(s->comm);
  for (int i = 0; i < graph->ndests; i++) hc_put(s, graph->dests[i], hc_part_of(&s->send, i));
  for (int i = 0; i < graph->nsources; i++) hc_get(s, graph->sources[i], hc_part_of(&s->recv, i));
  hc_next_round(s);
}

uint64_t hc_edge_balance(const hc_schedule *s) {
  const hc_graph_spec *graph = hc_graph_of(s->comm);
  uint64_t balance = 0;
  for (int i = 0; i < graph->ndests; i++)
    balance += hc_mix(hc_mix(mark_of(s->rank), graph->dests[i]), hc_part_of(&s->send, i).count);
  for (int i = 0; i < graph->nsources; i++)
    balance -= hc_mix(hc_mix(mark_of(graph->sources[i]), s->rank), hc_part_of(&s->recv, i).count);
  return balance;
}

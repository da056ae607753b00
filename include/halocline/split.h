/** @file
 * Communicators made from other communicators: their relatives.
 *
 * Every constructor here is collective over the parent, and fails on all its ranks or none. The
 * result has the parent's hints, overridden by info, which may be NULL. A rank that is left out
 * gets NULL. The caller releases what it gets, before or after the parent. */
#ifndef HALOCLINE_SPLIT_H
#define HALOCLINE_SPLIT_H

#include <halocline/messages.h>

HC_BEGIN_API

/** The colour of a rank that joins no communicator. */
enum { HC_NO_COLOUR = -1 };

/** The same ranks, with any Cartesian or graph structure, and traffic of their own. */
HC_NODISCARD hc_status hc_comm_dup(hc_comm *comm, const hc_info *info, hc_comm **out);
/** One communicator for each colour from 0 up, ordered by key and then by rank. */
HC_NODISCARD hc_status hc_comm_split(hc_comm *comm, int colour, int key, const hc_info *info,
                                     hc_comm **out);
/** The ranks that pass true, in order. */
HC_NODISCARD hc_status hc_comm_create_if(hc_comm *comm, bool member, const hc_info *info,
                                         hc_comm **out);
/** The listed ranks, in that order. All ranks pass the same list. */
HC_NODISCARD hc_status hc_comm_from_ranks(hc_comm *comm, int count, const int *ranks,
                                          const hc_info *info, hc_comm **out);
/** The ranks of this rank's node, real or set by comm's `ranks_per_node` hint, in order. */
HC_NODISCARD hc_status hc_comm_node(hc_comm *comm, const hc_info *info, hc_comm **out);
/** The first rank of every node, in order. */
HC_NODISCARD hc_status hc_comm_leaders(hc_comm *comm, const hc_info *info, hc_comm **out);

/** Local. Sets *out to the number in `to` of a rank of its relative `from`, or to HC_NO_RANK. */
HC_NODISCARD hc_status hc_comm_translate(const hc_comm *from, int rank, const hc_comm *to,
                                         int *out);

/** One rank's communicators in a table of rows x columns x times. */
typedef struct {
  hc_comm *row;    /**< The same row and time; ranked by column. */
  hc_comm *column; /**< The same column and time; ranked by row. */
  hc_comm *time;   /**< The same row and column; ranked by time. */
  hc_comm *space;  /**< The same time; ranked by row * columns + column. */
} hc_comm_table;

/** Arranges the ranks so that rank = (time * rows + row) * columns + column. The product of the
 * three numbers is comm's size. */
HC_NODISCARD hc_status hc_comm_split_table(hc_comm *comm, int rows, int columns, int times,
                                           const hc_info *info, hc_comm_table *out);
/** Releases the four communicators and sets them to NULL. Local; takes NULL. */
void hc_comm_table_release(hc_comm_table *table);

/** Ranks on a lattice. They run along axis 0 first, like those of a decomposition by cuts. */
typedef struct {
  int ndim;
  int dims[HC_MAX_DIM]; /**< Ranks along each axis; 0 = choose, as evenly as possible. */
  bool periodic[HC_MAX_DIM];
} hc_cart_spec;

/** The same ranks in the same order, on a lattice that holds exactly all of them. */
HC_NODISCARD hc_status hc_comm_cart(hc_comm *comm, const hc_cart_spec *spec, const hc_info *info,
                                    hc_comm **out);
/** The Cartesian communicator through this rank along the axes that are kept: a line, a plane... */
HC_NODISCARD hc_status hc_cart_sub(hc_comm *cart, const bool *keep, const hc_info *info,
                                   hc_comm **out);
/** Local. The lattice with all its dims, valid as long as comm; NULL if comm is not Cartesian. */
const hc_cart_spec *hc_cart_of(const hc_comm *comm);
/** Local. A rank's ndim coordinates. */
HC_NODISCARD hc_status hc_cart_coords(const hc_comm *cart, int rank, int *coords);
/** Local. Periodic axes wrap round; past the end of any other lies HC_NO_RANK. */
HC_NODISCARD hc_status hc_cart_rank(const hc_comm *cart, const int *coords, int *rank);
/** Local. The ranks that lie `steps` behind and ahead of this one along an axis, or HC_NO_RANK. */
HC_NODISCARD hc_status hc_cart_shift(const hc_comm *cart, int axis, int steps, int *source,
                                     int *dest);

/** One rank's edges in a directed graph. A rank may list itself, and a neighbour many times: the
 * k-th edge that a lists to b is the k-th that b lists from a. */
typedef struct {
  int nsources, ndests;
  const int *sources, *dests;
} hc_graph_spec;

/** The same ranks in the same order, with these edges, which are copied. Gives HC_ERR_MISMATCH
 * unless both ends list every edge. */
HC_NODISCARD hc_status hc_comm_graph(hc_comm *comm, const hc_graph_spec *spec, const hc_info *info,
                                     hc_comm **out);
/** Local. This rank's edges, valid as long as comm; NULL if comm has no graph. */
const hc_graph_spec *hc_graph_of(const hc_comm *comm);

/** Collective, but waits only for neighbours. Sends piece i of send along the edge to dests[i], and
 * receives piece i of recv from sources[i]. Both ends give an edge the same count. Counts and
 * offsets are in elements, and NULL offsets mean one piece after another. */
HC_NODISCARD hc_status hc_neighbour_alltoallv(hc_comm *graph, const void *send,
                                              const int64_t *send_counts,
                                              const int64_t *send_offsets, void *recv,
                                              const int64_t *recv_counts,
                                              const int64_t *recv_offsets, hc_type type,
                                              const hc_opts *opts);

HC_END_API
#endif

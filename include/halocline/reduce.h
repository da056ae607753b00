/** @file
 * Reductions of fields. They take every point once and no ghost, and their results are the same
 * bits on every rank, decomposition, layout and back end. Sums are exact, and rounded once.
 *
 * All calls are collective over the field's communicator, and results lie in host memory. A field
 * keeps the plans of its recent reductions, so a repeated call allocates nothing. */
#ifndef HALOCLINE_REDUCE_H
#define HALOCLINE_REDUCE_H

#include <halocline/grid.h>

HC_BEGIN_API

/** What to compute. A result is a double, except that sums and extremes of integers are int64_t
 * (uint64_t for HC_U64; sums wrap round), and sums and dot products of complex numbers are two
 * doubles. A NaN among the points makes the result NaN. */
typedef enum {
  HC_REDUCE_SUM,
  HC_REDUCE_MIN,    /**< Of no points: +infinity, or the greatest value of the result's type. */
  HC_REDUCE_MAX,    /**< Of no points: -infinity, or the least value of the result's type. */
  HC_REDUCE_DOT,    /**< The sum of conj(field) * other, each product rounded to a double. */
  HC_REDUCE_NORM1,  /**< The sum of the magnitudes. */
  HC_REDUCE_NORM2,  /**< The root of the sum of squares, which neither overflow nor underflow. */
  HC_REDUCE_NORMINF /**< The greatest magnitude. */
} hc_reduction;

/** Where an extreme lies. Of equal ones, it is the first by block, then by index with axis 0
 * fastest, then by component. */
typedef struct {
  int block; /**< -1 if there were no points. */
  int component;
  int64_t index[HC_MAX_DIM];
} hc_location;

/** A reduction, and where its results go. All ranks ask for the same results, and all get them. */
typedef struct {
  hc_reduction what;
  hc_field *other;     /**< For HC_REDUCE_DOT: a like field on the same decomposition. */
  bool all_components; /**< One result for all components, not one for each. */
  /** Axes that are not reduced: there is a result for each index along them. Results lie with
   * components fastest, and then the lowest axis. */
  bool keep[HC_MAX_DIM];
  void *total;    /**< Over all blocks, which must be equally long along kept axes; or NULL. */
  void *by_block; /**< The results of block 0, then those of block 1, and so on; or NULL. */
  /** For HC_REDUCE_MIN, _MAX and _NORMINF: a location for each result; or NULL. */
  hc_location *total_at, *by_block_at;
} hc_reduce_spec;

/** HC_SUM, HC_MIN or HC_MAX over all points of all blocks. Every rank gets one result for each
 * component, of the type that hc_reduction describes. */
HC_NODISCARD hc_status hc_field_reduce(hc_field *field, hc_op op, void *result,
                                       const hc_opts *opts);
/** One dot product over all points and components: a double, or two for complex fields. */
HC_NODISCARD hc_status hc_field_dot(hc_field *field, hc_field *other, double *result,
                                    const hc_opts *opts);
/** One HC_REDUCE_NORM1, _NORM2 or _NORMINF over all points and components. */
HC_NODISCARD hc_status hc_field_norm(hc_field *field, hc_reduction norm, double *result,
                                     const hc_opts *opts);
/** Any reduction. Like the three above, it has read the field when it returns, even with
 * hc_opts::request, and writes the results when it completes. */
HC_NODISCARD hc_status hc_field_reduce_with(hc_field *field, const hc_reduce_spec *spec,
                                            const hc_opts *opts);

/** Reduces along some axes into another field, so that the results stay distributed, as the
 * moments of a phase-space field do. */
typedef struct {
  hc_reduction what;
  hc_field *other;       /**< As in hc_reduce_spec. */
  bool all_components;   /**< Likewise. */
  bool keep[HC_MAX_DIM]; /**< These axes, in order, are those of `to`. */
  /** On the same communicator and any decomposition, with the same blocks less the reduced axes.
   * Its type is that of the results: HC_F64, HC_C128, HC_I64 or HC_U64. */
  hc_field *to;
} hc_project_spec;

/** Writes every point of spec->to. The first call waits for all ranks. Until the call completes,
 * leave the fields that it reads unchanged. */
HC_NODISCARD hc_status hc_field_project(hc_field *field, const hc_project_spec *spec,
                                        const hc_opts *opts);

/** Collective over the grid's communicator; all ranks list the same blocks. The ranks that own a
 * part of any of them get a communicator of just those ranks, in order; the others get NULL. */
HC_NODISCARD hc_status hc_grid_block_comm(hc_grid *grid, int nblocks, const int *blocks,
                                          hc_comm **out);

HC_END_API
#endif

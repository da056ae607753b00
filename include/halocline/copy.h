/** @file
 * Copies between fields that are laid out differently, and between a field and a plain array.
 *
 * All calls that move data are collective over the fields' communicator. A field keeps the plans of
 * its recent copies, so only the first call waits for all ranks, and each such plan is in flight
 * at most once at a time. With hc_opts::plan, a call gives a new plan. A copy reads and writes no
 * ghost, and leaves untouched what the source does not cover. Until it completes, leave the source
 * unchanged and the destination alone. */
#ifndef HALOCLINE_COPY_H
#define HALOCLINE_COPY_H

#include <halocline/grid.h>

HC_BEGIN_API

/** Copies each block into the block of the same number and size. The fields have the same type,
 * components and nodal axes, and any decompositions, holes included, ghost widths and layouts. */
HC_NODISCARD hc_status hc_field_copy(hc_field *to, hc_field *from, const hc_opts *opts);

/** Where a box of one topology lies in another. */
typedef struct {
  int from_block, to_block;
  hc_box box;             /**< The cells of from_block; all zero = all of them. */
  int64_t at[HC_MAX_DIM]; /**< The lowest cell that they cover in to_block. */
  /** transform[i] = +-(j+1): axis i of from_block runs along (+) or against (-) axis j of
   * to_block. All zero: each axis runs along its namesake. */
  int transform[HC_MAX_DIM];
} hc_tile;

/** A copy between different topologies with the same number of axes. */
typedef struct {
  int ntiles;
  const hc_tile *tiles; /**< No two may write the same cell. */
  bool backwards;       /**< Undoes the tiles: their to_block is a block of the source. */
} hc_copy_spec;

/** Copies the tiles. Components that hc_field_spec::directions points along axes turn with
 * them. */
HC_NODISCARD hc_status hc_field_copy_with(hc_field *to, hc_field *from, const hc_copy_spec *spec,
                                          const hc_opts *opts);

/** Linked blocks laid end to end, as one block. */
typedef struct {
  /** Has the axes of the block from which the chain was found. It is periodic along the chain if
   * that closes on itself without a twist. */
  hc_block block;
  int ntiles;
  const hc_tile *tiles; /**< Into block 0, in order along the chain. */
} hc_chain;

/** Local. Follows the links from a box of a block's cells (NULL: all) both ways along an axis,
 * until a wall or until the chain meets itself; one that closes starts with this block. The box's
 * entry `axis` is ignored. Fails if the box's lines part ways. */
HC_NODISCARD hc_status hc_chain_new(const hc_topo *topo, int block, int axis, const hc_box *box,
                                    hc_chain **out);
/** Takes NULL. */
void hc_chain_release(hc_chain *chain);

/** As hc_array_spec::root: every rank has the array. */
#define HC_EVERY_RANK (-1)

/** What a plain array holds, and who has it. It is packed, with components fastest and then axis 0,
 * and has one more point than cells along each nodal axis. */
typedef struct {
  int root; /**< A rank, or HC_EVERY_RANK. */
  int block;
  hc_box box;            /**< The block's cells; all zero = all of them. */
  const hc_chain *chain; /**< In place of block and box. */
} hc_array_spec;

/** Copies the field into the array, which ranks other than the root may leave NULL. A NULL spec
 * means all of block 0, on rank 0. */
HC_NODISCARD hc_status hc_field_gather(hc_field *field, const hc_array_spec *spec, void *array,
                                       const hc_opts *opts);
/** The way back. With HC_EVERY_RANK, each rank takes its points from its own array. */
HC_NODISCARD hc_status hc_field_scatter(hc_field *field, const hc_array_spec *spec,
                                        const void *array, const hc_opts *opts);

HC_END_API
#endif

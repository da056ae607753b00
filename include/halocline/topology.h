/** @file
 * Topologies: blocks of cells and the links that join their faces. Nothing here communicates. A
 * topology never changes, so threads may share one. */
#ifndef HALOCLINE_TOPOLOGY_H
#define HALOCLINE_TOPOLOGY_H

#include <halocline/base.h>

HC_BEGIN_API

/** @name Limits
 * A spec past one of them is refused.
 * @{ */
#define HC_MAX_EXTENT (INT64_C(1) << 40) /**< Cells along one axis of a block. */
#define HC_MAX_CELLS (INT64_C(1) << 56)  /**< Cells in all blocks. */
#define HC_MAX_BLOCKS (1 << 22)          /**< Blocks in a topology. */
#define HC_MAX_LINKS (1 << 24)           /**< Links in a topology's spec. */
#define HC_MAX_PATCHES (1 << 24)         /**< Patches in a decomposition. */
#define HC_MAX_RANKS (1 << 24)           /**< Ranks in a decomposition. */
/** @} */

/** A box of indices: 0-based, hi excluded. */
typedef struct {
  int64_t lo[HC_MAX_DIM], hi[HC_MAX_DIM];
} hc_box;

/** Carries indices from one block to another: q[axis[a]] = sign[a] * p[a] + offset[a]. */
typedef struct {
  int axis[HC_MAX_DIM], sign[HC_MAX_DIM];
  int64_t offset[HC_MAX_DIM];
} hc_transform;

/** One block of cells. */
typedef struct {
  const char *name; /**< Copied; may be NULL. */
  int64_t cells[HC_MAX_DIM];
  bool periodic[HC_MAX_DIM]; /**< Shorthand for a link between the axis's two faces. */
} hc_block;

/** The two ends of an axis. */
typedef enum { HC_LOW, HC_HIGH } hc_side;

/** A face of a block, or a part of one. */
typedef struct {
  int block, axis;
  hc_side side;
  hc_box range; /**< The cells along the face, entry `axis` ignored; all zero = the whole face. */
} hc_face;

/** Joins two faces. The way back is implied; giving it too is fine if it agrees. */
typedef struct {
  hc_face a, b;
  /** transform[i] = +-(j+1): axis i of a runs along (+) or against (-) axis j of b, as in CGNS.
   * Entry a.axis is ignored: the two sides decide it. All zero: the other axes pair up in order,
   * unreversed. */
  int transform[HC_MAX_DIM];
} hc_link;

/** A counted handle. */
typedef struct hc_topo hc_topo;

/** What a topology is made from. */
typedef struct {
  int ndim, nblocks, nlinks;
  const hc_block *blocks;
  const hc_link *links;
} hc_topo_spec;

/** Checks and copies the spec. */
HC_NODISCARD hc_status hc_topo_new(const hc_topo_spec *spec, hc_topo **out);
/** Takes one more reference, and returns topo. */
hc_topo *hc_topo_retain(hc_topo *topo);
/** Takes NULL. */
void hc_topo_release(hc_topo *topo);
/** A spec that gives the same topology, in arrays that live as long as topo. Every block has a
 * name, and each link stands once with its ranges and transform spelled out. */
hc_topo_spec hc_topo_describe(const hc_topo *topo);

/** Further axes for every block, such as those of velocity in a phase space. */
typedef struct {
  int naxes;
  int64_t cells[HC_MAX_DIM]; /**< Entry 0 is for the first new axis. */
  bool periodic[HC_MAX_DIM];
} hc_extension;

/** The same blocks and links with further axes after their own, which links leave unturned. */
HC_NODISCARD hc_status hc_topo_extend(const hc_topo *topo, const hc_extension *extension,
                                      hc_topo **out);

HC_END_API
#endif

/** @file
 * Topologies: blocks of cells and the links that join their faces. Nothing here communicates. A
 * topology never changes, so threads may share one. */
#ifndef HALOCLINE_TOPOLOGY_H
#define HALOCLINE_TOPOLOGY_H

#include <halocline/base.h>

HC_BEGIN_API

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

HC_END_API
#endif

/** @file
 * Ready-made topologies, from a plain box to a tokamak. docs/geometry.md shows each one's blocks
 * and axes. Nothing here communicates. */
#ifndef HALOCLINE_GALLERY_H
#define HALOCLINE_GALLERY_H

#include <halocline/topology.h>

HC_BEGIN_API

/** One topology of the gallery. */
typedef struct {
  const char *name;
  const char *meaning; /**< One sentence, in which n is the size. */
} hc_gallery_doc;

/** Describes topology i, counting from 0; NULL after the last. */
const hc_gallery_doc *hc_gallery_describe(int i);

/** Makes "box" (3-D), or one of the 2-D "l-shape", "c-grid", "klein-bottle", "cubed-sphere",
 * "tripolar", "single-null" and "double-null". Case does not matter, and "_" or " " may stand for
 * "-". Every extent is a small multiple of size; 0 = 16. The caller releases the topology.
 *
 * The cubed sphere's panels 0 to 5 face +x, +y, -x, -y, +z and -z. Their axes 0 and 1 run along
 * (+y,+z), (-x,+z), (-y,+z), (+x,+z), (+y,-x) and (+y,+x). In the tokamaks axis 0 crosses the flux
 * surfaces and axis 1 follows them. */
HC_NODISCARD hc_status hc_gallery_new(const char *name, int64_t size, hc_topo **out);

HC_END_API
#endif

/* Small random grids for property tests: partial faces, rotations, reflections, self-links, folds,
 * poles, periodic axes and thin blocks, cut automatically or into any patches. The same options
 * give the same scene on every rank. */
#pragma once

#include "oracle.h"

typedef struct {
  uint64_t seed;
  int nranks;    /* 0 = 1 */
  int ndim;      /* 0 = 1 to 7, mostly 1 to 3 */
  unsigned keep; /* a bit for each axis of a set that links must map onto itself */
  bool no_holes;
} scene_options;

typedef struct {
  int ndim;
  hc_topo_spec spec; /* as a user would type it */
  hc_topo *topo;
  hc_decomp *decomp;
  oracle *oracle;
} scene;

scene scene_new(const scene_options *options);
void scene_free(scene *s);

/* Another decomposition of the scene's topology, for the caller to release. */
hc_decomp *scene_decomp(const scene *s, uint64_t *random, int nranks, bool no_holes);

/* Random widths, at times wider than a block, that keep the oracle quick; faces_only one time in
 * four. nodal has a bit for each nodal axis, and those past ndim are ignored. */
hc_stencil scene_stencil(const scene *s, uint64_t *random, unsigned nodal);

/* Prints the topology and the patches, for a failing test. */
void scene_print(const scene *s);

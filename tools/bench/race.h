/* One row of halo exchanges: plain MPI, Halocline on the user's arrays, and on the library's. */
#pragma once

#include "plain.h"

/* Collective. Times the row just named, and releases the grid. One hand-packed message a peer is
 * always a baseline; `rivals` has the bit 1 << style for each further one. */
void race(bench *b, hc_grid *grid, array_shape shape, unsigned rivals);

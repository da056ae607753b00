/* The halo of a periodic block that lies on one GPU, and the ways to fill it by hand. */
#pragma once

#include "gpu.h"

/* A pack kernel, an NCCL message and an unpack kernel for each of the 26 directions. */
void block_by_directions(void *state);
/* The same for only the 6 faces, an axis at a time, which carries the edges and corners along. */
void block_by_axes(void *state);
/* One kernel that is written for this block alone, and no message. */
void block_by_fused_kernel(void *state);

/* Times Halocline beside one or two of those; `second` may be all zero. */
void block_compare(bench *b, bench_method first, bench_method second);

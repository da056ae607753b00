/* Halos of a periodic box in other dimensions, layouts and types. */
#include "race.h"

static const struct {
  const char *name;
  int ndim, sides[2];
  array_shape shape;
} cases[] = {
    {"doubles", 2, {48, 1000}, {2, 1}},
    {"4 doubles", 2, {48, 500}, {3, 4}},
    {"doubles", 6, {2, 6}, {1, 1}},
    {"faces only", 6, {3, 10}, {1, 1, .faces_only = true}},
    {"5 planar", 3, {12, 56}, {2, 5, .layout = PLANAR}},
    {"3 row-major", 3, {12, 72}, {2, 3, .layout = ROW_MAJOR}},
    {"floats", 3, {20, 120}, {3, 1, .type = HC_F32}},
    {"bytes", 3, {20, 160}, {1, 1, .type = HC_U8}},
    {"staggered vector", 3, {12, 80}, {2, 1, 3, .staggered = true}},
};

static void run(bench *b) {
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
    for (int large = 0; large < (b->quick ? 1 : 2); large++) {
      int ndim = cases[i].ndim, n = cases[i].sides[large];
      for (int axis = 0; axis < (b->quick ? 1 : ndim); axis += ndim - 1)
        if (bench_begin(b, "%d^%d, %s, ghost %d, cut %d", n, ndim, cases[i].name,
                        cases[i].shape.ghost, axis))
          race(b, ring_of(b, ndim, n, axis), cases[i].shape, 1 << DATATYPES);
    }
}

const bench_group layouts_group = {"Halos in 2-D and 6-D, and of other layouts and types.", run};

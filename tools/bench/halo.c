/* Halos of the commonest kind: doubles in a 3-D box, with one patch a rank. */
#include "race.h"

static void run(bench *b) {
  static const struct {
    int n, ghost, ncomp;
  } cases[] = {{8, 1, 1}, {16, 2, 5}, {32, 1, 1}, {64, 2, 1}, {64, 3, 5}, {128, 2, 1}, {192, 1, 1}};
  for (size_t i = 0; i < (b->quick ? 2 : sizeof cases / sizeof *cases); i++)
    for (int axis = 0; axis < 3; axis += 2) {
      array_shape s = {cases[i].ghost, cases[i].ncomp};
      if (bench_begin(b, "%d^3 x %d, ghost %d, cut %c", cases[i].n, s.ncomp, s.ghost, 'x' + axis))
        race(b, ring_of(b, 3, cases[i].n, axis), s, 1 << DATATYPES);
    }
}

const bench_group halo_group = {
    "Halos of a periodic box, on the user's arrays and on the library's.", run};

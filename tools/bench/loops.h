/* The copy loops of the baselines, as a skilled user writes them. They share nothing with the
 * library's. */
#pragma once

#include "frame.h"

/* Rows of consecutive bytes in a nest of loops, innermost first. Steps are in bytes. */
typedef struct {
  char *to, *from;
  int64_t row;
  int depth;
  struct loop {
    int64_t count, to_step, from_step;
  } loops[HC_MAX_DIM + 1];
} nest;

/* Puts a loop round the others, or lengthens the row or the last loop if it continues that. */
void nest_add(nest *n, struct loop loop);
void nest_copy(const nest *n);
/* Backwards, for doubles: adds `to` into `from`, or with `replace` puts it there; with `clear`,
 * zeroes `to` in the same pass. */
void nest_fold(const nest *n, bool replace, bool clear);

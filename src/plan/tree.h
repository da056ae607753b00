/* The tree over which set-up merges its data. */
#pragma once

#include "plan/setup.h"

typedef struct {
  hc_context *context;
  const char *call; /* what a waiting rank is said to be in */
  const int *ranks; /* NULL: all of them */
  int size, me;
} hc_tree;

/* hc_setup_merge among these ranks. */
hc_status hc_tree_merge(const hc_tree *tree, void *data, void *scratch, int64_t bytes,
                        hc_merge_fn *merge);

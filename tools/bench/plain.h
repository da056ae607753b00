/* A halo exchange in plain MPI, for any grid. Only the list of boxes comes from the library. */
#pragma once

#include "arrays.h"

typedef enum {
  PER_PEER,  /* one hand-packed message for each peer */
  PER_FIELD, /* for each peer and field */
  PER_BOX,   /* for each face, edge or corner of a patch that another rank fills */
  ALL_BOXES, /* also for those that this rank fills, which the others copy directly */
  DATATYPES, /* as PER_BOX, but MPI does the packing */
} plain_style;

typedef struct plain plain;

plain *plain_new(const arrays *set, plain_style style);
/* Takes NULL. */
void plain_free(plain *halo);

/* Posts the receives, packs and sends; the local copies run while the messages travel. */
void plain_start(plain *halo);
void plain_finish(plain *halo);
/* Adds the ghosts into their cells and zeroes them. For doubles, and not with DATATYPES. */
void plain_reverse_sum(plain *halo);

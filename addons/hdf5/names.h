/* The user's names, as HDF5 paths and XML can hold them. */
#pragma once

#include "catalogue.h"

/* A name for each block and each field of a catalogue. */
typedef struct {
  int count;
  char **blocks, **fields;
} hc_names;

/* What must not stand in an HDF5 path, or in an XDMF file's reference to one. */
#define HC_PATH_RESERVED "%/:|#"

/* Bytes that are reserved or are not text become %XX, and a block with the name of an earlier one
 * gets #INDEX. The names start zeroed, and are freed whether or not this succeeds. */
hc_status hc_names_make(hc_names *names, const hc_catalogue *c, const char *reserved);
void hc_names_free(hc_names *names);

/* Whether it is UTF-8 with no character that XML lacks or changes. */
hc_status hc_is_text(const char *name, bool *text);

typedef struct {
  const char *name;
  int index;
} hc_named;

/* Orders hc_named by name alone, for bsearch. */
int hc_compare_names(const void *x, const void *y);
/* By name and then index. */
void hc_sort_names(hc_named *list, int count);
/* The blocks, sorted so, for free(). */
hc_status hc_sort_blocks(const hc_topo *topo, hc_named **list);

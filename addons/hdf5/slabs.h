/* Slabs: boxes of a block's points that are consecutive in the file, and small enough to stay in
 * cache. A field's datasets, end to end, are dealt out in equal shares, one for each rank, and each
 * rank goes through its share slab by slab. */
#pragma once

#include "catalogue.h"

typedef struct {
  int block;
  hc_box box;
  int64_t at, bytes; /* within the dataset */
  bool last;         /* of its share, or of its dataset */
} hc_slab;

/* What is left of one rank's share. */
typedef struct {
  int block;
  int64_t at, left; /* points: into the block, and to the share's end */
} hc_share;

/* Room for any slab of the field, and for what waits to be written before it. */
int64_t hc_slab_capacity(const hc_topo *topo, const hc_field_spec *field);
void hc_shares_deal(const hc_topo *topo, const hc_field_spec *field, int nranks, hc_share *shares);
/* Takes the next slab; false if there is none. */
bool hc_share_next(const hc_topo *topo, const hc_field_spec *field, hc_share *share, hc_slab *slab);

/* One rank's slabs of one field, on their way to or from the file. After a failure the calls do
 * nothing more, so that the rank can stay in step with the others. */
typedef struct {
  int fd;
  const hc_topo *topo;
  const hc_field_spec *field;
  const hc_dataset *datasets;
  uint64_t *crcs; /* for each block: over all ranks, their exclusive or is its checksum */
  char *buffer;   /* of hc_slab_capacity() */
  char *data;     /* the current slab: in the buffer or in the window */
  struct {
    char *base;
    int64_t start, end;
  } window;  /* a part of the file that is mapped */
  int error; /* the first errno */
} hc_slab_file;

/* Writes `data`, at the latest with a last slab, and points it at the place for the next. */
void hc_slab_write(hc_slab_file *file, const hc_slab *slab);
/* Points `data` at the slab's values. */
void hc_slab_read(hc_slab_file *file, const hc_slab *slab);
/* Takes `data` into the checksum. */
void hc_slab_add_crc(hc_slab_file *file, const hc_slab *slab);
void hc_slab_unmap(hc_slab_file *file);

typedef enum { HC_PASS_WRITE, HC_PASS_VERIFY, HC_PASS_READ } hc_pass;

/* One pass over one field. */
typedef struct {
  hc_context *context;
  const char *call;
  const hc_opts *opts;
  hc_pass pass;
  hc_field *field; /* not used for verifying */
  const hc_topo *topo;
  const hc_field_spec *stored;
  hc_dataset *datasets; /* of each block: writing sets the checksums, and the others compare them */
  int fd;
} hc_transfer_spec;

/* Collective; fails on all ranks or none. Verify a field before reading it. */
hc_status hc_transfer_field(const hc_transfer_spec *spec);

/* Copies between two regions, reduced to rows of consecutive bytes and the loops over them. */
#pragma once

#include "memory/region.h"

typedef struct {
  int slot;
  int64_t offset;
  int64_t twin;         /* from a row to its twin, in a paired copy */
  const int64_t *index; /* of loop 0, or NULL */
  int64_t stride[HC_REGION_DIM];
} hc_copy_end;

typedef struct hc_copy hc_copy;

/* One pass over loops 0 and 1. The ends come apart from the copy so that it can run either way. */
typedef void hc_kernel(const hc_copy *, char *to, const hc_copy_end *, const char *from,
                       const hc_copy_end *);

struct hc_copy {
  hc_kernel *kernel;
  bool simple; /* one call of the kernel is all */
  bool paired; /* each row has a twin, such as the ghosts at its other end */
  bool negate;
  int ndim;      /* loops; at least 2 */
  int64_t row;   /* bytes */
  int64_t strip; /* how much of loop 0 one pass takes */
  hc_type type;
  const hc_codec *codec; /* stands for the end that is not packed */
  const void *zeros;     /* which a codec is cleared with; the copy's owner provides them */
  int64_t extent[HC_REGION_DIM];
  hc_copy_end to, from;
};

/* The slot of packed elements, whose place is given when the copy runs. */
enum { HC_SLOT_PACKED = -1 };

enum { HC_LONGEST_PAIRED_ROW = 255 };

/* The same elements as a region, packed from that offset. */
hc_region hc_region_packed(const hc_region *region, int64_t offset);
bool hc_regions_alike(const hc_region *a, const hc_region *b);

/* The regions are alike. If one has a codec, the other is packed. */
HC_EXPORT hc_copy hc_copy_between(const hc_region *to, const hc_region *from, bool negate);
int64_t hc_copy_bytes(const hc_copy *copy);
/* Whether it is one memcpy. */
bool hc_copy_is_span(const hc_copy *copy);

/* Merges copies of short rows that lie in the same cache lines or pages into paired ones, which
 * fetch them once. Returns how many are left. */
int64_t hc_copies_pair(hc_copy *copies, int64_t count);

HC_EXPORT void hc_copy_run_any(const hc_copy *copy, char *to, const char *from);

/* to and from are what the two slots are bound to. */
static inline void hc_copy_run(const hc_copy *copy, char *to, const char *from) {
  if (!copy->simple) hc_copy_run_any(copy, to, from);
  else copy->kernel(copy, to + copy->to.offset, &copy->to, from + copy->from.offset, &copy->from);
}

/* Runs backwards: combines the `to` end into the `from` end or, with no combiner, puts it there.
 * `clear` zeroes the `to` end in the same pass. */
void hc_copy_fold(const hc_copy *copy, char *to, char *from, const hc_combiner *combiner,
                  bool clear);

/* Zeroes the `to` end. */
void hc_copy_zero(const hc_copy *copy, char *to);

#include "memory/rows.h"

#include <stdlib.h>
#include <string.h>

hc_region hc_region_packed(const hc_region *region, int64_t offset) {
  hc_region packed = {
      .slot = HC_SLOT_PACKED, .offset = offset, .type = region->type, .ndim = region->ndim};
  int64_t stride = hc_type_size(region->type);
  for (int a = 0; a < region->ndim; stride *= region->extent[a++])
    packed.extent[a] = region->extent[a], packed.stride[a] = stride;
  return packed;
}

bool hc_regions_alike(const hc_region *a, const hc_region *b) {
  return a->type == b->type && a->ndim == b->ndim &&
         !memcmp(a->extent, b->extent, a->ndim * sizeof *a->extent);
}

typedef struct {
  int64_t extent, to, from;
} loop;

/* Lists the axes that are not indexed, so that `to` is written in ascending order of address. */
static int sort_loops(hc_copy *copy, const hc_region *to, const hc_region *from, int naxes,
                      loop *loops) {
  int count = 0;
  for (int a = 0; a < naxes; a++) {
    loop next = {to->extent[a], to->stride[a], from->stride[a]};
    if (next.extent == 1) continue;
    if (next.to < 0) {
      copy->to.offset += (next.extent - 1) * next.to,
          copy->from.offset += (next.extent - 1) * next.from;
      next.to = -next.to, next.from = -next.from;
    }
    int at = count++;
    for (; at > 0 && loops[at - 1].to > next.to; at--) loops[at] = loops[at - 1];
    loops[at] = next;
  }
  return count;
}

static void add_loop(hc_copy *copy, loop next) {
  int a = copy->ndim++;
  copy->extent[a] = next.extent, copy->to.stride[a] = next.to, copy->from.stride[a] = next.from;
}

/* A loop that continues the row, or the loop before it, at both ends only makes that longer. */
static void merge_loops(hc_copy *copy, const loop *loops, int count) {
  int fixed = copy->ndim;
  for (const loop *next = loops; next < loops + count; next++) {
    int a = copy->ndim - 1;
    if (a < fixed && next->to == copy->row && next->from == copy->row) copy->row *= next->extent;
    else if (a >= fixed && next->to == copy->extent[a] * copy->to.stride[a] &&
             next->from == copy->extent[a] * copy->from.stride[a])
      copy->extent[a] *= next->extent;
    else add_loop(copy, *next);
  }
}

static void swap(int64_t *values, int a, int b) {
  int64_t kept = values[a];
  values[a] = values[b], values[b] = kept;
}

/* Where the ends are consecutive along different loops, strips of loop 0 use up each cache line of
 * the source while it is at hand. */
static void tile_transposition(hc_copy *copy) {
  int nearest = 0;
  for (int a = 1; a < copy->ndim; a++)
    if (llabs(copy->from.stride[a]) < llabs(copy->from.stride[nearest])) nearest = a;
  if (!nearest || copy->row >= HC_CACHE_LINE || llabs(copy->from.stride[nearest]) >= HC_CACHE_LINE)
    return;
  swap(copy->extent, 1, nearest), swap(copy->to.stride, 1, nearest),
      swap(copy->from.stride, 1, nearest);
  copy->strip = hc_min(copy->extent[0], hc_max(8, HC_CACHE_LINE / copy->row));
}

hc_copy hc_copy_between(const hc_region *to, const hc_region *from, bool negate) {
  hc_copy copy = {.negate = negate,
                  .row = hc_type_size(to->type),
                  .type = to->type,
                  .codec = to->codec ? to->codec : from->codec,
                  .to = {.slot = to->slot, .offset = to->offset},
                  .from = {.slot = from->slot, .offset = from->offset}};
  int64_t bytes = hc_region_bytes(to);
  bool indexed = bytes && !copy.codec && (to->index || from->index);
  if (to->codec) copy.to.slot = 0;
  if (from->codec) copy.from.slot = 0;
  if (!bytes) {
    add_loop(&copy, (loop){0});
  } else if (copy.codec) {
    copy.row = bytes;
  } else {
    int naxes = to->ndim - indexed;
    loop loops[HC_REGION_DIM];
    copy.to.index = to->index, copy.from.index = from->index;
    if (indexed) add_loop(&copy, (loop){to->extent[naxes], to->stride[naxes], from->stride[naxes]});
    merge_loops(&copy, loops, sort_loops(&copy, to, from, naxes, loops));
  }
  if (copy.ndim == 0) add_loop(&copy, (loop){.extent = 1});
  copy.strip = copy.extent[0];
  if (!indexed) tile_transposition(&copy);
  if (copy.ndim == 1) add_loop(&copy, (loop){.extent = 1});
  copy.kernel = hc_move_kernel(&copy);
  copy.simple = copy.ndim == 2 && copy.strip == copy.extent[0] && !negate && !copy.codec;
  return copy;
}

int64_t hc_copy_bytes(const hc_copy *copy) {
  int64_t bytes = copy->paired ? 2 * copy->row : copy->row;
  for (int a = 0; a < copy->ndim; a++) bytes *= copy->extent[a];
  return bytes;
}

bool hc_copy_is_span(const hc_copy *copy) {
  return copy->simple && hc_copy_bytes(copy) == copy->row && !copy->to.index && !copy->from.index;
}

static bool can_pair(const hc_copy *c) {
  return !c->paired && c->row <= HC_LONGEST_PAIRED_ROW && !c->codec && !c->to.index &&
         !c->from.index;
}

static bool ends_alike(const hc_copy_end *a, const hc_copy_end *b) {
  return a->slot == b->slot && !memcmp(a->stride, b->stride, sizeof a->stride);
}

static bool interleave(const hc_copy_end *a, const hc_copy_end *b) {
  return a->slot != HC_SLOT_PACKED && llabs(a->offset - b->offset) < llabs(a->stride[0]);
}

static bool are_twins(const hc_copy *a, const hc_copy *b) {
  return a->row == b->row && (interleave(&a->to, &b->to) || interleave(&a->from, &b->from)) &&
         can_pair(b) && a->type == b->type && a->negate == b->negate && a->ndim == b->ndim &&
         !memcmp(a->extent, b->extent, sizeof a->extent) && ends_alike(&a->to, &b->to) &&
         ends_alike(&a->from, &b->from);
}

int64_t hc_copies_pair(hc_copy *copies, int64_t count) {
  enum { WINDOW = 32 }; /* the copies of one patch and field stand together */
  int64_t kept = 0;
  for (hc_copy *a = copies; a < copies + count; a++) {
    if (!a->kernel) continue;
    for (hc_copy *b = a + 1; can_pair(a) && b - a <= WINDOW && b < copies + count; b++) {
      if (!b->kernel || !are_twins(a, b)) continue;
      a->to.twin = b->to.offset - a->to.offset, a->from.twin = b->from.offset - a->from.offset;
      a->paired = true, b->kernel = NULL;
    }
    copies[kept++] = *a;
  }
  return kept;
}

static void run_with_codec(const hc_copy *copy, char *to, const char *from) {
  if (copy->to.slot == HC_SLOT_PACKED) {
    copy->codec->pack(copy->codec, to + copy->to.offset);
    return;
  }
  char *packed = (char *)from + copy->from.offset; /* a plan's own buffer, if it is negated */
  if (copy->negate) hc_negate(copy->type, packed, hc_copy_bytes(copy) / hc_type_size(copy->type));
  copy->codec->unpack(copy->codec, packed);
}

static void run_in_strips(const hc_copy *copy, char *to, const char *from) {
  hc_copy strip = *copy;
  hc_plane p = hc_first_plane(copy);
  do
    for (int64_t i = 0; i < copy->extent[0]; i += copy->strip) {
      strip.extent[0] = hc_min(copy->strip, copy->extent[0] - i);
      copy->kernel(&strip, to + p.to + i * copy->to.stride[0], &copy->to,
                   from + p.from + i * copy->from.stride[0], &copy->from);
    }
  while (hc_next_plane(copy, &p));
}

void hc_copy_run_any(const hc_copy *copy, char *to, const char *from) {
  if (copy->codec) run_with_codec(copy, to, from);
  else if (copy->negate) hc_copy_run_negated(copy, to, from);
  else run_in_strips(copy, to, from);
}

void hc_region_pack(const hc_region *region, const void *base, void *packed) {
  hc_region to = hc_region_packed(region, 0);
  hc_copy copy = hc_copy_between(&to, region, false);
  if (copy.extent[0]) hc_copy_run(&copy, packed, base);
}

void hc_region_unpack(const hc_region *region, void *base, const void *packed) {
  hc_region from = hc_region_packed(region, 0);
  hc_copy copy = hc_copy_between(region, &from, false);
  if (copy.extent[0]) hc_copy_run(&copy, base, packed);
}

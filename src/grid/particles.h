/* The inside of a set of particles. */
#pragma once

#include "base/machine.h"
#include "exchange/outbox.h"
#include "geometry/decomposition.h"
#include "grid/grid.h"

#include <halocline/particles.h>

#include <math.h>
#include <string.h>

/* What a particle is made of. It travels as a record: position, payload and, if there are several,
 * block. Loops take this by value, so that it stays in registers while they write. */
typedef struct {
  int ndim;
  bool has_blocks;
  int64_t payload_bytes, record_bytes;
} hc_shape;

/* Arrays of particles. They grow in two steps, so that a failure changes nothing and views stay
 * valid while an exchange is in flight. */
typedef struct {
  hc_particle_view view;
  int64_t capacity;
  bool borrowed;
  void *larger; /* memory that hc_store_prepare has set aside */
  int64_t larger_capacity;
} hc_store;

/* A box of positions in one block. */
typedef struct {
  int block;
  double lo[HC_MAX_DIM], hi[HC_MAX_DIM];
} hc_zone;

/* Particles in `from` have images near a patch of `rank`, and are wanted if these lie in `to`. */
typedef struct {
  int patch, rank; /* the patch is the local one that holds `from` */
  hc_zone from, to;
  hc_transform map;
  bool crosses;
  bool may_repeat; /* the rank has other patches, which may want the same image */
} hc_window;

struct hc_particles {
  hc_delivery delivery;
  hc_refs refs;
  hc_grid *grid;
  uint64_t identity; /* the same on all ranks */
  hc_particles_spec spec;
  hc_shape shape;
  hc_store own, escaped, ghosts;

  bool busy;
  hc_outbox outbox;
  HC_LIST(int64_t) gaps; /* the indices of those that leave, ascending */
  hc_bytes escapees;     /* records */

  HC_LIST(hc_window) windows; /* in the order of their patches */
  int64_t *first_window;      /* of each local patch */
  hc_zone *interior;          /* of each local patch: no window reaches into it */
};

/* ---- Arrays and records ---- */

/* How far ahead of a loop its memory is fetched. */
enum { HC_PREFETCH_BYTES = 2048 };

HC_INLINE int64_t hc_position_bytes(hc_shape s) { return s.ndim * (int64_t)sizeof(double); }

HC_INLINE double *hc_position_of(hc_shape s, const hc_particle_view *view, int64_t i) {
  return (double *)((char *)view->position +
                    i * (view->stride ? view->stride : hc_position_bytes(s)));
}

/* Only for payloads that have bytes. */
HC_INLINE char *hc_payload_of(hc_shape s, const hc_particle_view *view, int64_t i) {
  return (char *)view->payload + i * (view->stride ? view->stride : s.payload_bytes);
}

HC_INLINE int32_t *hc_block_place(const hc_particle_view *view, int64_t i) {
  return view->stride ? (int32_t *)((char *)view->block + i * view->stride) : view->block + i;
}

HC_INLINE int hc_block_of(hc_shape s, const hc_particle_view *view, int64_t i) {
  return s.has_blocks ? *hc_block_place(view, i) : 0;
}

/* For the few words of a particle, a call of memcpy costs more than the copy. */
HC_INLINE void hc_copy_small(void *to, const void *from, int64_t bytes) {
  if (bytes < 16 || bytes > 64) {
    memcpy(to, from, bytes);
    return;
  }
  memcpy(to, from, 16);
  if (bytes > 32) {
    memcpy((char *)to + 16, (const char *)from + 16, 16);
    memcpy((char *)to + bytes - 32, (const char *)from + bytes - 32, 16);
  }
  memcpy((char *)to + bytes - 16, (const char *)from + bytes - 16, 16);
}

HC_INLINE void hc_particle_copy(hc_shape s, const hc_particle_view *to, int64_t i,
                                const hc_particle_view *from, int64_t j) {
  hc_copy_small(hc_position_of(s, to, i), hc_position_of(s, from, j), hc_position_bytes(s));
  if (s.payload_bytes)
    hc_copy_small(hc_payload_of(s, to, i), hc_payload_of(s, from, j), s.payload_bytes);
  if (s.has_blocks) *hc_block_place(to, i) = *hc_block_place(from, j);
}

/* Records are arrays of structs. */
HC_INLINE hc_particle_view hc_records_view(hc_shape s, char *records, int64_t count) {
  if (!count) return (hc_particle_view){0};
  return (hc_particle_view){.count = count,
                            .position = (double *)records,
                            .payload = records + hc_position_bytes(s),
                            .block = (int32_t *)(records + s.record_bytes) - 1,
                            .stride = s.record_bytes};
}

HC_INLINE int64_t hc_cell_of(double x) {
  int64_t truncated = (int64_t)x;
  return truncated - (x < (double)truncated);
}

/* The image lies in the image of x's cell, whatever the rounding and the reflections. */
HC_INLINE void hc_map_position(int ndim, const hc_transform *map, const double *x, double *image) {
  for (int a = 0; a < ndim; a++) {
    int sign = map->sign[a];
    double y = (double)(map->offset[a] + (sign < 0)) + sign * x[a];
    if (y == (double)(int64_t)y && (int64_t)y > sign * hc_cell_of(x[a]) + map->offset[a])
      y = nextafter(y, -INFINITY);
    image[map->axis[a]] = y;
  }
}

/* Appends the record of particle i, as seen through a map (or NULL) from a block. */
HC_INLINE hc_status hc_particle_pack(const hc_particles *p, hc_shape s,
                                     const hc_particle_view *view, int64_t i,
                                     const hc_transform *map, int block, hc_bytes *records) {
  char *room = hc_bytes_extend(records, s.record_bytes);
  if (!room) return HC_ERR_MEMORY;
  __builtin_prefetch(room + HC_PREFETCH_BYTES);
  hc_particle_view record = hc_records_view(s, room, 1);
  hc_particle_copy(s, &record, 0, view, i);
  if (!map) return HC_OK;
  hc_map_position(s.ndim, map, hc_position_of(s, view, i), record.position);
  if (s.has_blocks) *record.block = block;
  if (p->spec.turn) p->spec.turn(record.payload, map, p->spec.context);
  return HC_OK;
}

/* Sees to it that hc_store_grow will make room for `count`. */
hc_status hc_store_prepare(const hc_particles *p, hc_store *store, int64_t count);
void hc_store_grow(const hc_particles *p, hc_store *store);
void hc_store_append(const hc_particles *p, hc_store *store, const hc_particle_view *from,
                     int64_t first);

/* ---- Exchanges ---- */

typedef struct {
  const char *call;
  hc_status (*sort)(hc_particles *); /* fills the outbox */
  hc_status (*accept)(hc_delivery *);
  void (*finish)(hc_delivery *, hc_status); /* ends with hc_particles_settle */
} hc_particles_exchange;

hc_status hc_particles_start(hc_particles *p, const hc_particles_exchange *how,
                             const hc_opts *opts);
void hc_particles_settle(hc_particles *p);
int64_t hc_particles_arriving(const hc_particles *p);
hc_particle_view hc_particles_parcel(const hc_particles *p, int64_t index);

/* Local: finds the windows of the spec's cutoff. */
hc_status hc_particles_find_windows(hc_particles *p);

/* ---- Places ---- */

hc_zone hc_zone_of_box(int ndim, int block, const hc_box *box);

static inline bool hc_zone_holds(int ndim, const hc_zone *zone, int block, const double *x) {
  bool inside = block == zone->block;
  for (int a = 0; a < ndim; a++) inside &= (x[a] >= zone->lo[a]) & (x[a] < zone->hi[a]);
  return inside;
}

enum { HC_SCAN_CHUNK = 1024 };

/* Lists those of this rank's particles from `first` on, HC_SCAN_CHUNK at most, that are not in the
 * zone, and returns their number. */
int hc_particles_scan(const hc_particles *p, int64_t first, const hc_zone *zone,
                      int64_t outside[HC_SCAN_CHUNK]);

/* The cell of this rank's particle i. Fails if it has none. */
hc_status hc_particles_cell(const hc_particles *p, int64_t i, int64_t *cell);

/* The way to a cell that may lie outside its block. */
typedef struct {
  int block;        /* in which it ends */
  hc_transform map; /* to that block */
  bool arrives;     /* or else it ends at a wall */
  int64_t ncrossings;
  const hc_join *join; /* the last that it crossed */
} hc_way;

hc_way hc_way_to_cell(const hc_topo *topo, int block, const int64_t *cell);

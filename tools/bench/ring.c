#include "ring.h"

#include "base/integers.h"

#include <string.h>

enum { DIRECTIONS = 26 };

hc_grid *ring_grid(const bench *b, ring_shape shape) {
  hc_block box = {.cells = {shape.n, shape.n, shape.n}, .periodic = {true, true, true}};
  hc_decomp_spec cuts = {.nranks = b->size, .cuts = {1, 1, 1}};
  box.cells[shape.split] *= cuts.cuts[shape.split] = b->size;
  hc_topo *topo;
  hc_decomp *decomp;
  hc_grid *grid;
  HC_CHECK(hc_topo_new(&(hc_topo_spec){.ndim = 3, .nblocks = 1, .blocks = &box}, &topo));
  HC_CHECK(hc_decomp_new(topo, &cuts, &decomp));
  HC_CHECK(hc_grid_new(b->comm, decomp, &grid));
  hc_decomp_release(decomp);
  hc_topo_release(topo);
  return grid;
}

/* Where a box of doubles lies, in the array or in a message. */
typedef struct {
  int64_t offset, row, plane;
} place;

/* The cells that go in one direction, and the ghosts that they become. */
typedef struct {
  int64_t size[3]; /* in doubles */
  place cells, ghosts, packed;
  int to, from;
  MPI_Datatype cells_type, ghosts_type;
} piece;

struct ring_mpi {
  int rank, channels, count; /* messages each way, and the doubles in each */
  piece pieces[DIRECTIONS];
  double *outbox, *inbox;
};

/* A row is moved as pieces of a size that the compiler knows, of which the last may overlap. */
static inline __attribute__((always_inline)) void move_rows(double *restrict to, place t,
                                                            const double *restrict from, place f,
                                                            const int64_t *size, int64_t length,
                                                            int64_t step) {
  int64_t rows = size[1], planes = size[2];
  for (int64_t k = 0; k < planes; k++) {
    double *out = to + t.offset + k * t.plane;
    const double *in = from + f.offset + k * f.plane;
    for (int64_t j = 0; j < rows; j++, out += t.row, in += f.row) {
      for (int64_t i = 0; i < length - step; i += step) memcpy(out + i, in + i, step * sizeof *in);
      memcpy(out + length - step, in + length - step, step * sizeof *in);
    }
  }
}

BENCH_TUNED static void move(double *to, place t, const double *from, place f,
                             const int64_t *size) {
  int64_t length = size[0];
  switch (length) {
  case 1: move_rows(to, t, from, f, size, 1, 1); break;
  case 2: move_rows(to, t, from, f, size, 2, 2); break;
  case 3: move_rows(to, t, from, f, size, 3, 3); break;
  default:
    if (length <= 64) move_rows(to, t, from, f, size, length, 4);
    else move_rows(to, t, from, f, size, length, length);
  }
}

static place locate(ring_shape shape, const int *start, const int *size, MPI_Datatype *type) {
  int width = shape.n + 2 * shape.ghost, ncomp = shape.ncomp;
  MPI_Type_create_subarray(
      3, (int[]){width * ncomp, width, width}, (int[]){size[0] * ncomp, size[1], size[2]},
      (int[]){start[0] * ncomp, start[1], start[2]}, MPI_ORDER_FORTRAN, MPI_DOUBLE, type);
  MPI_Type_commit(type);
  int64_t row = (int64_t)width * ncomp, plane = row * width;
  return (place){start[0] * ncomp + start[1] * row + start[2] * plane, row, plane};
}

static piece make_piece(const bench *b, ring_shape shape, const int *heading) {
  int size[3], cells[3], ghosts[3], shift = heading[shape.split];
  for (int a = 0; a < 3; a++) {
    size[a] = heading[a] ? shape.ghost : shape.n;
    cells[a] = heading[a] > 0 ? shape.n : shape.ghost;
    ghosts[a] = cells[a] - heading[a] * shape.n;
  }
  piece p = {.size = {size[0] * shape.ncomp, size[1], size[2]},
             .to = (b->rank + shift + b->size) % b->size,
             .from = (b->rank - shift + b->size) % b->size};
  p.cells = locate(shape, cells, size, &p.cells_type);
  p.ghosts = locate(shape, ghosts, size, &p.ghosts_type);
  return p;
}

ring_mpi *ring_mpi_new(const bench *b, ring_shape shape) {
  ring_mpi *ring = bench_alloc(1, sizeof *ring);
  ring->rank = b->rank;
  piece *p = ring->pieces;
  int64_t packed = 0;
  for (int code = 0; code < 27; code++) {
    int heading[3];
    heading[shape.split] = code / 9 - 1;
    heading[(shape.split + 1) % 3] = code % 3 - 1;
    heading[(shape.split + 2) % 3] = code / 3 % 3 - 1;
    if (!heading[0] && !heading[1] && !heading[2]) continue;
    *p = make_piece(b, shape, heading);
    p->packed = (place){packed, p->size[0], p->size[0] * p->size[1]};
    if (p->to != b->rank) packed += p->packed.plane * p->size[2];
    p++;
  }
  /* The buffers hold what goes down the ring and then what goes up: on two ranks, one message. */
  ring->channels = b->size == 2 ? 1 : 2;
  ring->count = (int)(packed / ring->channels);
  ring->outbox = bench_alloc(packed, sizeof(double));
  ring->inbox = bench_alloc(packed, sizeof(double));
  return ring;
}

void ring_mpi_free(ring_mpi *ring) {
  for (piece *p = ring->pieces; p < ring->pieces + DIRECTIONS; p++) {
    MPI_Type_free(&p->cells_type);
    MPI_Type_free(&p->ghosts_type);
  }
  free(ring->outbox);
  free(ring->inbox);
  free(ring);
}

void ring_exchange_packed(ring_mpi *ring, double *u) {
  const piece *first = ring->pieces, *end = first + DIRECTIONS;
  const piece *ways[] = {first, end - 1};
  int channels = ring->channels > 1 ? 2 : 1, count = ring->count;
  MPI_Request requests[4];
  for (int c = 0; c < channels; c++)
    MPI_Irecv(ring->inbox + c * count, count, MPI_DOUBLE, ways[c]->from, c, MPI_COMM_WORLD,
              &requests[c]);
  for (const piece *p = first; p < end; p++)
    if (p->to != ring->rank) move(ring->outbox, p->packed, u, p->cells, p->size);
  for (int c = 0; c < channels; c++)
    MPI_Isend(ring->outbox + c * count, count, MPI_DOUBLE, ways[c]->to, c, MPI_COMM_WORLD,
              &requests[channels + c]);
  for (const piece *p = first; p < end; p++)
    if (p->to == ring->rank) move(u, p->ghosts, u, p->cells, p->size);
  MPI_Status statuses[4];
  MPI_Waitall(2 * channels, requests, statuses);
  for (const piece *p = first; p < end; p++)
    if (p->to != ring->rank) move(u, p->ghosts, ring->inbox, p->packed, p->size);
}

void ring_exchange_datatypes(const ring_mpi *ring, double *u) {
  MPI_Request receives[DIRECTIONS], sends[DIRECTIONS];
  MPI_Status statuses[DIRECTIONS];
  const piece *p = ring->pieces;
  for (int i = 0; i < DIRECTIONS; i++)
    MPI_Irecv(u, 1, p[i].ghosts_type, p[i].from, i, MPI_COMM_WORLD, &receives[i]);
  for (int i = 0; i < DIRECTIONS; i++)
    MPI_Isend(u, 1, p[i].cells_type, p[i].to, i, MPI_COMM_WORLD, &sends[i]);
  MPI_Waitall(DIRECTIONS, receives, statuses);
  MPI_Waitall(DIRECTIONS, sends, statuses);
}

/* ---- Arrays ---- */

ring_array ring_array_new(const bench *b, hc_grid *grid, ring_shape shape, bool library) {
  int64_t width = shape.n + 2 * shape.ghost;
  ring_array array = {b, shape};
  hc_field_spec spec = {.ncomp = shape.ncomp, .ghost = shape.ghost};
  if (!library) array.allocated = bench_alloc(width * width * width * shape.ncomp, sizeof(double));
  spec.views = library ? NULL : &(hc_view){array.allocated};
  HC_CHECK(hc_field_new(grid, &spec, &array.field));
  array.u = hc_field_view(array.field, 0).data;
  return array;
}

void ring_array_free(ring_array *array) {
  hc_field_release(array->field);
  free(array->allocated);
}

/* The index in the whole box of the cell that index i of the array stands for. */
static int64_t wrapped(const ring_array *array, int axis, int i) {
  bool cut = axis == array->shape.split;
  int n = array->shape.n, period = cut ? n * array->b->size : n;
  int index = i - array->shape.ghost + (cut ? n * array->b->rank : 0);
  return index < 0 ? index + period : index < period ? index : index - period;
}

/* Writes the values that the array starts with, or compares it with those that it should have. */
static bool visit(ring_array *array, bool write) {
  ring_shape s = array->shape;
  int width = s.n + 2 * s.ghost;
  int64_t longest = (int64_t)s.n * array->b->size;
  double *u = array->u;
  bool right = true;
  for (int k = 0; k < width; k++)
    for (int j = 0; j < width; j++) {
      int64_t row = (wrapped(array, 2, k) * longest + wrapped(array, 1, j)) * longest;
      bool inner_row = hc_min(j, k) >= s.ghost && hc_max(j, k) < s.ghost + s.n;
      for (int i = 0; i < width; i++) {
        double value = (double)((row + wrapped(array, 0, i)) * s.ncomp) + array->steps;
        bool cell = inner_row && i >= s.ghost && i < s.ghost + s.n;
        for (int c = 0; c < s.ncomp; c++, u++)
          if (write) *u = cell ? value + c : -1;
          else right &= *u == value + c;
      }
    }
  return right;
}

void ring_reset(void *array) {
  ((ring_array *)array)->steps = 0;
  visit(array, true);
}

bool ring_check(void *array) { return visit(array, false); }

BENCH_TUNED static void add_one(double *u, int64_t count) {
  for (int64_t i = 0; i < count; i++) u[i] += 1;
}

void ring_step(void *state) {
  ring_array *array = state;
  ring_shape s = array->shape;
  int width = s.n + 2 * s.ghost, length = width * s.ncomp, margin = s.ghost * s.ncomp;
  for (int k = 0; k < width; k++)
    for (int j = 0; j < width; j++) {
      double *row = array->u + ((int64_t)k * width + j) * length;
      bool inner_row = hc_min(j, k) >= s.ghost && hc_max(j, k) < s.ghost + s.n;
      const volatile double *read = row;
      for (int i = 0; i < (inner_row ? margin : length); i += 8)
        (void)read[i], (void)read[length - 1 - i];
      if (inner_row) add_one(row + margin, length - 2 * margin);
    }
  array->steps++;
}

#include "plain.h"

#include "geometry/box.h"
#include "geometry/feeds.h"
#include "loops.h"

typedef HC_LIST(nest) nests;

typedef struct {
  int peer, field;
  int64_t bytes;
  char *buffer;
  nests boxes;
  /* What MPI is given: the buffer, or the box itself. */
  void *data;
  int count;
  MPI_Datatype type;
} message;

typedef HC_LIST(message) messages;

struct plain {
  plain_style style;
  messages sends, receives;
  nests locals;
  MPI_Request *requests; /* the receives, then the sends */
};

/* ---- Setting up ---- */

static int local_index(const arrays *set, int patch) {
  const hc_decomp *decomp = hc_grid_decomp(set->grid);
  const int *patches;
  int i = 0;
  hc_decomp_rank_patches(decomp, hc_decomp_patch(decomp, patch).rank, &patches);
  while (patches[i] != patch) i++;
  return i;
}

/* One end of a box: its first element, and the bytes to the next along the ghosts' axes. */
typedef struct {
  char *first;
  int64_t step[HC_MAX_DIM], comp_step;
} place;

static place locate(const arrays *set, int f, int patch, const hc_box *box,
                    const hc_transform *map) {
  hc_view view = hc_field_view(set->fields[f], local_index(set, patch));
  int64_t size = hc_type_size(set->shape.type), corner[HC_MAX_DIM];
  place p = {view.data, .comp_step = view.comp_stride * size};
  hc_transform_point(set->ndim, map, box->lo, corner);
  for (int a = 0; a < set->ndim; a++) {
    p.first += (corner[a] - view.box.lo[a]) * view.stride[a] * size;
    p.step[a] = map->sign[a] * view.stride[map->axis[a]] * size;
  }
  return p;
}

/* An end that is NULL is packed, and has no address yet. */
static nest nest_between(const arrays *set, const hc_box *box, const place *to, const place *from,
                         int64_t *bytes) {
  nest n = {to ? to->first : NULL, from ? from->first : NULL, hc_type_size(set->shape.type)};
  *bytes = n.row;
  for (int i = 0; i <= set->ndim; i++) {
    int a = layout_axis(set->shape.layout, set->ndim, i);
    struct loop loop = {a == COMPONENTS ? set->shape.ncomp : hc_box_extent(box, a), *bytes, *bytes};
    if (to) loop.to_step = a == COMPONENTS ? to->comp_step : to->step[a];
    if (from) loop.from_step = a == COMPONENTS ? from->comp_step : from->step[a];
    nest_add(&n, loop);
    *bytes *= loop.count;
  }
  return n;
}

static message *message_for(messages *list, plain_style style, int peer, int field) {
  for (int64_t i = 0; style <= PER_FIELD && i < list->count; i++)
    if (list->items[i].peer == peer && (style == PER_PEER || list->items[i].field == field))
      return &list->items[i];
  HC_CHECK(HC_PUSH(list, (message){peer, field}));
  return &list->items[list->count - 1];
}

static void add_to(message *m, const arrays *set, const hc_box *box, const place *to,
                   const place *from) {
  int64_t bytes;
  nest n = nest_between(set, box, to, from, &bytes);
  HC_CHECK(HC_PUSH(&m->boxes, n));
  m->bytes += bytes;
}

static void add_feed(plain *halo, const arrays *set, int f, const hc_feed *feed) {
  const hc_decomp *decomp = hc_grid_decomp(set->grid);
  const hc_transform identity = hc_transform_identity();
  int rank = hc_comm_rank(hc_grid_comm(set->grid));
  int reader = hc_decomp_patch(decomp, feed->to).rank;
  int owner = hc_decomp_patch(decomp, feed->from).rank;
  place to = reader == rank ? locate(set, f, feed->to, &feed->box, &identity) : (place){0};
  place from = owner == rank ? locate(set, f, feed->from, &feed->box, &feed->map) : (place){0};
  if (reader == owner && halo->style != ALL_BOXES) {
    HC_CHECK(HC_PUSH(&halo->locals, nest_between(set, &feed->box, &to, &from, &(int64_t){0})));
    return;
  }
  if (reader == rank)
    add_to(message_for(&halo->receives, halo->style, owner, f), set, &feed->box, &to, NULL);
  if (owner == rank)
    add_to(message_for(&halo->sends, halo->style, reader, f), set, &feed->box, NULL, &from);
}

/* In the order of the ghosts in memory, so that opposite faces across a row follow each other and
 * the second finds the first one's lines in the cache. */
static int compare_feeds(const void *left, const void *right, void *context) {
  const hc_feed *x = left, *y = right;
  const arrays *set = context;
  if (x->to != y->to) return hc_compare(x->to, y->to);
  for (int i = set->ndim; i >= 0; i--) {
    int a = layout_axis(set->shape.layout, set->ndim, i);
    if (a != COMPONENTS && x->box.lo[a] != y->box.lo[a])
      return hc_compare(x->box.lo[a], y->box.lo[a]);
  }
  return 0;
}

static void add_field(plain *halo, const arrays *set, int f) {
  hc_field_spec spec = hc_field_describe(set->fields[f]);
  hc_stencil stencil = {.faces_only = set->shape.faces_only};
  for (int a = 0; a < set->ndim; a++)
    stencil.lo[a] = stencil.hi[a] = set->shape.ghost, stencil.nodal[a] = spec.nodal[a];
  hc_feeds feeds = {0};
  int rank = hc_comm_rank(hc_grid_comm(set->grid));
  HC_CHECK(hc_feeds_of_rank(hc_grid_decomp(set->grid), &stencil, rank, &feeds));
  if (feeds.count) qsort_r(feeds.items, feeds.count, sizeof(hc_feed), compare_feeds, (void *)set);
  for (int64_t i = 0; i < feeds.count; i++) add_feed(halo, set, f, &feeds.items[i]);
  free(feeds.items);
}

static void give_buffer(message *m) {
  char *at = m->data = m->buffer = bench_alloc(m->bytes, 1);
  m->count = (int)m->bytes, m->type = MPI_BYTE;
  for (nest *n = m->boxes.items; n < m->boxes.items + m->boxes.count; n++) {
    int64_t bytes = n->row;
    for (int i = 0; i < n->depth; i++) bytes *= n->loops[i].count;
    *(n->to ? &n->from : &n->to) = at;
    at += bytes;
  }
}

static void give_datatype(message *m) {
  const nest *n = m->boxes.items;
  m->data = n->to ? n->to : n->from, m->count = 1, m->boxes.count = 0;
  MPI_Type_contiguous((int)n->row, MPI_BYTE, &m->type);
  for (const struct loop *loop = n->loops; loop < n->loops + n->depth; loop++) {
    MPI_Datatype inner = m->type;
    MPI_Type_create_hvector((int)loop->count, 1, n->to ? loop->to_step : loop->from_step, inner,
                            &m->type);
    MPI_Type_free(&inner);
  }
  MPI_Type_commit(&m->type);
}

plain *plain_new(const arrays *set, plain_style style) {
  plain *halo = bench_alloc(1, sizeof *halo);
  halo->style = style;
  for (int f = 0; f < set->shape.nfields; f++) add_field(halo, set, f);
  void (*give)(message *) = style == DATATYPES ? give_datatype : give_buffer;
  for (int64_t i = 0; i < halo->sends.count; i++) give(&halo->sends.items[i]);
  for (int64_t i = 0; i < halo->receives.count; i++) give(&halo->receives.items[i]);
  halo->requests = bench_alloc(halo->sends.count + halo->receives.count, sizeof(MPI_Request));
  return halo;
}

static void free_messages(messages *list) {
  for (int64_t i = 0; i < list->count; i++) {
    message *m = &list->items[i];
    if (!m->buffer) MPI_Type_free(&m->type);
    free(m->buffer), free(m->boxes.items);
  }
  free(list->items);
}

void plain_free(plain *halo) {
  if (!halo) return;
  free_messages(&halo->sends), free_messages(&halo->receives);
  free(halo->locals.items), free(halo->requests), free(halo);
}

/* ---- Running ---- */

typedef enum { COPY, TAKE_GHOSTS, ADD_GHOSTS, ADD_MESSAGE } action;

static void move(const nests *list, action what) {
  for (int64_t i = 0; i < list->count; i++)
    if (what == COPY) nest_copy(&list->items[i]);
    else nest_fold(&list->items[i], what == TAKE_GHOSTS, what != ADD_MESSAGE);
}

/* Messages between two ranks are posted in the same order on both, so one tag does. */
static void start(plain *halo, const messages *out, const messages *in, bool forward) {
  MPI_Request *request = halo->requests;
  for (int64_t i = 0; i < in->count; i++) {
    const message *m = &in->items[i];
    MPI_Irecv(m->data, m->count, m->type, m->peer, 0, MPI_COMM_WORLD, request++);
  }
  for (int64_t i = 0; i < out->count; i++) {
    const message *m = &out->items[i];
    move(&m->boxes, forward ? COPY : TAKE_GHOSTS);
    MPI_Isend(m->data, m->count, m->type, m->peer, 0, MPI_COMM_WORLD, request++);
  }
  move(&halo->locals, forward ? COPY : ADD_GHOSTS);
}

static void finish(plain *halo, const messages *in, bool forward) {
  for (int64_t i = 0; i < halo->sends.count + halo->receives.count; i++)
    MPI_Wait(&halo->requests[i], MPI_STATUS_IGNORE);
  for (int64_t i = 0; i < in->count; i++) move(&in->items[i].boxes, forward ? COPY : ADD_MESSAGE);
}

void plain_start(plain *halo) { start(halo, &halo->sends, &halo->receives, true); }

void plain_finish(plain *halo) { finish(halo, &halo->receives, true); }

void plain_reverse_sum(plain *halo) {
  start(halo, &halo->receives, &halo->sends, false);
  finish(halo, &halo->sends, false);
}

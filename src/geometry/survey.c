/* The questions that a survey can ask, and the cuts that they make. */
#include "geometry/survey.h"

void hc_survey_free(hc_survey *s) {
  free(s->aside.items);
  free(s->walks.items);
  free(s->copies.items);
  free(s->claims.items);
}

static void refuse(hc_survey *s, int limit, const char *unit) {
  if (!hc_survey_ok(s)) return;
  s->status = hc_fail(HC_ERR_UNSUPPORTED,
                      "the ghosts of a patch of %s take more than the limit of %d %s; they are too "
                      "wide for its block and neighbours, or span too many axes",
                      hc_block_text(s->topo, s->block).text, limit, unit);
}

bool hc_survey_spend(hc_survey *s, int64_t steps) {
  int limit = HC_MAX_STEPS << hc_max(s->ndim - 4, 0);
  s->steps += steps;
  if (s->steps > limit) refuse(s, limit, "steps to work out");
  return hc_survey_allows(s, s->aside.count);
}

bool hc_survey_allows(hc_survey *s, int64_t boxes) {
  if (boxes > HC_MAX_BOXES) refuse(s, HC_MAX_BOXES, "boxes");
  return hc_survey_ok(s);
}

/* Fixes the line at one end of the box's own block, whose indices run to `last`. */
static void pin(const hc_survey *s, hc_line *line, int64_t last) {
  if (s->box.lo[line->axis] >= 0) line->offset += line->sign * last;
  line->sign = 0;
}

hc_trace hc_trace_points(const hc_survey *s, const hc_place *place, unsigned unwalked) {
  hc_trace trace = {0};
  for (int a = 0; a < s->ndim; a++) {
    int b = place->map.axis[a], sign = place->map.sign[a], nodal = (int)(s->nodal >> a & 1);
    /* Node i is the low end of cell i, so a reflection makes it the high end of that cell's image.
     */
    trace.along[b] = (hc_line){a, sign, place->map.offset[a] + (nodal && sign < 0)};
    trace.nodal |= (unsigned)nodal << b;
    if (unwalked >> a & 1) pin(s, &trace.along[b], s->topo->blocks[s->block].cells[a] - 1 + nodal);
  }
  return trace;
}

hc_trace hc_trace_cells(const hc_survey *s, const hc_place *place, unsigned unwalked) {
  hc_trace trace = {0};
  for (int a = 0; a < s->ndim; a++) {
    hc_line *line = &trace.along[place->map.axis[a]];
    *line = (hc_line){a, place->map.sign[a], place->map.offset[a]};
    if (unwalked >> a & 1) pin(s, line, s->topo->blocks[s->block].cells[a] - 1);
    else if (place->below >> a & 1) line->offset -= line->sign;
  }
  return trace;
}

typedef struct {
  int64_t least, most;
} span;

static span span_of(const hc_survey *s, const hc_line *line) {
  int64_t first = hc_line_first(s, line);
  int64_t last = line->sign * (s->box.hi[line->axis] - 1) + line->offset;
  return (span){hc_min(first, last), hc_max(first, last)};
}

hc_box hc_trace_box(const hc_survey *s, const hc_trace *trace) {
  hc_box image = {0};
  for (int b = 0; b < s->ndim; b++) {
    span indices = span_of(s, &trace->along[b]);
    image.lo[b] = indices.least;
    image.hi[b] = indices.most + 1;
  }
  return image;
}

static void cut(hc_survey *s, int axis, int64_t at) {
  if (at <= s->box.lo[axis] || at >= s->box.hi[axis]) return;
  hc_box rest = s->box;
  s->box.hi[axis] = rest.lo[axis] = at;
  HC_SURVEY_PUSH(s, &s->aside, rest);
}

bool hc_survey_below(hc_survey *s, const hc_line *line, int64_t bound) {
  if (line->sign > 0) cut(s, line->axis, bound - line->offset);
  if (line->sign < 0) cut(s, line->axis, line->offset - bound + 1);
  return hc_line_first(s, line) < bound;
}

bool hc_survey_faces(hc_survey *s, const hc_trace *trace, const hc_face *face) {
  unsigned across = ((1U << s->ndim) - 1) & ~(1U << face->axis), missed = 0;
  hc_box range = face->range;
  for (int b = 0; b < s->ndim; b++) {
    if (!(across >> b & 1)) continue;
    range.hi[b] += trace->nodal >> b & 1;
    span indices = span_of(s, &trace->along[b]);
    if (indices.most < range.lo[b] || indices.least >= range.hi[b]) return false;
    int64_t first = hc_line_first(s, &trace->along[b]);
    if (first < range.lo[b] || first >= range.hi[b]) missed = 1U << b;
  }
  /* Staying in the range takes a cut along every axis, but staying out of it along only one. */
  if (missed) across = missed;
  for (int b = 0; b < s->ndim; b++)
    if (across >> b & 1 && !hc_survey_below(s, &trace->along[b], range.lo[b]))
      hc_survey_below(s, &trace->along[b], range.hi[b]);
  return !missed;
}

/* Lines that cross, as at the middle of a fold or on a diagonal, are halved until they do not. */
static int compare_lines(hc_survey *s, const hc_line *x, const hc_line *y) {
  if (x->axis == y->axis && x->sign == y->sign) return hc_compare(x->offset, y->offset);
  for (;;) {
    span p = span_of(s, x), q = span_of(s, y);
    if (p.most < q.least) return -1;
    if (q.most < p.least) return 1;
    if (p.least == p.most && q.least == q.most) return 0;
    int axis = p.most - p.least > q.most - q.least ? x->axis : y->axis;
    cut(s, axis, s->box.lo[axis] + hc_box_extent(&s->box, axis) / 2);
  }
}

int hc_survey_compare(hc_survey *s, const hc_place *x, const hc_place *y, unsigned unwalked) {
  if (x->block != y->block) return hc_compare(x->block, y->block);
  s->steps++;
  hc_trace p = hc_trace_points(s, x, unwalked), q = hc_trace_points(s, y, unwalked);
  for (int b = 0; b < s->ndim; b++) {
    int order = compare_lines(s, &p.along[b], &q.along[b]);
    if (order) return order;
  }
  return hc_compare(p.nodal, q.nodal);
}

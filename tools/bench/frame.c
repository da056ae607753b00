/* Times the rows, and reports them. */
#include "frame.h"

#include "base/integers.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define ENTRY(name) extern const bench_group name##_group;
ENTRIES
#undef ENTRY

#define ENTRY(name) {#name, &name##_group},
static const struct {
  const char *name;
  const bench_group *group;
} groups[] = {ENTRIES};

enum { NGROUPS = sizeof groups / sizeof *groups, ROUNDS = 5, MOST_SAMPLES = 200, WARM_UP = 3 };

static const double seconds_a_turn = 0.02;

typedef struct bench_progress {
  const bench_options *options;
  int group, rows_done;
  char row[128];  /* "GROUP/ROW" */
  json_t *rows;   /* the results of the current group */
  json_t *report; /* those of the groups before it */
} bench_progress;

void *bench_alloc(int64_t count, size_t size) {
  size_t bytes = hc_round_up(hc_max(count * (int64_t)size, 1), 64);
  void *memory = aligned_alloc(64, bytes);
  if (!memory) HC_CHECK(hc_fail(HC_ERR_MEMORY, "no memory for %zu bytes", bytes));
  return memset(memory, 0, bytes);
}

static bool is_wanted(char *const *only, const char *row) {
  for (char *const *text = only; text && *text; text++)
    if (strstr(row, *text)) return true;
  return !only;
}

bool bench_begin(bench *b, const char *format, ...) {
  bench_progress *p = b->progress;
  int used = snprintf(p->row, sizeof p->row, "%s/", groups[p->group].name);
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(p->row + used, sizeof p->row - used, format, arguments);
  va_end(arguments);
  if (!is_wanted(p->options->only, p->row)) return false;
  if (b->rank == 0) fprintf(stderr, "[%d/%d] %s\n", p->group + 1, NGROUPS, p->row);
  return true;
}

/* ---- Timing ---- */

static void take_slowest(const bench *b, double *seconds, int count) {
  if (b->size > 1) MPI_Allreduce(MPI_IN_PLACE, seconds, count, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
}

/* One method's turn. Gives the seconds that a sample took with its preparation. */
static double take_turn(const bench *b, const bench_row *row, const bench_method *method, int count,
                        double *samples) {
  void *state = method->state ? method->state : row->state;
  int batch = row->batch ? row->batch : 1;
  double start = 0, before = 0;
  if (row->reset) row->reset(state);
  for (int i = -1; i < count; i++) { /* the first brings the caches back */
    before = hc_comm_time(b->comm);
    if (row->prepare) row->prepare(state);
    if (row->finish) row->finish(state);
    if (b->size > 1) MPI_Barrier(MPI_COMM_WORLD);
    start = hc_comm_time(b->comm);
    for (int k = 0; k < batch; k++) method->run(state);
    if (row->finish) row->finish(state);
    if (i >= 0) samples[i] = (hc_comm_time(b->comm) - start) / batch;
  }
  double last = hc_comm_time(b->comm) - before;
  if (!row->check(state))
    HC_CHECK(hc_fail(HC_ERR_MISMATCH, "%s: \"%s\" gave wrong values on rank %d", b->progress->row,
                     method->name, b->rank));
  take_slowest(b, &last, 1);
  return last;
}

static int ascending(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void measure(const bench *b, const bench_row *row, int nmethods, double *seconds) {
  int rounds = b->quick ? 1 : ROUNDS, counts[BENCH_METHODS];
  double(*samples)[ROUNDS * MOST_SAMPLES] = bench_alloc(nmethods, sizeof *samples);
  for (int m = 0; m < nmethods; m++) {
    double each = take_turn(b, row, &row->methods[m], b->quick ? 0 : WARM_UP, samples[m]);
    counts[m] = b->quick ? 1 : (int)fmin(MOST_SAMPLES, fmax(3, seconds_a_turn / each));
  }
  for (int round = 0; round < rounds; round++)
    for (int m = 0; m < nmethods; m++)
      take_turn(b, row, &row->methods[m], counts[m], samples[m] + round * counts[m]);
  for (int m = 0; m < nmethods; m++) {
    int count = rounds * counts[m];
    take_slowest(b, samples[m], count);
    qsort(samples[m], count, sizeof(double), ascending);
    seconds[m] = fmax(samples[m][count / 2], 1e-9);
  }
  free(samples);
}

void bench_time(bench *b, const bench_row *row) {
  int nmethods = 0, baseline = -1;
  double seconds[BENCH_METHODS];
  while (nmethods < BENCH_METHODS && row->methods[nmethods].run) nmethods++;
  measure(b, row, nmethods, seconds);
  for (int m = 0; m < nmethods; m++)
    if (row->methods[m].baseline && (baseline < 0 || seconds[m] < seconds[baseline])) baseline = m;

  json_t *times = json_object(), *gains = json_object();
  for (int m = 0; m < nmethods; m++) {
    const bench_method *method = &row->methods[m];
    json_object_set_new(times, method->name, json_real(1e6 * seconds[m]));
    if (baseline >= 0 && !method->baseline && !method->aside)
      json_object_set_new(gains, method->name, json_real(seconds[baseline] / seconds[m]));
  }
  json_array_append_new(b->progress->rows,
                        json_pack("{ss ss? so so}", "name", strchr(b->progress->row, '/') + 1,
                                  "baseline", baseline < 0 ? NULL : row->methods[baseline].name,
                                  "microseconds", times, "speedup", gains));
  b->progress->rows_done++;
}

/* Sets an entry of one of the further objects of the row just timed. */
static void annotate(bench *b, const char *object, const char *key, int64_t value) {
  json_t *row = json_array_get(b->progress->rows, json_array_size(b->progress->rows) - 1);
  if (!json_object_get(row, object)) json_object_set_new(row, object, json_object());
  json_object_set_new(json_object_get(row, object), key, json_integer(value));
}

void bench_set_launches(bench *b, const char *method, int count) {
  annotate(b, "launches", method, count);
}

void bench_set_bytes(bench *b, const char *what, int64_t bytes) {
  annotate(b, "bytes", what, bytes);
}

/* ---- Reporting ---- */

static json_t *speedup_of(const json_t *row, const char *method) {
  return json_object_get(json_object_get(row, "speedup"), method);
}

/* For each method, the geometric mean and the least of its speed-ups. */
static json_t *summarise(const json_t *rows) {
  json_t *summary = json_object(), *row, *gain;
  const char *method;
  size_t first;
  json_array_foreach(rows, first, row) {
    json_object_foreach(json_object_get(row, "speedup"), method, gain) {
      if (json_object_get(summary, method)) continue;
      double logs = 0, least = INFINITY, count = 0;
      for (size_t i = first; i < json_array_size(rows); i++) {
        double value = json_real_value(speedup_of(json_array_get(rows, i), method));
        if (value > 0) logs += log(value), least = fmin(least, value), count++;
      }
      json_object_set_new(
          summary, method,
          json_pack("{sf sf}", "geometric_mean", exp(logs / count), "least", least));
    }
  }
  return summary;
}

static void print_row(const json_t *row) {
  const char *label = json_string_value(json_object_get(row, "name")), *method;
  json_t *time, *bytes;
  printf("  %-42s", label);
  json_object_foreach(json_object_get(row, "microseconds"), method, time) {
    const json_t *gain = speedup_of(row, method);
    printf("  %s %9.2f", method, json_real_value(time));
    if (gain) printf(" (%5.2fx)", json_real_value(gain));
    const json_t *launches = json_object_get(json_object_get(row, "launches"), method);
    if (launches) printf(" [%2d]", (int)json_integer_value(launches));
  }
  json_object_foreach(json_object_get(row, "bytes"), method, bytes) {
    printf("  %s %.0f KiB", method, json_number_value(bytes) / 1024);
  }
  putchar('\n');
}

static void print_group(int group, const json_t *rows, json_t *summary) {
  const char *method;
  json_t *entry;
  printf("\n%s: %s\n", groups[group].name, groups[group].group->summary);
  for (size_t i = 0; i < json_array_size(rows); i++) print_row(json_array_get(rows, i));
  json_object_foreach(summary, method, entry) {
    printf("  speed-up of %s: geometric mean %.2f, least %.2f\n", method,
           json_real_value(json_object_get(entry, "geometric_mean")),
           json_real_value(json_object_get(entry, "least")));
  }
  putchar('\n');
  fflush(stdout);
}

void bench_list_groups(void) {
  for (int i = 0; i < NGROUPS; i++)
    printf("%-16s %s%s\n", groups[i].name, groups[i].group->on_device ? "With --device: " : "",
           groups[i].group->summary);
}

static void run_group(bench *b) {
  bench_progress *p = b->progress;
  if (groups[p->group].group->on_device != (bool)p->options->device) return;
  p->rows = json_array();
  groups[p->group].group->run(b);
  if (json_array_size(p->rows)) {
    json_t *summary = summarise(p->rows);
    if (b->rank == 0 && !p->options->json) print_group(p->group, p->rows, summary);
    json_object_set_new(p->report, groups[p->group].name,
                        json_pack("{sO so}", "rows", p->rows, "speedup", summary));
  }
  json_decref(p->rows);
}

hc_status bench_run(hc_comm *comm, const bench_options *options) {
  char mpi[MPI_MAX_LIBRARY_VERSION_STRING];
  int length;
  MPI_Get_library_version(mpi, &length);
  mpi[strcspn(mpi, ",\n")] = 0;
  bench_progress progress = {options, .report = json_object()};
  bench b = {comm,           hc_comm_rank(comm), hc_comm_size(comm),
             options->quick, &progress,          options->grids};
  if (b.rank == 0 && !options->json) {
    printf("Halocline %s beside %s on %d ranks. Times are in microseconds: the median of the\n"
           "slowest rank. In brackets is the speed-up over the fastest baseline.\n",
           hc_version(), options->device ? "CUDA and NCCL" : mpi, b.size);
    if (options->device) puts("In square brackets are the kernel launches, NCCL's included.");
    fflush(stdout);
  }
  for (; progress.group < NGROUPS; progress.group++) run_group(&b);

  json_t *report = json_pack("{ss so si so}", "version", hc_version(), "mpi", json_text(mpi),
                             "ranks", b.size, "groups", progress.report);
  if (progress.rows_done && b.rank == 0 && options->json) return print_json(report);
  json_decref(report);
  HC_REQUIRE(progress.rows_done, "no row matches --only; --list shows the groups");
  return HC_OK;
}

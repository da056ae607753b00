/* Counters, timers, their table and the trace. */
#include "diagnosis/line.h"

#include <jansson.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { HEIGHT = 100, ROW = HEIGHT * sizeof(double), MOST_RANKS = 16 };

static const char halo_of_u[] = "the halo of \"u\"";

static int64_t total(const int64_t by_route[HC_ROUTE_COUNT]) {
  return by_route[0] + by_route[1] + by_route[2] + by_route[3];
}

typedef struct {
  char path[32];
} scratch_file;

static scratch_file new_file(const hc_comm *comm) {
  scratch_file file = {"diagnosis-XXXXXX"};
  if (hc_comm_is_root(comm)) assert_int_equal(close(mkstemp(file.path)), 0);
  return file;
}

static void plans_count_without_a_hint(hc_comm *comm) {
  int64_t npeers = hc_comm_size(comm) > 2 ? 2 : hc_comm_size(comm) - 1;
  hc_field *u = strip_field(comm, HEIGHT, (hc_field_spec){.ghost_lo = {0, 2}, .ghost_hi = {0, 1}});
  hc_plan *halo;
  assert_ok(hc_halo_new(&(hc_halo_spec){1, &u}, &halo));
  for (int i = 0; i < 3; i++) assert_ok(hc_plan_run(halo, NULL));
  assert_ok(hc_plan_reverse(halo, HC_SUM, NULL));
  hc_stats stats = hc_plan_stats(halo);
  assert_int_equal(stats.runs, 4);
  assert_int_equal(total(stats.messages_by_route), 4 * npeers);
  assert_int_equal(total(stats.bytes_by_route), 4 * 3 * ROW);
  assert_int_equal(stats.bytes_by_route[HC_ROUTE_LOCAL], npeers ? 0 : 4 * 3 * ROW);
  for (int stage = 0; stage < HC_STAGE_COUNT; stage++) assert_true(stats.seconds[stage] == 0);
  assert_null(hc_comm_operation(comm, 0));
  assert_int_equal(hc_plan_stats(NULL).runs, 0);
  hc_plan_release(halo), hc_field_release(u);
}

static void counters_tell_the_route(hc_comm *world) {
  static const char *const hints[] = {"shared_memory=false",
                                      "shared_memory=true,ranks_per_node=0,direct_copy=false",
                                      "shared_memory=true,ranks_per_node=0,direct_copy=true"};
  if (is_alone(world)) return;
  for (int i = 0; i < 3; i++) {
    hc_comm *comm = with_hints(world, hints[i]);
    hc_field *u = strip_field(comm, HEIGHT, (hc_field_spec){.ghost_lo = {0, 1}});
    hc_plan *halo;
    assert_ok(hc_halo_new(&(hc_halo_spec){1, &u}, &halo));
    int64_t runs = 0, direct, anywhere;
    do { /* an offer is withdrawn if its reader is late */
      hc_request *request;
      assert_ok(hc_plan_run(halo, &(hc_opts){.request = &request}));
      test_sleep(0.001);
      assert_ok(hc_wait(request));
      direct = hc_plan_stats(halo).messages_by_route[HC_ROUTE_DIRECT];
      assert_ok(HC_ALLREDUCE(comm, &direct, &anywhere, 1, HC_SUM, NULL));
    } while (++runs < 3 || (i == 2 && !anywhere && runs < 1000));
    hc_stats s = hc_plan_stats(halo);
    hc_route route = i ? HC_ROUTE_MAILBOX : HC_ROUTE_MESSAGE;
    assert_int_equal(anywhere > 0, i == 2);
    assert_int_equal(s.messages_by_route[route], runs - direct);
    assert_int_equal(s.bytes_by_route[route], (runs - direct) * ROW);
    assert_int_equal(s.bytes_by_route[HC_ROUTE_DIRECT], direct * ROW);
    hc_plan_release(halo), hc_field_release(u), hc_comm_release(comm);
  }
}

/* Rank 0 is held up by the others, and they sleep while their exchange is in flight. */
static void only_blocked_time_is_waiting(hc_comm *world) {
  const double nap = 0.02;
  hc_comm *comm = with_hints(world, "timers=true");
  hc_field *u = strip_field(comm, HEIGHT, (hc_field_spec){.name = "u", .ghost = 1});
  assert_ok(hc_field_sync(u, NULL));
  hc_comm_reset_stats(comm);
  hc_request *request;
  if (!hc_comm_is_root(comm)) assert_ok(hc_barrier(world, NULL)), test_sleep(nap);
  double start = hc_comm_time(comm), slept = 0;
  assert_ok(hc_field_sync(u, &(hc_opts){.request = &request}));
  if (hc_comm_is_root(comm)) assert_ok(hc_barrier(world, NULL));
  else test_sleep(slept = nap);
  double blocked = hc_comm_time(comm);
  assert_ok(hc_wait(request));
  double end = hc_comm_time(comm);
  hc_stats s = hc_comm_stats(comm, halo_of_u);
  assert_int_equal(s.runs, 1);
  assert_true(s.seconds[HC_STAGE_PACK] > 0 && s.seconds[HC_STAGE_UNPACK] > 0);
  assert_true(s.seconds[HC_STAGE_WAIT] <= end - blocked);
  assert_true(s.seconds[0] + s.seconds[1] + s.seconds[2] <= end - start - slept);
  if (hc_comm_is_root(comm) && end - blocked > nap && hc_comm_size(comm) > 1)
    assert_true(s.seconds[HC_STAGE_WAIT] > 0);
  hc_field_release(u), hc_comm_release(comm);
}

/* The three figures on a line of the table, after an operation's name. */
static void assert_line(const char *table, const char *operation, const char *figure, double least,
                        double mean, double most) {
  const char *section = strstr(table, operation);
  assert_non_null(section);
  char *line = strstr(section, figure);
  assert_non_null(line);
  line += strlen(figure);
  assert_true(strtod(line, &line) == least);
  assert_true(fabs(strtod(line, &line) - mean) <= 0.051);
  assert_true(strtod(line, &line) == most);
}

static void the_table_spans_the_ranks(hc_comm *world) {
  hc_comm *comm = with_hints(world, "timers=true,shared_memory=false,check=false");
  int rank = hc_comm_rank(comm), size = hc_comm_size(comm);
  char name[] = "line\nbreak\x1b[2J", send[MOST_RANKS] = "", recv[MOST_RANKS * MOST_RANKS];
  hc_field *u = strip_field(comm, HEIGHT, (hc_field_spec){.name = name, .ghost = 1});
  for (int i = 0; i < 5; i++) assert_ok(hc_field_sync(u, NULL));
  hc_field_release(u); /* its figures stay */
  int64_t counts[MOST_RANKS];
  for (int r = 0; r < size; r++) counts[r] = r;
  for (int i = 0; i < 2; i++)
    assert_ok(hc_gatherv(comm, send, rank, recv, counts, NULL, HC_U8, 0, NULL));
  assert_string_equal(hc_comm_operation(comm, 1), "hc_gatherv");
  assert_null(hc_comm_operation(comm, 2));
  assert_int_equal(hc_comm_stats(comm, NULL).runs, 7);

  scratch_file file = new_file(comm);
  assert_ok(hc_comm_write_stats(comm, file.path));
  if (!rank) {
    char table[4096] = "";
    FILE *in = fopen(file.path, "r");
    assert_non_null(in);
    assert_true(fread(table, 1, sizeof table - 1, in) > 0);
    fclose(in), unlink(file.path);
    assert_line(table, "the halo of \"line\\u000abreak\\u001b[2J\"\n", "runs", 5, 5, 5);
    assert_line(table, "hc_gatherv\n", "runs", 2, 2, 2);
    if (size > 1) assert_line(table, "hc_gatherv\n", "bytes, message", 0, size - 1, 2 * (size - 1));
  }
  assert_fails(hc_comm_write_stats(comm, "no/such/folder"), HC_ERR_IO, "no/such/folder");
  assert_fails(hc_comm_write_stats(comm, "/dev/full"), HC_ERR_IO, "No space");
  assert_fails(hc_comm_write_trace(comm, file.path), HC_ERR_ARGUMENT, "trace=");
  hc_comm_release(comm);
}

static double number_in(json_t *event, const char *key) {
  assert_true(json_is_number(json_object_get(event, key)));
  return json_number_value(json_object_get(event, key));
}

/* Counts each rank's events of that name, and checks that they follow one another. */
static void read_trace(const char *path, int nranks, const char *name, int *named, int *all) {
  json_error_t error;
  json_t *trace = json_load_file(path, 0, &error), *event;
  if (!trace) fail_msg("%s, line %d: %s", path, error.line, error.text);
  double ends[MOST_RANKS] = {0};
  int ntitles = 0;
  size_t i;
  json_array_foreach(json_object_get(trace, "traceEvents"), i, event) {
    int rank = (int)number_in(event, "pid") - 1;
    assert_in_range(rank, 0, nranks - 1);
    const char *phase = json_string_value(json_object_get(event, "ph"));
    ntitles += !strcmp(phase, "M");
    if (strcmp(phase, "X") != 0) continue;
    assert_true(number_in(event, "ts") >= ends[rank] - 1e-4 && number_in(event, "dur") >= 0);
    ends[rank] = number_in(event, "ts") + number_in(event, "dur");
    named[rank] += !strcmp(json_string_value(json_object_get(event, "name")), name);
    all[rank]++;
  }
  assert_int_equal(ntitles, nranks);
  json_decref(trace), unlink(path);
}

static void names_in_a_trace_stay_text(hc_comm *world) {
  /* After the rho: a stray byte, a surrogate, a number past Unicode and half a character. */
  const char *given = "\"},{\\\t</b>%n \u03c1 \xff \xed\xa0\x80 \xf4\x90\x80\x80 \xe2\x82";
  const char *shown = "pack: the halo of \"\"},{\\\t</b>%n \u03c1 \ufffd \ufffd\ufffd\ufffd "
                      "\ufffd\ufffd\ufffd\ufffd \ufffd\ufffd\"";
  hc_comm *comm = with_hints(world, "trace=1000");
  hc_field *u = strip_field(comm, HEIGHT, (hc_field_spec){.name = given, .ghost = 1});
  for (int i = 0; i < 3; i++) {
    hc_request *request;
    double sum;
    assert_ok(hc_field_sync(u, &(hc_opts){.request = &request}));
    assert_ok(hc_allreduce(comm, &(double){1}, &sum, 1, HC_F64, HC_SUM, NULL));
    assert_ok(hc_wait(request));
  }
  assert_int_equal(hc_comm_stats(comm, "hc_allreduce").runs, 3);
  scratch_file file = new_file(comm);
  assert_ok(hc_comm_write_trace(comm, file.path));
  if (hc_comm_is_root(comm)) {
    int named[MOST_RANKS] = {0}, all[MOST_RANKS] = {0};
    read_trace(file.path, hc_comm_size(comm), shown, named, all);
    for (int rank = 0; rank < hc_comm_size(comm); rank++)
      assert_true(named[rank] == 3 && all[rank] >= 12);
  }
  hc_field_release(u), hc_comm_release(comm);
}

/* More than one batch of the writer's. */
static void a_trace_keeps_the_latest_stages(hc_comm *world) {
  if (hc_comm_size(world) > 2) {
    test_skip(world, "is for 1 or 2 ranks");
    return;
  }
  hc_comm *comm = with_hints(world, "trace=5000");
  assert_ok(hc_barrier(comm, NULL));
  for (int i = 0; i < 3000; i++) assert_ok(hc_bcast(comm, &i, 1, HC_I32, 0, NULL));
  scratch_file file = new_file(comm);
  assert_ok(hc_comm_write_trace(comm, file.path));
  if (hc_comm_is_root(comm)) {
    int named[MOST_RANKS] = {0}, all[MOST_RANKS] = {0};
    read_trace(file.path, hc_comm_size(comm), "pack: hc_barrier", named, all);
    for (int rank = 0; rank < hc_comm_size(comm); rank++)
      assert_true(named[rank] == 0 && all[rank] == 5000);
  }
  hc_comm_release(comm);
}

static void further_operations_share_the_last_name(void **state) {
  (void)state;
  hc_comm *serial;
  assert_ok(hc_comm_serial(&serial));
  hc_comm *comm = with_hints(serial, "timers=true");
  for (int i = 0; i < HC_MAX_OPERATIONS + 9; i++) {
    char name[16];
    snprintf(name, sizeof name, "%d", i);
    hc_field *u = strip_field(comm, 1, (hc_field_spec){.name = name, .ghost = 1});
    assert_ok(hc_field_sync(u, NULL));
    hc_field_release(u);
  }
  assert_null(hc_comm_operation(comm, HC_MAX_OPERATIONS));
  assert_int_equal(hc_comm_stats(comm, "all others").runs, 10);
  hc_comm_release(comm), hc_comm_release(serial);
}

TEST_MAIN(RANK_TEST(plans_count_without_a_hint), RANK_TEST(counters_tell_the_route),
          RANK_TEST(only_blocked_time_is_waiting), RANK_TEST(the_table_spans_the_ranks),
          RANK_TEST(names_in_a_trace_stay_text), RANK_TEST(a_trace_keeps_the_latest_stages),
          cmocka_unit_test(further_operations_share_the_last_name))

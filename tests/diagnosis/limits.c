/* Absurd input is refused for what it is, and not by running out of memory or time. Also, the page
 * of hints is complete. */
#include "diagnosis/line.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define assert_refused(call, ...) assert_fails(call, HC_ERR_ARGUMENT, __VA_ARGS__)

/* On top of what is mapped already, which under a sanitizer is terabytes. */
static int cap_memory_and_time(void **state) {
  char pages[32] = "";
  FILE *statm = fopen("/proc/self/statm", "r");
  assert_non_null(statm);
  assert_non_null(fgets(pages, sizeof pages, statm));
  fclose(statm);
  struct rlimit limit;
  assert_int_equal(getrlimit(RLIMIT_AS, &limit), 0);
  limit.rlim_cur = strtoull(pages, NULL, 10) * sysconf(_SC_PAGESIZE) + (256 << 20);
  assert_int_equal(setrlimit(RLIMIT_AS, &limit), 0);
  assert_int_equal(setrlimit(RLIMIT_CPU, &(struct rlimit){10, 10}), 0);
  assert_ok(hc_comm_serial((hc_comm **)state));
  return 0;
}

static int release_comm(void **state) { return hc_comm_release(*state), 0; }

static hc_status one_block(int ndim, int64_t cells, hc_topo **out) {
  hc_block block = {0};
  for (int a = 0; a < HC_MAX_DIM; a++) block.cells[a] = cells, block.periodic[a] = true;
  return hc_topo_new(&(hc_topo_spec){.ndim = ndim, .nblocks = 1, .blocks = &block}, out);
}

static hc_grid *one_patch(hc_comm *comm, int ndim, int64_t cells) {
  hc_topo *topo;
  hc_decomp *decomp;
  hc_grid *grid;
  assert_ok(one_block(ndim, cells, &topo));
  assert_ok(hc_decomp_new(topo, &(hc_decomp_spec){.nranks = 1}, &decomp));
  assert_ok(hc_grid_new(comm, decomp, &grid));
  hc_decomp_release(decomp), hc_topo_release(topo);
  return grid;
}

/* The arrays are far shorter than their counts say, so reading them would be a fault. */
static void geometry(void **state) {
  hc_topo *topo;
  hc_decomp *decomp;
  hc_grid *grid;
  hc_block block = {.cells = {1}};
  assert_refused(one_block(8, 1, &topo), "hc_topo_new");
  assert_refused(one_block(1, HC_MAX_EXTENT + 1, &topo), "hc_topo_new");
  assert_refused(one_block(2, INT64_C(1) << 32, &topo), "hc_topo_new"); /* 0 modulo 2^64 */
  assert_refused(one_block(7, HC_MAX_EXTENT, &topo), "hc_topo_new");
  assert_refused(hc_topo_new(&(hc_topo_spec){1, INT_MAX, 0, &block}, &topo), "2147483647");
  assert_refused(
      hc_topo_new(&(hc_topo_spec){1, 1, INT_MAX, &block, &(hc_link){.transform = {1}}}, &topo),
      "2147483647");
  assert_ok(one_block(3, 1 << 18, &topo));
  const hc_decomp_spec specs[] = {
      {.nranks = INT_MAX},
      {.cuts = {1 << 16, 1 << 16, 1}},
      {.nranks = 1, .cuts = {1 << 18, 1 << 18, 1 << 18}},
      {.nranks = 1, .block_cuts = (int[]){1 << 16, 1 << 16, 1}},
      {.npatches = INT_MAX, .patches = &(hc_patch){0}},
      {.npatches = 1, .patches = &(hc_patch){.rank = INT_MAX, .box.hi = {1, 1, 1}}}};
  for (size_t i = 0; i < sizeof specs / sizeof *specs; i++)
    assert_refused(hc_decomp_new(topo, &specs[i], &decomp), "hc_decomp_new");
  assert_refused(hc_grid_from_patches(*state, topo, INT_MAX, &(hc_patch){0}, &grid), "patches");
  hc_topo *extended;
  assert_refused(hc_topo_extend(topo, &(hc_extension){1, {HC_MAX_EXTENT}}, &extended), "cells");
  hc_topo_release(topo);
}

static void fields(void **state) {
  hc_grid *huge = one_patch(*state, 3, 1 << 18), *tiny = one_patch(*state, 3, 1);
  hc_field *field;
  hc_particles *particles;
  assert_refused(hc_field_new(huge, &(hc_field_spec){0}, &field), "bytes");
  assert_refused(hc_field_new(tiny, &(hc_field_spec){.ghost = INT_MAX}, &field), "4096");
  assert_refused(
      hc_field_new(tiny, &(hc_field_spec){.ghost = HC_MAX_GHOST, .ncomp = INT_MAX}, &field),
      "bytes");
  assert_refused(
      hc_field_new(tiny, &(hc_field_spec){.type = HC_OPAQUE(1 << 30), .ncomp = INT_MAX}, &field),
      "bytes");
  assert_ok(hc_field_new(tiny, &(hc_field_spec){.type = HC_U8, .ghost = 200}, &field));
  assert_fails(hc_field_sync(field, NULL), HC_ERR_UNSUPPORTED, "ghosts");
  assert_refused(hc_particles_new(tiny, &(hc_particles_spec){.cutoff = {1e300}}, &particles),
                 "4096");
  assert_refused(
      hc_particles_new(tiny, &(hc_particles_spec){.payload_bytes = INT64_MAX}, &particles),
      "payload");
  assert_ok(hc_particles_new(tiny, &(hc_particles_spec){0}, &particles));
  assert_fails(hc_particles_resize(particles, INT64_MAX), HC_ERR_MEMORY, "hc_particles_resize");
  hc_particles_release(particles), hc_field_release(field);
  hc_grid_release(huge), hc_grid_release(tiny);
}

static hc_status do_nothing(hc_comm *comm, void *arg) { return (void)comm, (void)arg, HC_OK; }

static void messages(void **state) {
  hc_comm *comm = *state, *out;
  const int64_t wraps = INT64_C(1) << 61; /* doubles, whose bytes are 0 modulo 2^64 */
  double x = 0, y;
  hc_inbox *inbox;
  hc_index *index;
  hc_batch *batch;
  hc_info *info;
  assert_refused(hc_allreduce(comm, &x, &y, wraps, HC_F64, HC_SUM, NULL), "2^56");
  assert_refused(hc_allgatherv(comm, &x, &y, &(int64_t){1}, &wraps, HC_F64, NULL), "2^56");
  assert_refused(hc_send(comm, &x, wraps, HC_F64, 0, 0, NULL), "2^56");
  assert_refused(hc_send(comm, &x, 1, HC_F64, 0, HC_MAX_TAG + 1, NULL), "32767");
  assert_refused(hc_sparse_exchange(comm, 1, &(hc_parcel){0, &x, INT64_MAX}, &inbox, NULL),
                 "bytes");
  assert_refused(hc_index_new_shared(comm, wraps, &wraps, &index), "hc_index_new_shared");
  assert_refused(hc_index_new(comm, 1, &wraps, wraps, &wraps, &index), "hc_index_new");
  assert_ok(hc_batch_new(comm, NULL, &batch));
  hc_piece piece = {.ndim = 2, .extent = {INT64_C(1) << 32, INT64_C(1) << 32}, .data = &x};
  assert_refused(hc_batch_send(batch, 0, &piece), "hc_batch_send");
  hc_batch_release(batch);
  assert_refused(hc_comm_cart(comm, &(hc_cart_spec){2, {1 << 16, 1 << 16}}, NULL, &out),
                 "65536 x 65536");
  assert_refused(hc_comm_from_ranks(comm, INT_MAX, &(int){0}, NULL, &out), "hc_comm_from_ranks");
  assert_refused(hc_run_threads(INT_MAX, do_nothing, NULL), "4096");
  assert_refused(hc_info_new("trace=1e18", &info), "trace");
}

/* The page's table has a row "| `key` | values | default | scope | ..." for each hint, in order. */
static void the_page_lists_exactly_the_hints(void **state) {
  (void)state;
  FILE *page = fopen(HINTS_PAGE, "r");
  assert_non_null(page);
  int count = 0;
  for (char line[1024]; fgets(line, sizeof line, page);) {
    if (strncmp(line, "| `", 3) != 0) continue;
    const hc_hint_doc *hint = hc_hint_describe(count++);
    if (!hint) fail_msg("there is no hint for the row %s", line);
    char values[128], start[256];
    snprintf(values, sizeof values, "%s", hint->values);
    for (char *bar; (bar = strchr(values, '|'));) *bar = '/';
    int length =
        snprintf(start, sizeof start, "| `%s` | %s | %s |", hint->key, values, hint->preset);
    if (strncmp(line, start, length) != 0) fail_msg("expected %s, but found %s", start, line);
  }
  fclose(page);
  if (hc_hint_describe(count)) fail_msg("the page lacks %s", hc_hint_describe(count)->key);
}

#define CAPPED(test) cmocka_unit_test_setup_teardown(test, cap_memory_and_time, release_comm)

TEST_MAIN(CAPPED(geometry), CAPPED(fields), CAPPED(messages),
          cmocka_unit_test(the_page_lists_exactly_the_hints))

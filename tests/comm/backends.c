/* Creation by name, as far as it needs no launcher. */
#include "support/harness.h"

#include <stdatomic.h>
#include <string.h>

static void assert_gives_serial(const char *name) {
  hc_comm *comm;
  assert_ok(hc_comm_by_name(name, NULL, &comm));
  assert_string_equal(hc_comm_backend(comm), "serial");
  hc_comm_release(comm);
}

static void names_are_read_as_typed(void **state) {
  (void)state;
  assert_gives_serial("serial");
  assert_gives_serial("  \"Serial\"\r\n");
}

static void unknown_names_list_the_known(void **state) {
  (void)state;
  const char *wrong[] = {"", "mpii", "serial mpi", "serial:2", "../mpi", "%s%n"};
  hc_comm *comm;
  for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++) {
    assert_fails(hc_comm_by_name(wrong[i], NULL, &comm), HC_ERR_ARGUMENT,
                 "hc_comm_by_name: ", wrong[i], "serial, threads:N, mpi, nccl, and auto");
    assert_null(comm);
    assert_false(hc_backend_available(wrong[i]));
  }
  assert_fails(hc_comm_by_name(NULL, NULL, &comm), HC_ERR_ARGUMENT, "NULL");
  assert_fails(hc_comm_by_name("threads:2", NULL, &comm), HC_ERR_ARGUMENT, "hc_run_by_name");
}

static hc_status add_size(hc_comm *comm, void *total) {
  *(atomic_int *)total += hc_comm_size(comm);
  return HC_OK;
}

static hc_status wait_in_vain(hc_comm *comm, void *unused) {
  return hc_recv(comm, unused, 0, HC_U8, 0, 0, NULL, NULL);
}

static void bodies_run_on_every_rank(void **state) {
  (void)state;
  atomic_int total = 0;
  assert_ok(hc_run_by_name("serial", NULL, add_size, &total));
  assert_int_equal(total, 1);
  assert_ok(hc_run_by_name("'Threads : 3'", NULL, add_size, &total));
  assert_int_equal(total, 10);
  const char *wrong[] = {"threads", "threads:", "threads:0", "threads:2x", "threads:4294967298"};
  for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++)
    assert_fails(hc_run_by_name(wrong[i], NULL, add_size, &total), HC_ERR_ARGUMENT, "ranks");

  hc_info *info;
  assert_ok(hc_info_new("timeout=0.001", &info));
  assert_fails(hc_run_by_name("serial", info, wait_in_vain, NULL), HC_ERR_TIMEOUT, "hc_recv");
  hc_info_release(info);
}

static void the_list_says_what_is_there(void **state) {
  (void)state;
  assert_string_equal(hc_backend_name(2), "mpi");
  assert_null(hc_backend_name(-1));
  assert_string_equal(hc_backend_name(3), "nccl");
  assert_null(hc_backend_name(4));
  assert_true(hc_backend_available(hc_backend_name(0)) && hc_backend_available(hc_backend_name(1)));
#ifdef TEST_WITH_MPI
  assert_true(hc_backend_available("mpi"));
#else
  assert_false(hc_backend_available("mpi"));
  assert_non_null(strstr(hc_last_error(), "libhalocline-mpi"));
#endif
}

TEST_MAIN(cmocka_unit_test(names_are_read_as_typed), cmocka_unit_test(unknown_names_list_the_known),
          cmocka_unit_test(bodies_run_on_every_rank), cmocka_unit_test(the_list_says_what_is_there))

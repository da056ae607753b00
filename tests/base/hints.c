#include "base/hints.h"
#include "support/harness.h"

static double hint_in(const char *text, hc_hint hint) {
  hc_info *info, *resolved;
  assert_ok(hc_info_new(text, &info));
  assert_ok(hc_info_resolve(info, &resolved));
  double value = resolved->hints.value[hint];
  hc_info_release(info), hc_info_release(resolved);
  return value;
}

static void reads_hints_as_people_type_them(void **state) {
  (void)state;
  const char *off[] = {"shared_memory=false",
                       " shared_memory = FALSE \r\n",
                       "Shared_Memory=0,",
                       "timeout=3, shared_memory='off'",
                       "\"shared_memory=no\"",
                       "shared_memory=true,shared_memory=false",
                       "timeout=1\rshared_memory=false",
                       "timeout=1\nshared_memory=false"};
  for (size_t i = 0; i < sizeof off / sizeof *off; i++)
    assert_true(hint_in(off[i], HC_HINT_SHARED_MEMORY) == 0);
  assert_true(hint_in("direct_copy=0", HC_HINT_DIRECT_COPY) == HC_OFF);
  assert_true(hint_in("direct_copy=Yes", HC_HINT_DIRECT_COPY) == HC_ON);
  assert_true(hint_in("direct_copy=auto", HC_HINT_DIRECT_COPY) == HC_AUTO);
  assert_true(hint_in(NULL, HC_HINT_SHARED_MEMORY) == 1);
  assert_true(hint_in("timeout=2.5e-1", HC_HINT_TIMEOUT) == 0.25);
  assert_true(hint_in("ranks_per_node=12,mpi_assert_no_any_tag=true", HC_HINT_RANKS_PER_NODE) ==
              12);
  assert_true(hint_in("engine=neighbourhood", HC_HINT_ENGINE) == HC_ENGINE_NEIGHBOURHOOD);
}

static void names_the_nearest_key_or_value(void **state) {
  (void)state;
  hc_info *info;
  assert_fails(hc_info_new("sharedmemory=true", &info), HC_ERR_ARGUMENT, "sharedmemory",
               "\"shared_memory\"");
  assert_null(info);
  assert_fails(hc_info_new("shared_memory=flase", &info), HC_ERR_ARGUMENT, "flase", "\"false\"");
  assert_fails(hc_info_new("timeout", &info), HC_ERR_ARGUMENT, "key=value");
  assert_fails(hc_info_new("timeout=1,5", &info), HC_ERR_ARGUMENT, "key=value", "\"5\"");
  const char *bad[] = {"timeout=-1", "timeout=nan",        "timeout=",
                       "timeout=5s", "ranks_per_node=1.5", "ranks_per_node=1e99"};
  for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
    assert_fails(hc_info_new(bad[i], &info), HC_ERR_ARGUMENT, "from 0 up");
}

static void a_refused_hint_changes_nothing(void **state) {
  (void)state;
  hc_info *info;
  assert_ok(hc_info_new("timeout=7", &info));
  assert_fails(hc_info_set(info, "timeout", "8 or 9"), HC_ERR_ARGUMENT, "hc_info_set");
  assert_true(info->hints.value[HC_HINT_TIMEOUT] == 7);
  hc_info_release(info);
}

static void the_environment_comes_first(void **state) {
  (void)state;
  setenv("HALOCLINE_INFO", "timeout=4,watchdog=5", 1);
  assert_true(hint_in("timeout=6", HC_HINT_TIMEOUT) == 6);
  assert_true(hint_in("timeout=6", HC_HINT_WATCHDOG) == 5);
  setenv("HALOCLINE_INFO", "timout=4", 1);
  hc_comm *comm;
  assert_fails(hc_comm_serial(&comm), HC_ERR_ARGUMENT, "HALOCLINE_INFO", "\"timeout\"");
  unsetenv("HALOCLINE_INFO");
}

TEST_MAIN(cmocka_unit_test(reads_hints_as_people_type_them),
          cmocka_unit_test(names_the_nearest_key_or_value),
          cmocka_unit_test(a_refused_hint_changes_nothing),
          cmocka_unit_test(the_environment_comes_first))

/* What a program is told where CUDA finds no GPU. Any that the machine has are hidden. */
#include "support/harness.h"

#include <halocline/cuda.h>

#include <stdlib.h>
#include <string.h>

#define NO_GPU "there is no GPU to use: "

typedef hc_status constructor(hc_comm *, int, const hc_info *, hc_comm **);

__attribute__((constructor)) static void hide_gpus(void) { setenv("CUDA_VISIBLE_DEVICES", "", 1); }

static void counting_says_why(void **state) {
  (void)state;
  int count = 7;
  assert_fails(hc_cuda_device_count(&count), HC_ERR_UNSUPPORTED, "hc_cuda_device_count: " NO_GPU);
  assert_int_equal(count, 0);
  assert_fails(hc_cuda_device_count(NULL), HC_ERR_ARGUMENT, "NULL");
}

static void the_name_is_known_but_not_available(void **state) {
  (void)state;
  hc_comm *comm;
  assert_false(hc_backend_available("nccl"));
  assert_non_null(strstr(hc_last_error(), NO_GPU));
  assert_fails(hc_comm_by_name(" NCCL\n", NULL, &comm), HC_ERR_UNSUPPORTED,
               "hc_comm_by_name: ", NO_GPU);
  assert_null(comm);
}

static void assert_refused(hc_comm *host, constructor *create, const char *name) {
  hc_comm *comm = host;
  bool root = hc_comm_is_root(host);
  for (int gpu = HC_GPU_CURRENT; gpu <= 0; gpu++) {
    assert_fails(create(host, gpu, NULL, &comm), HC_ERR_UNSUPPORTED, name, NO_GPU);
    assert_null(comm);
  }
  assert_fails(create(host, root ? -3 : 0, NULL, &comm), HC_ERR_ARGUMENT, name, "gpu is -3");
  assert_fails(create(host, 0, NULL, root ? NULL : &comm), HC_ERR_ARGUMENT, name, "out is NULL");
  assert_fails(create(NULL, 0, NULL, &comm), HC_ERR_ARGUMENT, name, "NULL");
}

static void all_ranks_fail_and_the_host_goes_on(hc_comm *host) {
  assert_refused(host, hc_comm_with_cuda, "hc_comm_with_cuda: ");
  assert_refused(host, hc_comm_with_nccl, "hc_comm_with_nccl: ");
  assert_int_equal(hc_cuda_device(host), -1);
  int one = 1, sum;
  assert_ok(hc_allreduce(host, &one, &sum, 1, HC_I32, HC_SUM, NULL));
  assert_int_equal(sum, hc_comm_size(host));
}

TEST_MAIN(cmocka_unit_test(counting_says_why), RANK_TEST(all_ranks_fail_and_the_host_goes_on),
          cmocka_unit_test(the_name_is_known_but_not_available))

/* One message of more than 2^31 elements, from rank 0 to rank 1. */
#include "support/harness.h"

#include <string.h>
#include <sys/mman.h>

#define COUNT ((INT64_C(1) << 31) + 12345)

/* Zeros with a mark at the end of every step, so that the sender needs little real memory. */
enum { STEP = 1000003 };

static int64_t mark_at(int64_t first) { return (first + STEP < COUNT ? first + STEP : COUNT) - 1; }
static uint8_t mark_of(int64_t first) { return (uint8_t)(first / STEP % 250 + 1); }

static void send_marks(hc_comm *comm, uint8_t *data) {
  for (int64_t first = 0; first < COUNT; first += STEP) data[mark_at(first)] = mark_of(first);
  assert_ok(hc_send(comm, data, COUNT, HC_U8, 1, 3, NULL));
}

static void receive_marks(hc_comm *comm, uint8_t *data) {
  static const uint8_t zeros[STEP];
  hc_envelope got;
  madvise(data, COUNT + 1, MADV_HUGEPAGE);
  memset(data, 0xff, COUNT + 1);
  assert_ok(hc_probe(comm, HC_U8, HC_ANY_SOURCE, HC_ANY_TAG, &got, NULL));
  assert_int_equal(got.count, COUNT);
  assert_ok(hc_recv(comm, data, COUNT + 1, HC_U8, 0, 3, &got, NULL));
  assert_int_equal(got.count, COUNT);
  for (int64_t first = 0; first < COUNT; first += STEP) {
    assert_true(!memcmp(data + first, zeros, mark_at(first) - first));
    assert_int_equal(data[mark_at(first)], mark_of(first));
  }
  assert_int_equal(data[COUNT], 0xff);
}

static void arrives_to_the_last_byte(hc_comm *comm) {
  assert_int_equal(hc_comm_size(comm), 2);
  uint8_t *data = mmap(NULL, COUNT + 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  assert_true(data != MAP_FAILED);
  (hc_comm_is_root(comm) ? send_marks : receive_marks)(comm, data);
  munmap(data, COUNT + 1);
}

TEST_MAIN(RANK_TEST(arrives_to_the_last_byte))

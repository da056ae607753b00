/* Collectives past 2^31 elements, on two ranks. They take 2 GiB, so they run only as
 * `HALOCLINE_TEST_LARGE=1 PROGRAM threads|mpi 2`. */
#include "support/harness.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { PERIOD = 251 * 4096, TAIL = 1000 }; /* no power of two is a multiple of the period */

/* Rank 0's part is itself past 2^31 elements, and so is the offset of rank 1's. Rank 0 leaves most
 * of its part as untouched zeros, which take no memory. */
static void allgatherv_of_bytes(hc_comm *comm) {
  int rank = hc_comm_rank(comm);
  int64_t counts[2] = {(INT64_C(1) << 31) + 77, TAIL}, offsets[2] = {0, counts[0] + 5};
  int64_t bytes = offsets[1] + TAIL;
  unsigned char *all =
      mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  assert_true(hc_comm_size(comm) == 2 && all != MAP_FAILED);
  if (rank == 1) madvise(all, bytes, MADV_HUGEPAGE), memset(all, 0xff, bytes);
  for (int64_t at = 0; rank == 0 && at < counts[0]; at += PERIOD) all[at] = 1 + at / PERIOD % 250;
  for (int i = 1; i <= TAIL; i++) all[offsets[rank] + counts[rank] - i] = i + rank;

  assert_ok(hc_allgatherv(comm, all + offsets[rank], all, counts, offsets, HC_U8, NULL));

  for (int r = 0; r < 2; r++)
    for (int i = 1; i <= TAIL; i++)
      assert_int_equal(all[offsets[r] + counts[r] - i], (unsigned char)(i + r));
  assert_int_equal(all[counts[0]], rank ? 0xff : 0);
  static const unsigned char zeros[PERIOD];
  for (int64_t at = 0, end = counts[0] - TAIL; rank == 1 && at < end; at += PERIOD) {
    assert_int_equal(all[at], 1 + at / PERIOD % 250);
    assert_true(memcmp(all + at + 1, zeros, (end - at < PERIOD ? end - at : PERIOD) - 1) == 0);
  }
  munmap(all, bytes);
}

static void past_two_to_the_31(void **state) {
  (void)state;
  if (!getenv("HALOCLINE_TEST_LARGE")) skip();
  else test_run_ranks(NULL, allgatherv_of_bytes);
}

TEST_MAIN(cmocka_unit_test(past_two_to_the_31))

/* A program that links only the core. Start it as `PROGRAM NAME BACKEND RANKS [fail]`: it checks
 * that NAME gives that back end with that many ranks. With `fail`, its last rank gives up. */
#include <halocline/halocline.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static long count_ranks(hc_comm *comm) {
  int64_t count = 1;
  HC_CHECK(hc_allreduce(comm, &count, &count, 1, HC_I64, HC_SUM, NULL));
  return count;
}

int main(int argc, char **argv) {
  if (argc < 4) return EXIT_FAILURE;
  long ranks = strtol(argv[3], NULL, 10);
  hc_comm *first, *second, *third;
  HC_CHECK(hc_comm_by_name(argv[1], NULL, &first));
  HC_CHECK(hc_comm_by_name(argv[1], NULL, &second));
  if (strcmp(hc_comm_backend(first), argv[2]) != 0 || count_ranks(first) != ranks)
    return EXIT_FAILURE;
  hc_comm_release(first);
  if (count_ranks(second) != ranks) return EXIT_FAILURE;
  hc_comm_release(second);

  HC_CHECK(hc_comm_by_name(argv[1], NULL, &third));
  if (argc > 4 && hc_comm_rank(third) == ranks - 1) {
    puts("the last rank gives up");
    return EXIT_FAILURE;
  }
  if (count_ranks(third) != ranks) return EXIT_FAILURE;
  hc_comm_release(third);
  return EXIT_SUCCESS;
}

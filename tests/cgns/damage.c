/* Real grids with random bytes changed, or cut short, are read or refused. Each is read in a child
 * process, since the CGNS and HDF5 libraries crash or hang on some; those are only counted.
 * CGNS_DAMAGES is the number of damaged copies of each file. */
#include "base/alloc.h"
#include "base/integers.h"
#include "support/harness.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <halocline/cgns.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { READ = 10, REFUSED, CRASHED_BELOW, CRASHED_HERE, OUTCOMES };
enum { LARGEST_FILE = 1 << 19, SKIPPED = 77 };

// NOLINTNEXTLINE(bugprone-reserved-identifier): AddressSanitizer asks for it
const char *__asan_default_options(void) {
  return "abort_on_error=1:handle_segv=0:allocator_may_return_null=1:symbolize=0";
}

/* The innermost frame that belongs to any of the three libraries is to blame. */
// NOLINTBEGIN(bugprone-signal-handler): the process only ends here
static void assign_blame(int signal_number) {
  void *frames[64];
  int count = backtrace(frames, 64);
  for (int i = 0; i < count; i++) {
    Dl_info about;
    if (!dladdr(frames[i], &about)) continue;
    if (strstr(about.dli_fname, "libcgns") || strstr(about.dli_fname, "libhdf5"))
      _exit(CRASHED_BELOW);
    if (strstr(about.dli_fname, "libhalocline")) break;
  }
  psignal(signal_number, "reading");
  backtrace_symbols_fd(frames, count, STDERR_FILENO);
  _exit(CRASHED_HERE);
}
// NOLINTEND(bugprone-signal-handler)

static int read_everything(const char *path) {
  static const int signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGABRT, SIGXCPU};
  backtrace(&(void *){NULL}, 1); /* its first call allocates */
  for (size_t i = 0; i < sizeof signals / sizeof *signals; i++) signal(signals[i], assign_blame);
  setrlimit(RLIMIT_CPU, &(struct rlimit){2, 4});
  hc_cgns *cgns;
  hc_status status = hc_cgns_read(path, &(hc_cgns_spec){.partial = true}, &cgns);
  int nblocks = status == HC_OK ? hc_topo_describe(hc_cgns_topo(cgns)).nblocks : 0;
  for (int block = 0; block < nblocks && status == HC_OK; block++) {
    double corner[3 * 2 * 2 * 2];
    status = hc_cgns_coordinates(cgns, block, (hc_view){corner, {.hi = {2, 2, 2}}});
  }
  return status == HC_OK ? READ : strstr(hc_last_error(), "hc_cgns_") ? REFUSED : CRASHED_HERE;
}

/* Text marks the nodes' headers, so changes near it reach the structure and not the coordinates. */
static size_t damage(unsigned char *bytes, size_t size, uint64_t *random) {
  if (!random_in(random, 0, 7)) return random_in(random, 0, size - 1);
  for (int64_t changes = random_in(random, 1, 6); changes; changes--) {
    size_t at = random_in(random, 0, size - 1);
    const unsigned char *label = memmem(bytes + at, size - at, "_t", 2);
    if (label) at = hc_min(size - 1, hc_max(0, label - bytes + random_in(random, -64, 400)));
    const int values[] = {
        0, 0xff, 0x7f, bytes[at] + 1, bytes[at] - 1, (int)random_in(random, 0, 255)};
    bytes[at] = values[random_in(random, 0, 5)];
  }
  return size;
}

static void try_copies(const char *folder, const char *name, int ncopies) {
  static unsigned char whole[LARGEST_FILE], copy[LARGEST_FILE];
  char path[4096], damaged[] = "damaged-XXXXXX";
  snprintf(path, sizeof path, "%s/%s", folder, name);
  FILE *file = fopen(path, "rb");
  assert_non_null(file);
  size_t size = fread(whole, 1, sizeof whole, file);
  assert_true(feof(file) && !fclose(file));
  int descriptor = mkstemp(damaged), outcomes[OUTCOMES] = {0};
  for (int i = 0; i < ncopies; i++) {
    size_t left = damage(memcpy(copy, whole, size), size, &(uint64_t){hc_mix_text(i, name)});
    assert_true(pwrite(descriptor, copy, left, 0) == (ssize_t)left && !ftruncate(descriptor, left));
    fflush(NULL);
    int child = fork(), how = 0;
    if (!child) _exit(read_everything(damaged));
    assert_int_equal(waitpid(child, &how, 0), child);
    if (!WIFEXITED(how) || WEXITSTATUS(how) < READ || WEXITSTATUS(how) > CRASHED_BELOW)
      fail_msg("copy %d of %s, kept as %s, ended with the status %#x", i, name, damaged, how);
    outcomes[WEXITSTATUS(how)]++;
  }
  assert_false(close(descriptor) || unlink(damaged));
  printf("%s: %d read, %d refused, %d crashed or hung within CGNS or HDF5\n", name, outcomes[READ],
         outcomes[REFUSED], outcomes[CRASHED_BELOW]);
  assert_true(outcomes[REFUSED] > 0);
}

static void damaged_grids_are_read_or_refused(void **state) {
  (void)state;
  static const char *const names[] = {"5blocks.cgns",   "cgrid_airfoil.cgns", "closed_box_2d.cgns",
                                      "self_loop.cgns", "overset_cgrid.cgns", "two_blocks.cgns"};
  const char *folder = getenv("HALOCLINE_TEST_GRIDS"), *wanted = getenv("CGNS_DAMAGES");
  if (!folder) {
    puts("SKIPPED: HALOCLINE_TEST_GRIDS names no folder of grids");
    exit(SKIPPED);
  }
  for (size_t i = 0; i < sizeof names / sizeof *names; i++)
    try_copies(folder, names[i], wanted ? (int)strtol(wanted, NULL, 10) : 15);
}

TEST_MAIN(cmocka_unit_test(damaged_grids_are_read_or_refused))

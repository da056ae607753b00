/* The frame of `halocline bench`. A file tools/bench/NAME.c defines `const bench_group NAME_group`,
 * and the build adds it to the list; a source with a header of its own is shared code instead.
 * Those whose names start with "gpu" need the CUDA add-on.
 *
 * Groups run on all ranks of MPI_COMM_WORLD, of which there are at least two; a group on a device
 * may also have one rank and no MPI. They may use HC_CHECK(), since there is nothing to save after
 * a failure. */
#pragma once

#include "command.h"

#include <halocline/mpi.h>

typedef struct {
  hc_comm *comm; /* over MPI_COMM_WORLD */
  int rank, size;
  bool quick; /* only a few small rows, as a test */
  struct bench_progress *progress;
  char **grids; /* NULL, or the names that --grid gave */
} bench;

typedef struct {
  const char *summary; /* one line for --list */
  void (*run)(bench *);
  bool on_device; /* it runs with --device, and only then */
} bench_group;

/* One way to do a row's job. */
typedef struct {
  const char *name;
  void (*run)(void *state); /* the timed part */
  bool baseline;            /* the others are compared with the fastest of these, if there is one */
  void *state;              /* NULL: the row's */
  bool aside;               /* it does another job, so it gets no speed-up */
} bench_method;

enum { BENCH_METHODS = 6 };

/* The methods take turns, for several rounds. In each a method gets: reset, then prepare and run
 * many times, then check. Only run is timed; reset and prepare may be NULL. */
typedef struct {
  bench_method methods[BENCH_METHODS];
  void *state;
  void (*reset)(void *state);
  void (*prepare)(void *state);
  bool (*check)(void *state);  /* whether this rank's values are right */
  int batch;                   /* runs in a row that make one sample, for very short ones; 0 = 1 */
  void (*finish)(void *state); /* waits for queued work, before and within each sample; or NULL */
} bench_row;

/* Names the next row, and says whether the user wants it. Call it before setting the row up. */
HC_PRINTF(2, 3) bool bench_begin(bench *b, const char *format, ...);
/* Collective. Times and reports the row just named: for each method, the median over the samples of
 * the slowest rank's time. A failed check ends the program. */
void bench_time(bench *b, const bench_row *row);
/* Adds to the row just timed how many kernels one run of a method launches. */
void bench_set_launches(bench *b, const char *method, int count);
/* Adds an amount of memory on rank 0 to the report of the row just timed. */
void bench_set_bytes(bench *b, const char *what, int64_t bytes);

/* count zeroed items, aligned to cache lines, for free(). Ends the program if memory runs out. */
void *bench_alloc(int64_t count, size_t size);

/* Compiles a baseline's loops also for wide vectors, as -march=native would. */
#ifdef __x86_64__
#define BENCH_TUNED __attribute__((target_clones("avx2", "default")))
#else
#define BENCH_TUNED
#endif

/* ---- For the subcommand ---- */

typedef struct {
  char **only; /* NULL, or texts of which "GROUP/ROW" must hold one */
  char **grids;
  int quick, json, device;
} bench_options;

void bench_list_groups(void);
hc_status bench_run(hc_comm *comm, const bench_options *options);

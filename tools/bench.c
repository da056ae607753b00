/* halocline bench: gets onto MPI ranks, where bench/frame.c takes over. */
#include "command.h"

#ifdef WITH_MPI
#include "bench/frame.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#define LAUNCHED "HALOCLINE_BENCH_LAUNCHED"

/* Replaces this process with mpiexec, which starts it again. */
static hc_status launch(int nranks, int argc, const char **argv) {
  char self[PATH_MAX], ranks[16];
  if (!realpath("/proc/self/exe", self) || getenv(LAUNCHED))
    return hc_fail(HC_ERR_BACKEND, "start it as `mpiexec -n 2 halocline bench`");
  snprintf(ranks, sizeof ranks, "%d", nranks);
  const char *prefix[] = {MPIEXEC, MPIEXEC_RANKS, ranks, self, "bench"}, **words;
  int count = 0;
  HC_TRY(HC_ALLOC(words, (int)(sizeof prefix / sizeof *prefix) + argc));
  for (size_t i = 0; i < sizeof prefix / sizeof *prefix; i++) words[count++] = prefix[i];
  for (int i = 1; i < argc; i++) words[count++] = argv[i];

  setenv(LAUNCHED, "1", 1);
  setenv("HYDRA_BINDING", "core", 0);       /* Open MPI binds ranks to cores by itself */
  setenv("OMPI_ALLOW_RUN_AS_ROOT", "1", 0); /* as in a container */
  setenv("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1", 0);
  fprintf(stderr, "Starting %d ranks with %s\n", nranks, MPIEXEC);
  execvp(words[0], (char **)words);
  hc_set_error("cannot run %s (%m); start it as `mpiexec -n 2 halocline bench`", MPIEXEC);
  free(words);
  return HC_ERR_BACKEND;
}

static hc_status start(int nranks, const bench_options *options, int argc, const char **argv) {
  hc_comm *comm;
  int least = options->device ? 1 : 2;
  HC_REQUIRE(!nranks || nranks >= least, "--ranks must be at least %d", least);
  if (options->device && !hc_backend_available("nccl")) return HC_ERR_UNSUPPORTED;
  HC_TRY(hc_comm_by_name("auto", NULL, &comm));
  int size = hc_comm_size(comm), under_mpi;
  MPI_Initialized(&under_mpi);
  hc_status status;
  int wanted = nranks ? nranks : least;
  if (!under_mpi && wanted > 1) status = launch(wanted, argc, argv);
  else if (size < least || (nranks && nranks != size))
    status = hc_fail(HC_ERR_ARGUMENT, "it was started on %d of the %d ranks that it needs; use %s",
                     size, wanted, MPIEXEC);
  else status = bench_run(comm, options);
  hc_comm_release(comm);
  return status;
}

static void free_texts(char **texts) {
  for (char **text = texts; text && *text; text++) free(*text);
  free(texts);
}

static hc_status run(int argc, const char **argv) {
  bench_options chosen = {0};
  int nranks = 0, list = 0;
  const struct poptOption options[] = {
      {"only", 0, POPT_ARG_ARGV, &chosen.only, 0,
       "only the rows whose GROUP/ROW holds this text; may be repeated", "TEXT"},
      {"grid", 0, POPT_ARG_ARGV, &chosen.grids, 0,
       "also time the halo of this grid; may be repeated", "FILE|GALLERY_NAME"},
      {"list", 0, POPT_ARG_NONE, &list, 0, "list the groups of rows"},
      {"ranks", 'n', POPT_ARG_INT, &nranks, 0,
       "ranks to start, without mpiexec (default: 2, or 1 with --device)", "N"},
      {"device", 0, POPT_ARG_NONE, &chosen.device, 0, "time GPUs beside CUDA and NCCL; one a rank"},
      {"quick", 0, POPT_ARG_NONE, &chosen.quick, 0, "run a few small rows once, as a test"},
      {"json", 0, POPT_ARG_NONE, &chosen.json, 0, "print JSON"},
      POPT_TABLEEND};
  hc_status status = parse_options(argc, argv, options, NULL, NULL);
  if (status == HC_OK && list) bench_list_groups();
  else if (status == HC_OK) status = start(nranks, &chosen, argc, argv);
  free_texts(chosen.only), free_texts(chosen.grids);
  return status;
}
#else
static hc_status run(int argc, const char **argv) {
  (void)argc, (void)argv;
  return hc_fail(HC_ERR_UNSUPPORTED, "it compares Halocline with plain MPI, and this build has no "
                                     "MPI add-on; install an MPI and build again");
}
#endif

const command bench_command = {"Times Halocline beside tuned plain MPI on this machine.", run};

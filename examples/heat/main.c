/* Heat spreads over the six blocks of a cube's surface, on threads or under mpiexec, on the host or
 * on GPUs. The result is the same bits on any number of ranks and any back end. */
#include "cube.h"
#include "solver.h"

#include <halocline/cuda.h>

#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <popt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { LARGEST_SIZE = 16384, EXIT_USAGE = 2 };

typedef struct {
  int threads, steps, size, no_picture, gpu, nccl;
  bool threads_given, size_given;
  char *output, *save, *load;
  int exit_code; /* set by rank 0 */
} settings;

/* FNV-1a over the bits of the cells. */
static uint64_t checksum(const double *cells, size_t count) {
  uint64_t hash = UINT64_C(0xcbf29ce484222325);
  for (size_t i = 0; i < count * sizeof *cells; i++)
    hash = (hash ^ ((const unsigned char *)cells)[i]) * UINT64_C(0x100000001b3);
  return hash;
}

static bool is_same_file(const char *one, const char *other) {
  struct stat x, y;
  return other && !stat(one, &x) && !stat(other, &y) && x.st_dev == y.st_dev &&
         x.st_ino == y.st_ino;
}

static bool report(const settings *set, int n, const double *cells, double before, double after) {
  const char *path = set->output ? set->output : "heat.png";
  bool conserved = fabs(after - before) <= 1e-10 * before;
  printf("heat %.12g before and %.12g after: %s\n", before, after,
         conserved ? "conserved" : "NOT CONSERVED");
  printf("checksum %016" PRIx64 "\n", checksum(cells, (size_t)PANELS * n * n));
  if (set->no_picture) return conserved;
  if (is_same_file(path, set->load) || is_same_file(path, set->save)) {
    fprintf(stderr, "halocline-heat: the picture would overwrite the checkpoint %s\n", path);
    return false;
  }
  if (!draw_cube(path, cells, n)) return false;
  printf("wrote %s\n", path);
  return conserved;
}

static solver begin(hc_comm *comm, const settings *set) {
#ifdef WITH_HDF5
  if (set->load) return solver_load(comm, set->size_given ? set->size : 0, set->load);
#endif
  solver s = solver_new(comm, set->size);
  solver_ignite(&s);
  return s;
}

static void simulate(hc_comm *comm, settings *set) {
  solver s = begin(comm, set);
  double before = solver_heat(&s), start = hc_comm_time(comm);
  for (int i = 0; i < set->steps; i++) solver_step(&s);
  double after = solver_heat(&s), seconds = hc_comm_time(comm) - start;
#ifdef WITH_HDF5
  if (set->save) solver_save(&s, set->save);
#endif

  double *cells = solver_gather(&s);
  if (cells) {
    int ranks = hc_comm_size(comm);
    printf("%d blocks of %d x %d cells on %d rank%s (%s)%s: %d steps in %.3f s\n", PANELS, s.n, s.n,
           ranks, ranks > 1 ? "s" : "", hc_comm_backend(comm),
           hc_comm_has_device(comm) ? " with GPUs" : "", set->steps, seconds);
    if (!report(set, s.n, cells, before, after)) set->exit_code = EXIT_FAILURE;
  }
  free(cells);
  solver_free(&s);
}

static hc_status run_rank(hc_comm *host, void *arg) {
  settings *set = arg;
  hc_comm *with_gpu = NULL;
  hc_status status = HC_OK;
#ifdef WITH_CUDA
  if (set->nccl) status = hc_comm_with_nccl(host, HC_GPU_BY_RANK, NULL, &with_gpu);
  else if (set->gpu) status = hc_comm_with_cuda(host, HC_GPU_BY_RANK, NULL, &with_gpu);
#endif
  if (status == HC_OK) simulate(with_gpu ? with_gpu : host, set);
  hc_comm_release(with_gpu);
  return status;
}

static int refuse(const char *what, const char *why) {
  fprintf(stderr, "halocline-heat: %s: %s; see --help\n", what, why);
  return EXIT_USAGE;
}

static int validate(const settings *set) {
  if (set->threads < 1 || set->threads > HC_MAX_THREADS)
    return refuse("--threads", "must be from 1 to 4096");
  if (set->size < 2 || set->size > LARGEST_SIZE) return refuse("--size", "must be from 2 to 16384");
#ifndef WITH_CUDA
  if (set->gpu || set->nccl) return refuse("--gpu and --nccl", "this build has no CUDA add-on");
#endif
#ifndef WITH_HDF5
  if (set->save || set->load) return refuse("--save and --load", "this build has no HDF5 add-on");
#endif
  return set->steps < 0 ? refuse("--steps", "must not be negative") : 0;
}

/* In decimal: popt itself would read "0100" as octal. False if the text is no number. */
static bool read_number(poptContext context, int *number) {
  char *text = poptGetOptArg(context), *end;
  long long value = strtoll(text, &end, 10);
  bool good = end > text && !end[strspn(end, " \t\r\n")] && value >= INT_MIN && value <= INT_MAX;
  if (good) *number = (int)value;
  free(text);
  return good;
}

static int parse(int argc, const char **argv, settings *set) {
  const struct poptOption options[] = {
      {"threads", 't', POPT_ARG_STRING, NULL, 't', "ranks without mpiexec (default: 4)", "N"},
      {"steps", 's', POPT_ARG_STRING, NULL, 's', "further time steps (default: 400)", "N"},
      {"size", 0, POPT_ARG_STRING, NULL, 'n', "cells along the cube's edge (default: 192)", "N"},
      {"output", 'o', POPT_ARG_STRING, &set->output, 0, "the picture (default: heat.png)", "FILE"},
      {"no-picture", 0, POPT_ARG_NONE, &set->no_picture, 0, "write no picture"},
      {"gpu", 0, POPT_ARG_NONE, &set->gpu, 0, "compute on GPUs, which ranks may share"},
      {"nccl", 0, POPT_ARG_NONE, &set->nccl, 0, "compute on a GPU a rank, and exchange by NCCL"},
      {"save", 0, POPT_ARG_STRING, &set->save, 0, "write a checkpoint at the end", "FILE"},
      {"load", 0, POPT_ARG_STRING, &set->load, 0, "start from a checkpoint", "FILE"},
      POPT_AUTOHELP POPT_TABLEEND};
  poptContext context = poptGetContext(NULL, argc, argv, options, POPT_CONTEXT_NO_EXEC);
  int code;
  while ((code = poptGetNextOpt(context)) > 0) {
    set->threads_given |= code == 't', set->size_given |= code == 'n';
    int *number = code == 't' ? &set->threads : code == 's' ? &set->steps : &set->size;
    if (!read_number(context, number)) break;
  }
  if (code > 0) code = refuse(poptBadOption(context, 0), "a whole number is needed");
  else if (code != -1) code = refuse(poptBadOption(context, 0), poptStrerror(code));
  else if (poptPeekArg(context)) code = refuse(poptPeekArg(context), "unexpected argument");
  else code = validate(set);
  poptFreeContext(context);
  return code;
}

/* Only this and run_rank know about back ends. */
static int launch(settings *set) {
  hc_comm *launched;
  HC_CHECK(hc_comm_by_name("auto", NULL, &launched));
  bool mpi = !strcmp(hc_comm_backend(launched), "mpi");
  if (set->nccl && !set->threads_given) set->threads = 1;
  if (mpi && set->threads_given) set->exit_code = refuse("--threads", "mpiexec starts the ranks");
  else HC_CHECK(mpi ? run_rank(launched, set) : hc_run_threads(set->threads, run_rank, set));
  hc_comm_release(launched);
  return set->exit_code;
}

int main(int argc, const char **argv) {
  settings set = {.threads = 4, .steps = 400, .size = 192};
  int code = parse(argc, argv, &set);
  if (code == 0) code = launch(&set);
  free(set.output), free(set.save), free(set.load);
  return code;
}

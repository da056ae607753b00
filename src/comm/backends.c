/* Back ends by name. */
#include "comm/backends.h"

#include "comm/comm.h"

#include <halocline/backends.h>

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

enum { SERIAL, THREADS, MPI, NCCL, NBACKENDS, LONGEST_SHOWN = 64 };

/* An add-on is libhalocline-ADDON. It exports an hc_backend_open called hc_NAME_open, and may
 * export an hc_backend_check called hc_NAME_check. */
static const struct {
  const char *name, *addon;
} backends[NBACKENDS] = {[SERIAL] = {"serial"},
                         [THREADS] = {"threads"},
                         [MPI] = {"mpi", "mpi"},
                         [NCCL] = {"nccl", "cuda"}};

typedef struct {
  int backend;
  int nthreads; /* 0 if the name does not say */
} choice;

const char *hc_backend_name(int i) { return i >= 0 && i < NBACKENDS ? backends[i].name : NULL; }

/* ---- Launchers ---- */

static long number_in(const char *variable) {
  const char *text = getenv(variable);
  return text ? strtol(text, NULL, 10) : 0;
}

long hc_launched_ranks(void) {
  long ranks = number_in("OMPI_COMM_WORLD_SIZE");
  if (ranks <= 0) ranks = number_in("PMI_SIZE");
  return ranks > 0 ? ranks : number_in("SLURM_STEP_NUM_TASKS");
}

/* Slurm gives an interactive shell a step of one task, which is no launch. */
static bool was_launched(void) {
  return getenv("OMPI_COMM_WORLD_SIZE") || getenv("PMI_RANK") || getenv("PMI_ID") ||
         getenv("PMIX_RANK") || getenv("PALS_RANKID") || hc_launched_ranks() > 1;
}

/* ---- Names ---- */

static const char junk[] = " \t\r\n\"'";

static bool is_word(const char *text, size_t length, const char *word) {
  return length == strlen(word) && !strncasecmp(text, word, length);
}

static bool is_blank(const char *text) { return !text[strspn(text, junk)]; }

static hc_status parse_threads(const char *text, int *nthreads) {
  char *end;
  long count = strtol(text, &end, 10);
  HC_REQUIRE(is_blank(end) && count >= 1 && count <= HC_MAX_THREADS,
             "\"threads:\" takes a number of ranks from 1 to %d, not \"%.*s\"", HC_MAX_THREADS,
             LONGEST_SHOWN, text);
  *nthreads = (int)count;
  return HC_OK;
}

static hc_status parse(const char *name, choice *out) {
  HC_REQUIRE(name, "the name is NULL");
  const char *word = name + strspn(name, junk);
  size_t length = strcspn(word, ": \t\r\n\"'");
  const char *rest = word + length + strspn(word + length, junk);
  *out = (choice){.backend = -1};
  if (is_word(word, length, "auto")) out->backend = was_launched() ? MPI : SERIAL;
  for (int i = 0; i < NBACKENDS; i++)
    if (is_word(word, length, backends[i].name)) out->backend = i;
  if (out->backend == THREADS && *rest == ':') return parse_threads(rest + 1, &out->nthreads);
  if (out->backend >= 0 && !*rest) return HC_OK;
  char known[HC_MESSAGE_BYTES] = "";
  for (int i = 0; i < NBACKENDS; i++)
    hc_append(known, sizeof known, "%s%s, ", backends[i].name, i == THREADS ? ":N" : "");
  return hc_fail(HC_ERR_ARGUMENT, "there is no back end \"%.*s\"; the names are %sand auto",
                 LONGEST_SHOWN, name, known);
}

/* ---- Add-ons ---- */

static bool find_own_folder(char folder[PATH_MAX]) {
  Dl_info self;
  void *core = dladdr(backends, &self) ? dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
  if (!core) return false;
  bool found = dlinfo(core, RTLD_DI_ORIGIN, folder) == 0;
  dlclose(core);
  return found;
}

/* An add-on is never unloaded, and is global because an MPI's plug-ins look for its symbols. */
hc_status hc_addon_symbol(const char *name, const char *symbol, void *pointer) {
  char path[PATH_MAX];
  if (!find_own_folder(path))
    return hc_fail(HC_ERR_UNSUPPORTED, "the core library's folder cannot be found");
  hc_append(path, sizeof path, "/libhalocline-%s.so.%s", name, hc_version());
  void *addon = dlopen(path, RTLD_LAZY | RTLD_GLOBAL);
  void *found = addon ? dlsym(addon, symbol) : NULL;
  if (!found)
    return hc_fail(HC_ERR_UNSUPPORTED, "the %s add-on cannot be loaded: %s", name, dlerror());
  memcpy(pointer, &found, sizeof found);
  return HC_OK;
}

static hc_status load(int backend, hc_backend_open **open, hc_backend_check **check) {
  char symbol[LONGEST_SHOWN];
  snprintf(symbol, sizeof symbol, "hc_%s_open", backends[backend].name);
  HC_TRY(hc_addon_symbol(backends[backend].addon, symbol, open));
  snprintf(symbol, sizeof symbol, "hc_%s_check", backends[backend].name);
  if (hc_addon_symbol(backends[backend].addon, symbol, check) != HC_OK) *check = NULL;
  return HC_OK;
}

/* Gives NULL for the back ends in the core. */
static hc_status find(const char *name, choice *chosen, hc_backend_open **open,
                      hc_backend_check **check) {
  *open = NULL, *check = NULL;
  HC_TRY(parse(name, chosen));
  return backends[chosen->backend].addon ? load(chosen->backend, open, check) : HC_OK;
}

bool hc_backend_available(const char *name) {
  choice chosen;
  hc_backend_open *open;
  hc_backend_check *check;
  hc_status status = find(name, &chosen, &open, &check);
  return hc_within(__func__, status == HC_OK && check ? check() : status) == HC_OK;
}

/* ---- Creation ---- */

static hc_status create(const char *name, const hc_info *info, hc_comm **out) {
  choice chosen;
  hc_backend_open *open;
  hc_backend_check *check;
  HC_REQUIRE(out, "out is NULL");
  *out = NULL;
  HC_TRY(find(name, &chosen, &open, &check));
  HC_REQUIRE(chosen.backend != THREADS, "thread ranks need a function to run: use hc_run_by_name");
  return open ? open(info, out) : hc_comm_serial_with(info, out);
}

hc_status hc_comm_open_launched(const hc_info *info, hc_comm **out) {
  return create("auto", info, out);
}

hc_status hc_comm_by_name(const char *name, const hc_info *info, hc_comm **out) {
  return hc_within(__func__, create(name, info, out));
}

hc_status hc_run_by_name(const char *name, const hc_info *info,
                         hc_status (*body)(hc_comm *, void *), void *arg) {
  choice chosen;
  HC_REQUIRE(body, "hc_run_by_name: body is NULL");
  HC_TRY(hc_within(__func__, parse(name, &chosen)));
  if (chosen.backend == THREADS) {
    HC_REQUIRE(chosen.nthreads, "hc_run_by_name: say how many ranks, as in \"threads:4\"");
    return hc_run_threads_with(chosen.nthreads, info, body, arg);
  }
  hc_comm *comm;
  HC_TRY(hc_within(__func__, create(name, info, &comm)));
  hc_status status = body(comm, arg);
  hc_comm_release(comm);
  return status;
}

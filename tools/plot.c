/* halocline plot: a grid and its decomposition as SVG. */
#include "command.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

enum { DEFAULT_RANKS = 4 };

typedef struct {
  grid_source source;
  int ranks, ghost, graph;
  char *slice, *title, *output;
} job;

/* Reads an index in the manner of NumPy, such as ":,5,:" or "[:, :, 0]". */
static hc_status read_slice(const char *text, int ndim, hc_picture_spec *spec) {
  const char *at = text + strspn(text, "[ ");
  int ndrawn = 0;
  bool is_good = true;
  for (int a = 0; a < ndim && is_good; a++) {
    char *end = (char *)at;
    if (*at == ':' && ndrawn < 2) spec->axes[ndrawn++] = a, end++;
    else spec->slice[a] = strtoll(at, &end, 10);
    is_good = end > at;
    at = end + strspn(end, " ");
    if (a + 1 == ndim) break;
    is_good &= *at == ',';
    if (is_good) at += 1 + strspn(at + 1, " ");
  }
  HC_REQUIRE(is_good && !at[strspn(at, "] ")] && ndrawn == (ndim > 1 ? 2 : 1),
             "--slice is \"%s\", but needs an entry for each of the %d axes: \":\" for the two to "
             "draw and a cell for the others, as in :,:,0",
             text, ndim);
  return HC_OK;
}

static bool is_same_file(const char *one, const char *other) {
  struct stat x, y;
  return stat(one, &x) == 0 && stat(other, &y) == 0 && x.st_dev == y.st_dev && x.st_ino == y.st_ino;
}

static hc_status save(const char *svg, const char *path) {
  bool is_file = path && strcmp(path, "-") != 0;
  FILE *file = is_file ? fopen(path, "w") : stdout;
  bool is_written = file && fputs(svg, file) >= 0;
  if (file && (is_file ? fclose(file) : fflush(file)) != 0) is_written = false;
  if (is_written) return HC_OK;
  return hc_fail(HC_ERR_IO, "cannot write %s: %s", is_file ? path : "the picture", strerror(errno));
}

static hc_status plot(job *j, const char *name) {
  HC_REQUIRE(j->ranks >= 1, "--ranks must be at least 1");
  HC_REQUIRE(j->ghost >= 1, "--ghost must be at least 1");
  HC_REQUIRE(!j->graph || !j->slice, "give --graph or --slice, not both");
  HC_REQUIRE(!j->output || !is_same_file(name, j->output), "--output would overwrite the grid %s",
             name);
  HC_TRY(source_open(&j->source, name));
  hc_picture_spec spec = {j->title ? j->title : basename(name), j->graph, j->ghost};
  if (j->slice) HC_TRY(read_slice(j->slice, hc_topo_describe(j->source.topo).ndim, &spec));
  hc_decomp *decomp;
  HC_TRY(hc_decomp_new(j->source.topo, &(hc_decomp_spec){.nranks = j->ranks}, &decomp));
  char *svg;
  hc_status status = hc_picture_new(decomp, &spec, &svg);
  if (status == HC_OK) status = save(svg, j->output);
  hc_picture_release(svg);
  hc_decomp_release(decomp);
  return status;
}

static hc_status run(int argc, const char **argv) {
  job j = {.ranks = DEFAULT_RANKS, .ghost = 1};
  const char *name;
  const struct poptOption options[] = {
      {"output", 'o', POPT_ARG_STRING, &j.output, 0, "the SVG file (default: stdout)", "FILE"},
      {"ranks", 'n', POPT_ARG_INT, &j.ranks, 0, "ranks to decompose for (default: 4)", "N"},
      {"ghost", 'g', POPT_ARG_INT, &j.ghost, 0, "layers of singular ghosts (default: 1)", "G"},
      {"slice", 0, POPT_ARG_STRING, &j.slice, 0, "the plane to draw, such as :,:,0", "INDEX"},
      {"graph", 0, POPT_ARG_NONE, &j.graph, 0, "draw blocks as nodes and links as edges"},
      {"title", 0, POPT_ARG_STRING, &j.title, 0, "the heading (default: the grid's name)", "TEXT"},
      SOURCE_OPTIONS(&j.source),
      POPT_TABLEEND};
  hc_status status = parse_options(argc, argv, options, "FILE|GALLERY_NAME", &name);
  if (status == HC_OK) status = plot(&j, name);
  source_close(&j.source);
  free(j.slice);
  free(j.title);
  free(j.output);
  return status;
}

const command plot_command = {"Draws a grid and its decomposition as SVG.", run};

/* halocline info: what this installation can do. */
#include "command.h"

#include <stdio.h>

#ifdef WITH_CGNS
static const bool reads_cgns = true;
#else
static const bool reads_cgns = false;
#endif

static void print_text(void) {
  printf("Halocline %s\n\nBack ends\n", hc_version());
  const char *backend;
  for (int i = 0; (backend = hc_backend_name(i)); i++)
    if (hc_backend_available(backend)) printf("  %-14s available\n", backend);
    else printf("  %-14s not available: %s\n", backend, hc_last_error());
  printf("\nCGNS import: %s\n", reads_cgns ? "available" : "not in this build");

  puts("\nGallery");
  const hc_gallery_doc *grid;
  for (int i = 0; (grid = hc_gallery_describe(i)); i++)
    printf("  %-14s %s\n", grid->name, grid->meaning);

  puts("\nHints, as in HALOCLINE_INFO=key=value,key=value");
  const hc_hint_doc *hint;
  for (int i = 0; (hint = hc_hint_describe(i)); i++)
    printf("  %s=%s (default %s)\n      %s\n", hint->key, hint->values, hint->preset,
           hint->meaning);
}

static json_t *as_json(void) {
  json_t *backends = json_object(), *gallery = json_object(), *hints = json_object();
  const char *backend;
  for (int i = 0; (backend = hc_backend_name(i)); i++)
    json_object_set_new(backends, backend, json_boolean(hc_backend_available(backend)));
  const hc_gallery_doc *grid;
  for (int i = 0; (grid = hc_gallery_describe(i)); i++)
    json_object_set_new(gallery, grid->name, json_string(grid->meaning));
  const hc_hint_doc *hint;
  for (int i = 0; (hint = hc_hint_describe(i)); i++)
    json_object_set_new(hints, hint->key,
                        json_pack("{ss ss ss}", "values", hint->values, "default", hint->preset,
                                  "meaning", hint->meaning));
  return json_pack("{ss so sb so so}", "version", hc_version(), "backends", backends, "cgns",
                   reads_cgns, "gallery", gallery, "hints", hints);
}

static hc_status run(int argc, const char **argv) {
  int json = 0;
  const struct poptOption options[] = {{"json", 0, POPT_ARG_NONE, &json, 0, "print JSON"},
                                       POPT_TABLEEND};
  HC_TRY(parse_options(argc, argv, options, NULL, NULL));
  if (json) return print_json(as_json());
  print_text();
  return HC_OK;
}

const command info_command = {"Lists the back ends, the gallery of grids and the hints.", run};

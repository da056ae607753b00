/* docs/tutorial.svg is the picture of the page's three blocks. */
#include "scene.h"

#include "three-blocks.1"

static void page(hc_comm *comm, int rank) {
  if (rank != 0) return;
  hc_decomp *decomp;
  char *svg;
  HC_CHECK(hc_decomp_new(make_topology(), &(hc_decomp_spec){.nranks = 5}, &decomp));
  HC_CHECK(hc_picture_new(decomp, NULL, &svg));
  FILE *file = fopen("tutorial.svg", "w");
  assert(file && fputs(svg, file) >= 0 && fclose(file) == 0);
  hc_picture_release(svg);
}

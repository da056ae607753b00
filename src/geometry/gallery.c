#include "geometry/topology.h"

#include <halocline/gallery.h>

enum { DEFAULT_SIZE = 16, MOST_BLOCKS = 12, MOST_LINKS = 16, WALL = -1 };

typedef struct {
  int ndim, nblocks, nlinks;
  hc_block blocks[MOST_BLOCKS];
  hc_link links[MOST_LINKS];
} draft;

/* A block that meets its neighbours unturned: n cells by `length` times n, and the blocks beyond
 * its two high faces. */
typedef struct {
  const char *name;
  int length, beyond[2];
} tile;

static void lay_tiles(draft *d, int64_t n, const tile *tiles, int count) {
  d->nblocks = count;
  for (int b = 0; b < count; b++) {
    d->blocks[b] = (hc_block){tiles[b].name, {n, tiles[b].length * n}};
    for (int a = 0; a < 2; a++)
      if (tiles[b].beyond[a] != WALL)
        d->links[d->nlinks++] = (hc_link){{b, a, HC_HIGH}, {tiles[b].beyond[a], a, HC_LOW}};
  }
}

static void box(draft *d, int64_t n) { *d = (draft){3, 1, 0, {{"box", {n, n, n}}}}; }

static void l_shape(draft *d, int64_t n) {
  static const tile tiles[] = {
      {"corner", 1, {1, 2}}, {"east", 1, {WALL, WALL}}, {"north", 1, {WALL, WALL}}};
  lay_tiles(d, n, tiles, 3);
}

static void c_grid(draft *d, int64_t n) {
  hc_link wake = {{0, 1, HC_LOW, {{0}, {n}}}, {0, 1, HC_LOW, {{3 * n}, {4 * n}}}, {-1}};
  *d = (draft){2, 1, 1, {{"airfoil", {4 * n, n}}}, {wake}};
}

static void klein_bottle(draft *d, int64_t n) {
  hc_link twist = {{0, 1, HC_HIGH}, {0, 1, HC_LOW}, {-1}};
  *d = (draft){2, 1, 1, {{"bottle", {n, n}, {true}}}, {twist}};
}

static void tripolar(draft *d, int64_t n) {
  hc_link fold = {{0, 1, HC_HIGH}, {0, 1, HC_HIGH}, {-1}};
  *d = (draft){2, 1, 1, {{"ocean", {2 * n, n}, {true}}}, {fold}};
}

/* Directions in space; a minus sign turns one round. */
enum { X = 1, Y, Z };
static const struct {
  const char *name;
  int outward, along[2];
} panels[] = {{"+x", X, {Y, Z}},  {"+y", Y, {-X, Z}}, {"-x", -X, {-Y, Z}},
              {"-y", -Y, {X, Z}}, {"+z", Z, {Y, -X}}, {"-z", -Z, {Y, X}}};

/* The face of a panel that looks towards another panel. */
static hc_face face_towards(int panel, int other) {
  int axis = abs(panels[panel].along[1]) == abs(panels[other].outward);
  return (hc_face){panel, axis,
                   panels[panel].along[axis] == panels[other].outward ? HC_HIGH : HC_LOW};
}

static void cubed_sphere(draft *d, int64_t n) {
  d->nblocks = 6;
  for (int p = 0; p < 6; p++) {
    d->blocks[p] = (hc_block){panels[p].name, {n, n}};
    for (int q = p + 1; q < 6; q++) {
      if (panels[p].outward == -panels[q].outward) continue;
      hc_link link = {face_towards(p, q), face_towards(q, p)};
      int here = 1 - link.a.axis, there = 1 - link.b.axis;
      link.transform[here] = (there + 1) * (panels[p].along[here] / panels[q].along[there]);
      d->links[d->nlinks++] = link;
    }
  }
}

static void single_null(draft *d, int64_t n) {
  static const tile tiles[] = {{"outer private flux", 1, {1, 4}},    {"outer leg", 1, {WALL, 2}},
                               {"scrape-off layer", 4, {WALL, 3}},   {"inner leg", 1, {WALL, WALL}},
                               {"inner private flux", 1, {3, WALL}}, {"core", 4, {2, 5}}};
  lay_tiles(d, n, tiles, 6);
}

static void double_null(draft *d, int64_t n) {
  static const tile tiles[] = {{"lower outer private flux", 1, {WALL, 9}},
                               {"lower outer leg", 1, {0, 2}},
                               {"outer scrape-off layer", 2, {10, 3}},
                               {"upper outer leg", 1, {4, WALL}},
                               {"upper outer private flux", 1, {WALL, WALL}},
                               {"upper inner private flux", 1, {WALL, 4}},
                               {"upper inner leg", 1, {5, 7}},
                               {"inner scrape-off layer", 2, {11, 8}},
                               {"lower inner leg", 1, {9, WALL}},
                               {"lower inner private flux", 1, {WALL, WALL}},
                               {"outer core", 2, {WALL, 11}},
                               {"inner core", 2, {WALL, 10}}};
  lay_tiles(d, n, tiles, 12);
}

static const struct {
  hc_gallery_doc doc;
  void (*lay_out)(draft *, int64_t n);
} exhibits[] = {
    {{"box", "One block of n x n x n cells, with walls all round."}, box},
    {{"l-shape", "Three blocks of n x n cells round a re-entrant corner."}, l_shape},
    {{"c-grid", "One block of 4n x n cells that meets itself along an airfoil's wake."}, c_grid},
    {{"klein-bottle", "One block of n x n cells, periodic with a twist."}, klein_bottle},
    {{"cubed-sphere", "Six panels of n x n cells that close into a sphere."}, cubed_sphere},
    {{"tripolar", "An ocean of 2n x n cells, periodic and folded along its top."}, tripolar},
    {{"single-null", "A tokamak's cross-section with one X-point: 6 blocks, n cells wide."},
     single_null},
    {{"double-null", "A tokamak's cross-section with two X-points: 12 blocks, n cells wide."},
     double_null},
};
enum { NEXHIBITS = sizeof exhibits / sizeof *exhibits };

const hc_gallery_doc *hc_gallery_describe(int i) {
  return i >= 0 && i < NEXHIBITS ? &exhibits[i].doc : NULL;
}

/* Not tolower, which the caller's locale would change. */
static int plain(char c) {
  return c == '_' || c == ' ' ? '-' : c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

static bool spells(const char *given, const char *name) {
  while (*name && plain(*given) == *name) given++, name++;
  return !*name && !*given;
}

static hc_status build(const char *name, int64_t size, hc_topo **out) {
  HC_REQUIRE(out, "out is NULL");
  *out = NULL;
  HC_REQUIRE(name, "name is NULL");
  HC_REQUIRE(size >= 0 && size <= HC_MAX_EXTENT,
             "size is %lld, but must be from 0 to the limit of 2^40", (long long)size);
  hc_phrase known = {""};
  for (int i = 0; i < NEXHIBITS; i++) {
    hc_append(known.text, sizeof known.text, "%s%s", i ? ", " : "", exhibits[i].doc.name);
    if (!spells(name, exhibits[i].doc.name)) continue;
    draft d = {.ndim = 2};
    exhibits[i].lay_out(&d, size ? size : DEFAULT_SIZE);
    return hc_topo_build(&(hc_topo_spec){d.ndim, d.nblocks, d.nlinks, d.blocks, d.links}, out);
  }
  return hc_fail(HC_ERR_ARGUMENT, "the gallery has no \"%.200s\", only %s", name, known.text);
}

hc_status hc_gallery_new(const char *name, int64_t size, hc_topo **out) {
  return hc_within(__func__, build(name, size, out));
}

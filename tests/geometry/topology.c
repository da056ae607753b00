/* Boxes, links and the gallery. */
#include "geometry/topology.h"
#include "support/harness.h"

#include <limits.h>
#include <string.h>

static const hc_block pair[] = {{"wing", {8, 4}}, {"wake", {8, 4}}};

static hc_status try_spec(hc_topo_spec spec) {
  hc_topo *topo;
  hc_status status = hc_topo_new(&spec, &topo);
  assert_true((status == HC_OK) == (topo != NULL));
  hc_topo_release(topo);
  return status;
}

#define LINKS(...)                                                                                 \
  sizeof((hc_link[]){__VA_ARGS__}) / sizeof(hc_link), pair, (hc_link[]) { __VA_ARGS__ }
#define PAIR(...) ((hc_topo_spec){2, 2, LINKS(__VA_ARGS__)})

static hc_topo *make(hc_topo_spec spec) {
  hc_topo *topo;
  assert_ok(hc_topo_new(&spec, &topo));
  return topo;
}

static uint64_t digest(hc_topo_spec spec) {
  hc_topo *topo = make(spec);
  uint64_t value = topo->digest;
  hc_topo_release(topo);
  return value;
}

/* The block of a ghost beyond one face, or -1 behind a wall; the ghost becomes that cell. */
static int cross(const hc_topo *topo, int block, int64_t *ghost) {
  int axis = 0;
  while (ghost[axis] >= 0 && ghost[axis] < topo->blocks[block].cells[axis]) axis++;
  const hc_join *join = hc_join_at(topo, block, axis, ghost[axis] < 0 ? HC_LOW : HC_HIGH, ghost);
  if (!join) return -1;
  int64_t cell[HC_MAX_DIM] = {0};
  hc_transform_point(topo->ndim, &join->map, ghost, cell);
  memcpy(ghost, cell, topo->ndim * sizeof *cell);
  return join->to.block;
}

static void assert_leads(const hc_topo *topo, int block, int64_t i, int64_t j, int to, int64_t k,
                         int64_t l) {
  int64_t ghost[HC_MAX_DIM] = {i, j};
  assert_int_equal(cross(topo, block, ghost), to);
  if (to >= 0) assert_true(ghost[0] == k && ghost[1] == l);
}

static hc_box random_box(uint64_t *seed) {
  hc_box box = {0};
  for (int a = 0; a < 3; a++) {
    box.lo[a] = random_in(seed, -3, 2);
    box.hi[a] = box.lo[a] + random_in(seed, 1, 5);
  }
  return box;
}

static hc_transform random_transform(uint64_t *seed) {
  hc_transform map = hc_transform_identity();
  for (int a = 0; a < 3; a++) {
    int other = (int)random_in(seed, 0, a);
    map.axis[a] = map.axis[other];
    map.axis[other] = a;
    map.sign[a] = random_in(seed, 0, 1) ? 1 : -1;
    map.offset[a] = random_in(seed, -9, 9);
  }
  return map;
}

static void box_algebra_agrees_with_points(void **state) {
  (void)state;
  for (uint64_t round = 0, seed = 1; round < 300; round++) {
    hc_box box = random_box(&seed), hole = random_box(&seed), pieces[HC_MAX_PIECES];
    hc_transform first = random_transform(&seed), then = random_transform(&seed);
    hc_transform both = hc_transform_compose(3, &first, &then),
                 back = hc_transform_invert(3, &both);
    hc_box image = hc_transform_box(3, &both, &box);
    int count = hc_box_subtract(3, &box, &hole, pieces);
    int64_t p[HC_MAX_DIM] = {box.lo[0], box.lo[1], box.lo[2]}, q[3], r[3], outside = 0;
    do {
      int holders = 0;
      for (int i = 0; i < count; i++) holders += hc_box_contains_point(3, &pieces[i], p);
      assert_int_equal(holders, !hc_box_contains_point(3, &hole, p));
      outside += holders;
      hc_transform_point(3, &first, p, q);
      hc_transform_point(3, &then, q, r);
      assert_true(hc_box_contains_point(3, &image, r));
      hc_transform_point(3, &back, r, q);
      assert_memory_equal(p, q, sizeof q);
    } while (hc_box_next_point(3, &box, p));
    for (int i = 0; i < count; i++) outside -= hc_box_volume(3, &pieces[i]);
    assert_int_equal(outside, 0);
    assert_int_equal(hc_box_volume(3, &image), hc_box_volume(3, &box));
  }
}

static void links_turn_and_reflect(void **state) {
  (void)state;
  hc_topo *topo = make(PAIR({{0, 1, HC_HIGH, {{2}, {6}}}, {1, 0, HC_HIGH}, {-2}}));
  assert_leads(topo, 0, 2, 4, 1, 7, 3);
  assert_leads(topo, 0, 5, 6, 1, 5, 0);
  assert_leads(topo, 1, 8, 0, 0, 5, 3);
  assert_leads(topo, 0, 1, 4, -1, 0, 0);
  assert_leads(topo, 0, 6, 4, -1, 0, 0);
  hc_topo_release(topo);

  topo = make(PAIR({{0, 1, HC_LOW, {{0}, {4}}}, {0, 1, HC_LOW, {{4}, {8}}}})); /* a pole */
  assert_leads(topo, 0, 1, -1, 0, 5, 0);
  assert_leads(topo, 0, 7, -2, 0, 3, 1);
  hc_topo_release(topo);

  hc_block blocks[] = {{.cells = {2, 3, 4}}, {.cells = {3, 4, 5}}};
  topo = make((hc_topo_spec){3, 2, 1, blocks, &(hc_link){{0, 0, HC_LOW}, {1, 2, HC_LOW}, {77}}});
  int64_t ghost[HC_MAX_DIM] = {-2, 1, 3};
  assert_int_equal(cross(topo, 0, ghost), 1);
  assert_true(ghost[0] == 1 && ghost[1] == 3 && ghost[2] == 1);
  assert_string_equal(hc_topo_describe(topo).blocks[1].name, "block 1");
  hc_topo_release(topo);
}

static void harmless_differences_leave_the_digest(void **state) {
  (void)state;
  hc_link there = {{0, 0, HC_HIGH}, {1, 0, HC_LOW}}, back = {there.b, there.a, {1, 2}};
  hc_link wrap = {{0, 1, HC_LOW, {{0, 5}, {8, 1}}}, {0, 1, HC_HIGH}};
  hc_link twisted = {there.a, there.b, {0, -2}};
  hc_block periodic[] = {{NULL, {8, 4, 99}, {false, true, true}}, {"other", {8, 4}}};
  uint64_t expected = digest(PAIR(there, wrap));
  assert_true(digest(PAIR(wrap, back)) == expected);
  assert_true(digest((hc_topo_spec){2, 2, 1, periodic, &there}) == expected);
  assert_true(digest(PAIR(twisted, wrap)) != expected);
  assert_true(digest(PAIR(there)) != expected);

  hc_topo *topo = make(PAIR(there, back, wrap, there));
  assert_int_equal(hc_topo_describe(topo).nlinks, 2);
  assert_true(topo->digest == expected && digest(hc_topo_describe(topo)) == expected);
  hc_topo_release(topo);
}

#define assert_refused(spec, ...) assert_fails(try_spec(spec), HC_ERR_ARGUMENT, __VA_ARGS__)

static void bad_links_are_named(void **state) {
  (void)state;
  hc_face top = {0, 1, HC_HIGH}, bottom = {1, 1, HC_LOW};
  hc_face left = {0, 1, HC_HIGH, {{0}, {5}}}, right = {0, 1, HC_HIGH, {{3}, {8}}};
  assert_refused(PAIR({left, bottom}),
                 "hc_topo_new: link 0 joins 5 cells of \"wing\" (axis 1, high)",
                 "to 8 cells of \"wake\" (axis 1, low)");
  assert_refused(PAIR({top, {2, 1}}), "block 2 at end b");
  assert_refused(PAIR({{0, 2}, bottom}), "axis 2 of \"wing\"");
  assert_refused(PAIR({{0, 1, 2}, bottom}), "side 2");
  assert_refused(PAIR({top, {1, 1, HC_LOW, {{1}, {9}}}}), "[1,9) of \"wake\"", "outside", "[0,8)");
  assert_refused(PAIR({top, {1, 1, HC_LOW, {{INT64_MIN}, {INT64_MAX}}}}), "outside");
  assert_refused(PAIR({top, {1, 1, HC_LOW, {{8}, {0}}}}), "[8,0)", "empty");
  assert_refused(PAIR({top, bottom, {2}}), "transform[0] = 2", "\"wing\"", "\"wake\"");
  assert_refused(PAIR({top, bottom, {INT_MIN}}), "transform[0]");
  assert_refused(PAIR({top, top}), "itself", "reverse");
  assert_refused(PAIR({left, right, {-1}}), "ends of link 0 overlap", "[0,5)", "[3,8)");
  assert_refused(PAIR({top, bottom}, {bottom, top, {-1}}), "links 0 and 1", "disagree");
  assert_refused(PAIR({top, bottom}, {right, {0, 1, HC_LOW, right.range}}), "links 0 and 1 overlap",
                 "[3,8) of \"wing\" (axis 1, high)");

  hc_block cube = {"cube", {4, 4, 4}, {false, true}};
  hc_link diagonal = {{0, 0, HC_LOW}, {0, 0, HC_LOW}, {0, -3, -2}};
  assert_refused(((hc_topo_spec){3, 1, 1, &cube, &diagonal}), "swap none");
  assert_refused(((hc_topo_spec){3, 1, 1, &cube, &(hc_link){top, {0, 2}}}), "link 0", "periodic");
}

static void limits_are_refused_before_the_arrays_are_read(void **state) {
  (void)state;
  assert_fails(hc_topo_new(NULL, &(hc_topo *){0}), HC_ERR_ARGUMENT, "NULL");
  assert_refused(((hc_topo_spec){0, 1, 0, pair}), "ndim is 0");
  assert_refused(((hc_topo_spec){8, 1, 0, pair}), "ndim is 8");
  assert_refused(((hc_topo_spec){2, INT_MAX, 0, pair}), "nblocks", "limit");
  assert_refused(((hc_topo_spec){2, 2, INT_MAX, pair, &(hc_link){.a.block = 0}}), "nlinks",
                 "limit");
  assert_refused(((hc_topo_spec){2, 2, 1, pair}), "links is NULL");
  assert_refused(((hc_topo_spec){3, 2, 0, pair}), "\"wing\" has 0 cells along axis 2");
  hc_block big[] = {{.cells = {HC_MAX_EXTENT, 1 << 16, HC_MAX_EXTENT}}, {.cells = {1, 1}}};
  assert_ok(try_spec((hc_topo_spec){2, 1, 0, big}));
  assert_refused(((hc_topo_spec){2, 2, 0, big}), "\"block 1\"", "2^56");
  assert_refused(((hc_topo_spec){3, 1, 0, big}), "2^56");
  big[0].cells[0]++;
  assert_refused(((hc_topo_spec){1, 1, 0, big}), "2^40");
}

static void a_face_takes_thousands_of_links(void **state) {
  (void)state;
  enum { N = 3000 };
  hc_link *links = calloc(N, sizeof *links);
  assert_non_null(links);
  for (int i = 0; i < N; i++)
    links[i] =
        (hc_link){{0, 1, HC_HIGH, {{i}, {i + 1}}}, {0, 1, HC_LOW, {{i * 7 % N}, {i * 7 % N + 1}}}};
  hc_topo *topo = make((hc_topo_spec){2, 1, N, &(hc_block){.cells = {N, 2}}, links});
  for (int i = 0; i < N; i++) assert_leads(topo, 0, i, 2, 0, i * 7 % N, 0);
  hc_topo_release(topo);
  free(links);
}

static hc_topo *exhibit(const char *name) {
  hc_topo *topo;
  assert_ok(hc_gallery_new(name, 4, &topo));
  return topo;
}

static void small_exhibits(void **state) {
  (void)state;
  hc_topo *ocean = exhibit("Tripolar"), *bottle = exhibit("klein_bottle"),
          *wing = exhibit("C-grid");
  for (int i = 0; i < 8; i++) assert_leads(ocean, 0, i, 4, 0, 7 - i, 3);
  assert_leads(ocean, 0, -1, 2, 0, 7, 2);
  assert_leads(bottle, 0, 0, 4, 0, 3, 0);
  assert_leads(bottle, 0, 4, 1, 0, 0, 1);
  assert_leads(wing, 0, 3, -1, 0, 12, 0);
  assert_leads(wing, 0, 4, -1, -1, 0, 0);
  hc_topo_release(ocean);
  hc_topo_release(bottle);
  hc_topo_release(wing);

  int count = 0;
  for (; hc_gallery_describe(count); count++)
    hc_topo_release(exhibit(hc_gallery_describe(count)->name));
  assert_int_equal(count, 8);
  assert_fails(hc_gallery_new("torus", 0, &wing), HC_ERR_ARGUMENT, "\"torus\"", "double-null");
  assert_fails(hc_gallery_new("c-grid", INT64_MAX, &wing), HC_ERR_ARGUMENT, "limit");
}

/* Each word gives a block's neighbours at x low, x high, y low and y high, in hexadecimal. */
static void assert_neighbours(const char *name, const char *words) {
  hc_topo *topo = exhibit(name);
  assert_int_equal(topo->nblocks, (strlen(words) + 1) / 5);
  for (int b = 0; b < topo->nblocks; b++)
    for (int f = 0; f < 4; f++) {
      int64_t ghost[HC_MAX_DIM] = {1, 1};
      ghost[f / 2] = f % 2 ? topo->blocks[b].cells[f / 2] : -1;
      int to = cross(topo, b, ghost);
      assert_int_equal("P0123456789ab"[to + 1], words[5 * b + f]);
      if (to < 0) continue;
      assert_int_equal(ghost[!(f / 2)], 1);
      assert_int_equal(ghost[f / 2], f % 2 ? 0 : topo->blocks[to].cells[f / 2] - 1);
    }
  hc_topo_release(topo);
}

static void tiled_exhibits(void **state) {
  (void)state;
  assert_neighbours("l-shape", "P1P2 0PPP PP0P");
  assert_neighbours("single-null", "P1P4 0PP2 5P13 4P2P P30P P255");
  assert_neighbours("double-null", "1PP9 P0P2 Pa13 P42P 3P5P 6PP4 P5P7 Pb68 P97P 8P0P 2Pbb 7Paa");
}

/* A cell's centre on a cube from -4 to 4, by the documented axes of its panel. */
static void place_on_cube(int panel, const int64_t *cell, int64_t *xyz) {
  int64_t u = 2 * cell[0] - 3, v = 2 * cell[1] - 3;
  const int64_t places[6][3] = {{4, u, v},  {-u, 4, v}, {-4, -u, v},
                                {u, -4, v}, {-v, u, 4}, {v, u, -4}};
  memcpy(xyz, places[panel], sizeof *places);
}

static void cubed_sphere_closes_in_space(void **state) {
  (void)state;
  hc_topo *topo = exhibit("cubed sphere");
  for (int panel = 0; panel < 6; panel++)
    for (int k = 0; k < 16; k++) {
      int axis = k / 8;
      int64_t cell[HC_MAX_DIM] = {k % 4, k % 4}, here[3], there[3], square = 0;
      cell[axis] = k / 4 % 2 ? 3 : 0;
      place_on_cube(panel, cell, here);
      cell[axis] += cell[axis] ? 1 : -1;
      int to = cross(topo, panel, cell);
      assert_true(to >= 0);
      place_on_cube(to, cell, there);
      for (int a = 0; a < 3; a++) square += (here[a] - there[a]) * (here[a] - there[a]);
      assert_int_equal(square, 2);
    }
  hc_topo_release(topo);
}

static void extension_keeps_links_and_adds_axes(void **state) {
  (void)state;
  hc_topo *plane = exhibit("c-grid"), *space;
  assert_ok(hc_topo_extend(plane, &(hc_extension){2, {5, 3}, {false, true}}, &space));
  int64_t ghost[HC_MAX_DIM] = {3, -1, 4, 1}, wrapped[HC_MAX_DIM] = {1, 1, 1, 3};
  assert_true(cross(space, 0, ghost) == 0 && cross(space, 0, wrapped) == 0);
  assert_true(ghost[0] == 12 && ghost[1] == 0 && ghost[2] == 4 && ghost[3] == 1 && !wrapped[3]);
  assert_int_equal(cross(space, 0, (int64_t[HC_MAX_DIM]){1, 1, 5, 1}), -1);
  hc_topo_release(space);
  assert_fails(hc_topo_extend(plane, &(hc_extension){6}, &space), HC_ERR_ARGUMENT, "naxes is 6");
  assert_fails(hc_topo_extend(plane, &(hc_extension){1}, &space), HC_ERR_ARGUMENT, "0 cells");
  hc_topo_release(plane);
}

TEST_MAIN(cmocka_unit_test(box_algebra_agrees_with_points),
          cmocka_unit_test(links_turn_and_reflect),
          cmocka_unit_test(harmless_differences_leave_the_digest),
          cmocka_unit_test(bad_links_are_named),
          cmocka_unit_test(limits_are_refused_before_the_arrays_are_read),
          cmocka_unit_test(a_face_takes_thousands_of_links), cmocka_unit_test(small_exhibits),
          cmocka_unit_test(tiled_exhibits), cmocka_unit_test(cubed_sphere_closes_in_space),
          cmocka_unit_test(extension_keeps_links_and_adds_axes))

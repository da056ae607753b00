/* Cutting, placing and looking up patches. */
#include "geometry/decomposition.h"
#include "support/harness.h"

#include <limits.h>
#include <math.h>

static hc_topo *box(int ndim, int64_t x, int64_t y, int64_t z) {
  hc_topo *topo;
  assert_ok(hc_topo_new(&(hc_topo_spec){ndim, 1, 0, &(hc_block){"box", {x, y, z}}}, &topo));
  return topo;
}

static hc_topo *exhibit(const char *name) {
  hc_topo *topo;
  assert_ok(hc_gallery_new(name, 0, &topo));
  return topo;
}

/* Takes over the topology. */
static hc_status try_cut(hc_topo *topo, hc_decomp_spec spec, hc_decomp **out) {
  hc_status status = hc_decomp_new(topo, &spec, out);
  hc_topo_release(topo);
  return status;
}

static hc_decomp *cut(hc_topo *topo, hc_decomp_spec spec) {
  hc_decomp *decomp;
  assert_ok(try_cut(topo, spec, &decomp));
  return decomp;
}

static int rank_at(const hc_decomp *decomp, int block, int64_t x, int64_t y) {
  int patch = hc_decomp_owner(decomp, block, (int64_t[HC_MAX_DIM]){x, y});
  return hc_decomp_patch(decomp, patch).rank;
}

/* The rank of each cell of block 0, row by row; "." is a hole. Takes over the decomposition. */
static void assert_map(hc_decomp *decomp, int nranks, const char *expected) {
  const int64_t *cells = decomp->topo->blocks[0].cells;
  char map[100] = "", *at = map;
  for (int64_t y = 0; y < hc_max(cells[1], 1); y++) {
    if (y > 0) *at++ = ' ';
    for (int64_t x = 0; x < cells[0]; x++) *at++ = ".0123456789"[rank_at(decomp, 0, x, y) + 1];
  }
  assert_string_equal(map, expected);
  assert_int_equal(hc_decomp_nranks(decomp), nranks);
  hc_decomp_release(decomp);
}

typedef double cell_cost(const int64_t *cell);

/* Checks cell by cell that the patches tile the topology, and gives the heaviest rank's load over
 * the mean. Takes over the decomposition. */
static double imbalance(hc_decomp *decomp, cell_cost *cost) {
  const hc_topo *topo = decomp->topo;
  double total = 0, heaviest = 0;
  int64_t ncells = 0;
  for (int rank = 0; rank < decomp->nranks; rank++) {
    const int *own;
    double load = 0;
    for (int i = 0, count = hc_decomp_rank_patches(decomp, rank, &own); i < count; i++) {
      hc_patch patch = hc_decomp_patch(decomp, own[i]);
      assert_true(patch.rank == rank && decomp->position[own[i]] == i);
      hc_box walk = patch.box;
      do {
        assert_true(hc_decomp_owner(decomp, patch.block, walk.lo) == own[i]);
        load += cost ? cost(walk.lo) : 1;
        ncells++;
      } while (hc_box_next_point(topo->ndim, &patch.box, walk.lo));
    }
    total += load;
    heaviest = fmax(heaviest, load);
  }
  assert_int_equal(ncells, topo->ncells);
  double mean = total / decomp->nranks;
  hc_decomp_release(decomp);
  return heaviest / mean;
}

#define SPEC(...) ((hc_decomp_spec){__VA_ARGS__})

static void ranks_run_along_axis_0(void **state) {
  (void)state;
  assert_map(cut(box(1, 8, 0, 0), SPEC(4)), 4, "00112233");
  assert_map(cut(box(1, 3, 0, 0), SPEC(8)), 8, "012");
  assert_map(cut(box(1, 3, 0, 0), SPEC(8, {8})), 8, "012");
  assert_map(cut(box(1, 12, 0, 0), SPEC(8, {8})), 8, "001122334567");
  assert_map(cut(box(2, 4, 4, 0), SPEC(4)), 4, "0011 0011 2233 2233");
  assert_map(cut(box(3, 4, 2, 9), SPEC(2, {2, 1, 1})), 2, "0011 0011");
  assert_map(cut(box(2, 5, 2, 0), SPEC(0, {3, 2})), 6, "00112 33445");
  assert_map(cut(box(2, 2, 2, 0), SPEC(6, {3, 2})), 6, "01 34");
  assert_map(cut(box(2, 4, 2, 0), SPEC(4, {0, 2})), 4, "0011 2233");
  assert_map(cut(box(2, 6, 2, 0), SPEC(2, {1, 0})), 2, "000000 111111");
  assert_map(cut(box(2, 6, 2, 0), SPEC(4, {1, 0})), 4, "000000 111111");
  assert_map(cut(box(2, 4, 2, 0), SPEC(2, {4, 2})), 2, "0000 1111");
}

static void awkward_sizes_balance(void **state) {
  (void)state;
  assert_true(imbalance(cut(box(2, 97, 31, 0), SPEC(5)), NULL) < 1.05);
  assert_true(imbalance(cut(box(3, 17, 19, 23), SPEC(16)), NULL) < 1.1);
  for (int i = 0; hc_gallery_describe(i); i++)
    for (int nranks = 2; nranks < 30; nranks += 7)
      assert_true(imbalance(cut(exhibit(hc_gallery_describe(i)->name), SPEC(nranks)), NULL) < 1.2);
}

static void round_numbers_give_cubes(void **state) {
  (void)state;
  const struct {
    hc_topo *topo;
    int nranks, side;
  } cases[] = {{box(3, 60, 60, 60), 27, 20},
               {box(3, 60, 60, 60), 1000, 6},
               {box(2, 70, 30, 0), 21, 10},
               {exhibit("cubed-sphere"), 24, 8}};
  for (int c = 0; c < 4; c++) {
    hc_decomp *decomp = cut(cases[c].topo, SPEC(cases[c].nranks));
    assert_int_equal(decomp->npatches, cases[c].nranks);
    for (int i = 0; i < decomp->npatches; i++)
      for (int a = 0; a < decomp->topo->ndim; a++)
        assert_int_equal(hc_box_extent(&decomp->patches[i].box, a), cases[c].side);
    hc_decomp_release(decomp);
  }
}

static void random_blocks_tile_and_keep_ranks_busy(void **state) {
  (void)state;
  for (uint64_t round = 0, seed = 2; round < 300; round++) {
    hc_block blocks[6] = {0};
    hc_topo_spec shape = {(int)random_in(&seed, 1, 3), (int)random_in(&seed, 1, 6), 0, blocks};
    hc_decomp_spec spec = {(int)random_in(&seed, 1, 40)};
    for (int a = 0; a < shape.ndim; a++) spec.cuts[a] = random_in(&seed, 0, 3) == 0;
    int64_t pieces = 0;
    for (int b = 0; b < shape.nblocks; b++) {
      int64_t count = 1;
      for (int a = 0; a < shape.ndim; a++) {
        blocks[b].cells[a] = random_in(&seed, 1, 7);
        if (!spec.cuts[a]) count *= blocks[b].cells[a];
      }
      pieces += count;
    }
    hc_topo *topo;
    assert_ok(hc_topo_new(&shape, &topo));
    hc_decomp *decomp = cut(topo, spec);
    for (int r = 0; r < spec.nranks; r++)
      assert_int_equal(hc_decomp_rank_patches(decomp, r, NULL) > 0, r < pieces);
    if (shape.nblocks == 1) assert_int_equal(decomp->npatches, hc_min(spec.nranks, pieces));
    for (const hc_patch *p = decomp->patches; p < decomp->patches + decomp->npatches; p++)
      for (int a = 0; a < shape.ndim; a++)
        assert_true(!spec.cuts[a] || hc_box_extent(&p->box, a) == blocks[p->block].cells[a]);
    imbalance(decomp, NULL);
  }
}

static double steep(const int64_t *cell) { return exp(0.1 * (double)cell[0]); }
static double hot_corner(const int64_t *cell) { return cell[0] < 8 && cell[1] < 8 ? 100 : 1; }
static double half_free(const int64_t *cell) { return cell[1] < 10 ? 0 : 1; }

static double area_under_ramp(int block, const hc_box *b, void *context) {
  (void)block, (void)context;
  return (double)((b->hi[0] * b->hi[0] - b->lo[0] * b->lo[0]) * (b->hi[1] - b->lo[1]));
}
static double ramp(const int64_t *cell) { return (double)(2 * cell[0] + 1); }

static double constant(int block, const hc_box *b, void *context) {
  (void)block, (void)b;
  return *(double *)context;
}

static void skewed_costs_balance(void **state) {
  (void)state;
  static const int64_t shapes[][4] = {{97, 31, 1, 5}, {17, 19, 23, 16}};
  cell_cost *const costs[] = {steep, hot_corner, half_free};
  for (int k = 0; k < 6; k++) {
    const int64_t *n = shapes[k / 3];
    double *table = calloc(n[0] * n[1] * n[2], sizeof *table);
    assert_non_null(table);
    for (int64_t i = 0; i < n[0] * n[1] * n[2]; i++)
      table[i] = costs[k % 3]((int64_t[]){i % n[0], i / n[0] % n[1]});
    hc_decomp_spec spec = {(int)n[3], .cell_costs = (const double *[]){table}};
    assert_true(imbalance(cut(box(3, n[0], n[1], n[2]), spec), costs[k % 3]) < 1.2);
    free(table);
  }
  assert_true(imbalance(cut(exhibit("double-null"), SPEC(7, .cost = area_under_ramp)), ramp) < 1.1);
  hc_decomp_spec free_of_cost = {4, .cost = constant, .cost_context = &(double){0}};
  assert_map(cut(box(1, 8, 0, 0), free_of_cost), 4, "00112233");
}

static void costs_that_do_not_add_up_still_tile(void **state) {
  (void)state;
  hc_decomp_spec spec = {20000, .cost = constant, .cost_context = &(double){1}};
  imbalance(cut(box(1, 30000, 0, 0), spec), NULL);
}

static void placements(void **state) {
  (void)state;
  const int own_cuts[] = {2, 2, 3, 0, 1, 1};
  hc_decomp *decomp =
      cut(exhibit("l-shape"), SPEC(3, .block_cuts = own_cuts, .placement = HC_PLACE_ROUND_ROBIN));
  assert_int_equal(decomp->npatches, 8);
  for (int i = 0; i < 8; i++) assert_int_equal(decomp->patches[i].rank, i % 3);
  assert_true(rank_at(decomp, 0, 0, 8) == 2 && rank_at(decomp, 1, 15, 15) == 0);
  imbalance(decomp, NULL);

  hc_patch cells[5];
  for (int i = 0; i < 5; i++) cells[i] = (hc_patch){0, -7, {{i}, {i + 1}}};
  hc_decomp_spec spec = {2, .npatches = 5, cells, .placement = HC_PLACE_BALANCED,
                         .patch_costs = (double[]){2, 1, 9, 3, 3}};
  assert_map(cut(box(1, 5, 0, 0), spec), 2, "11011");
}

static void given_patches_keep_their_order_and_holes(void **state) {
  (void)state;
  hc_patch patches[] = {{0, 3, {{2, 0, 9}, {4, 1, -9}}}, {0, 1, {{0, 0}, {1, 2}}}};
  hc_decomp *decomp = cut(box(2, 4, 2, 0), SPEC(.npatches = 2, patches)), *extended;
  assert_int_equal(hc_decomp_patch(decomp, 0).rank, 3);
  assert_true(rank_at(decomp, 0, INT64_MAX, 0) == -1 && rank_at(decomp, 1, 0, 0) == -1);
  assert_int_equal(
      hc_decomp_rank_patches(decomp, 4, NULL) + hc_decomp_rank_patches(decomp, -1, NULL), 0);
  assert_ok(hc_decomp_extend(decomp, &(hc_extension){2, {5, 6}}, &extended));
  assert_map(decomp, 4, "1.33 1...");
  assert_int_equal(hc_decomp_owner(extended, 0, (int64_t[HC_MAX_DIM]){3, 0, 4, 5}), 0);
  assert_int_equal(extended->ncells, 4 * 5 * 6);
  assert_map(extended, 4, "1.33 1...");
}

/* Random boxes are added one at a time, and kept if no earlier one meets them. */
static void overlaps_and_searches_agree_with_all_pairs(void **state) {
  (void)state;
  hc_patch patches[400];
  hc_topo *topo = box(2, 60, 60, 0);
  hc_decomp *decomp = cut(hc_topo_retain(topo), SPEC(.patches = patches)), *next;
  for (uint64_t round = 0, seed = 3; round < 400; round++) {
    int count = decomp->npatches, nmet = 0;
    hc_patch *added = &patches[count];
    *added = (hc_patch){0};
    for (int a = 0; a < 2; a++) {
      added->box.lo[a] = random_in(&seed, 0, 59);
      added->box.hi[a] = hc_min(60, added->box.lo[a] + (1 << random_in(&seed, 0, 3)));
    }
    for (int i = 0; i < count; i++) nmet += hc_box_meets(2, &patches[i].box, &added->box);
    hc_status status = hc_decomp_new(topo, &SPEC(.npatches = count + 1, patches), &next);
    assert_int_equal(status, nmet ? HC_ERR_ARGUMENT : HC_OK);
    hc_search search = hc_patches_meeting(decomp, 0, &added->box);
    for (int i; (i = hc_search_next(&search)) >= 0; nmet--)
      assert_true(hc_box_meets(2, &patches[i].box, &added->box));
    assert_int_equal(nmet, 0);
    if (!next) continue;
    assert_true(next->digest != decomp->digest);
    hc_decomp_release(decomp);
    decomp = next;
  }
  hc_decomp_release(decomp);
  hc_topo_release(topo);
}

#define assert_refused(spec, ...)                                                                  \
  assert_fails(try_cut(box(2, 4, 2, 0), spec, &(hc_decomp *){0}), HC_ERR_ARGUMENT, __VA_ARGS__)

static void bad_specs_are_named(void **state) {
  (void)state;
  hc_patch p[] = {{0, 0, {{0, 0}, {3, 2}}}, {0, 1, {{2, 1}, {4, 2}}}, {0, 0, {{0, 0}, {5, 1}}},
                  {1, 0, {{0, 0}, {1, 1}}}, {0, 0, {{2, 0}, {2, 1}}}, {0, INT_MAX, {{0}, {1, 1}}}};
  assert_refused(SPEC(.npatches = 2, p), "hc_decomp_new: patches 0 and 1 overlap in \"box\"",
                 "[2,4) x [1,2)");
  assert_refused(SPEC(1, .npatches = 1, p + 1), "rank 1");
  assert_refused(SPEC(.npatches = 1, p + 2), "outside", "[0,4) x [0,2)");
  assert_refused(SPEC(.npatches = 1, p + 3), "block 1");
  assert_refused(SPEC(.npatches = 1, p + 4), "empty");
  assert_refused(SPEC(.npatches = 1, p + 5), "rank 2147483647");
  assert_refused(SPEC(.npatches = INT_MAX, p), "limit");
  assert_refused(SPEC(.npatches = 1), "NULL");
  assert_refused(SPEC(0), "nranks is 0");
  assert_refused(SPEC(INT_MAX), "limit");
  assert_refused(SPEC(1, {INT_MAX, INT_MAX}), "limit");
  assert_refused(SPEC(1, {-1}), "-1 pieces");
  assert_refused(SPEC(5, {2}), "does not divide");
  assert_refused(SPEC(2, {2}, 1, p), "only one");
  assert_refused(SPEC(2, .placement = 9), "placement");
  assert_refused(SPEC(2, .cost = constant, .cost_context = &(double){NAN}), "cost nan");
  assert_refused(SPEC(2, .cell_costs = (const double *[]){(double[8]){[6] = -1}}), "(2,1)", "-1");
  assert_refused(SPEC(.npatches = 1, p, .patch_costs = &(double){1}), "HC_PLACE_BALANCED");
}

/* Staggered strips, which a tree that splits by position alone would search in quadratic time. */
static void many_patches(void **state) {
  (void)state;
  int side = getenv("HALOCLINE_TEST_LARGE") ? 100 : 20, count = side * side * side;
  hc_decomp *decomp = cut(box(3, 8 * side, 8 * side, 8 * side), SPEC(count));
  assert_true(decomp->npatches == count && decomp->ncells == 512 * (int64_t)count);
  hc_patch *strips = hc_duplicate(decomp->patches, count, sizeof *strips);
  assert_non_null(strips);
  for (int i = 0; i < count; i += 97)
    assert_int_equal(hc_decomp_owner(decomp, 0, strips[i].box.lo), i);
  for (int64_t i = 0; i < count; i++) {
    int64_t x = i * 7919 % count * 1024;
    strips[i].box = (hc_box){{x, i}, {x + (INT64_C(1) << 31), i + 1}};
  }
  hc_decomp *given = cut(box(2, INT64_C(1) << 32, count, 0), SPEC(.npatches = count, strips));
  assert_int_equal(hc_decomp_owner(given, 0, (int64_t[HC_MAX_DIM]){1 << 30, 1234}), 1234);
  free(strips);
  hc_decomp_release(given);
  hc_decomp_release(decomp);
}

TEST_MAIN(cmocka_unit_test(ranks_run_along_axis_0), cmocka_unit_test(awkward_sizes_balance),
          cmocka_unit_test(round_numbers_give_cubes),
          cmocka_unit_test(random_blocks_tile_and_keep_ranks_busy),
          cmocka_unit_test(skewed_costs_balance),
          cmocka_unit_test(costs_that_do_not_add_up_still_tile), cmocka_unit_test(placements),
          cmocka_unit_test(given_patches_keep_their_order_and_holes),
          cmocka_unit_test(overlaps_and_searches_agree_with_all_pairs),
          cmocka_unit_test(bad_specs_are_named), cmocka_unit_test(many_patches))

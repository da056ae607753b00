/* Constructors fail on all ranks or none. Each allocation of each is failed in turn, on the first
 * rank and then on the last; the same call must then succeed, and nothing may be left over. */
#include "base/status.h"
#include "grid/halo_grids.h"
#include "resources.h"
#include "support/allocator.h"

#ifdef TEST_WITH_MPI
#include <halocline/mpi.h>
#endif
#ifdef WITH_HDF5
#include <halocline/hdf5.h>
#endif

enum { MOST_RANKS = 8, WIDTH = 40, ROWS = 2 };

/* What a constructor is given, and what it makes. */
typedef struct {
  hc_comm *comm, *cart, *graph, *child;
  int rank, size;
  hc_comm_table table;
  hc_topo *topo;
  hc_grid *grid, *other_grid;
  hc_field *u, *v, *field;
  hc_index *index, *shared_index;
  hc_batch *batch;
  hc_particles *particles;
  hc_plan *plan;
  double send[2 * MOST_RANKS], recv[WIDTH * ROWS * MOST_RANKS];
} objects;

static void release(objects *o) {
  hc_comm_release(o->cart), hc_comm_release(o->graph), hc_comm_release(o->child);
  hc_comm_table_release(&o->table);
  hc_topo_release(o->topo), hc_grid_release(o->grid), hc_grid_release(o->other_grid);
  hc_field_release(o->u), hc_field_release(o->v), hc_field_release(o->field);
  hc_index_release(o->index), hc_index_release(o->shared_index);
  hc_batch_release(o->batch);
  hc_particles_release(o->particles), hc_plan_release(o->plan);
}

#define STEP(name, ...)                                                                            \
  static hc_status name(objects *o) { return __VA_ARGS__; }
#define PERSISTENT (&(hc_opts){.plan = &o->plan})
#define NEXT ((o->rank + 1) % o->size)
#define PREVIOUS ((o->rank + o->size - 1) % o->size)

static const int64_t ones[MOST_RANKS] = {1, 1, 1, 1, 1, 1, 1, 1};

// clang-format off
STEP(duplicate, hc_comm_dup(o->comm, NULL, &o->child))
STEP(split, hc_comm_split(o->comm, o->rank % 2, -o->rank, NULL, &o->child))
STEP(create_if, hc_comm_create_if(o->comm, o->rank > 0, NULL, &o->child))
STEP(from_ranks, hc_comm_from_ranks(o->comm, 2, (int[]){1, 0}, NULL, &o->child))
STEP(node, hc_comm_node(o->comm, NULL, &o->child))
STEP(leaders, hc_comm_leaders(o->comm, NULL, &o->child))
STEP(table, hc_comm_split_table(o->comm, 1, o->size, 1, NULL, &o->table))
STEP(cart, hc_comm_cart(o->comm, &(hc_cart_spec){2}, NULL, &o->cart))
STEP(cart_sub, hc_cart_sub(o->cart, (bool[]){true, false}, NULL, &o->child))
STEP(graph, hc_comm_graph(o->comm, &(hc_graph_spec){1, 1, &(int){PREVIOUS}, &(int){NEXT}}, NULL,
                          &o->graph))
STEP(graph_dup, hc_comm_dup(o->graph, NULL, &o->child))

STEP(barrier, hc_barrier(o->comm, PERSISTENT))
STEP(bcast, hc_bcast(o->comm, o->recv, 9, HC_F64, 0, PERSISTENT))
STEP(gatherv, hc_gatherv(o->comm, o->send, 1, o->recv, ones, NULL, HC_F64, 0, PERSISTENT))
STEP(allgather, hc_allgather(o->comm, o->send, o->recv, 1, HC_F64, PERSISTENT))
STEP(alltoallv, hc_alltoallv(o->comm, o->send, ones, NULL, o->recv, ones, NULL, HC_F64, PERSISTENT))
STEP(allreduce, hc_allreduce(o->comm, o->send, o->recv, 2, HC_F64, HC_SUM_EXACT, PERSISTENT))
STEP(reduce_scatter, hc_reduce_scatter(o->comm, o->send, o->recv, ones, HC_I64, HC_SUM, PERSISTENT))
STEP(scan, hc_scan(o->comm, o->send, o->recv, 2, HC_F64, HC_MAX, PERSISTENT))
STEP(neighbours, hc_neighbour_alltoallv(o->graph, o->send, ones, NULL, o->recv, ones, NULL, HC_F64,
                                        PERSISTENT))

STEP(batch, hc_batch_new(o->comm, NULL, &o->batch))
STEP(owned_ids, hc_index_new(o->comm, 1, &(int64_t){o->rank}, 2, (int64_t[]){NEXT, 0}, &o->index))
STEP(shared_ids, hc_index_new_shared(o->comm, 3, (int64_t[]){o->rank, NEXT, 0}, &o->shared_index))
STEP(index_plan, hc_index_plan_new(o->index ? o->index : o->shared_index,
                                   &(hc_index_plan_spec){.data = o->send}, &o->plan))

STEP(whole_grid, hc_grid_new(o->comm, hc_grid_decomp(o->grid), &o->other_grid))
STEP(block_comm, hc_grid_block_comm(o->grid, 1, (int[]){0}, &o->child))
STEP(vectors, hc_field_new(o->grid, &(hc_field_spec){.ncomp = 2, .ghost = 1, .nodal = {true, true},
                                                     .directions = (int[]){1, 2}}, &o->field))
STEP(halo, hc_halo_new(&(hc_halo_spec){2, (hc_field *[]){o->u, o->v}}, &o->plan))
STEP(first_sync, hc_field_sync(o->u, NULL))
STEP(copy, hc_field_copy(o->v, o->u, NULL))
STEP(gather, hc_field_gather(o->u, NULL, o->recv, NULL))
STEP(scatter, hc_field_scatter(o->u, NULL, o->recv, PERSISTENT))
STEP(field_sum, hc_field_reduce(o->u, HC_SUM, o->recv, PERSISTENT))
STEP(field_dot, hc_field_dot(o->u, o->u, o->recv, PERSISTENT))
STEP(particles, hc_particles_new(o->grid, &(hc_particles_spec){8, {1, 1}}, &o->particles))
STEP(migration, hc_particles_migrate(o->particles, NULL))
STEP(particle_ghosts, hc_particles_sync(o->particles, NULL))
// clang-format on

static hc_status grid(objects *o) {
  if (!o->topo) {
    int64_t armed = failing_at; /* a topology is made locally */
    failing_at = 0;
    o->topo = topo_of((hc_topo_spec){2, 1, 0, &(hc_block){"", {WIDTH, ROWS * o->size}, {1, 1}}});
    failing_at = armed, allocations = 0;
  }
  hc_patch mine = {.box = {{0, ROWS * o->rank}, {WIDTH, ROWS * (o->rank + 1)}}};
  return hc_grid_from_patches(o->comm, o->topo, 1, &mine, &o->grid);
}

/* u is cut into rows, and v into columns. */
static hc_status fields(objects *o) {
  HC_TRY(grid(o));
  o->other_grid = grid_on(o->comm, hc_topo_retain(o->topo), (hc_decomp_spec){o->size, {0, 1}});
  HC_TRY(hc_field_new(o->grid, &(hc_field_spec){"u", .ghost = 1}, &o->u));
  return hc_field_new(o->other_grid, &(hc_field_spec){"v", .ghost = 2}, &o->v);
}

static hc_status one_particle_in_row(objects *o, int row) {
  HC_TRY(grid(o));
  HC_TRY(particles(o));
  HC_TRY(hc_particles_resize(o->particles, 1));
  hc_particles_view(o->particles).position[1] = row;
  return HC_OK;
}
STEP(own_particle, one_particle_in_row(o, (ROWS * o->rank)))
STEP(stray_particle, one_particle_in_row(o, (ROWS * NEXT)))

#ifdef WITH_HDF5
static char path[64];

static hc_status save_or_load(objects *o, __typeof__(hc_checkpoint_read) *call) {
  hc_attribute time = {"time", .data = o->send};
  return call(path, &(hc_checkpoint_spec){1, &o->u, NULL, 1, &time}, NULL);
}
STEP(save, save_or_load(o, hc_checkpoint_write))
STEP(load, save_or_load(o, hc_checkpoint_read))

static hc_status inspect(objects *o) {
  hc_checkpoint *checkpoint;
  HC_TRY(hc_checkpoint_open(o->comm, path, &checkpoint));
  hc_status status = hc_checkpoint_verify(checkpoint);
  hc_checkpoint_release(checkpoint);
  return status;
}
#endif

typedef hc_status step(objects *);

/* Whether the allocation came at all. The attempt gives the same status on all ranks. */
static bool try_once(hc_comm *comm, step *prepare, step *attempt, int64_t failing, int *failures) {
  objects o = {comm, .rank = hc_comm_rank(comm), .size = hc_comm_size(comm)};
  if (prepare) assert_ok(prepare(&o));
  allocations = 0, failing_at = failing;
  hc_status status = attempt(&o);
  int64_t outcome[] = {failing && allocations >= failing, status, -(int64_t)status};
  failing_at = 0;
  if (status != HC_OK) assert_fails(status, HC_ERR_MEMORY, "memory");
  assert_ok(hc_allreduce(comm, outcome, outcome, 3, HC_I64, HC_MAX, NULL));
  assert_int_equal(outcome[1], -outcome[2]);
  if (status != HC_OK) assert_ok(attempt(&o));
  if (o.plan) assert_ok(hc_plan_run(o.plan, NULL));
  *failures += status != HC_OK;
  release(&o);
  return outcome[0];
}

static void sweep(hc_comm *comm, step *prepare, step *attempt) {
  int last = hc_comm_size(comm) - 1;
  assert_in_range(last, 1, MOST_RANKS - 1);
  int failures = 0;
  for (int victim = 0; victim <= last; victim += last) {
    int64_t n = 1;
    while (try_once(comm, prepare, attempt, hc_comm_rank(comm) == victim ? n : 0, &failures)) n++;
  }
  assert_true(failures > 0);
}

#ifdef TEST_WITH_MPI
STEP(from_mpi, hc_comm_from_mpi(MPI_COMM_WORLD, NULL, &o->child))
#endif

static void communicators(hc_comm *comm) {
#ifdef TEST_WITH_MPI
  if (!strcmp(hc_comm_backend(comm), "mpi")) sweep(comm, NULL, from_mpi);
#endif
  step *const attempts[] = {duplicate, split, create_if, from_ranks, node,
                            leaders,   table, cart,      graph};
  for (size_t i = 0; i < sizeof attempts / sizeof *attempts; i++) sweep(comm, NULL, attempts[i]);
  sweep(comm, cart, cart_sub);
  sweep(comm, graph, graph_dup);
  sweep(comm, grid, block_comm);
}

static void persistent_plans(hc_comm *comm) {
  step *const attempts[] = {barrier,   bcast,     gatherv,        allgather,
                            alltoallv, allreduce, reduce_scatter, scan};
  for (size_t i = 0; i < sizeof attempts / sizeof *attempts; i++) sweep(comm, NULL, attempts[i]);
  sweep(comm, graph, neighbours);
  sweep(comm, fields, field_sum);
  sweep(comm, fields, field_dot);
}

static void exchanges(hc_comm *comm) {
  sweep(comm, NULL, batch);
  sweep(comm, NULL, owned_ids);
  sweep(comm, NULL, shared_ids);
  sweep(comm, owned_ids, index_plan);
  sweep(comm, shared_ids, index_plan);
}

static void grids(hc_comm *comm) {
  sweep(comm, NULL, grid);
  step *const on_grids[] = {whole_grid, vectors, particles};
  for (size_t i = 0; i < sizeof on_grids / sizeof *on_grids; i++) sweep(comm, grid, on_grids[i]);
  step *const on_fields[] = {halo, first_sync, copy, gather, scatter};
  for (size_t i = 0; i < sizeof on_fields / sizeof *on_fields; i++)
    sweep(comm, fields, on_fields[i]);
  sweep(comm, stray_particle, migration);
  sweep(comm, own_particle, particle_ghosts);
}

static void checkpoints(hc_comm *comm) {
#ifdef WITH_HDF5
  int process = getpid();
  assert_ok(HC_BCAST(comm, &process, 1, 0, NULL));
  if (hc_comm_is_root(comm) || process != getpid())
    snprintf(path, sizeof path, "constructors-%d.h5", process);
  assert_ok(hc_barrier(comm, NULL));
  sweep(comm, fields, save);
  sweep(comm, fields, load);
  sweep(comm, NULL, inspect);
  char xdmf[sizeof path + 5];
  snprintf(xdmf, sizeof xdmf, "%s.xdmf", path);
  if (hc_comm_is_root(comm)) assert_false(remove(path) || remove(xdmf));
#else
  test_skip(comm, "built without HDF5");
#endif
}

static hc_status do_nothing(hc_comm *comm, void *unused) { return (void)comm, (void)unused, HC_OK; }

static void thread_ranks(void **state) {
  (void)state;
  int64_t n = 0;
  hc_status status;
  do {
    failing_after = ++n;
    status = hc_run_threads(3, do_nothing, NULL);
    assert_int_equal(status, failing_after > 0 ? HC_OK : HC_ERR_MEMORY);
  } while (status != HC_OK);
  failing_after = 0;
  assert_true(n > 20);
}

static void plans_that_differ_are_refused(hc_comm *comm) {
  objects *o = &(objects){comm, .rank = hc_comm_rank(comm), .size = hc_comm_size(comm)};
  bool odd = o->rank == 1;
  assert_ok(fields(o));
  assert_fails(hc_bcast(comm, o->recv, 1 + odd, HC_F64, 0, PERSISTENT), HC_ERR_MISMATCH,
               "hc_bcast: the count is 1 on rank 0, but 2 on rank 1");
  assert_fails(hc_bcast(comm, o->recv, 1, HC_F64, odd, PERSISTENT), HC_ERR_MISMATCH, "the root");
  assert_fails(hc_bcast(comm, odd ? NULL : o->recv, 1, HC_F64, 0, PERSISTENT), HC_ERR_ARGUMENT,
               "on rank 1, data is NULL");
  assert_fails(odd ? barrier(o) : scan(o), HC_ERR_MISMATCH, "rank 1 is in hc_barrier");
  assert_fails(hc_gatherv(comm, o->send, 1 + odd, o->recv, ones, NULL, HC_F64, 0, PERSISTENT),
               HC_ERR_MISMATCH, "another size");
  assert_fails(hc_field_reduce(o->u, odd ? HC_MIN : HC_MAX, o->recv, PERSISTENT), HC_ERR_MISMATCH,
               "hc_field_reduce: ", "rank 1");
  assert_fails(hc_field_reduce(o->u, odd ? HC_PROD : HC_MAX, o->recv, PERSISTENT), HC_ERR_ARGUMENT,
               "on rank 1, takes HC_SUM");
  assert_null(o->plan);
  assert_ok(hc_barrier(comm, NULL));
  release(o);
}

static int nothing_is_left(void **state) {
  (void)state;
  assert_int_equal(blocks_held, 0);
  assert_int_equal(segments_mapped() + segments_open(), 0);
  return 0;
}

int main(int argc, char **argv) {
  struct CMUnitTest tests[] = {
      RANK_TEST(communicators),      RANK_TEST(persistent_plans),
      RANK_TEST(exchanges),          RANK_TEST(grids),
      RANK_TEST(checkpoints),        RANK_TEST(plans_that_differ_are_refused),
      cmocka_unit_test(thread_ranks)};
  for (size_t i = 0; i < sizeof tests / sizeof *tests; i++)
    tests[i].teardown_func = nothing_is_left;
  watch_only_halocline();
  test_begin(argc, argv);
  return test_end(cmocka_run_group_tests(tests, NULL, NULL));
}

// A halo exchange from C++, on the caller's own vector.
#include <halocline/halocline.h>
#include <vector>

static hc_status exchange(hc_comm *comm, void *topo) {
  int rank = hc_comm_rank(comm);
  std::vector<double> u{-1, 2.0 * rank, 2.0 * rank + 1, -1};
  hc_patch mine{};
  mine.box.lo[0] = 2 * rank;
  mine.box.hi[0] = 2 * rank + 2;
  hc_view view{};
  view.data = u.data();
  hc_field_spec spec{};
  spec.ghost = 1;
  spec.views = &view;

  hc_grid *grid;
  hc_field *field;
  HC_CHECK(hc_grid_from_patches(comm, static_cast<hc_topo *>(topo), 1, &mine, &grid));
  HC_CHECK(hc_field_new(grid, &spec, &field));
  HC_CHECK(hc_field_sync(field, nullptr));
  hc_field_release(field);
  hc_grid_release(grid);
  return u[0] == (2 * rank + 5) % 6 && u[3] == (2 * rank + 2) % 6 ? HC_OK : HC_ERR_MISMATCH;
}

int main() {
  hc_block ring{"ring", {6}, {true}};
  hc_topo_spec spec{1, 1, 0, &ring, nullptr};
  hc_topo *topo;
  HC_CHECK(hc_topo_new(&spec, &topo));
  HC_CHECK(hc_run_threads(3, exchange, topo));
  hc_topo_release(topo);
}

/* wing FILE: writes the grid that the manual calls wing.cgns. Its two zones of 8 x 8 x 4 unit cells
 * follow each other along x. */
#include <cgnslib.h>

enum { NI = 9, NJ = 9, NK = 5 };

#define CG(call) ((call) == CG_OK ? (void)0 : cg_error_exit())

static int write_zone(int file, int base, const char *name, int x0) {
  static const char *const axes[] = {"CoordinateX", "CoordinateY", "CoordinateZ"};
  int zone, made;
  cgsize_t size[9] = {NI, NJ, NK, NI - 1, NJ - 1, NK - 1};
  CG(cg_zone_write(file, base, name, size, Structured, &zone));
  for (int a = 0; a < 3; a++) {
    double x[NK][NJ][NI];
    for (int k = 0; k < NK; k++)
      for (int j = 0; j < NJ; j++)
        for (int i = 0; i < NI; i++) x[k][j][i] = (int[]){x0 + i, j, k}[a];
    CG(cg_coord_write(file, base, zone, RealDouble, axes[a], x, &made));
  }
  return zone;
}

int main(int argc, char **argv) {
  int file, base, made;
  if (argc != 2) return 2;
  CG(cg_open(argv[1], CG_MODE_WRITE, &file));
  CG(cg_base_write(file, "Base", 3, 3, &base));
  int front = write_zone(file, base, "front", 0);
  write_zone(file, base, "rear", NI - 1);
  cgsize_t high[] = {NI, 1, 1, NI, NJ, NK}, low[] = {1, 1, 1, 1, NJ, NK};
  CG(cg_1to1_write(file, base, front, "joint", "rear", high, low, (int[]){1, 2, 3}, &made));
  CG(cg_close(file));
}

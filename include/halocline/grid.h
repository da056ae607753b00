/** @file
 * Grids and fields: ranks with a decomposition, and the arrays that live on it. Constructors are
 * collective, check that the ranks agree, and fail on all ranks or none. */
#ifndef HALOCLINE_GRID_H
#define HALOCLINE_GRID_H

#include <halocline/comm.h>
#include <halocline/decomposition.h>

HC_BEGIN_API

/** A counted handle, which keeps its communicator and decomposition alive. */
typedef struct hc_grid hc_grid;

/** Collective. The communicator may have more ranks than the decomposition, and the spare ones own
 * nothing, but not fewer. */
HC_NODISCARD hc_status hc_grid_new(hc_comm *comm, hc_decomp *decomp, hc_grid **out);
/** Collective. Each rank gives only its own patches; their `rank` is ignored. The decomposition
 * lists them by rank, and within a rank in the order given. */
HC_NODISCARD hc_status hc_grid_from_patches(hc_comm *comm, hc_topo *topo, int npatches,
                                            const hc_patch *patches, hc_grid **out);
/** Takes one more reference, and returns grid. */
hc_grid *hc_grid_retain(hc_grid *grid);
/** Local; takes NULL. */
void hc_grid_release(hc_grid *grid);
/** The communicator, borrowed. */
hc_comm *hc_grid_comm(const hc_grid *grid);
/** The decomposition, borrowed. */
hc_decomp *hc_grid_decomp(const hc_grid *grid);
/** How many patches this rank has: none, one or many. */
int hc_grid_npatches(const hc_grid *grid);
/** This rank's patch i, in the decomposition's order; all zero if there is none. */
hc_patch hc_grid_patch(const hc_grid *grid, int i);

/** One patch's array. Component c of point p is
 * data[c * comp_stride + sum over a of (p[a] - box.lo[a]) * stride[a]]. */
typedef struct {
  void *data;
  hc_box box; /**< What is stored, in the block's indices: the patch, its ghosts, any padding. */
  int64_t stride[HC_MAX_DIM], comp_stride; /**< In elements. */
} hc_view;

/** Stands in for arrays where a field's points lie in some other structure. Each function gets one
 * of this rank's patches, a box of its points or ghosts, and their elements in host memory, packed
 * with components fastest and then axis 0. They run on this rank's thread, within any call that
 * starts or advances communication, and must not call Halocline. */
typedef struct {
  void (*pack)(void *context, int patch, const hc_box *box, void *packed);
  void (*unpack)(void *context, int patch, const hc_box *box, const void *packed);
  /** Combines the elements into the points. NULL: the library packs, combines and unpacks. */
  void (*accumulate)(void *context, int patch, const hc_box *box, const void *packed, hc_op op);
  void *context;
} hc_field_callbacks;

/** The most ghost layers on one side. */
#define HC_MAX_GHOST 4096

/** Where a field's arrays lie. */
typedef enum {
  /** The caller's lie where they are; the library's on the communicator's device, if it has one. */
  HC_MEMORY_DEFAULT,
  HC_MEMORY_HOST,
  HC_MEMORY_DEVICE,
} hc_memory;

/** A counted handle, which keeps its grid alive. */
typedef struct hc_field hc_field;

/** What a field holds, and where. All but `views`, `callbacks` and `memory` is the same on all
 * ranks. */
typedef struct {
  const char *name; /**< For messages; may be NULL. */
  hc_type type;
  int ncomp;                                      /**< 0 = 1. */
  int ghost;                                      /**< Layers to fill on every side, */
  int ghost_lo[HC_MAX_DIM], ghost_hi[HC_MAX_DIM]; /**< or side by side; not both. */
  bool nodal[HC_MAX_DIM]; /**< Points lie on cell borders along this axis: n + 1 for n cells. */
  /** The caller's arrays, one per local patch; their layouts may differ by patch and rank. A zero
   * box is derived from the ghost widths; zero strides mean packed, components fastest, then
   * axis 0. NULL: the library allocates, packed and zeroed. */
  const hc_view *views;
  /** For each component, a + 1 if it points along grid axis a, and 0 if it is a scalar; NULL: all
   * are scalars. The first components along each axis form one vector, the second ones the next,
   * and so on. Across a link they are permuted and negated with the axes. */
  const int *directions;
  /** Fields with the same text here hold the components of one vector, as on a Yee grid. Where a
   * link exchanges their axes, they must stand together in one hc_halo_new(). */
  const char *vector;
  const hc_field_callbacks *callbacks; /**< In place of arrays. */
  hc_memory memory; /**< Of all of this rank's arrays, now and when they are rebound. */
} hc_field_spec;

/** Collective. Copies the spec. The caller's arrays must share no element with each other, and
 * outlive every operation on the field. */
HC_NODISCARD hc_status hc_field_new(hc_grid *grid, const hc_field_spec *spec, hc_field **out);
/** Takes one more reference, and returns field. */
hc_field *hc_field_retain(hc_field *field);
/** Local; takes NULL. */
void hc_field_release(hc_field *field);
/** The grid, borrowed. */
hc_grid *hc_field_grid(const hc_field *field);
/** The field's spec with its defaults filled in: the widths stand side by side, and what it
 * points to lives as long as the field. */
hc_field_spec hc_field_describe(const hc_field *field);
/** The array of this rank's patch, with box and strides filled in; all zero if there is no such
 * patch. With callbacks, `data` is NULL. */
hc_view hc_field_view(const hc_field *field, int patch);
/** The points of this rank's patch: its cells, and one more along each nodal axis. */
hc_box hc_field_points(const hc_field *field, int patch);
/** Local and O(1): from now on this patch lives in another array of the same layout. An operation
 * in flight keeps the array that it started with. The library's arrays live as long as the field
 * that they were allocated for, wherever they are bound. */
HC_NODISCARD hc_status hc_field_bind(hc_field *field, int patch, void *data);

HC_END_API
#endif

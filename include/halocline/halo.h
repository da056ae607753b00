/** @file
 * Halos: filling the ghosts of fields from the points that own them. An exchange also makes every
 * copy of a shared nodal point equal to its owner, and leaves boundary, singular and hole ghosts
 * untouched. hc_plan_reverse() runs one backwards, and hc_plan_traffic() tells what it moves. */
#ifndef HALOCLINE_HALO_H
#define HALOCLINE_HALO_H

#include <halocline/grid.h>

HC_BEGIN_API

/** Exchanges one field's halo, corners included. The field keeps its plan, one for each set of
 * route hints, so only the first call waits for all ranks. With hc_opts::plan, gives a new plan as
 * hc_halo_new() would. The field may be released while the exchange is in flight. */
HC_NODISCARD hc_status hc_field_sync(hc_field *field, const hc_opts *opts);

/** The fields that one plan exchanges, in one message per peer. */
typedef struct {
  int nfields;
  hc_field *const *fields; /**< Of any types and widths, on one communicator, each once. */
  bool faces_only;         /**< Only ghosts outside their patch along exactly one axis. */
  const hc_info *info;
} hc_halo_spec;

/** Collective. The plan keeps the fields alive, and each run uses the arrays bound at its start. */
HC_NODISCARD hc_status hc_halo_new(const hc_halo_spec *spec, hc_plan **out);

/** Local. The points of this rank's patch that may be updated while its halo is in flight: no
 * exchange reads or writes them, and a stencil of the field's ghost widths round them reaches
 * nothing that an exchange writes. Along each axis it leaves out, at both ends, the greater of the
 * two widths (the greatest of all the axes that links exchange with this one), and one more layer
 * if the axis is nodal. It may be empty, and then has lo equal to hi. */
hc_box hc_field_inner_box(const hc_field *field, int patch);
/** Local. Gives disjoint boxes that cover the rest of the patch's points, and returns how many. */
int hc_field_outer_boxes(const hc_field *field, int patch, hc_box boxes[2 * HC_MAX_DIM]);

/** Why an exchange leaves a ghost untouched. */
typedef enum {
  HC_GHOST_BOUNDARY, /**< It lies behind a face that has no link. */
  HC_GHOST_SINGULAR, /**< Different ways round an edge lead to different cells. */
  HC_GHOST_HOLE      /**< No patch covers its cell. */
} hc_ghost_kind;

/** Ghosts that are left untouched for the same reason. */
typedef struct {
  hc_ghost_kind kind;
  hc_box box;   /**< In the indices of the patch's block. */
  hc_face face; /**< Of a boundary: the face in the way, which may belong to another block. */
} hc_ghost_box;

/** Local. Disjoint boxes that cover the ghosts of this rank's patch that no exchange fills; with
 * faces_only, those outside it along exactly one axis. They live as long as the field, and only the
 * first call for a patch does any work. */
HC_NODISCARD hc_status hc_field_unfilled_ghosts(hc_field *field, int patch, bool faces_only,
                                                const hc_ghost_box **boxes, int *count);

/** Collective, and changes nothing. Compares every value that the halo plan would write, bit for
 * bit, with what it holds now. If one differs, all ranks get HC_ERR_MISMATCH and a message that
 * names the first on the lowest such rank, and its owner. It costs about as much as a new plan. */
HC_NODISCARD hc_status hc_halo_verify(hc_plan *halo);
/** hc_halo_verify() for what hc_field_sync() would write. */
HC_NODISCARD hc_status hc_field_verify(hc_field *field);

/** Single elements, grouped by peer. Element i is `data[offsets[i]]` in the view of this rank's
 * patch `patches[i]` of the halo's field `fields[i]`. */
typedef struct {
  int npeers;
  const int *peers;      /**< Ascending; this rank is among them if it feeds itself. */
  const int64_t *starts; /**< Peer p has the elements from starts[p] to before starts[p + 1]. */
  const int *fields, *patches;
  const int64_t *offsets;
  const int8_t *signs; /**< -1 where a received element is to be negated, otherwise 1. */
} hc_halo_list;

/** A halo as flat lists, for the caller's own kernels. The i-th element that one rank sends to
 * another is the i-th that the other receives from it. */
typedef struct {
  hc_halo_list send, receive;
  hc_halo_list zero; /**< Vector components that are set to zero; its only peer is this rank. */
} hc_halo_lists;

/** Local. Spells out a plan from hc_halo_new() or hc_field_sync(), in host memory. The lists do not
 * depend on the plan afterwards. Fields with callbacks have no offsets, and are refused. */
HC_NODISCARD hc_status hc_halo_export(hc_plan *halo, hc_halo_lists **out);
/** Takes NULL. */
void hc_halo_lists_release(hc_halo_lists *lists);

HC_END_API
#endif

/** @file
 * Pictures of a decomposition, as SVG. Nothing here communicates. */
#ifndef HALOCLINE_PICTURE_H
#define HALOCLINE_PICTURE_H

#include <halocline/decomposition.h>

HC_BEGIN_API

/** What to draw. */
typedef struct {
  const char *title; /**< May be NULL. */
  bool graph;        /**< Blocks as nodes and links as edges, in place of a map of the cells. */
  int ghost;         /**< The layers in which a map marks singular ghosts, up to 64; 0 = 1. */
  /** The axes that a map draws rightwards and upwards; both 0 = the longest with a slice of 0. */
  int axes[2];
  /** The cell at which a map cuts each other axis; a block with fewer cells shows its last. The
   * slice carries on through links, so `axes` and `slice` hold for the largest block of each
   * group that is drawn together. */
  int64_t slice[HC_MAX_DIM];
} hc_picture_spec;

/** Draws the blocks, the links with their orientation, the patches coloured by rank and the
 * singular ghosts. spec may be NULL. *svg gets a UTF-8 document, for hc_picture_release(). Takes up
 * to 4,096 blocks, 2^15 links and 2^20 patches. */
HC_NODISCARD hc_status hc_picture_new(const hc_decomp *decomp, const hc_picture_spec *spec,
                                      char **svg);
/** Takes NULL. */
void hc_picture_release(char *svg);

HC_END_API
#endif

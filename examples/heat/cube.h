/* The grid of the heat example: the surface of a cube, as the gallery's "cubed-sphere" links it. */
#pragma once

#include <stdbool.h>

enum { PANELS = 6 };

/* A block's outward normal and its two axes, in space. The cube reaches from -1 to 1. */
typedef struct {
  double outward[3], along[2][3];
} panel;

static const panel panels[PANELS] = {
    {{1, 0, 0}, {{0, 1, 0}, {0, 0, 1}}},   {{0, 1, 0}, {{-1, 0, 0}, {0, 0, 1}}},
    {{-1, 0, 0}, {{0, -1, 0}, {0, 0, 1}}}, {{0, -1, 0}, {{1, 0, 0}, {0, 0, 1}}},
    {{0, 0, 1}, {{0, 1, 0}, {-1, 0, 0}}},  {{0, 0, -1}, {{0, 1, 0}, {1, 0, 0}}}};

static inline double dot(const double *a, const double *b) {
  return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

/* Draws the cube from two opposite corners. `cells` has n x n values for each block in turn.
 * Returns false, and says why, if the file cannot be written. */
bool draw_cube(const char *path, const double *cells, int n);

/* Draws the temperature on the cube, with isotherms and the edges of the blocks. */
#include "cube.h"

#include <math.h>
#include <png.h>
#include <stdio.h>
#include <stdlib.h>

enum { WIDTH = 1200, HEIGHT = 680, ISOTHERMS = 10 };

static const double pixels_a_unit = 172;

typedef struct {
  double channel[3];
} colour;

typedef struct {
  const double *cells;
  int n;
  double coldest, hottest;
} scene;

typedef struct {
  double right[3], up[3], towards[3];
} camera;

static double clamp(double x, double lo, double hi) { return x < lo ? lo : x > hi ? hi : x; }

static colour mix(colour a, colour b, double share) {
  for (int c = 0; c < 3; c++) a.channel[c] += (b.channel[c] - a.channel[c]) * clamp(share, 0, 1);
  return a;
}

static colour glow(double level) {
  static const colour stops[] = {{{24, 30, 74}},   {{62, 40, 128}},  {{132, 44, 138}},
                                 {{200, 62, 110}}, {{242, 112, 66}}, {{252, 180, 70}},
                                 {{255, 246, 190}}};
  double at = clamp(level, 0, 1) * 6;
  int below = at < 5 ? (int)at : 5;
  return mix(stops[below], stops[below + 1], at - below);
}

/* The temperature from 0 to 1, between the centres of a block's cells; s and t run from -1 to 1. */
static double level_at(const scene *world, int block, double s, double t) {
  int n = world->n;
  double x = (s + 1) * n / 2 - 0.5, y = (t + 1) * n / 2 - 0.5;
  int i = (int)clamp(x, 0, n - 2), j = (int)clamp(y, 0, n - 2);
  const double *u = world->cells + ((size_t)block * n + j) * n + i;
  double low = u[0] + (u[1] - u[0]) * (x - i), high = u[n] + (u[n + 1] - u[n]) * (x - i);
  return (low + (high - low) * (y - j) - world->coldest) / (world->hottest - world->coldest);
}

static colour surface(const scene *world, int block, double s, double t) {
  const colour white = {{255, 255, 255}};
  double pixel = 1 / pixels_a_unit, level = level_at(world, block, s, t);
  double slope = hypot(level_at(world, block, s + pixel, t) - level,
                       level_at(world, block, s, t + pixel) - level);
  double nearest = clamp(round(level * ISOTHERMS), 1, ISOTHERMS - 1) / ISOTHERMS;
  double to_isotherm = fabs(level - nearest) / (slope + 1e-12); /* in pixels, as is the next */
  double to_edge = (1 - fmax(fabs(s), fabs(t))) / pixel;
  colour paint = mix(glow(level), white, 0.2 * (1.3 - to_isotherm));
  return mix(paint, white, 0.6 * clamp(1.8 - to_edge, 0, 1));
}

/* Paints over the background what the camera sees at (x, y), in units from the cube's centre. */
static colour look(const scene *world, const camera *eye, double x, double y, colour background) {
  for (int block = 0; block < PANELS; block++) {
    const panel *p = &panels[block];
    double facing = dot(p->outward, eye->towards), point[3];
    if (facing <= 0) continue;
    double depth = (1 - x * dot(p->outward, eye->right) - y * dot(p->outward, eye->up)) / facing;
    for (int a = 0; a < 3; a++)
      point[a] = x * eye->right[a] + y * eye->up[a] + depth * eye->towards[a];
    double s = dot(point, p->along[0]), t = dot(point, p->along[1]);
    double outside = (fmax(fabs(s), fabs(t)) - 1) * pixels_a_unit;
    if (outside > 1) continue;
    double shadow = 0.12 - 0.14 * dot(p->outward, eye->up) + 0.12 * dot(p->outward, eye->right);
    colour paint = mix(surface(world, block, s, t), (colour){{0}}, shadow);
    background = mix(paint, background, outside);
  }
  return background;
}

static camera camera_at(double azimuth, double elevation) {
  double c = cos(azimuth), s = sin(azimuth), flat = cos(elevation), rise = sin(elevation);
  return (camera){{-s, c, 0}, {-rise * c, -rise * s, flat}, {flat * c, flat * s, rise}};
}

static void render(const scene *world, png_byte *pixel) {
  const camera eyes[] = {camera_at(0.66, 0.52), camera_at(0.66 + M_PI, -0.52)};
  for (int row = 0; row < HEIGHT; row++)
    for (int column = 0; column < WIDTH; column++) {
      int half = column >= WIDTH / 2;
      double x = (column - WIDTH * (0.26 + 0.48 * half)) / pixels_a_unit;
      double y = (HEIGHT * 0.5 - row) / pixels_a_unit;
      colour paint = look(world, &eyes[half], x, y, (colour){{13, 14, 26}});
      for (int c = 0; c < 3; c++) *pixel++ = (png_byte)lround(paint.channel[c]);
    }
}

bool draw_cube(const char *path, const double *cells, int n) {
  scene world = {cells, n, INFINITY, -INFINITY};
  for (size_t i = 0; i < (size_t)PANELS * n * n; i++) {
    world.coldest = fmin(world.coldest, cells[i]);
    world.hottest = fmax(world.hottest, cells[i]);
  }
  world.hottest += 1e-9; /* an even temperature has a colour too */

  png_image image = {.version = PNG_IMAGE_VERSION,
                     .width = WIDTH,
                     .height = HEIGHT,
                     .format = PNG_FORMAT_RGB,
                     .flags = PNG_IMAGE_FLAG_FAST};
  png_byte *pixels = malloc((size_t)3 * WIDTH * HEIGHT);
  if (pixels) render(&world, pixels);
  bool written = pixels && png_image_write_to_file(&image, path, 0, pixels, 0, NULL);
  if (!written)
    fprintf(stderr, "cannot write %s: %s\n", path, pixels ? image.message : "no memory");
  free(pixels);
  return written;
}

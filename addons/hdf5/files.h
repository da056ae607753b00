/* Whole reads and writes, and files that take another's place all at once. */
#pragma once

#include "base/status.h"

#include <limits.h>
#include <sys/types.h>

/* Returns HC_ERR_IO, with what could not be done and why, if the call gives a negative number. */
#define HC_POSIX_TRY(call, deed)                                                                   \
  do {                                                                                             \
    if ((call) < 0) return hc_fail(HC_ERR_IO, "cannot %s: %m", deed);                              \
  } while (0)

/* 0, or -1 with errno set. */
int hc_read_at(int fd, void *data, int64_t bytes, int64_t offset);
int hc_write_at(int fd, const void *data, int64_t bytes, int64_t offset);

/* A temporary file beside its target. Its writer keeps it locked, so one that is not locked has
 * been left by a crash. It starts as {.fd = -1}. */
typedef struct {
  int fd;
  int mode; /* of the file that it replaces, or -1 */
  char target[PATH_MAX], temporary[PATH_MAX];
} hc_replacement;

/* Creates it, after removing those that crashes have left for the same target. */
hc_status hc_replacement_open(hc_replacement *r, const char *path);
hc_status hc_replacement_flush(hc_replacement *r);
/* Renames it, and flushes the folder. */
hc_status hc_replacement_commit(hc_replacement *r);
/* Removes it unless it has been renamed. */
void hc_replacement_close(hc_replacement *r);

/* What follows the last slash. */
const char *hc_file_name(const char *path);

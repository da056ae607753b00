/* What this process holds of Halocline's shared memory. */
#pragma once

#include "support/harness.h"

#include <dirent.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* The kernel calls a file that has never had a name "#" and its inode's number. */
static inline bool names_a_segment(const char *text) {
  return strstr(text, "/dev/shm/#") || strstr(text, "/dev/shm/halocline-");
}

static inline int segments_mapped(void) {
  FILE *maps = fopen("/proc/self/maps", "r");
  assert_non_null(maps);
  int count = 0;
  for (char line[512]; fgets(line, sizeof line, maps);) count += names_a_segment(line);
  fclose(maps);
  return count;
}

static inline int segments_open(void) {
  DIR *files = opendir("/proc/self/fd");
  assert_non_null(files);
  int count = 0;
  for (const struct dirent *entry; (entry = readdir(files));) {
    char target[256] = "";
    if (readlinkat(dirfd(files), entry->d_name, target, sizeof target - 1) > 0)
      count += names_a_segment(target);
  }
  closedir(files);
  return count;
}

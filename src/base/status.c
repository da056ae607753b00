#include "base/status.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static _Thread_local char last_error[HC_MESSAGE_BYTES];

const char *hc_last_error(void) { return last_error; }

const char *hc_version(void) { return HC_VERSION; }

const char *hc_status_name(hc_status status) {
  static const char *const names[] = {
      "HC_OK",          "HC_ERR_ARGUMENT",  "HC_ERR_MISMATCH", "HC_ERR_TIMEOUT",    "HC_ERR_MEMORY",
      "HC_ERR_BACKEND", "HC_ERR_TRUNCATED", "HC_ERR_IO",       "HC_ERR_UNSUPPORTED"};
  return (size_t)status < sizeof names / sizeof *names ? names[status] : "an unknown status";
}

void hc_set_error(const char *format, ...) {
  char text[HC_MESSAGE_BYTES];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  memcpy(last_error, text, strlen(text) + 1);
}

void hc_append(char *text, size_t capacity, const char *format, ...) {
  size_t used = strlen(text);
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text + used, capacity - used, format, arguments);
  va_end(arguments);
}

/* Exit handlers are skipped: thread ranks are still running, and MPI's handler could wait for the
 * other processes. A launcher ends the job when one process leaves without MPI_Finalize. */
void hc_stop(const char *file, int line) {
  fprintf(stderr, "%s:%d: %s\n", file, line, last_error);
  fflush(NULL);
  _Exit(EXIT_FAILURE);
}

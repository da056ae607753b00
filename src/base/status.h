/* How a failure gets its message. */
#pragma once

#include <halocline/base.h>

/* Marks a private function that add-ons, the command or tests call across the library's border. */
#define HC_EXPORT __attribute__((visibility("default")))
#define HC_PRINTF(format_at, first) __attribute__((format(printf, format_at, first)))

enum { HC_MESSAGE_BYTES = 1024 };

/* Sets this thread's message. The arguments may include hc_last_error(). */
HC_EXPORT __attribute__((cold)) HC_PRINTF(1, 2) void hc_set_error(const char *format, ...);

/* Sets the message and gives the status. A macro, so that analysers see which status comes back. */
#define hc_fail(status, ...) (hc_set_error(__VA_ARGS__), (hc_status)(status))

/* A public function returns through this, which puts its name before the message of a failure. */
static inline hc_status hc_within(const char *function, hc_status status) {
  if (status != HC_OK) hc_set_error("%s: %s", function, hc_last_error());
  return status;
}

/* Returns from the calling function if the call fails. */
#define HC_TRY(call)                                                                               \
  do {                                                                                             \
    hc_status tried = (call);                                                                      \
    if (tried != HC_OK) return tried;                                                              \
  } while (0)

/* Returns HC_ERR_ARGUMENT with that message unless the condition holds. */
#define HC_REQUIRE(condition, ...)                                                                 \
  do {                                                                                             \
    if (!(condition)) return hc_fail(HC_ERR_ARGUMENT, __VA_ARGS__);                                \
  } while (0)

/* Appends to the string in text, cutting off what does not fit. */
HC_EXPORT HC_PRINTF(3, 4) void hc_append(char *text, size_t capacity, const char *format, ...);

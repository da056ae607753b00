/* libFuzzer: any text as a list of hints, and as one key and value. */
#include <halocline/base.h>

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  char *text = strndup((const char *)data, size);
  if (!text) return 0;
  hc_info *info = NULL;
  if (hc_info_new(text, &info) != HC_OK && hc_info_new(NULL, &info) != HC_OK) abort();
  char *value = strrchr(text, '=');
  if (value) *value++ = 0;
  if (value && hc_info_set(info, text, value) != HC_OK && !*hc_last_error()) abort();
  hc_info_release(info);
  free(text);
  return 0;
}

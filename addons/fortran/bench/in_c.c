/* The loop that halo.f90 compares with. */
#include <halocline/halocline.h>

void sync_in_c(hc_field *const *field, int calls) {
  for (int i = 0; i < calls; i++) HC_CHECK(hc_field_sync(*field, NULL));
}

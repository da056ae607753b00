/* The type and the layout of a Fortran array. */
#include "glue.h"

enum { ASSUMED_SIZE = -1 };

hc_f_view hc_f_make_view(descriptor *array) {
  hc_f_view view; /* zeroing the unused axes would show in a small halo */
  view.data = array->base_addr;
  view.element_bytes = (int64_t)array->elem_len;
  view.type = array->type;
  view.rank = (unsigned char)array->rank;
  for (int a = 0; a < view.rank; a++) {
    CFI_index_t extent = view.data ? array->dim[a].extent : 0;
    view.extent[a] = extent > 0 || (extent == ASSUMED_SIZE && a == view.rank - 1) ? extent : 0;
    view.stride[a] = array->dim[a].sm;
  }
  return view;
}

/* The standard has a code for logical(c_bool) alone. Other compilers than gfortran give the other
 * kinds the code of an integer or of no known type. */
bool hc_f_is_logical(int type) {
#ifdef CFI_type_Logical
  return (type & CFI_type_mask) == CFI_type_Logical;
#else
  return type == CFI_type_Bool || type == CFI_type_int_least32_t || type == CFI_type_other;
#endif
}

hc_type hc_f_type(const hc_f_view *view) {
  int type = view->type;
  if (type == CFI_type_double) return HC_F64;
  if (type == CFI_type_float) return HC_F32;
  if (type == CFI_type_double_Complex) return HC_C128;
  if (type == CFI_type_float_Complex) return HC_C64;
  if (type == CFI_type_int || type == CFI_type_int32_t || type == CFI_type_int64_t ||
      type == CFI_type_int16_t || type == CFI_type_int8_t || hc_f_is_logical(type)) {
    static const hc_type integers[] = {HC_I8, HC_I16, HC_I32, HC_I64};
    for (int i = 0; i < 4; i++)
      if (view->element_bytes == 1 << i) return integers[i];
  }
  return HC_OPAQUE(view->element_bytes);
}

hc_f_phrase hc_f_shape(int rank, const int64_t *extents) {
  hc_f_phrase shape = {"("};
  for (int a = 0; a < rank; a++)
    hc_append(shape.text, sizeof shape.text, "%s%lld", a ? ", " : "", (long long)extents[a]);
  hc_append(shape.text, sizeof shape.text, ")");
  return shape;
}

bool hc_f_exists(hc_f_call *c, const char *what, const hc_f_view *view) {
  return NEED(c, view->data, "%s is not allocated or associated", what) &&
         NEED(c, !view->rank || view->extent[view->rank - 1] != ASSUMED_SIZE,
              "%s has an assumed size: pass a section with its last bound, such as a(:, 1:n)",
              what) &&
         NEED(c, view->element_bytes <= HC_OPAQUE_LAST - HC_OPAQUE_BASE,
              "an element of %s has more than 2^31 - 257 bytes", what);
}

hc_f_buffer hc_f_buffer_of_view(hc_f_call *c, const char *what, const hc_f_view *view) {
  if (!hc_f_exists(c, what, view)) return (hc_f_buffer){0};
  int64_t count = 1;
  bool contiguous = true;
  for (int a = 0; a < view->rank; count *= view->extent[a++])
    contiguous &= view->extent[a] == 1 || view->stride[a] == count * view->element_bytes;
  if (!NEED(c, contiguous || count == 0, "%s is not contiguous", what)) return (hc_f_buffer){0};
  if (view->type == CFI_type_char)
    return (hc_f_buffer){view->data, count * view->element_bytes, HC_OPAQUE(1)};
  return (hc_f_buffer){view->data, count, hc_f_type(view)};
}

hc_f_buffer hc_f_buffer_of(hc_f_call *c, const char *what, descriptor *array) {
  hc_f_view view = hc_f_make_view(array);
  return hc_f_buffer_of_view(c, what, &view);
}

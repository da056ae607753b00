#include "names.h"

#include <iconv.h>
#include <stdio.h>
#include <string.h>

int hc_compare_names(const void *x, const void *y) {
  return strcmp(((const hc_named *)x)->name, ((const hc_named *)y)->name);
}

static int compare_fully(const void *x, const void *y) {
  int order = hc_compare_names(x, y);
  return order ? order : hc_compare(((const hc_named *)x)->index, ((const hc_named *)y)->index);
}

void hc_sort_names(hc_named *list, int count) { qsort(list, count, sizeof *list, compare_fully); }

hc_status hc_sort_blocks(const hc_topo *topo, hc_named **list) {
  HC_TRY(HC_ALLOC(*list, topo->nblocks));
  for (int b = 0; b < topo->nblocks; b++) (*list)[b] = (hc_named){topo->blocks[b].name, b};
  hc_sort_names(*list, topo->nblocks);
  return HC_OK;
}

static hc_status is_utf8(const char *name, bool *valid) {
  size_t left = strlen(name), room = 4 * left;
  char *wide, *in = (char *)name;
  HC_TRY(HC_ALLOC(wide, room));
  iconv_t decoder = iconv_open("UTF-32LE", "UTF-8");
  hc_status status = decoder == (iconv_t)-1 ? hc_fail(HC_ERR_UNSUPPORTED, "iconv: %m") : HC_OK;
  if (status == HC_OK) {
    *valid = iconv(decoder, &in, &left, &(char *){wide}, &room) != (size_t)-1;
    iconv_close(decoder);
  }
  free(wide);
  return status;
}

hc_status hc_is_text(const char *name, bool *text) {
  bool ascii = true;
  *text = !strstr(name, "\xef\xbf\xbe") && !strstr(name, "\xef\xbf\xbf"); /* U+FFFE and U+FFFF */
  for (const unsigned char *c = (const unsigned char *)name; *c; c++)
    *text &= *c >= ' ' && *c != 0x7f, ascii &= *c < 0x80;
  return ascii || !*text ? HC_OK : is_utf8(name, text);
}

static hc_status escape(const char *name, const char *reserved, int number, char **out) {
  bool text;
  HC_TRY(hc_is_text(name, &text));
  HC_TRY(HC_ALLOC(*out, 3 * strlen(name) + sizeof "#2147483647"));
  bool dot = *reserved && !strcmp(name, "."); /* which HDF5 takes for the group itself */
  char *next = *out;
  for (const unsigned char *c = (const unsigned char *)name; *c; c++)
    if (dot || strchr(reserved, *c) || (!text && (*c < ' ' || *c > '~')))
      next += sprintf(next, "%%%02X", *c);
    else *next++ = (char)*c;
  if (number >= 0) sprintf(next, "#%d", number);
  return HC_OK;
}

hc_status hc_names_make(hc_names *names, const hc_catalogue *c, const char *reserved) {
  int nblocks = c->topo->nblocks;
  HC_TRY(HC_ALLOC(names->blocks, (int64_t)nblocks + c->nfields));
  names->count = nblocks + c->nfields, names->fields = names->blocks + nblocks;
  for (int f = 0; f < c->nfields; f++)
    HC_TRY(escape(c->fields[f].name, reserved, -1, &names->fields[f]));
  hc_named *sorted;
  hc_status status = hc_sort_blocks(c->topo, &sorted);
  for (int i = 0; status == HC_OK && i < nblocks; i++) {
    bool repeated = i > 0 && !hc_compare_names(&sorted[i], &sorted[i - 1]);
    int b = sorted[i].index;
    status = escape(sorted[i].name, reserved, repeated ? b : -1, &names->blocks[b]);
  }
  free(sorted);
  return status;
}

void hc_names_free(hc_names *names) {
  for (int i = 0; i < names->count; i++) free(names->blocks[i]);
  free(names->blocks);
}

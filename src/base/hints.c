#include "base/hints.h"

#include "base/integers.h"

#include <ctype.h>
#include <limits.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#define SWITCH "true|false"

enum { LONGEST_WORD = 64 };

static const struct {
  hc_hint_doc doc;
  bool collective;
} known[HC_HINT_COUNT] = {
    [HC_HINT_SHARED_MEMORY] = {{"shared_memory", SWITCH, "true",
                                "Ranks on one node exchange data through shared memory."},
                               true},
    [HC_HINT_DIRECT_COPY] = {{"direct_copy", SWITCH "|auto", "auto",
                              "A rank copies long rows straight from a peer's array that it can "
                              "map; auto: from 128 KiB a peer."},
                             true},
    [HC_HINT_RANKS_PER_NODE] =
        {{"ranks_per_node", "N", "0",
          "Treats every N consecutive ranks as a node; 0 takes the real nodes."},
         true},
    [HC_HINT_ENGINE] =
        {{"engine", "messages|neighbourhood", "messages",
          "Whether a plan reaches other nodes by messages or by one neighbourhood collective."},
         true},
    [HC_HINT_NATIVE] = {{"native_collectives", SWITCH "|auto", "auto",
                         "Whether collectives use the back end's own between nodes."},
                        true},
    [HC_HINT_GPU_AWARE_MPI] =
        {{"gpu_aware_mpi", SWITCH, "false",
          "Halos, copies and index plans hand device memory straight to MPI."},
         true},
    [HC_HINT_TIMEOUT] =
        {{"timeout", "SECONDS", "0",
          "A wait that lasts this long fails with HC_ERR_TIMEOUT; 0 waits for ever."},
         false},
    [HC_HINT_WATCHDOG] =
        {{"watchdog", "SECONDS", "60",
          "A wait that lasts this long says once what it waits for; 0 stays silent."},
         false},
    [HC_HINT_CHECK] = {{"check", SWITCH, "false",
                        "Spends time and messages on checking that the ranks agree in every call."},
                       true},
    [HC_HINT_POISON] =
        {{"poison", SWITCH, "false",
          "Fills buffers and ghosts with NaN, or a byte pattern, before their data arrives."},
         true},
    [HC_HINT_TIMERS] = {{"timers", SWITCH, "false", "Times the stages of every run of a plan."},
                        true},
    [HC_HINT_TRACE] = {{"trace", "N", "0",
                        "Each rank times its plans and keeps their last N stages for a trace."},
                       true},
    [HC_HINT_BATCH_ORDER] = {{"batch_order", "ascending|interleaved", "ascending",
                              "The order in which a batch serves its peers."},
                             false},
    [HC_HINT_BATCH_SEND] = {{"batch_send", "standard|synchronous", "standard",
                             "Whether a batch's sends complete only once they are being received."},
                            false},
    [HC_HINT_BATCH_HOLD] = {{"batch_hold", SWITCH, "false",
                             "A batch holds its sends until all its buffers are full."},
                            false},
    [HC_HINT_BATCH_WAIT] = {{"batch_wait", "some|all", "some",
                             "Whether a batch hands data over as it arrives or when all has."},
                            false},
    [HC_HINT_BATCH_BARRIER] = {{"batch_barrier", SWITCH, "false",
                                "A batch puts a barrier between its stages."},
                               true},
    [HC_HINT_BATCH_COMBINE] = {{"batch_combine", SWITCH, "true",
                                "A batch sends one message per peer, not one per transfer."},
                               true},
};

const hc_hint_doc *hc_hint_describe(int i) {
  return i >= 0 && i < HC_HINT_COUNT ? &known[i].doc : NULL;
}

bool hc_hint_is_collective(hc_hint hint) { return known[hint].collective; }

/* A piece of a longer string. */
typedef struct {
  const char *text;
  int length;
} word;

/* Without the blanks and quotes that shells, input decks and editors leave round it. */
static word trimmed(const char *text, size_t length) {
  static const char junk[] = " \t\r\n\"'";
  while (length && strchr(junk, *text)) text++, length--;
  while (length && strchr(junk, text[length - 1])) length--;
  return (word){text, (int)hc_min(length, INT_MAX)};
}

static word whole(const char *text) { return trimmed(text, strlen(text)); }

static int edit_distance(word a, word b) {
  int row[LONGEST_WORD + 1], na = hc_min(a.length, LONGEST_WORD),
                             nb = hc_min(b.length, LONGEST_WORD);
  for (int j = 0; j <= nb; j++) row[j] = j;
  for (int i = 1; i <= na; i++) {
    int diagonal = row[0];
    row[0] = i;
    for (int j = 1; j <= nb; j++) {
      bool differ = tolower((unsigned char)a.text[i - 1]) != tolower((unsigned char)b.text[j - 1]);
      int best = hc_min(diagonal + differ, hc_min(row[j], row[j - 1]) + 1);
      diagonal = row[j];
      row[j] = best;
    }
  }
  return row[nb];
}

/* The position of value among choices split by '|', or -1; and the nearest of them. */
static int find_choice(const char *choices, word value, word *nearest) {
  for (int i = 0, least = INT_MAX; *choices; i++) {
    word choice = {choices, (int)strcspn(choices, "|")};
    int distance = edit_distance(value, choice);
    if (distance < least) least = distance, *nearest = choice;
    if (distance == 0) return i;
    choices += choice.length + (choices[choice.length] == '|');
  }
  return -1;
}

/* Reads in the C locale, whichever the program has set. */
static bool parse_number(word value, bool integer, double *out) {
  char text[LONGEST_WORD], *end;
  if (value.length == 0 || value.length >= LONGEST_WORD) return false;
  snprintf(text, sizeof text, "%.*s", value.length, value.text);
  locale_t c = newlocale(LC_ALL_MASK, "C", (locale_t)0);
  *out = strtod_l(text, &end, c);
  freelocale(c);
  return !*end && *out >= 0 && *out <= INT_MAX && (!integer || *out == floor(*out));
}

static hc_status parse_value(const hc_hint_doc *doc, word value, double *out) {
  bool integer = !strcmp(doc->values, "N");
  int shown = hc_min(value.length, LONGEST_WORD);
  if (integer || !strcmp(doc->values, "SECONDS")) {
    HC_REQUIRE(parse_number(value, integer, out), "hint %s takes %s from 0 up, not \"%.*s\"",
               doc->key, integer ? "a whole number" : "a number of seconds", shown, value.text);
    return HC_OK;
  }
  word nearest = {0};
  bool is_switch = !strncmp(doc->values, SWITCH, strlen(SWITCH));
  int position = is_switch ? find_choice("false|true|0|1|no|yes|off|on", value, &nearest) % 2 : -1;
  if (position < 0) position = find_choice(doc->values, value, &nearest);
  HC_REQUIRE(position >= 0, "hint %s takes %s, not \"%.*s\"; the nearest is \"%.*s\"", doc->key,
             doc->values, shown, value.text, nearest.length, nearest.text);
  *out = position;
  return HC_OK;
}

static hc_status set_for_mpi(hc_info *info, word key, word value) {
  hc_mpi_hint hint;
  HC_TRY(HC_RESERVE(&info->mpi, info->mpi.count + 1));
  HC_TRY(HC_ALLOC(hint.key, (int64_t)key.length + value.length + 2));
  hint.value = hint.key + key.length + 1;
  memcpy(hint.key, key.text, key.length);
  memcpy(hint.value, value.text, value.length);
  info->mpi.items[info->mpi.count++] = hint; /* MPI lets the later of two equal keys win */
  return HC_OK;
}

static hc_status set(hc_info *info, word key, word value) {
  if (key.length > 4 && !strncasecmp(key.text, "mpi_", 4)) return set_for_mpi(info, key, value);
  int nearest = 0, least = INT_MAX;
  for (int i = 0; i < HC_HINT_COUNT; i++) {
    int distance = edit_distance(key, whole(known[i].doc.key));
    if (distance < least) least = distance, nearest = i;
  }
  HC_REQUIRE(least == 0, "there is no hint \"%.*s\"; the nearest is \"%s\"",
             (int)hc_min(key.length, LONGEST_WORD), key.text, known[nearest].doc.key);
  double parsed;
  HC_TRY(parse_value(&known[nearest].doc, value, &parsed));
  info->hints.value[nearest] = parsed;
  info->given |= UINT64_C(1) << nearest;
  return HC_OK;
}

static hc_status parse(hc_info *info, const char *text) {
  while (text && *text) {
    size_t length = strcspn(text, ",\r\n"), key_length = strcspn(text, "=,\r\n");
    word item = trimmed(text, length);
    HC_REQUIRE(key_length < length || !item.length, "hints are written key=value, not \"%.*s\"",
               (int)hc_min(item.length, LONGEST_WORD), item.text);
    if (item.length)
      HC_TRY(set(info, trimmed(text, key_length),
                 trimmed(text + key_length + 1, length - key_length - 1)));
    text += length + (text[length] != '\0');
  }
  return HC_OK;
}

static hc_status resolve(hc_info *into, const hc_info *info) {
  for (int i = 0; i < HC_HINT_COUNT; i++)
    HC_TRY(parse_value(&known[i].doc, whole(known[i].doc.preset), &into->hints.value[i]));
  HC_TRY(hc_within("HALOCLINE_INFO", parse(into, getenv("HALOCLINE_INFO"))));
  hc_hints_apply(&into->hints, info);
  for (int64_t i = 0; info && i < info->mpi.count; i++)
    HC_TRY(set_for_mpi(into, whole(info->mpi.items[i].key), whole(info->mpi.items[i].value)));
  return HC_OK;
}

static hc_status keep_if_ok(hc_status status, hc_info **info) {
  if (status != HC_OK) hc_info_release(*info), *info = NULL;
  return status;
}

hc_status hc_info_resolve(const hc_info *info, hc_info **out) {
  HC_TRY(HC_ALLOC(*out, 1));
  return keep_if_ok(resolve(*out, info), out);
}

hc_status hc_info_new(const char *text, hc_info **out) {
  HC_REQUIRE(out, "hc_info_new: out is NULL");
  HC_TRY(hc_within(__func__, HC_ALLOC(*out, 1)));
  return hc_within(__func__, keep_if_ok(parse(*out, text), out));
}

hc_status hc_info_set(hc_info *info, const char *key, const char *value) {
  HC_REQUIRE(info && key && value, "hc_info_set: an argument is NULL");
  return hc_within(__func__, set(info, whole(key), whole(value)));
}

void hc_info_release(hc_info *info) {
  if (!info) return;
  for (int64_t i = 0; i < info->mpi.count; i++) free(info->mpi.items[i].key);
  free(info->mpi.items);
  free(info);
}

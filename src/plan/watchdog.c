#include "plan/watchdog.h"

#include "plan/board.h"

#include <stdio.h>
#include <string.h>

/* In seconds. A rank that has given up may have done its part of what this one waits for, so the
 * others get time to do theirs. */
static const double POST_AFTER = 0.02, GRACE = 0.5;

void hc_describe_peers(const hc_context *context, const int *peers, int count, char *text,
                       size_t capacity) {
  enum { SHOWN = 6 };
  for (int i = 0; i < count && i < SHOWN; i++) {
    hc_append(text, capacity, "%s rank %d", i == 0 ? " for" : "; and for", peers[i]);
    hc_board_describe(context, peers[i], text, capacity);
  }
  if (count > SHOWN) hc_append(text, capacity, "; and for more");
}

static void watch_peers(hc_request *pending, double now) {
  if (pending->idle_since == 0) pending->idle_since = now;
  if (now - pending->idle_since < GRACE) return;
  hc_transport *transport = pending->context->transport;
  hc_status status = hc_board_health(pending->context);
  if (status == HC_OK && transport->ops->health) status = transport->ops->health(transport);
  if (status != HC_OK) hc_context_fail(pending->context, status);
}

void hc_watch_peers(hc_request *pending) {
  watch_peers(pending, hc_context_time(pending->context));
}

static void post_activity(hc_watch *watch, hc_request *pending) {
  char text[HC_MESSAGE_BYTES] = "";
  pending->ops->describe(pending, text, sizeof text);
  char *peers = strstr(text, " for rank ");
  if (peers) *peers = '\0';
  hc_board_post_activity(watch->posted = pending->context->family, text);
}

static void explain(hc_request *pending, double limit, char *text, size_t capacity) {
  snprintf(text, capacity, "rank %d has waited %g s ", pending->context->rank, limit);
  pending->ops->describe(pending, text, capacity);
}

void hc_watch_over(hc_watch *watch, hc_request *pending) {
  double now = hc_context_time(pending->context);
  if (watch->since == 0) watch->since = now;
  double waited = now - watch->since;
  char text[HC_MESSAGE_BYTES];
  if (waited >= POST_AFTER && !watch->posted) post_activity(watch, pending);
  if (pending->timeout > 0 && waited >= pending->timeout) {
    explain(pending, pending->timeout, text, sizeof text);
    hc_context_fail(pending->context, hc_fail(HC_ERR_TIMEOUT, "%s", text));
    return;
  }
  if (pending->watchdog > 0 && waited >= pending->watchdog && !watch->reported) {
    explain(pending, pending->watchdog, text, sizeof text);
    fprintf(stderr, "halocline: %s\n", text);
    watch->reported = true;
  }
  watch_peers(pending, now);
}

void hc_watch_end(const hc_watch *watch) { hc_board_post_activity(watch->posted, ""); }

#include "plan/posting.h"

#include <inttypes.h>

void hc_posting_fail(const hc_posting *p, hc_context *context, hc_status status) {
  if (status == HC_OK || status == HC_ERR_TRUNCATED)
    status =
        hc_fail(HC_ERR_MISMATCH,
                "rank %d expects %" PRId64 " bytes from rank %d, which has sent %s: the two are "
                "in different calls, or disagree on a count or type",
                context->rank, p->bytes, p->peer, status == HC_OK ? "fewer" : "more");
  hc_context_fail(context, status);
}

int hc_posting_next_tag(const hc_posting *p) {
  hc_transfer probe = {.peer = p->peer, .tag = HC_ANY};
  bool found = false;
  return p->with && p->with->ops->probe(p->with, &probe, &found) == HC_OK && found ? probe.tag
                                                                                   : HC_ANY;
}

bool hc_posting_withdraw(hc_posting *p) {
  if (!p->with->ops->withdraw(p->with, &p->transfer)) return false;
  p->with = NULL;
  return true;
}

/* A post carries and matches the messages of one lane of a communicator: the user's, or those of
 * sparse exchanges and batches.
 *
 * A message to a rank on this node goes through a ring in shared memory if it fits at once. Any
 * other is diverted to the transport, so a sender never needs its reader to make room. A sender
 * returns to the ring only when all that it diverted has been matched. Whatever lies in a ring is
 * therefore older than whatever waits in the transport, and a reader that looks in that order sees
 * each sender's messages in order.
 *
 * A sender that waits for its message anyway may stream a longer one through an empty ring, and
 * diverts all others meanwhile. */
#pragma once

#include "comm/comm.h"

typedef struct hc_post hc_post;

typedef enum {
  HC_LETTER_DONE,
  HC_LETTER_UNMATCHED,
  HC_LETTER_IN_RING,
  HC_LETTER_STREAMING,
  HC_LETTER_IN_TRANSPORT,
} hc_letter_state;

/* One send or receive, which stays in place until it is done or has been cancelled. It starts as
 * hc_letter_clear leaves it, with the transfer set; a receive that is done has the sender, tag and
 * length there. */
typedef struct hc_letter {
  hc_transfer transfer;
  hc_letter_state state;
  bool truncated;
  void *spill;                    /* takes in a message that is too long */
  int64_t carried;                /* bytes so far */
  uint32_t frame;                 /* the next to read */
  struct hc_letter *next, **link; /* among the unmatched receives */
} hc_letter;

static inline void hc_letter_clear(hc_letter *letter) {
  letter->state = HC_LETTER_DONE;
  letter->truncated = false;
  letter->spill = NULL;
}

/* Local. Makes the communicator's posts, for free(). */
hc_status hc_posts_open(hc_comm *comm);

/* Whether there is a ring to that rank. */
bool hc_post_has_ring(hc_post *post, int rank);
/* How a message travels when its reader keeps up. */
hc_route hc_post_route(hc_post *post, const hc_transfer *message);
/* Sends a message through shared memory if that is possible at once. */
bool hc_post_try_send(hc_post *post, const hc_transfer *message);

void hc_post_receive(hc_post *post, hc_letter *letter);

/* A failure of the following calls leaves the ranks out of step. */

/* `attended`: this rank stays in a wait until the letter is done. */
hc_status hc_post_send(hc_post *post, hc_letter *letter, bool attended);
/* Does what can be done without waiting. Sets *moved if that was anything. */
hc_status hc_post_advance(hc_post *post, hc_letter *letter, bool *moved);
/* Looks for the message that a receive started now would take, and describes it in `wanted`. */
hc_status hc_post_probe(hc_post *post, hc_transfer *wanted, bool *found);

/* Gives up on a letter. Returns false if its buffer may still be read. */
bool hc_post_cancel(hc_post *post, hc_letter *letter);

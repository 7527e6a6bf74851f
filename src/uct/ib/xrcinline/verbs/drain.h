/* SPDX-License-Identifier: BSD-3-Clause */

/* Learning that a peer's requests are done: for a flush, and before parting. */

#ifndef UCT_XRCINLINE_VERBS_DRAIN_H_
#define UCT_XRCINLINE_VERBS_DRAIN_H_

#include "peer.h"

/*
 * Returns 0 if a ready peer's requests have all finished. Otherwise it makes
 * sure that a completion will come, and returns the request to wait for.
 */
uint64_t uct_xrcinline_verbs_peer_start_flush(uct_xrcinline_verbs_peer_t *peer);

/* The same, for the requests that give a completion anyway */
uint64_t
uct_xrcinline_verbs_peer_last_signaled(const uct_xrcinline_verbs_peer_t *peer);

/* Whether some of its requests may not have been carried out */
int uct_xrcinline_verbs_peer_is_in_doubt(uct_xrcinline_verbs_peer_t *peer);

/* Whether a ready peer has drained. If not, it is tidied when it has. */
int uct_xrcinline_verbs_peer_drain(uct_xrcinline_verbs_peer_t *peer);

/* Answer a receiver's question, now or later. For the async thread. */
void uct_xrcinline_verbs_peer_on_question(
        uct_xrcinline_verbs_iface_t          *iface,
        const uct_xrcinline_verbs_cm_event_t *event);

/* Give the answer that was put off, if any. */
void uct_xrcinline_verbs_peer_answer(uct_xrcinline_verbs_peer_t *peer);

#endif

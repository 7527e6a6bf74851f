/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * A sender's credits. It fetches them with an RDMA read, so a link needs no way
 * back, and the receiver posts nothing to return them.
 *
 * What it has read expires. It then keeps only the floor, and
 * reads again. So a receiver can take back the rest of an idle sender's
 * credits, even if that sender is computing, stopped or dead.
 */

#ifndef UCT_XRCINLINE_VERBS_CONN_CREDIT_H_
#define UCT_XRCINLINE_VERBS_CONN_CREDIT_H_

#include "peer.h"

/* The answer was made no earlier than credits.read_at. */
void uct_xrcinline_verbs_credits_start(
        uct_xrcinline_verbs_peer_t         *peer,
        const uct_xrcinline_verbs_answer_t *answer);

/* Read the link's words, which also shows that the receiver is still there.
 * Needs room for a request. */
void uct_xrcinline_verbs_credits_read(uct_xrcinline_verbs_peer_t *peer);

/* Make such a read if a put or an atomic needs one before it, and return
 * whether that may follow. */
int uct_xrcinline_verbs_credits_let_write(uct_xrcinline_verbs_peer_t *peer);

/* For a peer with a link and no credit available: fetch more if that is due,
 * and return whether there is one now. It may use up the QP's room. */
int uct_xrcinline_verbs_credits_seek(uct_xrcinline_verbs_peer_t *peer);

/* When to seek again after a refusal, unless a completion comes first */
ucs_time_t
uct_xrcinline_verbs_credits_due(const uct_xrcinline_verbs_peer_t *peer);

static UCS_F_ALWAYS_INLINE int
uct_xrcinline_verbs_credits_available(const uct_xrcinline_verbs_peer_t *peer)
{
    return (peer->credits.sent != peer->credits.watch) &&
           (ucs_get_time() < peer->credits.expiry);
}

#endif

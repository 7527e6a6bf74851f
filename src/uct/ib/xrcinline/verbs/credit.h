/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * A sender's credits. It fetches them with an RDMA read, so a link needs no way
 * back, and the receiver posts nothing to return them.
 */

#ifndef UCT_XRCINLINE_VERBS_CREDIT_H_
#define UCT_XRCINLINE_VERBS_CREDIT_H_

#include "peer.h"

void uct_xrcinline_verbs_credits_start(
        uct_xrcinline_verbs_credits_t     *credits,
        const uct_xrcinline_verbs_reply_t *reply);

/* Post a signalled read of the credit word, and leave the peer. */
void uct_xrcinline_verbs_credits_read(uct_xrcinline_verbs_peer_t *peer);

/* For a ready peer at its watch mark: fetch more if that is due, and return
 * whether there is a credit now. It may use up the QP's room. */
int uct_xrcinline_verbs_credits_seek(uct_xrcinline_verbs_peer_t *peer);

static UCS_F_ALWAYS_INLINE int
uct_xrcinline_verbs_credits_at_hand(const uct_xrcinline_verbs_peer_t *peer)
{
    return peer->credits.sent != peer->credits.watch;
}

#endif

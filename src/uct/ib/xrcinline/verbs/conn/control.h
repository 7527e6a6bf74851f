/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * A peer's reads and writes of its receiver's control region, and of its link's
 * words. They need no credit, and no call by the receiver. All are signalled.
 *
 * Each call here needs room for one request in the peer's QP.
 */

#ifndef UCT_XRCINLINE_VERBS_CONN_CONTROL_H_
#define UCT_XRCINLINE_VERBS_CONN_CONTROL_H_

#include "peer.h"

/* Into the peer's scratch memory. The callback gets the peer, and must call
 * uct_xrcinline_verbs_control_done(). */
void uct_xrcinline_verbs_control_read(uct_xrcinline_verbs_peer_t *peer,
                                      void *local, size_t length,
                                      uint64_t address, uint32_t rkey,
                                      uct_unpack_callback_t on_read);

/* From there. The peer then owes the doorbell that this number picks. */
void uct_xrcinline_verbs_control_write(uct_xrcinline_verbs_peer_t *peer,
                                       void *local, size_t length,
                                       uint64_t address, uint32_t rkey,
                                       uint32_t doorbell);

/* Owe that doorbell again, since it may have landed before the write. */
void uct_xrcinline_verbs_control_ring(uct_xrcinline_verbs_peer_t *peer,
                                      uint32_t                    doorbell);

void uct_xrcinline_verbs_control_ask_for_credits(
        uct_xrcinline_verbs_peer_t *peer);

/* Ring a doorbell that is owed, and return whether there is then room for
 * another request. This one needs none. */
int uct_xrcinline_verbs_control_may_post(uct_xrcinline_verbs_peer_t *peer);

/* The receiver has not yet done what we wait for: set when to look again. */
void uct_xrcinline_verbs_control_back_off(uct_xrcinline_verbs_peer_t *peer);

static inline void
uct_xrcinline_verbs_control_done(uct_xrcinline_verbs_peer_t *peer)
{
    ucs_assert(peer->controls.num_posted > 0);
    --peer->controls.num_posted;
}

#endif

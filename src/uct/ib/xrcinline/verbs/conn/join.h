/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Asking for a link: in a connection request, or over a QP that exists.
 *
 * Over a QP, the sender writes its request to a slot of the receiver's control
 * region, and reads the slot until the answer is there. That needs no receive
 * buffer, so a stopped receiver holds up nothing else on the QP.
 */

#ifndef UCT_XRCINLINE_VERBS_CONN_JOIN_H_
#define UCT_XRCINLINE_VERBS_CONN_JOIN_H_

#include "peer.h"

/* Make the request for a new link, on the peer's QP if that is connected. */
void uct_xrcinline_verbs_join_prepare(uct_xrcinline_verbs_peer_t *peer);

/* Go on with a join over the QP. Returns when to call again, unless a
 * completion comes first. */
ucs_time_t uct_xrcinline_verbs_join_step(uct_xrcinline_verbs_peer_t *peer);

/* The peer starts to replay, or fails. */
void uct_xrcinline_verbs_join_finish(
        uct_xrcinline_verbs_peer_t         *peer,
        const uct_xrcinline_verbs_answer_t *answer);

#endif

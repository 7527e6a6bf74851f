/* SPDX-License-Identifier: BSD-3-Clause */

/* The steps of a peer, from one state to the next. peer.h has the diagram. */

#ifndef UCT_XRCINLINE_VERBS_CONN_STATE_H_
#define UCT_XRCINLINE_VERBS_CONN_STATE_H_

#include "peer.h"

/* Make the steps that can be made now. Returns when to call again, unless a
 * completion comes first. The caller destroys a peer that is then closed. */
ucs_time_t uct_xrcinline_verbs_peer_step(uct_xrcinline_verbs_peer_t *peer);

/* Whether it has no step to make until the user or a failure gives it one */
int uct_xrcinline_verbs_peer_is_settled(const uct_xrcinline_verbs_peer_t *peer);

/* The user has a use for an idle peer. No callback runs. */
void uct_xrcinline_verbs_peer_connect(uct_xrcinline_verbs_peer_t *peer);

/* For when a flush has to wait for room in the QP */
#define UCT_XRCINLINE_VERBS_FLUSH_LATER UINT64_MAX

/*
 * Returns 0 if the peer's operations are done, and its writes are in memory.
 * Otherwise it makes sure that a completion will come, and returns the request
 * to wait for.
 */
uint64_t uct_xrcinline_verbs_peer_start_flush(uct_xrcinline_verbs_peer_t *peer);

/* Find out whether it lives. If not, it fails. */
void uct_xrcinline_verbs_peer_check(uct_xrcinline_verbs_peer_t *peer);

#endif

/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * What becomes of the operations on a QP that breaks.
 *
 * A peer fails if its own request broke the QP, or if it cannot be known
 * whether its put or atomic has run. The others' operations go to their
 * backlogs, and are posted again, in order, on a new link. A backlog holds no
 * bounce buffer, so a peer that is slow to answer keeps nothing from the
 * others.
 */

#ifndef UCT_XRCINLINE_VERBS_CONN_REPLAY_H_
#define UCT_XRCINLINE_VERBS_CONN_REPLAY_H_

#include "peer.h"

/* For a failed QP whose acknowledged ops have run. Its peers become idle or
 * fail, and the route is destroyed. No callback runs. */
void uct_xrcinline_verbs_replay_save(uct_xrcinline_verbs_route_t *route);

/* Post as much of the backlog as there are resources for. Returns when to call
 * again, unless a completion comes first. */
ucs_time_t uct_xrcinline_verbs_replay_step(uct_xrcinline_verbs_peer_t *peer);

/* Complete the flushes at the head of the backlog, if nothing is posted. */
void uct_xrcinline_verbs_replay_complete_flushes(
        uct_xrcinline_verbs_peer_t *peer);

/* Complete a failed peer's backlog with its error. */
void uct_xrcinline_verbs_replay_purge(uct_xrcinline_verbs_peer_t *peer);

/* Complete an endpoint's ops as canceled, and keep its memory out of any
 * replay. */
void uct_xrcinline_verbs_replay_cancel(uct_xrcinline_verbs_peer_t *peer,
                                       const void                 *owner);

#endif

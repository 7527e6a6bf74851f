/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * A peer's operation in flight, and its completion.
 *
 * A peer has one at most. It counts as a pending request, so everything else
 * waits behind it, and a fence has nothing to do.
 */

#ifndef UCT_XRCINLINE_SHM_INFLIGHT_H_
#define UCT_XRCINLINE_SHM_INFLIGHT_H_

#include "peer.h"

/* The peer's operation has begun: have progress calls carry it on. */
void uct_xrcinline_shm_inflight_add(uct_xrcinline_shm_peer_t *peer,
                                    uct_xrcinline_ep_t       *ep,
                                    uct_completion_t         *comp);

/* Complete it as canceled, and return whether that could be done now. If not, a
 * progress call will do it. */
int uct_xrcinline_shm_inflight_cancel(uct_xrcinline_shm_peer_t *peer);

/* The same, waiting for a copy that is under way in the kernel */
void uct_xrcinline_shm_inflight_cancel_now(uct_xrcinline_shm_peer_t *peer);

/* Take a step in each, as far as the quota goes. Returns how many got anywhere.
 */
unsigned uct_xrcinline_shm_inflight_progress(uct_xrcinline_shm_tx_t *tx);

#endif

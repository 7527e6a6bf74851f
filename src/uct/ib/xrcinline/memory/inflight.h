/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Working through a peer's list: starting its pieces by the protocols that the
 * policy chooses, and completing them.
 *
 * A list that is not empty counts as one pending request, which closes every
 * short cut. Completions are called only by progress calls, and by canceling.
 */

#ifndef UCT_XRCINLINE_SHM_INFLIGHT_H_
#define UCT_XRCINLINE_SHM_INFLIGHT_H_

#include "peers.h"

/*
 * Add a piece like this access for each entry that is not empty. Returns what
 * the operation does: after UCS_ERR_NO_RESOURCE it has had no effect, and after
 * UCS_INPROGRESS a short one's buffer is free.
 */
ucs_status_t
uct_xrcinline_shm_inflight_add(uct_xrcinline_shm_peer_t         *peer,
                               uct_xrcinline_ep_t               *ep,
                               const uct_xrcinline_shm_access_t *access,
                               const uct_iov_t *iov, size_t iovcnt);

/* Whether a zero-copy get with a completion must leave that to a progress call.
 * A rendezvous never ends within its call over UCX's own transports, and UCXX
 * hangs if it does. It shows by beginning in a handler, or by its key. */
static UCS_F_ALWAYS_INLINE int
uct_xrcinline_shm_inflight_must_wait(const uct_xrcinline_shm_peer_t *peer,
                                     const uct_xrcinline_shm_key_t  *key)
{
    return peer->tx->is_delivering ||
           (key->flags & UCT_XRCINLINE_SHM_KEY_REVOCABLE);
}

/* Returns UCS_OK if the endpoint has nothing in flight, and otherwise as above.
 */
ucs_status_t uct_xrcinline_shm_inflight_flush(uct_xrcinline_shm_peer_t *peer,
                                              uct_xrcinline_ep_t       *ep,
                                              uct_completion_t         *comp);

/* Whether this endpoint has a piece in the list, or any if that is NULL */
int uct_xrcinline_shm_inflight_has(const uct_xrcinline_shm_peer_t *peer,
                                   const uct_xrcinline_ep_t       *ep);

/* Complete an endpoint's pieces as canceled. A write that has returned is still
 * made. Returns 0 if the target may yet touch a buffer: call again. */
int uct_xrcinline_shm_inflight_cancel(uct_xrcinline_shm_peer_t *peer,
                                      const uct_xrcinline_ep_t *ep);

/* Do what can be done with no completion. Returns whether a piece got anywhere,
 * or is to be completed. */
int uct_xrcinline_shm_inflight_step(uct_xrcinline_shm_peer_t *peer);

/* A step in each list, as far as the quota goes. Returns how many got anywhere.
 */
unsigned uct_xrcinline_shm_inflight_progress(uct_xrcinline_shm_peers_t *peers);

#endif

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

/* Returns UCS_OK if the endpoint has nothing in flight, and otherwise as an
 * operation does. */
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

/* Start the next pieces. Short ones cannot wait for a later call, so the quota
 * is not for them. */
void uct_xrcinline_shm_inflight_push(uct_xrcinline_shm_peer_t *peer);

/* Collect what the target has done, and take back what it will not. */
int uct_xrcinline_shm_inflight_wait(uct_xrcinline_shm_peer_t *peer);

/* Call it whenever the list may have become empty, or ceased to be. */
void uct_xrcinline_shm_inflight_relist(uct_xrcinline_shm_peer_t *peer);

/* The piece has left the list. */
void uct_xrcinline_shm_inflight_count(uct_xrcinline_shm_peer_t  *peer,
                                      uct_xrcinline_shm_piece_t *piece);

/* With no completion to carry an error, the endpoint's handler gets it. */
void uct_xrcinline_shm_inflight_complete(uct_xrcinline_shm_peer_t *peer,
                                         int                       may_call);

/* For this many pieces. Returns as an operation does. */
ucs_status_t
uct_xrcinline_shm_inflight_make_room(uct_xrcinline_shm_peer_t *peer,
                                     size_t                    count);

/* The piece is to be done within its call, so take the answer, and serve the
 * target meanwhile. Yielding lets one that is needed run, if it waits for our
 * core. */
void uct_xrcinline_shm_inflight_await(uct_xrcinline_shm_peer_t  *peer,
                                      uct_xrcinline_shm_piece_t *piece);

#endif

/* SPDX-License-Identifier: BSD-3-Clause */

/* Adding an access to its peer's list, and doing what its own call has to. */

#ifndef UCT_XRCINLINE_SHM_SUBMIT_H_
#define UCT_XRCINLINE_SHM_SUBMIT_H_

#include "peers.h"

/*
 * Add a piece like this access for each entry that is not empty. Returns what
 * the operation does: after UCS_ERR_NO_RESOURCE it has had no effect, and after
 * UCS_INPROGRESS a short one's buffer is free.
 */
ucs_status_t uct_xrcinline_shm_submit(uct_xrcinline_shm_peer_t         *peer,
                                      uct_xrcinline_ep_t               *ep,
                                      const uct_xrcinline_shm_access_t *access,
                                      const uct_iov_t *iov, size_t iovcnt);

/* Whether a zero-copy get with a completion must leave that to a progress call.
 * A rendezvous never ends within its call over UCX's own transports, and UCXX
 * hangs if it does. It shows by beginning in a handler, or by its key. */
static UCS_F_ALWAYS_INLINE int
uct_xrcinline_shm_submit_must_wait(const uct_xrcinline_shm_peer_t *peer,
                                   const uct_xrcinline_shm_key_t  *key)
{
    return peer->tx->is_delivering ||
           (key->flags & UCT_XRCINLINE_SHM_KEY_REVOCABLE);
}

#endif

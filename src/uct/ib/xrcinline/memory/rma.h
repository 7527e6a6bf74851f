/* SPDX-License-Identifier: BSD-3-Clause */

/* The puts and gets of the memory device. Memory that this process has mapped
 * is used at once, and needs no queue. All else goes in the peer's list. */

#ifndef UCT_XRCINLINE_SHM_RMA_H_
#define UCT_XRCINLINE_SHM_RMA_H_

#include "ep.h"

#define UCT_XRCINLINE_SHM_MAX_IOV 16

/* Check an access that has its kind, key, address and size, and make it.
 * Returns as uct_xrcinline_shm_submit() does. */
ucs_status_t uct_xrcinline_shm_access(uct_xrcinline_shm_ep_t     *ep,
                                      uct_xrcinline_shm_access_t *access,
                                      const uct_iov_t *iov, size_t iovcnt);

static UCS_F_ALWAYS_INLINE int
uct_xrcinline_shm_access_may_be_direct(const uct_xrcinline_shm_ep_t  *ep,
                                       const uct_xrcinline_shm_key_t *key)
{
    return ucs_likely(
            uct_xrcinline_shm_key_is_given(key) &&
            (ep->super.sq->num_pending == 0) &&
            !uct_xrcinline_shm_peer_has_closed(uct_xrcinline_shm_ep_peer(ep)));
}

/* The common case, which needs none of that */
static UCS_F_ALWAYS_INLINE int
uct_xrcinline_shm_access_is_direct(const uct_xrcinline_shm_ep_t *ep,
                                   uct_xrcinline_shm_key_t      *key,
                                   uint64_t address, size_t length)
{
    return ucs_likely(uct_xrcinline_shm_access_may_be_direct(ep, key) &&
                      uct_xrcinline_shm_key_is_direct(key, address, length));
}

/* One that has copied this many bytes through the key's mapping */
static UCS_F_ALWAYS_INLINE void
uct_xrcinline_shm_access_count(const uct_xrcinline_shm_ep_t  *ep,
                               const uct_xrcinline_shm_key_t *key,
                               size_t                         length)
{
    uct_xrcinline_counters_t *counters =
            &uct_xrcinline_ep_iface(&ep->super)->counters;

    ++counters->zcopy_ops;
    counters->mapped_bytes += uct_xrcinline_shm_key_mapped_bytes(key, length);
}

#endif

/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * What puts, gets and atomics have in common: taking the endpoint's turn, and
 * finding a path to the memory. Memory that this process has mapped is used at
 * once, and needs no queue.
 */

#ifndef UCT_XRCINLINE_SHM_ACCESS_H_
#define UCT_XRCINLINE_SHM_ACCESS_H_

#include "ep.h"

#include <uct/ib/xrcinline/memory/rma/burst.h>

/* Check the access, and set its path. Any other status than UCS_OK is what the
 * operation returns. */
ucs_status_t uct_xrcinline_shm_access_begin(uct_xrcinline_shm_ep_t     *ep,
                                            uct_xrcinline_shm_access_t *access);

/* The same for a short access, unless it goes in a burst. That gives
 * UCS_INPROGRESS, and the buffer of a put is free. */
ucs_status_t
uct_xrcinline_shm_access_begin_block(uct_xrcinline_shm_ep_t          *ep,
                                     uct_xrcinline_shm_access_t      *access,
                                     const uct_xrcinline_shm_block_t *block);

/* Takes the status of making the access, or of starting the peer's operation
 * with it, and returns the one for the user. */
ucs_status_t
uct_xrcinline_shm_access_end(uct_xrcinline_shm_ep_t           *ep,
                             const uct_xrcinline_shm_access_t *access,
                             ucs_status_t status, uct_xrcinline_shm_need_t lack,
                             uct_completion_t *comp);

static UCS_F_ALWAYS_INLINE int
uct_xrcinline_shm_access_may_be_direct(const uct_xrcinline_shm_ep_t  *ep,
                                       const uct_xrcinline_shm_key_t *key)
{
    return ucs_likely(uct_xrcinline_shm_key_is_given(key) &&
                      (ep->super.sq->num_pending == 0));
}

/* The common case, which needs none of the above */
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

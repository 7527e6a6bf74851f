/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * What puts, gets and atomics have in common: finding a way to the memory.
 * Memory that this process has mapped is used at once, and needs no queue.
 */

#ifndef UCT_XRCINLINE_SHM_ACCESS_H_
#define UCT_XRCINLINE_SHM_ACCESS_H_

#include "ep.h"

typedef enum {
    /* By the key's pointer, and then uct_xrcinline_shm_access_end() */
    UCT_XRCINLINE_SHM_REACH_DIRECT,
    /* The peer is attached, and job.posted names the bytes. */
    UCT_XRCINLINE_SHM_REACH_PRIVATE,
    UCT_XRCINLINE_SHM_REACH_NONE
} uct_xrcinline_shm_reach_t;

/* With no way there, *status_p is what the operation returns. */
uct_xrcinline_shm_reach_t
uct_xrcinline_shm_access_begin(uct_xrcinline_shm_ep_t  *ep,
                               uct_xrcinline_shm_key_t *key, uint64_t address,
                               size_t length, ucs_status_t *status_p);

/* For private memory: take a mailbox, or return the refusal. */
ucs_status_t uct_xrcinline_shm_access_take_mailbox(uct_xrcinline_shm_ep_t *ep,
                                                   xi_command_kind_t kind);

/* A uct_unpack_callback_t that copies */
void uct_xrcinline_shm_access_unpack(void *dest, const void *data,
                                     size_t length);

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

static UCS_F_ALWAYS_INLINE void
uct_xrcinline_shm_access_count(const uct_xrcinline_shm_ep_t *ep)
{
    ++uct_xrcinline_ep_iface(&ep->super)->counters.zcopy_ops;
}

static UCS_F_ALWAYS_INLINE ucs_status_t
uct_xrcinline_shm_access_end(const uct_xrcinline_shm_ep_t *ep)
{
    uct_xrcinline_shm_access_count(ep);
    uct_xrcinline_shm_permit_leave(&uct_xrcinline_shm_ep_peer(ep)->job.permit);
    return UCS_OK;
}

#endif

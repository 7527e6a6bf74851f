/* SPDX-License-Identifier: BSD-3-Clause */

/* The endpoints of the memory device, and what each is waiting for. */

#ifndef UCT_XRCINLINE_SHM_EP_H_
#define UCT_XRCINLINE_SHM_EP_H_

#include "ops.h"

/* What an operation lacked when it was refused */
typedef enum {
    UCT_XRCINLINE_SHM_NEED_ROOM, /* in the peer's queue */
    UCT_XRCINLINE_SHM_NEED_TURN, /* only the end of earlier operations */
    UCT_XRCINLINE_SHM_NEED_PEER, /* attached */
    UCT_XRCINLINE_SHM_NEED_STEP, /* of the peer's list */
    UCT_XRCINLINE_SHM_NEED_MAPPING
} uct_xrcinline_shm_need_t;

typedef struct {
    uct_xrcinline_ep_t        super; /* its send queue is a peer */
    uct_xrcinline_shm_watch_t watch;

    /* Since it was last refused */
    uct_xrcinline_shm_need_t need;
    uct_xrcinline_shm_key_t *awaited; /* held, if it needs a mapping; or NULL */
    int                      awaits_write;
    unsigned                 num_steps; /* the list's */
    int                      is_blocked;
    ucs_list_link_t          blocked_list;
} uct_xrcinline_shm_ep_t;

int uct_xrcinline_shm_ep_is_ready(uct_xrcinline_ep_t *base_ep);

/* Like uct_xrcinline_ep_refuse(), and remember what to wait for. */
ucs_status_t uct_xrcinline_shm_ep_refuse(uct_xrcinline_shm_ep_t  *ep,
                                         uct_xrcinline_shm_need_t need);

/* The same, for an access whose path is not known yet */
ucs_status_t uct_xrcinline_shm_ep_await_mapping(uct_xrcinline_shm_ep_t  *ep,
                                                uct_xrcinline_shm_key_t *key,
                                                int is_write);

/* Whether a user who sleeps is to be woken for this endpoint */
void uct_xrcinline_shm_ep_block(uct_xrcinline_shm_ep_t *ep);
void uct_xrcinline_shm_ep_unblock(uct_xrcinline_shm_ep_t *ep);

static UCS_F_ALWAYS_INLINE uct_xrcinline_shm_ep_t *
uct_xrcinline_shm_ep(uct_ep_h tl_ep)
{
    return ucs_derived_of(tl_ep, uct_xrcinline_shm_ep_t);
}

static UCS_F_ALWAYS_INLINE uct_xrcinline_shm_peer_t *
uct_xrcinline_shm_ep_peer(const uct_xrcinline_shm_ep_t *ep)
{
    return ucs_derived_of(ep->super.sq, uct_xrcinline_shm_peer_t);
}

static UCS_F_ALWAYS_INLINE uct_xrcinline_shm_iface_t *
uct_xrcinline_shm_ep_iface(const uct_xrcinline_shm_ep_t *ep)
{
    return uct_xrcinline_shm_iface(ep->super.super.super.iface);
}

/* The peer's list is no request to wait for, but its failure is. */
static UCS_F_ALWAYS_INLINE int
uct_xrcinline_shm_ep_take_turn(uct_xrcinline_shm_ep_t *ep)
{
    return (ep->super.sq->num_pending ==
            uct_xrcinline_shm_ep_peer(ep)->is_busy) ||
           ((ep->super.sq->failure == UCS_OK) &&
            uct_xrcinline_ep_take_turn(&ep->super));
}

#endif

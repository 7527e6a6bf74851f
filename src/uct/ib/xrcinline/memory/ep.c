/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "ep.h"

#include "addr.h"
#include "inflight.h"

#include <ucs/arch/cpu.h>
#include <uct/ib/xrcinline/memory/rma/burst.h>

static UCS_CLASS_INIT_FUNC(uct_xrcinline_shm_ep_t,
                           const uct_ep_params_t *params)
{
    uct_xrcinline_shm_iface_t *iface = uct_xrcinline_shm_iface(params->iface);
    uct_xrcinline_shm_peer_t  *peer;
    xi_segment_addr_t          queue;
    ucs_status_t               status;

    UCS_CLASS_CALL_SUPER_INIT(uct_xrcinline_ep_t, &iface->super);

    status = uct_xrcinline_shm_addr_resolve(params, &queue);
    if (status != UCS_OK) {
        return status;
    }

    status = uct_xrcinline_shm_peers_get(&iface->peers, &queue, &peer);
    if (status != UCS_OK) {
        return status;
    }

    self->super.sq   = &peer->super;
    self->need       = UCT_XRCINLINE_SHM_NEED_ROOM;
    self->awaited    = NULL;
    self->is_blocked = 0;
    self->watch      = (uct_xrcinline_shm_watch_t){ .ep = &self->super };
    ucs_list_add_tail(&peer->watches, &self->watch.list);
    return UCS_OK;
}

static void uct_xrcinline_shm_ep_forget_key(uct_xrcinline_shm_ep_t *ep)
{
    if (ep->awaited != NULL) {
        uct_xrcinline_shm_key_release(ep->awaited);
        ep->awaited = NULL;
    }
}

static UCS_CLASS_CLEANUP_FUNC(uct_xrcinline_shm_ep_t)
{
    uct_xrcinline_shm_ep_forget_key(self);
    uct_xrcinline_shm_ep_unblock(self);
    ucs_list_del(&self->watch.list);
    uct_xrcinline_shm_peers_put(&uct_xrcinline_shm_ep_iface(self)->peers,
                                uct_xrcinline_shm_ep_peer(self));
}

UCS_CLASS_DEFINE(uct_xrcinline_shm_ep_t, uct_xrcinline_ep_t);

/* The lock is recursive, so taking it once for all the steps is the cheapest.
 */
ucs_status_t
uct_xrcinline_shm_ep_create(const uct_ep_params_t *params, uct_ep_h *ep_p)
{
    const uct_xrcinline_iface_t *iface =
            &uct_xrcinline_shm_iface(params->iface)->super;
    ucs_status_t status;

    uct_xrcinline_iface_lock(iface);
    status = UCS_CLASS_NEW(uct_xrcinline_shm_ep_t,
                           (uct_xrcinline_shm_ep_t **)ep_p, params);
    uct_xrcinline_iface_unlock(iface);
    return status;
}

/* Users' callbacks and any wait come before the lock. */
void uct_xrcinline_shm_ep_destroy(uct_ep_h tl_ep)
{
    uct_xrcinline_shm_ep_t      *ep    = uct_xrcinline_shm_ep(tl_ep);
    const uct_xrcinline_iface_t *iface = uct_xrcinline_ep_iface(&ep->super);

    uct_xrcinline_ep_pending_purge(tl_ep, NULL, NULL);
    if (uct_xrcinline_shm_ep_peer(ep)->inflight.ep == &ep->super) {
        uct_xrcinline_shm_inflight_cancel_now(uct_xrcinline_shm_ep_peer(ep));
    }

    uct_xrcinline_iface_lock(iface);
    UCS_CLASS_DELETE(uct_xrcinline_shm_ep_t, ep);
    uct_xrcinline_iface_unlock(iface);
}

void uct_xrcinline_shm_ep_block(uct_xrcinline_shm_ep_t *ep)
{
    if (!ep->is_blocked) {
        ep->is_blocked = 1;
        ucs_list_add_tail(&uct_xrcinline_shm_ep_iface(ep)->events.blocked,
                          &ep->blocked_list);
    }
}

void uct_xrcinline_shm_ep_unblock(uct_xrcinline_shm_ep_t *ep)
{
    if (ep->is_blocked) {
        ep->is_blocked = 0;
        ucs_list_del(&ep->blocked_list);
    }
}

ucs_status_t uct_xrcinline_shm_ep_refuse(uct_xrcinline_shm_ep_t  *ep,
                                         uct_xrcinline_shm_need_t need)
{
    ep->need = need;
    uct_xrcinline_shm_ep_block(ep);
    return uct_xrcinline_ep_refuse(&ep->super);
}

ucs_status_t
uct_xrcinline_shm_ep_await_mapping(uct_xrcinline_shm_ep_t           *ep,
                                   const uct_xrcinline_shm_access_t *access)
{
    uct_xrcinline_shm_ep_forget_key(ep);
    ep->awaited      = uct_xrcinline_shm_key_hold(access->key);
    ep->awaits_write = access->is_write;
    return uct_xrcinline_shm_ep_refuse(ep, UCT_XRCINLINE_SHM_NEED_MAPPING);
}

static int uct_xrcinline_shm_ep_has_mapping(uct_xrcinline_shm_ep_t *ep)
{
    if ((ep->awaited != NULL) &&
        (uct_xrcinline_shm_key_find_path(ep->awaited, ep->awaits_write) !=
         UCT_XRCINLINE_SHM_PATH_UNKNOWN)) {
        uct_xrcinline_shm_ep_forget_key(ep);
    }
    return ep->awaited == NULL;
}

/* Only what was lacking counts: a put must not wait for the peer to receive. */
int uct_xrcinline_shm_ep_is_ready(uct_xrcinline_ep_t *base_ep)
{
    uct_xrcinline_shm_ep_t *ep =
            ucs_derived_of(base_ep, uct_xrcinline_shm_ep_t);
    uct_xrcinline_shm_peer_t *peer = uct_xrcinline_shm_ep_peer(ep);
    int                       is_ready;

    if (peer->super.failure != UCS_OK) {
        return 0;
    }
    if (peer->inflight.ep != NULL) {
        return (peer->inflight.ep == base_ep) &&
               uct_xrcinline_shm_burst_has_room(&peer->op);
    }

    switch (ep->need) {
    case UCT_XRCINLINE_SHM_NEED_TURN:
        return 1;
    case UCT_XRCINLINE_SHM_NEED_MAPPING:
        return uct_xrcinline_shm_ep_has_mapping(ep);
    case UCT_XRCINLINE_SHM_NEED_PEER:
        return uct_xrcinline_shm_peer_try_attach(peer);
    case UCT_XRCINLINE_SHM_NEED_ROOM:
        is_ready = uct_xrcinline_shm_peer_try_attach(peer) &&
                   xi_txq_is_ready(&peer->txq);
        break;
    default:
        is_ready =
                uct_xrcinline_shm_op_find_mailbox(
                        &peer->op,
                        ep->need == UCT_XRCINLINE_SHM_NEED_BUFFERED_MAILBOX) !=
                NULL;
        break;
    }

    if (!is_ready) {
        uct_xrcinline_shm_peer_stalled(peer);
    }
    return is_ready;
}

ucs_status_t uct_xrcinline_shm_ep_pending_add(uct_ep_h           tl_ep,
                                              uct_pending_req_t *req,
                                              unsigned           flags)
{
    uct_xrcinline_shm_ep_block(uct_xrcinline_shm_ep(tl_ep));
    return uct_xrcinline_ep_pending_add(tl_ep, req, flags);
}

/* All is complete when it returns, but pending requests and the operation in
 * flight. */
ucs_status_t uct_xrcinline_shm_ep_flush(uct_ep_h tl_ep, unsigned flags,
                                        uct_completion_t *comp UCS_V_UNUSED)
{
    uct_xrcinline_shm_ep_t   *ep   = uct_xrcinline_shm_ep(tl_ep);
    uct_xrcinline_shm_peer_t *peer = uct_xrcinline_shm_ep_peer(ep);

    if (flags & UCT_FLUSH_FLAG_CANCEL) {
        if ((peer->inflight.ep == &ep->super) &&
            !uct_xrcinline_shm_inflight_cancel(peer)) {
            ep->need = UCT_XRCINLINE_SHM_NEED_TURN;
            return UCS_ERR_NO_RESOURCE;
        }
    } else if (ucs_unlikely((peer->super.num_pending > 0) ||
                            (peer->super.failure != UCS_OK))) {
        if (!uct_xrcinline_ep_is_caught_up(&ep->super)) {
            return uct_xrcinline_ep_refuse(&ep->super);
        }
        if ((peer->inflight.ep == &ep->super) || ep->super.failure_told ||
            (ep->super.failure_cb_id != UCS_CALLBACKQ_ID_NULL)) {
            return uct_xrcinline_shm_ep_refuse(ep, UCT_XRCINLINE_SHM_NEED_TURN);
        }
    }

    ucs_memory_cpu_store_fence();
    UCT_TL_EP_STAT_FLUSH(&ep->super.super);
    return UCS_OK;
}

ucs_status_t uct_xrcinline_shm_ep_check(uct_ep_h tl_ep, unsigned flags,
                                        uct_completion_t *comp)
{
    uct_xrcinline_shm_ep_t *ep = uct_xrcinline_shm_ep(tl_ep);

    if (!uct_xrcinline_ep_check_is_plain(flags, comp)) {
        return UCS_ERR_INVALID_PARAM;
    }

    ep->watch.is_on = 1;
    uct_xrcinline_shm_peer_check(uct_xrcinline_shm_ep_peer(ep));
    uct_xrcinline_ep_report_failure(&ep->super);
    return UCS_OK;
}

/* Operations are made in order, but the CPU may reorder their stores. */
ucs_status_t uct_xrcinline_shm_ep_fence(uct_ep_h tl_ep UCS_V_UNUSED,
                                        unsigned flags UCS_V_UNUSED)
{
    ucs_memory_cpu_fence();
    UCT_TL_EP_STAT_FENCE(&uct_xrcinline_shm_ep(tl_ep)->super.super);
    return UCS_OK;
}

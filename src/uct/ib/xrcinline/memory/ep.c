/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "ep.h"

#include "addr.h"
#include "inflight.h"

#include <ucs/arch/cpu.h>

#include <unistd.h>

#define UCT_XRCINLINE_SHM_CANCEL_NAP_USEC 50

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

/* It waits only for a copy that is under way in the kernel. */
static void uct_xrcinline_shm_ep_cancel_now(uct_xrcinline_shm_ep_t *ep)
{
    uct_xrcinline_shm_peer_t *peer    = uct_xrcinline_shm_ep_peer(ep);
    ucs_time_t                warn_at = ucs_get_time() +
                         ucs_max(peer->tx->iface->linger, ucs_time_from_sec(1));

    while (!uct_xrcinline_shm_inflight_cancel(peer, &ep->super)) {
        if (ucs_get_time() >= warn_at) {
            warn_at = UCS_TIME_INFINITY;
            ucs_warn("xrcinline: destroying an endpoint waits for process %d, "
                     "which is held up in the kernel while it copies for us: "
                     "see what that process waits for, or kill it",
                     peer->list.process.pid);
        }
        usleep(UCT_XRCINLINE_SHM_CANCEL_NAP_USEC);
    }
}

/* Users' callbacks and any wait come before the lock. */
void uct_xrcinline_shm_ep_destroy(uct_ep_h tl_ep)
{
    uct_xrcinline_shm_ep_t      *ep    = uct_xrcinline_shm_ep(tl_ep);
    const uct_xrcinline_iface_t *iface = uct_xrcinline_ep_iface(&ep->super);

    uct_xrcinline_ep_pending_purge(tl_ep, NULL, NULL);
    if (uct_xrcinline_shm_inflight_has(uct_xrcinline_shm_ep_peer(ep),
                                       &ep->super)) {
        uct_xrcinline_shm_ep_cancel_now(ep);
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
    ep->need      = need;
    ep->num_steps = uct_xrcinline_shm_ep_peer(ep)->list.num_steps;
    uct_xrcinline_shm_ep_block(ep);
    return uct_xrcinline_ep_refuse(&ep->super);
}

ucs_status_t uct_xrcinline_shm_ep_await_mapping(uct_xrcinline_shm_ep_t  *ep,
                                                uct_xrcinline_shm_key_t *key,
                                                int is_write)
{
    uct_xrcinline_shm_ep_forget_key(ep);
    ep->awaited      = uct_xrcinline_shm_key_hold(key);
    ep->awaits_write = is_write;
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

    switch (ep->need) {
    case UCT_XRCINLINE_SHM_NEED_TURN:
        return 1;
    case UCT_XRCINLINE_SHM_NEED_MAPPING:
        return uct_xrcinline_shm_ep_has_mapping(ep);
    case UCT_XRCINLINE_SHM_NEED_PEER:
        return uct_xrcinline_shm_peer_try_attach(peer);
    case UCT_XRCINLINE_SHM_NEED_STEP:
        return !peer->is_busy || (peer->list.num_steps != ep->num_steps);
    default:
        break;
    }

    is_ready = uct_xrcinline_shm_peer_try_attach(peer) &&
               !uct_xrcinline_shm_peer_holds_sends(peer) &&
               xi_txq_is_ready(&peer->txq);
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

/* All is complete when it returns, but pending requests and the peer's list. */
ucs_status_t uct_xrcinline_shm_ep_flush(uct_ep_h tl_ep, unsigned flags,
                                        uct_completion_t *comp)
{
    uct_xrcinline_shm_ep_t   *ep   = uct_xrcinline_shm_ep(tl_ep);
    uct_xrcinline_shm_peer_t *peer = uct_xrcinline_shm_ep_peer(ep);
    ucs_status_t              status;

    peer->policy.last_end = 0;
    if (flags & UCT_FLUSH_FLAG_CANCEL) {
        if (uct_xrcinline_shm_inflight_has(peer, &ep->super) &&
            !uct_xrcinline_shm_inflight_cancel(peer, &ep->super)) {
            ep->need = UCT_XRCINLINE_SHM_NEED_TURN;
            return UCS_ERR_NO_RESOURCE;
        }
    } else if (ucs_unlikely(peer->super.num_pending > 0)) {
        if (!uct_xrcinline_ep_is_caught_up(&ep->super)) {
            return uct_xrcinline_ep_refuse(&ep->super);
        }
        if (ep->super.failure_reported ||
            (ep->super.failure_cb_id != UCS_CALLBACKQ_ID_NULL)) {
            return uct_xrcinline_shm_ep_refuse(ep, UCT_XRCINLINE_SHM_NEED_TURN);
        }

        status = uct_xrcinline_shm_inflight_flush(peer, &ep->super, comp);
        if (status == UCS_ERR_NO_RESOURCE) {
            return uct_xrcinline_shm_ep_refuse(ep, UCT_XRCINLINE_SHM_NEED_STEP);
        }
        if (status != UCS_OK) {
            UCT_TL_EP_STAT_FLUSH_WAIT(&ep->super.super);
            return status;
        }
    }

    ucs_memory_cpu_store_fence();
    uct_xrcinline_shm_peer_nudge(peer);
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

/* Writes and messages keep their order, but the CPU may reorder their stores.
 */
ucs_status_t
uct_xrcinline_shm_ep_fence(uct_ep_h tl_ep, unsigned flags UCS_V_UNUSED)
{
    uct_xrcinline_shm_peer_fence(
            uct_xrcinline_shm_ep_peer(uct_xrcinline_shm_ep(tl_ep)));
    ucs_memory_cpu_fence();
    UCT_TL_EP_STAT_FENCE(&uct_xrcinline_shm_ep(tl_ep)->super.super);
    return UCS_OK;
}

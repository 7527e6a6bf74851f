/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "ep.h"

#include "addr.h"
#include "peers.h"

#include <ucs/arch/cpu.h>
#include <ucs/debug/memtrack_int.h>

static UCS_CLASS_INIT_FUNC(uct_xrcinline_shm_ep_t,
                           const uct_ep_params_t *params)
{
    uct_xrcinline_shm_iface_t *iface = uct_xrcinline_shm_iface(params->iface);
    uct_xrcinline_shm_peer_t  *peer;
    xi_socket_addr_t           socket;
    ucs_status_t               status;

    UCS_CLASS_CALL_SUPER_INIT(uct_xrcinline_ep_t, &iface->super);

    status = uct_xrcinline_shm_addr_resolve(params, &socket);
    if (status != UCS_OK) {
        return status;
    }

    status = uct_xrcinline_shm_peers_get(iface, &socket, &peer);
    if (status != UCS_OK) {
        return status;
    }

    self->super.sq   = &peer->super;
    self->need       = UCT_XRCINLINE_SHM_NEED_ROOM;
    self->awaited    = NULL;
    self->fetched    = NULL;
    self->is_blocked = 0;
    return UCS_OK;
}

static UCS_CLASS_CLEANUP_FUNC(uct_xrcinline_shm_ep_t)
{
    uct_xrcinline_shm_peer_t *peer = uct_xrcinline_shm_ep_peer(self);

    uct_xrcinline_ep_pending_purge(&self->super.super.super, NULL, NULL);
    if (peer->job.ep == self) {
        uct_xrcinline_shm_job_abandon(peer);
    }

    uct_xrcinline_shm_mapping_replace(&self->awaited, NULL);
    uct_xrcinline_shm_ep_unblock(self);
    ucs_free(self->fetched);
    uct_xrcinline_shm_peers_put(peer);
}

UCS_CLASS_DEFINE(uct_xrcinline_shm_ep_t, uct_xrcinline_ep_t);
UCS_CLASS_DEFINE_NEW_FUNC(uct_xrcinline_shm_ep_t, uct_ep_t,
                          const uct_ep_params_t *);
UCS_CLASS_DEFINE_DELETE_FUNC(uct_xrcinline_shm_ep_t, uct_ep_t);

void uct_xrcinline_shm_ep_block(uct_xrcinline_shm_ep_t *ep)
{
    if (!ep->is_blocked) {
        ep->is_blocked = 1;
        ucs_list_add_tail(&uct_xrcinline_shm_ep_iface(ep)->blocked,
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

static int uct_xrcinline_shm_ep_has_mapping(uct_xrcinline_shm_ep_t *ep)
{
    xi_segment_t segment;

    if ((ep->awaited != NULL) &&
        (uct_xrcinline_shm_mapping_advance(ep->awaited, 0, &segment) !=
         UCT_XRCINLINE_SHM_MAPPING_WAITING)) {
        uct_xrcinline_shm_mapping_replace(&ep->awaited, NULL);
    }
    return ep->awaited == NULL;
}

/* Only what was lacking counts: a put must not wait for the peer to receive. */
int uct_xrcinline_shm_ep_is_ready(uct_xrcinline_ep_t *base_ep)
{
    uct_xrcinline_shm_ep_t *ep =
            ucs_derived_of(base_ep, uct_xrcinline_shm_ep_t);
    uct_xrcinline_shm_peer_t *peer = uct_xrcinline_shm_ep_peer(ep);

    if ((peer->super.failure != UCS_OK) || (peer->job.ep != NULL)) {
        return 0;
    }
    if ((ep->need == UCT_XRCINLINE_SHM_NEED_TURN) ||
        (ep->need == UCT_XRCINLINE_SHM_NEED_MAPPING)) {
        return (ep->need == UCT_XRCINLINE_SHM_NEED_TURN) ||
               uct_xrcinline_shm_ep_has_mapping(ep);
    }
    if (!uct_xrcinline_shm_peer_try_attach(peer)) {
        return 0;
    }
    if ((ep->need == UCT_XRCINLINE_SHM_NEED_PEER) ||
        ((ep->need == UCT_XRCINLINE_SHM_NEED_ROOM) ?
                 xi_txq_is_ready(&peer->txq) :
                 (uct_xrcinline_shm_job_find_mailbox(peer, ep->wanted_job) !=
                  NULL))) {
        return 1;
    }

    uct_xrcinline_shm_peer_stalled(peer);
    return 0;
}

ucs_status_t uct_xrcinline_shm_ep_pending_add(uct_ep_h           tl_ep,
                                              uct_pending_req_t *req,
                                              unsigned           flags)
{
    uct_xrcinline_shm_ep_block(uct_xrcinline_shm_ep(tl_ep));
    return uct_xrcinline_ep_pending_add(tl_ep, req, flags);
}

/* All is complete when it returns, but pending requests and the peer's job. */
ucs_status_t uct_xrcinline_shm_ep_flush(uct_ep_h tl_ep, unsigned flags,
                                        uct_completion_t *comp UCS_V_UNUSED)
{
    uct_xrcinline_shm_ep_t   *ep   = uct_xrcinline_shm_ep(tl_ep);
    uct_xrcinline_shm_peer_t *peer = uct_xrcinline_shm_ep_peer(ep);

    if (flags & UCT_FLUSH_FLAG_CANCEL) {
        if ((peer->job.ep == ep) && !uct_xrcinline_shm_job_cancel(peer)) {
            ep->need = UCT_XRCINLINE_SHM_NEED_TURN;
            return UCS_ERR_NO_RESOURCE;
        }
    } else if (ucs_unlikely((peer->super.num_pending > 0) ||
                            (peer->super.failure != UCS_OK))) {
        if (!uct_xrcinline_ep_is_caught_up(&ep->super)) {
            return uct_xrcinline_ep_refuse(&ep->super);
        }
        if ((peer->job.ep == ep) || ep->super.failure_told ||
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

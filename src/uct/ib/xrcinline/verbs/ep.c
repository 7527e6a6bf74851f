/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "ep.h"

#include "addr.h"

#include <ucs/time/time.h>
#include <uct/base/uct_iov.inl>
#include <uct/ib/xrcinline/verbs/conn/replay.h>
#include <uct/ib/xrcinline/verbs/conn/state.h>
#include <uct/ib/xrcinline/verbs/md/mem.h>

#include <sched.h>

static UCS_CLASS_INIT_FUNC(uct_xrcinline_verbs_ep_t,
                           const uct_ep_params_t *params)
{
    uct_xrcinline_verbs_iface_t *iface =
            uct_xrcinline_verbs_iface(params->iface);
    ucs_status_t                 status;
    uct_xrcinline_verbs_remote_t remote;

    UCS_CLASS_CALL_SUPER_INIT(uct_xrcinline_ep_t, &iface->super);

    self->wants_credit = 0;
    status             = uct_xrcinline_verbs_addr_resolve(params, &remote);
    return (status == UCS_OK) ? uct_xrcinline_verbs_peer_add_ep(&iface->sender,
                                                                &remote, self) :
                                status;
}

static uint64_t
uct_xrcinline_verbs_ep_last_zcopy(const uct_xrcinline_verbs_ep_t *ep,
                                  uct_xrcinline_verbs_qp_t       *qp)
{
    uint64_t                  seq = 0;
    uct_xrcinline_verbs_op_t *op;

    uct_xrcinline_verbs_ops_for_each(op, &qp->ops) {
        seq = ((op->owner == ep) && (op->num_sges > 0)) ? op->seq : seq;
    }
    return seq;
}

/* The user may free its buffers next, and a request cannot be taken back
 * without ending its QP. */
static void uct_xrcinline_verbs_ep_wait_for_zcopy(uct_xrcinline_verbs_ep_t *ep,
                                                  uct_xrcinline_verbs_qp_t *qp)
{
    ucs_time_t deadline =
            ucs_get_time() + uct_xrcinline_verbs_ep_iface(ep)->super.linger;
    uint64_t seq = uct_xrcinline_verbs_ep_last_zcopy(ep, qp);

    while ((qp->failure == UCS_OK) && (qp->acked < seq)) {
        if (uct_xrcinline_verbs_tx_reap(qp->tx) > 0) {
            continue;
        }
        if (ucs_get_time() >= deadline) {
            uct_xrcinline_verbs_qp_abort(
                    qp, UCT_XRCINLINE_VERBS_QP_STOPPED,
                    UCS_ERR_ENDPOINT_TIMEOUT,
                    "an endpoint on its QP was destroyed with zero-copy "
                    "operations under way: flush first, or raise "
                    "UCX_XRCINLINE_LINGER");
        }
        sched_yield();
    }
}

static UCS_CLASS_CLEANUP_FUNC(uct_xrcinline_verbs_ep_t)
{
    uct_xrcinline_verbs_peer_t *peer = uct_xrcinline_verbs_ep_peer(self);

    uct_xrcinline_ep_pending_purge(&self->super.super.super, NULL, NULL);
    if (peer->qp != NULL) {
        uct_xrcinline_verbs_ep_wait_for_zcopy(self, peer->qp);
    }
    uct_xrcinline_verbs_replay_cancel(peer, self);
    uct_xrcinline_verbs_peer_remove_ep(peer, self);
}

UCS_CLASS_DEFINE(uct_xrcinline_verbs_ep_t, uct_xrcinline_ep_t);
UCS_CLASS_DEFINE_NEW_FUNC(uct_xrcinline_verbs_ep_t, uct_ep_t,
                          const uct_ep_params_t *);
UCS_CLASS_DEFINE_DELETE_FUNC(uct_xrcinline_verbs_ep_t, uct_ep_t);

static int uct_xrcinline_verbs_ep_is_connected(uct_xrcinline_verbs_ep_t *ep)
{
    uct_xrcinline_verbs_peer_t *peer = uct_xrcinline_verbs_ep_peer(ep);

    if (peer->state == UCT_XRCINLINE_VERBS_PEER_IDLE) {
        uct_xrcinline_verbs_peer_connect(peer);
    }
    return peer->state == UCT_XRCINLINE_VERBS_PEER_CONNECTED;
}

/* Set in motion whatever is lacking, and return whether nothing is. */
static int
uct_xrcinline_verbs_ep_procure(uct_xrcinline_verbs_ep_t *ep, unsigned needs)
{
    uct_xrcinline_verbs_tx_t *tx = &uct_xrcinline_verbs_ep_iface(ep)->sender.tx;
    uct_xrcinline_verbs_peer_t *peer = uct_xrcinline_verbs_ep_peer(ep);

    if (!uct_xrcinline_verbs_ep_is_connected(ep)) {
        return 0;
    }

    if (needs & UCT_XRCINLINE_VERBS_NEED_CREDIT) {
        ep->wants_credit = !uct_xrcinline_verbs_credits_available(peer) &&
                           !uct_xrcinline_verbs_credits_seek(peer);
        if (ep->wants_credit) {
            uct_xrcinline_verbs_iface_wake_by(
                    uct_xrcinline_verbs_ep_iface(ep),
                    uct_xrcinline_verbs_credits_due(peer));
            return 0;
        }
    }

    return (!(needs & UCT_XRCINLINE_VERBS_NEED_ORDER) ||
            uct_xrcinline_verbs_credits_let_write(peer)) &&
           uct_xrcinline_verbs_qp_has_room(tx, peer->qp) &&
           (!(needs & UCT_XRCINLINE_VERBS_NEED_BOUNCE) ||
            uct_xrcinline_verbs_qp_has_bounce(tx, peer->qp));
}

int uct_xrcinline_verbs_ep_seek(uct_xrcinline_verbs_ep_t *ep, unsigned needs)
{
    if (!uct_xrcinline_ep_take_turn(&ep->super)) {
        return 0;
    }
    if (uct_xrcinline_verbs_ep_procure(ep, needs)) {
        return 1;
    }

    uct_xrcinline_verbs_ep_iface(ep)->super.counters.refused +=
            (uct_xrcinline_verbs_ep_peer(ep)->state ==
             UCT_XRCINLINE_VERBS_PEER_CONNECTED);
    return 0;
}

/* A put or a get must not wait for the receiver's progress, as credits do. */
int uct_xrcinline_verbs_ep_is_ready(uct_xrcinline_ep_t *base_ep)
{
    uct_xrcinline_verbs_ep_t *ep =
            ucs_derived_of(base_ep, uct_xrcinline_verbs_ep_t);

    return uct_xrcinline_verbs_ep_procure(
            ep,
            UCT_XRCINLINE_VERBS_NEED_BOUNCE |
                    (ep->wants_credit ? UCT_XRCINLINE_VERBS_NEED_CREDIT : 0));
}

ssize_t uct_xrcinline_verbs_ep_gather(const uct_xrcinline_verbs_ep_t *ep,
                                      uct_xrcinline_verbs_op_kind_t   kind,
                                      const uct_iov_t *iov, size_t iovcnt,
                                      uct_xrcinline_verbs_gather_t *gather)
{
    const uct_xrcinline_iface_t *iface =
            &uct_xrcinline_verbs_ep_iface(ep)->super;
    size_t max_iov = (kind == UCT_XRCINLINE_VERBS_OP_GET) ?
                             iface->caps.max_get_iov :
                             iface->caps.max_iov;
    size_t total   = 0, length, i;
    uct_xrcinline_verbs_region_t *region;

    if (ucs_unlikely(iovcnt > max_iov)) {
        return uct_xrcinline_ep_too_large("iovcnt", iovcnt, max_iov);
    }

    gather->count = 0;
    for (i = 0; i < iovcnt; ++i) {
        length = uct_iov_get_length(&iov[i]);
        region = iov[i].memh;
        if (length == 0) {
            continue;
        }
        if (ucs_unlikely(region == NULL)) {
            ucs_error("xrcinline: zero-copy memory has no handle: register it "
                      "with uct_md_mem_reg()");
            return UCS_ERR_INVALID_PARAM;
        }

        if ((kind == UCT_XRCINLINE_VERBS_OP_GET) &&
            ucs_unlikely(region->is_read_only)) {
            uct_xrcinline_verbs_region_try_writable(
                    uct_xrcinline_verbs_md(iface->super.md), region);
        }

        gather->sges[gather->count++] =
                (struct ibv_sge){ (uintptr_t)iov[i].buffer + region->offset,
                                  length, region->lkey };
        total += length;
    }
    return (ssize_t)total;
}

/* Nothing can be taken back from a shared QP, so a flush that cancels waits
 * too, for the operations that use the caller's memory. */
ucs_status_t uct_xrcinline_verbs_ep_flush(uct_ep_h tl_ep, unsigned flags,
                                          uct_completion_t *comp)
{
    uct_xrcinline_verbs_ep_t   *ep     = uct_xrcinline_verbs_ep(tl_ep);
    uct_xrcinline_verbs_peer_t *peer   = uct_xrcinline_verbs_ep_peer(ep);
    int                         cancel = (flags & UCT_FLUSH_FLAG_CANCEL) != 0;
    int                       has_backlog = !ucs_queue_is_empty(&peer->backlog);
    uint64_t                  seq         = 0;
    uct_xrcinline_verbs_op_t *op;

    if (!cancel && (peer->has_lost || ep->super.failure_reported ||
                    !uct_xrcinline_ep_is_caught_up(&ep->super))) {
        return uct_xrcinline_ep_refuse(&ep->super);
    }

    if (!has_backlog && (peer->qp != NULL)) {
        seq = cancel ? uct_xrcinline_verbs_peer_last_signaled(peer) :
                       uct_xrcinline_verbs_peer_start_flush(peer);
    }
    if (seq == UCT_XRCINLINE_VERBS_FLUSH_LATER) {
        return uct_xrcinline_ep_refuse(&ep->super);
    }
    if (!has_backlog && (seq == 0)) {
        UCT_TL_EP_STAT_FLUSH(&ep->super.super);
        return UCS_OK;
    }

    if (comp != NULL) {
        op = uct_xrcinline_verbs_tx_get_plain(&peer->sender->tx);
        if (op == NULL) {
            return UCS_ERR_NO_MEMORY;
        }

        uct_xrcinline_verbs_op_init(op, UCT_XRCINLINE_VERBS_OP_PLAIN,
                                    UCT_XRCINLINE_VERBS_OP_FLUSH, ep);
        op->peer = peer;
        op->comp = comp;
        if (has_backlog) {
            ucs_queue_push(&peer->backlog, &op->queue);
        } else {
            uct_xrcinline_verbs_qp_await(peer->qp, op, seq);
        }
    }

    UCT_TL_EP_STAT_FLUSH_WAIT(&ep->super.super);
    return UCS_INPROGRESS;
}

ucs_status_t
uct_xrcinline_verbs_ep_fence(uct_ep_h tl_ep, unsigned flags UCS_V_UNUSED)
{
    uct_xrcinline_verbs_ep_t *ep = uct_xrcinline_verbs_ep(tl_ep);
    uct_xrcinline_verbs_qp_t *qp = uct_xrcinline_verbs_ep_peer(ep)->qp;

    if (qp != NULL) {
        uct_xrcinline_verbs_qp_fence(qp);
    }
    UCT_TL_EP_STAT_FENCE(&ep->super.super);
    return UCS_OK;
}

/* A failure goes to the error handler. */
ucs_status_t uct_xrcinline_verbs_ep_check(uct_ep_h tl_ep, unsigned flags,
                                          uct_completion_t *comp)
{
    uct_xrcinline_verbs_ep_t   *ep   = uct_xrcinline_verbs_ep(tl_ep);
    uct_xrcinline_verbs_peer_t *peer = uct_xrcinline_verbs_ep_peer(ep);

    if (!uct_xrcinline_ep_check_is_plain(flags, comp)) {
        return UCS_ERR_INVALID_PARAM;
    }

    peer->is_watched = 1;
    uct_xrcinline_verbs_peer_stop_checking(peer);
    uct_xrcinline_verbs_peer_check(peer);
    uct_xrcinline_ep_report_failure(&ep->super);
    return UCS_OK;
}

/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "rma.h"

#include "ep.h"

#include <inttypes.h>

/* A request is large, so only the fields that are read get set. */
static UCS_F_ALWAYS_INLINE void
uct_xrcinline_verbs_rma_aim(struct ibv_send_wr *wr, enum ibv_wr_opcode opcode,
                            struct ibv_sge *sges, uint64_t address,
                            uct_rkey_t rkey)
{
    wr->opcode              = opcode;
    wr->sg_list             = sges;
    wr->num_sge             = 0;
    wr->wr.rdma.remote_addr = address;
    wr->wr.rdma.rkey        = rkey;
}

static UCS_F_ALWAYS_INLINE void
uct_xrcinline_verbs_rma_post_bounced(uct_xrcinline_verbs_ep_t *ep,
                                     uct_xrcinline_verbs_op_t *op,
                                     size_t length, struct ibv_send_wr *wr,
                                     unsigned flags)
{
    uct_xrcinline_verbs_iface_t *iface = uct_xrcinline_verbs_ep_iface(ep);

    uct_xrcinline_verbs_ep_use_bounce(ep, op, length, wr);
    ++iface->super.counters.bounce_ops;
    uct_xrcinline_verbs_peer_post_access(
            &iface->tx, uct_xrcinline_verbs_ep_peer(ep), wr, flags);
}

/* An empty operation needs no key and is not sent, but finds a failure. */
static ucs_status_t uct_xrcinline_verbs_rma_skip(uct_xrcinline_verbs_ep_t *ep)
{
    uct_xrcinline_verbs_peer_t *peer = uct_xrcinline_verbs_ep_peer(ep);

    peer->is_watched |= uct_xrcinline_verbs_peer_is_closed(peer);
    uct_xrcinline_ep_report_failure(&ep->super);
    return UCS_OK;
}

ucs_status_t uct_xrcinline_verbs_ep_put_short(uct_ep_h    tl_ep,
                                              const void *buffer,
                                              unsigned length, uint64_t address,
                                              uct_rkey_t rkey)
{
    uct_xrcinline_verbs_ep_t    *ep    = uct_xrcinline_verbs_ep(tl_ep);
    uct_xrcinline_verbs_iface_t *iface = uct_xrcinline_verbs_ep_iface(ep);
    int is_inline = (length <= uct_xrcinline_verbs_ep_peer(ep)->max_inline);
    struct ibv_sge            sge = { (uintptr_t)buffer, length, 0 };
    struct ibv_send_wr        wr;
    unsigned                  flags = 0;
    uct_xrcinline_verbs_op_t *op;

    if (ucs_unlikely(length == 0)) {
        return uct_xrcinline_verbs_rma_skip(ep);
    }
    if (ucs_unlikely(length > iface->max_put_short)) {
        return uct_xrcinline_ep_too_large("put_short length", length,
                                          iface->max_put_short);
    }
    if (!uct_xrcinline_verbs_ep_begin(
                ep, is_inline ? 0 : UCT_XRCINLINE_VERBS_NEED_BOUNCE)) {
        return uct_xrcinline_ep_refuse(&ep->super);
    }

    UCT_TL_EP_STAT_OP(&ep->super.super, PUT, SHORT, length);
    uct_xrcinline_verbs_rma_aim(&wr, IBV_WR_RDMA_WRITE, &sge, address, rkey);
    if (is_inline) {
        wr.num_sge = 1;
        ++iface->super.counters.inline_ops;
        uct_xrcinline_verbs_peer_post_access(&iface->tx,
                                             uct_xrcinline_verbs_ep_peer(ep),
                                             &wr, IBV_SEND_INLINE);
    } else {
        op = uct_xrcinline_verbs_tx_get_bounce(&iface->tx, &flags);
        memcpy(op + 1, buffer, length);
        uct_xrcinline_verbs_rma_post_bounced(ep, op, length, &wr, flags);
    }
    return UCS_OK;
}

ssize_t uct_xrcinline_verbs_ep_put_bcopy(uct_ep_h            tl_ep,
                                         uct_pack_callback_t pack_cb, void *arg,
                                         uint64_t address, uct_rkey_t rkey)
{
    uct_xrcinline_verbs_ep_t *ep = uct_xrcinline_verbs_ep(tl_ep);
    uct_xrcinline_verbs_tx_t *tx = &uct_xrcinline_verbs_ep_iface(ep)->tx;
    struct ibv_send_wr        wr;
    struct ibv_sge            sge;
    unsigned                  flags = 0;
    size_t                    length;
    uct_xrcinline_verbs_op_t *op;

    if (!uct_xrcinline_verbs_ep_begin(ep, UCT_XRCINLINE_VERBS_NEED_BOUNCE)) {
        return uct_xrcinline_ep_refuse(&ep->super);
    }

    op     = uct_xrcinline_verbs_tx_get_bounce(tx, &flags);
    length = pack_cb(op + 1, arg);
    if (ucs_unlikely(length == 0)) {
        uct_xrcinline_verbs_tx_put_op(tx, op);
        uct_xrcinline_verbs_peer_leave(uct_xrcinline_verbs_ep_peer(ep));
        return 0;
    }

    UCT_TL_EP_STAT_OP(&ep->super.super, PUT, BCOPY, length);
    uct_xrcinline_verbs_rma_aim(&wr, IBV_WR_RDMA_WRITE, &sge, address, rkey);
    uct_xrcinline_verbs_rma_post_bounced(ep, op, length, &wr, flags);
    return (ssize_t)length;
}

ucs_status_t uct_xrcinline_verbs_ep_get_bcopy(uct_ep_h              tl_ep,
                                              uct_unpack_callback_t unpack_cb,
                                              void *arg, size_t length,
                                              uint64_t address, uct_rkey_t rkey,
                                              uct_completion_t *comp)
{
    uct_xrcinline_verbs_ep_t    *ep    = uct_xrcinline_verbs_ep(tl_ep);
    uct_xrcinline_verbs_iface_t *iface = uct_xrcinline_verbs_ep_iface(ep);
    unsigned                     flags = IBV_SEND_SIGNALED;
    struct ibv_send_wr           wr;
    struct ibv_sge               sge;
    uct_xrcinline_verbs_op_t    *op;

    if (ucs_unlikely(length == 0)) {
        return uct_xrcinline_verbs_rma_skip(ep);
    }
    if (ucs_unlikely(length > iface->super.caps.bounce_size)) {
        return uct_xrcinline_ep_too_large("get_bcopy length", length,
                                          iface->super.caps.bounce_size);
    }
    if (!uct_xrcinline_verbs_ep_begin(ep, UCT_XRCINLINE_VERBS_NEED_BOUNCE)) {
        return uct_xrcinline_ep_refuse(&ep->super);
    }

    op         = uct_xrcinline_verbs_tx_get_bounce(&iface->tx, &flags);
    op->owner  = ep;
    op->comp   = comp;
    op->unpack = unpack_cb;
    op->arg    = arg;
    op->length = length;

    UCT_TL_EP_STAT_OP(&ep->super.super, GET, BCOPY, length);
    uct_xrcinline_verbs_rma_aim(&wr, IBV_WR_RDMA_READ, &sge, address, rkey);
    uct_xrcinline_verbs_rma_post_bounced(ep, op, length, &wr, flags);
    return UCS_INPROGRESS;
}

/* The length is what gathering returned. */
static ucs_status_t uct_xrcinline_verbs_rma_zcopy(uct_xrcinline_verbs_ep_t *ep,
                                                  struct ibv_send_wr       *wr,
                                                  ssize_t           length,
                                                  uct_completion_t *comp)
{
    uct_xrcinline_verbs_iface_t *iface = uct_xrcinline_verbs_ep_iface(ep);
    uct_xrcinline_verbs_peer_t  *peer  = uct_xrcinline_verbs_ep_peer(ep);
    uct_xrcinline_verbs_op_t    *op;

    if (ucs_unlikely(length <= 0)) {
        return (length == 0) ? uct_xrcinline_verbs_rma_skip(ep) :
                               (ucs_status_t)length;
    }
    if (ucs_unlikely((size_t)length > iface->super.caps.max_zcopy)) {
        return uct_xrcinline_ep_too_large("zcopy length", length,
                                          iface->super.caps.max_zcopy);
    }
    if (!uct_xrcinline_verbs_ep_begin(ep, 0)) {
        return uct_xrcinline_ep_refuse(&ep->super);
    }

    if (comp != NULL) {
        op = uct_xrcinline_verbs_tx_get_plain(&iface->tx, ep, comp);
        if (ucs_unlikely(op == NULL)) {
            uct_xrcinline_verbs_peer_leave(peer);
            return UCS_ERR_NO_MEMORY;
        }
        uct_xrcinline_verbs_qp_hold(peer->qp, op);
    }

    ++iface->super.counters.zcopy_ops;
    uct_xrcinline_verbs_peer_post_access(&iface->tx, peer, wr,
                                         IBV_SEND_SIGNALED);
    ep->last_zcopy = peer->last_post;
    return UCS_INPROGRESS;
}

ucs_status_t
uct_xrcinline_verbs_ep_put_zcopy(uct_ep_h tl_ep, const uct_iov_t *iov,
                                 size_t iovcnt, uint64_t address,
                                 uct_rkey_t rkey, uct_completion_t *comp)
{
    uct_xrcinline_verbs_ep_t *ep = uct_xrcinline_verbs_ep(tl_ep);
    struct ibv_sge            sges[UCT_XRCINLINE_VERBS_MAX_SGE];
    struct ibv_send_wr        wr;
    ucs_status_t              status;
    ssize_t                   length;

    uct_xrcinline_verbs_rma_aim(&wr, IBV_WR_RDMA_WRITE, sges, address, rkey);
    length = uct_xrcinline_verbs_ep_gather(
            iov, iovcnt, uct_xrcinline_verbs_ep_iface(ep)->super.caps.max_iov,
            &wr);
    status = uct_xrcinline_verbs_rma_zcopy(ep, &wr, length, comp);
    UCT_TL_EP_STAT_OP_IF_SUCCESS(status, &ep->super.super, PUT, ZCOPY, length);
    return status;
}

ucs_status_t
uct_xrcinline_verbs_ep_get_zcopy(uct_ep_h tl_ep, const uct_iov_t *iov,
                                 size_t iovcnt, uint64_t address,
                                 uct_rkey_t rkey, uct_completion_t *comp)
{
    uct_xrcinline_verbs_ep_t *ep = uct_xrcinline_verbs_ep(tl_ep);
    struct ibv_sge            sges[UCT_XRCINLINE_VERBS_MAX_SGE];
    struct ibv_send_wr        wr;
    ucs_status_t              status;
    ssize_t                   length;

    uct_xrcinline_verbs_rma_aim(&wr, IBV_WR_RDMA_READ, sges, address, rkey);
    length = uct_xrcinline_verbs_ep_gather(
            iov, iovcnt,
            uct_xrcinline_verbs_ep_iface(ep)->super.caps.max_get_iov, &wr);
    status = uct_xrcinline_verbs_rma_zcopy(ep, &wr, length, comp);
    UCT_TL_EP_STAT_OP_IF_SUCCESS(status, &ep->super.super, GET, ZCOPY, length);
    return status;
}

static void
uct_xrcinline_verbs_atomic_unpack(void *result, const void *data, size_t length)
{
    memcpy(result, data, length);
}

/* The adapter always returns the old value, wanted or not. */
static ucs_status_t
uct_xrcinline_verbs_atomic(uct_xrcinline_verbs_ep_t *ep, struct ibv_send_wr wr,
                           uint64_t *result, uct_completion_t *comp)
{
    uct_xrcinline_verbs_iface_t *iface = uct_xrcinline_verbs_ep_iface(ep);
    unsigned                  flags = (result != NULL) ? IBV_SEND_SIGNALED : 0;
    struct ibv_sge            sge;
    uct_xrcinline_verbs_op_t *op;

    if (ucs_unlikely(!iface->super.caps.atomics)) {
        return UCS_ERR_UNSUPPORTED;
    }
    if (ucs_unlikely((wr.wr.atomic.remote_addr % sizeof(uint64_t)) != 0)) {
        ucs_error("xrcinline: Invalid atomic address 0x%" PRIx64
                  ": align it to 8 bytes",
                  wr.wr.atomic.remote_addr);
        return UCS_ERR_INVALID_PARAM;
    }
    if (!uct_xrcinline_verbs_ep_begin(ep, UCT_XRCINLINE_VERBS_NEED_BOUNCE)) {
        return uct_xrcinline_ep_refuse(&ep->super);
    }

    op = uct_xrcinline_verbs_tx_get_bounce(&iface->tx, &flags);
    if (result != NULL) {
        op->owner  = ep;
        op->comp   = comp;
        op->unpack = uct_xrcinline_verbs_atomic_unpack;
        op->arg    = result;
        op->length = sizeof(*result);
    }

    UCT_TL_EP_STAT_ATOMIC(&ep->super.super);
    wr.sg_list = &sge;
    uct_xrcinline_verbs_rma_post_bounced(ep, op, sizeof(uint64_t), &wr, flags);
    return (result != NULL) ? UCS_INPROGRESS : UCS_OK;
}

ucs_status_t
uct_xrcinline_verbs_ep_atomic64_fetch(uct_ep_h tl_ep, uct_atomic_op_t opcode,
                                      uint64_t value, uint64_t *result,
                                      uint64_t address, uct_rkey_t rkey,
                                      uct_completion_t *comp)
{
    struct ibv_send_wr wr = { .opcode    = IBV_WR_ATOMIC_FETCH_AND_ADD,
                              .wr.atomic = { address, value, 0, rkey } };

    return (opcode == UCT_ATOMIC_OP_ADD) ?
                   uct_xrcinline_verbs_atomic(uct_xrcinline_verbs_ep(tl_ep), wr,
                                              result, comp) :
                   UCS_ERR_UNSUPPORTED;
}

ucs_status_t
uct_xrcinline_verbs_ep_atomic64_post(uct_ep_h tl_ep, unsigned opcode,
                                     uint64_t value, uint64_t address,
                                     uct_rkey_t rkey)
{
    return uct_xrcinline_verbs_ep_atomic64_fetch(tl_ep, opcode, value, NULL,
                                                 address, rkey, NULL);
}

ucs_status_t
uct_xrcinline_verbs_ep_atomic_cswap64(uct_ep_h tl_ep, uint64_t compare,
                                      uint64_t swap, uint64_t address,
                                      uct_rkey_t rkey, uint64_t *result,
                                      uct_completion_t *comp)
{
    struct ibv_send_wr wr = { .opcode    = IBV_WR_ATOMIC_CMP_AND_SWP,
                              .wr.atomic = { address, compare, swap, rkey } };

    return uct_xrcinline_verbs_atomic(uct_xrcinline_verbs_ep(tl_ep), wr, result,
                                      comp);
}

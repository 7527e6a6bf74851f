/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "am.h"

#include "ep.h"

#include <uct/base/uct_iov.inl>

/* A larger id would spill into the rest of the immediate data. */
static UCS_F_ALWAYS_INLINE int
uct_xrcinline_verbs_am_check_id(const uct_xrcinline_verbs_ep_t *ep, uint8_t id)
{
    return uct_xrcinline_ep_check_short(&ep->super, id, 0);
}

static UCS_F_ALWAYS_INLINE void
uct_xrcinline_verbs_am_trace(uct_xrcinline_verbs_iface_t *iface UCS_V_UNUSED,
                             uint8_t                      id UCS_V_UNUSED,
                             const void                  *data UCS_V_UNUSED,
                             size_t                       length UCS_V_UNUSED)
{
    uct_iface_trace_am(&iface->super.super, UCT_AM_TRACE_TYPE_SEND, id, data,
                       length, "TX");
}

/* Needs the peer entered, with a credit and a bounce buffer at hand. */
static UCS_F_ALWAYS_INLINE size_t
uct_xrcinline_verbs_am_send_bounced(uct_xrcinline_verbs_ep_t *ep, uint8_t id,
                                    uct_pack_callback_t pack_cb, void *arg)
{
    uct_xrcinline_verbs_iface_t *iface = uct_xrcinline_verbs_ep_iface(ep);
    unsigned                     flags = 0;
    uct_xrcinline_verbs_op_t    *op =
            uct_xrcinline_verbs_tx_get_bounce(&iface->tx, &flags);
    size_t             length = pack_cb(op + 1, arg);
    struct ibv_send_wr wr;
    struct ibv_sge     sge;

    ucs_assert(length <= iface->super.caps.bounce_size);
    uct_xrcinline_verbs_am_trace(iface, id, op + 1, length);

    wr.sg_list = &sge;
    uct_xrcinline_verbs_ep_use_bounce(ep, op, length, &wr);
    ++iface->super.counters.bounce_ops;
    uct_xrcinline_verbs_peer_post_message(
            &iface->tx, uct_xrcinline_verbs_ep_peer(ep), &wr, id, flags);
    return length;
}

static size_t uct_xrcinline_verbs_am_pack_list(void *dest, void *arg)
{
    const struct ibv_send_wr *wr     = arg;
    size_t                    length = 0;
    int                       i;

    for (i = 0; i < wr->num_sge; ++i) {
        /* NOLINTNEXTLINE(performance-no-int-to-ptr): verbs keeps an integer */
        memcpy((char *)dest + length, (void *)wr->sg_list[i].addr,
               wr->sg_list[i].length);
        length += wr->sg_list[i].length;
    }
    return length;
}

/* Send a gather list of unregistered memory, inline if this QP can. */
static UCS_F_NOINLINE ucs_status_t
uct_xrcinline_verbs_am_send_short(uct_xrcinline_verbs_ep_t *ep, uint8_t id,
                                  struct ibv_send_wr *wr, size_t length)
{
    uct_xrcinline_verbs_iface_t *iface     = uct_xrcinline_verbs_ep_iface(ep);
    int                          is_inline = (length > 0) &&
                    (length <= uct_xrcinline_verbs_ep_peer(ep)->max_inline);

    if (!uct_xrcinline_ep_check_short(&ep->super, id, length)) {
        return UCS_ERR_INVALID_PARAM;
    }
    if (!uct_xrcinline_verbs_ep_begin(
                ep,
                UCT_XRCINLINE_VERBS_NEED_CREDIT |
                        (is_inline ? 0 : UCT_XRCINLINE_VERBS_NEED_BOUNCE))) {
        return uct_xrcinline_ep_refuse(&ep->super);
    }

    UCT_TL_EP_STAT_OP(&ep->super.super, AM, SHORT, length);
    if (is_inline) {
        ++iface->super.counters.inline_ops;
        uct_xrcinline_verbs_peer_post_message(&iface->tx,
                                              uct_xrcinline_verbs_ep_peer(ep),
                                              wr, id, IBV_SEND_INLINE);
    } else {
        uct_xrcinline_verbs_am_send_bounced(
                ep, id, uct_xrcinline_verbs_am_pack_list, wr);
    }
    return UCS_OK;
}

ucs_status_t
uct_xrcinline_verbs_ep_am_short(uct_ep_h tl_ep, uint8_t id, uint64_t header,
                                const void *payload, unsigned length)
{
    uct_xrcinline_verbs_ep_t    *ep    = uct_xrcinline_verbs_ep(tl_ep);
    uct_xrcinline_verbs_iface_t *iface = uct_xrcinline_verbs_ep_iface(ep);
    uct_xrcinline_verbs_peer_t  *peer  = uct_xrcinline_verbs_ep_peer(ep);
    size_t                       total = sizeof(header) + length;
    struct ibv_sge     sges[2] = { { (uintptr_t)&header, sizeof(header), 0 },
                                   { (uintptr_t)payload, length, 0 } };
    struct ibv_send_wr wr;

    wr.sg_list = sges;
    wr.num_sge = 1 + (length > 0);
    if (ucs_unlikely((total > peer->max_inline) || (id >= UCT_AM_ID_MAX) ||
                     !uct_xrcinline_verbs_ep_has_at_hand(
                             ep, UCT_XRCINLINE_VERBS_NEED_CREDIT) ||
                     !uct_xrcinline_verbs_peer_enter(peer))) {
        return uct_xrcinline_verbs_am_send_short(ep, id, &wr, total);
    }

    UCT_TL_EP_STAT_OP(&ep->super.super, AM, SHORT, total);
    ++iface->super.counters.inline_ops;
    uct_xrcinline_verbs_peer_post_message(&iface->tx, peer, &wr, id,
                                          IBV_SEND_INLINE);
    return UCS_OK;
}

ucs_status_t uct_xrcinline_verbs_ep_am_short_iov(uct_ep_h tl_ep, uint8_t id,
                                                 const uct_iov_t *iov,
                                                 size_t           iovcnt)
{
    uct_xrcinline_verbs_ep_t *ep = uct_xrcinline_verbs_ep(tl_ep);
    size_t max_iov = uct_xrcinline_verbs_ep_iface(ep)->super.caps.max_iov;
    struct ibv_sge     sges[UCT_XRCINLINE_VERBS_MAX_SGE];
    size_t             total = 0, length, i;
    struct ibv_send_wr wr;

    if (ucs_unlikely(iovcnt > max_iov)) {
        return uct_xrcinline_ep_too_large("iovcnt", iovcnt, max_iov);
    }

    wr.sg_list = sges;
    wr.num_sge = 0;
    for (i = 0; i < iovcnt; ++i) {
        length = uct_iov_get_length(&iov[i]);
        sges[wr.num_sge] =
                (struct ibv_sge){ (uintptr_t)iov[i].buffer, length, 0 };
        wr.num_sge += (length > 0);
        total += length;
    }
    return uct_xrcinline_verbs_am_send_short(ep, id, &wr, total);
}

ssize_t uct_xrcinline_verbs_ep_am_bcopy(uct_ep_h tl_ep, uint8_t id,
                                        uct_pack_callback_t pack_cb, void *arg,
                                        unsigned flags UCS_V_UNUSED)
{
    uct_xrcinline_verbs_ep_t *ep = uct_xrcinline_verbs_ep(tl_ep);
    size_t                    length;

    if (!uct_xrcinline_verbs_am_check_id(ep, id)) {
        return UCS_ERR_INVALID_PARAM;
    }
    if (!uct_xrcinline_verbs_ep_begin(
                ep, UCT_XRCINLINE_VERBS_NEED_CREDIT |
                            UCT_XRCINLINE_VERBS_NEED_BOUNCE)) {
        return uct_xrcinline_ep_refuse(&ep->super);
    }

    length = uct_xrcinline_verbs_am_send_bounced(ep, id, pack_cb, arg);
    UCT_TL_EP_STAT_OP(&ep->super.super, AM, BCOPY, length);
    return (ssize_t)length;
}

/* The header is the caller's again on return, so it goes in a bounce buffer. */
ucs_status_t
uct_xrcinline_verbs_ep_am_zcopy(uct_ep_h tl_ep, uint8_t id, const void *header,
                                unsigned header_length, const uct_iov_t *iov,
                                size_t iovcnt, unsigned flags UCS_V_UNUSED,
                                uct_completion_t *comp)
{
    uct_xrcinline_verbs_ep_t    *ep         = uct_xrcinline_verbs_ep(tl_ep);
    uct_xrcinline_verbs_iface_t *iface      = uct_xrcinline_verbs_ep_iface(ep);
    unsigned                     send_flags = IBV_SEND_SIGNALED;
    struct ibv_sge               sges[UCT_XRCINLINE_VERBS_MAX_SGE];
    struct ibv_send_wr wr = { .sg_list = sges, .num_sge = (header_length > 0) };
    ssize_t            length;
    uct_xrcinline_verbs_op_t *op;

    length = uct_xrcinline_verbs_am_check_id(ep, id) ?
                     uct_xrcinline_verbs_ep_gather(
                             iov, iovcnt, iface->super.caps.max_iov, &wr) :
                     -1;
    if (length < 0) {
        return UCS_ERR_INVALID_PARAM;
    }
    if (header_length > UCT_XRCINLINE_MAX_ZCOPY_HEADER) {
        return uct_xrcinline_ep_too_large("am_zcopy header length",
                                          header_length,
                                          UCT_XRCINLINE_MAX_ZCOPY_HEADER);
    }

    length += header_length;
    if ((size_t)length > iface->super.caps.bounce_size) {
        return uct_xrcinline_ep_too_large("am_zcopy length", length,
                                          iface->super.caps.bounce_size);
    }
    if (!uct_xrcinline_verbs_ep_begin(
                ep, UCT_XRCINLINE_VERBS_NEED_CREDIT |
                            UCT_XRCINLINE_VERBS_NEED_BOUNCE)) {
        return uct_xrcinline_ep_refuse(&ep->super);
    }

    op        = uct_xrcinline_verbs_tx_get_bounce(&iface->tx, &send_flags);
    op->owner = ep;
    op->comp  = comp;
    if (header_length > 0) {
        memcpy(op + 1, header, header_length);
        sges[0] = (struct ibv_sge){ (uintptr_t)(op + 1), header_length,
                                    op->super.lkey };
    }

    UCT_TL_EP_STAT_OP(&ep->super.super, AM, ZCOPY, length);
    ++iface->super.counters.zcopy_ops;
    uct_xrcinline_verbs_qp_hold(uct_xrcinline_verbs_ep_peer(ep)->qp, op);
    uct_xrcinline_verbs_peer_post_message(
            &iface->tx, uct_xrcinline_verbs_ep_peer(ep), &wr, id, send_flags);
    ep->last_zcopy = uct_xrcinline_verbs_ep_peer(ep)->last_post;
    return UCS_INPROGRESS;
}

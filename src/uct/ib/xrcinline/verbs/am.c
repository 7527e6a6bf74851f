/* SPDX-License-Identifier: BSD-3-Clause */

/* Active messages: inline, through a bounce buffer, or with no copy. */

#include "config.h"

#include "ep.h"

#include <uct/base/uct_iov.inl>

/* A larger id would spill into the rest of the immediate data. */
static UCS_F_ALWAYS_INLINE int
uct_xrcinline_verbs_am_check_id(const uct_xrcinline_verbs_ep_t *ep, uint8_t id)
{
    return uct_xrcinline_ep_check_short(&ep->super, id, 0);
}

/* For an op whose own bytes are in place. Two additions that are kept apart
 * take fewer instructions than uct_xrcinline_tally(). */
static UCS_F_ALWAYS_INLINE void
uct_xrcinline_verbs_am_post(uct_xrcinline_verbs_ep_t     *ep,
                            uct_xrcinline_verbs_op_t     *op,
                            uct_xrcinline_verbs_op_home_t home, uint8_t id,
                            size_t length)
{
    uct_xrcinline_iface_t *iface = &uct_xrcinline_verbs_ep_iface(ep)->super;
    uct_xrcinline_tally_t *tally = (home == UCT_XRCINLINE_VERBS_OP_PLAIN) ?
                                           &iface->counters.inlined :
                                           &iface->counters.bounced;

    uct_iface_trace_am(&iface->super, UCT_AM_TRACE_TYPE_SEND, id, op + 1,
                       length, "TX");
    tally->bytes += length;
    uct_xrcinline_verbs_op_init(op, home, UCT_XRCINLINE_VERBS_OP_MESSAGE, ep);
    op->length = length;
    op->id     = id;
    uct_xrcinline_verbs_ep_post(ep, op, 0);
    ++tally->ops;
}

/* Send unregistered memory, inline if this QP can. */
static UCS_F_NOINLINE ucs_status_t
uct_xrcinline_verbs_am_send_short(uct_xrcinline_verbs_ep_t *ep, uint8_t id,
                                  const uct_iov_t *iov, size_t iovcnt)
{
    size_t total = uct_iov_total_length(iov, iovcnt), length = 0, i;
    int    is_inline = (total > 0) &&
                    (total <= uct_xrcinline_verbs_ep_peer(ep)->max_inline);
    uct_xrcinline_verbs_op_t *op;

    if (!uct_xrcinline_ep_check_short(&ep->super, id, total)) {
        return UCS_ERR_INVALID_PARAM;
    }

    op = uct_xrcinline_verbs_ep_begin(
            ep, UCT_XRCINLINE_VERBS_NEED_CREDIT |
                        (is_inline ? 0 : UCT_XRCINLINE_VERBS_NEED_BOUNCE));
    if (ucs_unlikely(op == NULL)) {
        return uct_xrcinline_ep_refuse(&ep->super);
    }

    for (i = 0; i < iovcnt; length += uct_iov_get_length(&iov[i++])) {
        if (uct_iov_get_length(&iov[i]) > 0) {
            memcpy((char *)(op + 1) + length, iov[i].buffer,
                   uct_iov_get_length(&iov[i]));
        }
    }

    UCT_TL_EP_STAT_OP(&ep->super.super, AM, SHORT, total);
    uct_xrcinline_verbs_am_post(ep, op,
                                is_inline ? UCT_XRCINLINE_VERBS_OP_PLAIN :
                                            UCT_XRCINLINE_VERBS_OP_BOUNCE,
                                id, total);
    return UCS_OK;
}

static UCS_F_NOINLINE ucs_status_t uct_xrcinline_verbs_am_short_slowly(
        uct_xrcinline_verbs_ep_t *ep, uint8_t id, uint64_t header,
        const void *payload, unsigned length)
{
    uct_iov_t iov[] = {
        { .buffer = &header, .length = sizeof(header), .count = 1 },
        { .buffer = (void *)payload, .length = length, .count = 1 }
    };

    return uct_xrcinline_verbs_am_send_short(ep, id, iov, 2);
}

ucs_status_t
uct_xrcinline_verbs_ep_am_short(uct_ep_h tl_ep, uint8_t id, uint64_t header,
                                const void *payload, unsigned length)
{
    uct_xrcinline_verbs_ep_t *ep    = uct_xrcinline_verbs_ep(tl_ep);
    size_t                    total = sizeof(header) + length;
    uct_xrcinline_verbs_op_t *op;

    if (ucs_unlikely((total > uct_xrcinline_verbs_ep_peer(ep)->max_inline) ||
                     (id >= UCT_AM_ID_MAX) ||
                     !uct_xrcinline_verbs_ep_has_resources(
                             ep, UCT_XRCINLINE_VERBS_NEED_CREDIT) ||
                     ((op = uct_xrcinline_verbs_tx_get_plain(
                               &uct_xrcinline_verbs_ep_iface(ep)->sender.tx)) ==
                      NULL))) {
        return uct_xrcinline_verbs_am_short_slowly(ep, id, header, payload,
                                                   length);
    }

    memcpy(op + 1, &header, sizeof(header));
    if (length > 0) {
        memcpy((char *)(op + 1) + sizeof(header), payload, length);
    }

    UCT_TL_EP_STAT_OP(&ep->super.super, AM, SHORT, total);
    uct_xrcinline_verbs_am_post(ep, op, UCT_XRCINLINE_VERBS_OP_PLAIN, id,
                                total);
    return UCS_OK;
}

ucs_status_t uct_xrcinline_verbs_ep_am_short_iov(uct_ep_h tl_ep, uint8_t id,
                                                 const uct_iov_t *iov,
                                                 size_t           iovcnt)
{
    uct_xrcinline_verbs_ep_t *ep = uct_xrcinline_verbs_ep(tl_ep);
    size_t max_iov = uct_xrcinline_verbs_ep_iface(ep)->super.caps.max_iov;

    return ucs_likely(iovcnt <= max_iov) ?
                   uct_xrcinline_verbs_am_send_short(ep, id, iov, iovcnt) :
                   uct_xrcinline_ep_too_large("iovcnt", iovcnt, max_iov);
}

/* Whether a message is UCP's request to connect an endpoint in peer error mode.
 * UCT has no other way to learn of that mode. The request's id is 1, and its
 * second byte is the mode. */
static int
uct_xrcinline_verbs_am_is_wireup_with_errors(uint8_t id, unsigned flags,
                                             const uint8_t *data, size_t length)
{
    return (flags & UCT_SEND_FLAG_SIGNALED) && (id == 1) && (length >= 2) &&
           (data[1] != 0);
}

ssize_t uct_xrcinline_verbs_ep_am_bcopy(uct_ep_h tl_ep, uint8_t id,
                                        uct_pack_callback_t pack_cb, void *arg,
                                        unsigned flags)
{
    uct_xrcinline_verbs_ep_t *ep = uct_xrcinline_verbs_ep(tl_ep);
    size_t                    length;
    uct_xrcinline_verbs_op_t *op;

    if (!uct_xrcinline_verbs_am_check_id(ep, id)) {
        return UCS_ERR_INVALID_PARAM;
    }

    op = uct_xrcinline_verbs_ep_begin(ep,
                                      UCT_XRCINLINE_VERBS_NEED_CREDIT |
                                              UCT_XRCINLINE_VERBS_NEED_BOUNCE);
    if (ucs_unlikely(op == NULL)) {
        return uct_xrcinline_ep_refuse(&ep->super);
    }

    length = pack_cb(op + 1, arg);
    ucs_assert(length <=
               uct_xrcinline_verbs_ep_iface(ep)->super.caps.bounce_size);
    if (ucs_unlikely(uct_xrcinline_verbs_am_is_wireup_with_errors(
                id, flags, (uint8_t *)(op + 1), length))) {
        uct_xrcinline_verbs_sender_watch(
                &uct_xrcinline_verbs_ep_iface(ep)->sender,
                uct_xrcinline_verbs_ep_peer(ep));
    }

    UCT_TL_EP_STAT_OP(&ep->super.super, AM, BCOPY, length);
    uct_xrcinline_verbs_am_post(ep, op, UCT_XRCINLINE_VERBS_OP_BOUNCE, id,
                                length);
    return (ssize_t)length;
}

/* The header is the caller's again on return, so it goes in a bounce buffer. */
ucs_status_t
uct_xrcinline_verbs_ep_am_zcopy(uct_ep_h tl_ep, uint8_t id, const void *header,
                                unsigned header_length, const uct_iov_t *iov,
                                size_t iovcnt, unsigned flags UCS_V_UNUSED,
                                uct_completion_t *comp)
{
    uct_xrcinline_verbs_ep_t *ep    = uct_xrcinline_verbs_ep(tl_ep);
    uct_xrcinline_iface_t    *iface = &uct_xrcinline_verbs_ep_iface(ep)->super;
    uct_xrcinline_verbs_gather_t gather;
    ssize_t                      length;
    uct_xrcinline_verbs_op_t    *op;

    length = uct_xrcinline_verbs_am_check_id(ep, id) ?
                     uct_xrcinline_verbs_ep_gather(
                             ep, UCT_XRCINLINE_VERBS_OP_MESSAGE, iov, iovcnt,
                             &gather) :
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
    if ((size_t)length > iface->caps.bounce_size) {
        return uct_xrcinline_ep_too_large("am_zcopy length", length,
                                          iface->caps.bounce_size);
    }

    op = uct_xrcinline_verbs_ep_begin(ep,
                                      UCT_XRCINLINE_VERBS_NEED_CREDIT |
                                              UCT_XRCINLINE_VERBS_NEED_BOUNCE);
    if (ucs_unlikely(op == NULL)) {
        return uct_xrcinline_ep_refuse(&ep->super);
    }

    if (header_length > 0) {
        memcpy(op + 1, header, header_length);
    }

    uct_xrcinline_verbs_op_init(op, UCT_XRCINLINE_VERBS_OP_BOUNCE,
                                UCT_XRCINLINE_VERBS_OP_MESSAGE, ep);
    uct_xrcinline_verbs_op_use_gather(op, &gather);
    op->length = header_length;
    op->id     = id;
    op->comp   = comp;

    UCT_TL_EP_STAT_OP(&ep->super.super, AM, ZCOPY, length);
    ++iface->counters.zcopy_ops;
    iface->counters.adapter_bytes += length;
    uct_xrcinline_verbs_ep_post(ep, op, IBV_SEND_SIGNALED);
    return UCS_INPROGRESS;
}

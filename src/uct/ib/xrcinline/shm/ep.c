/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "ep.h"

#include "addr.h"

#include <uct/base/uct_iov.inl>

static UCS_F_ALWAYS_INLINE uct_xrcinline_shm_peer_t *
uct_xrcinline_shm_ep_peer(const uct_xrcinline_ep_t *ep)
{
    return ucs_derived_of(ep->sq, uct_xrcinline_shm_peer_t);
}

static UCS_CLASS_INIT_FUNC(uct_xrcinline_shm_ep_t,
                           const uct_ep_params_t *params)
{
    uct_xrcinline_shm_iface_t *iface = uct_xrcinline_shm_iface(params->iface);
    uct_xrcinline_shm_peer_t  *peer;
    xi_port_addr_t             port;
    ucs_status_t               status;

    UCS_CLASS_CALL_SUPER_INIT(uct_xrcinline_ep_t, &iface->super);

    status = uct_xrcinline_shm_addr_resolve(params, &port);
    if (status != UCS_OK) {
        return status;
    }

    status = uct_xrcinline_shm_peer_get(iface, &port, &peer);
    if (status != UCS_OK) {
        return status;
    }

    self->super.sq = &peer->super;
    return UCS_OK;
}

static UCS_CLASS_CLEANUP_FUNC(uct_xrcinline_shm_ep_t)
{
    uct_xrcinline_ep_pending_purge(&self->super.super.super, NULL, NULL);
    uct_xrcinline_shm_peer_put(uct_xrcinline_shm_ep_peer(&self->super));
}

UCS_CLASS_DEFINE(uct_xrcinline_shm_ep_t, uct_xrcinline_ep_t);
UCS_CLASS_DEFINE_NEW_FUNC(uct_xrcinline_shm_ep_t, uct_ep_t,
                          const uct_ep_params_t *);
UCS_CLASS_DEFINE_DELETE_FUNC(uct_xrcinline_shm_ep_t, uct_ep_t);

/* Attach if that can be done now, and say whether the txq may be used. */
static UCS_F_ALWAYS_INLINE int
uct_xrcinline_shm_ep_is_attached(uct_xrcinline_shm_peer_t *peer)
{
    if (ucs_unlikely(!uct_xrcinline_shm_peer_is_attached(peer))) {
        uct_xrcinline_shm_peer_attach(peer);
    }
    return uct_xrcinline_shm_peer_is_attached(peer);
}

int uct_xrcinline_shm_ep_is_ready(uct_xrcinline_ep_t *ep)
{
    uct_xrcinline_shm_peer_t *peer = uct_xrcinline_shm_ep_peer(ep);

    if (!uct_xrcinline_shm_ep_is_attached(peer)) {
        return 0;
    }
    if (xi_txq_is_ready(&peer->txq)) {
        return 1;
    }

    uct_xrcinline_shm_peer_stalled(peer);
    return 0;
}

/* Room for a payload, or NULL. */
static UCS_F_ALWAYS_INLINE char *
uct_xrcinline_shm_ep_reserve(uct_xrcinline_ep_t *ep,
                             char *(*reserve)(xi_txq_t *))
{
    uct_xrcinline_shm_peer_t *peer = uct_xrcinline_shm_ep_peer(ep);
    char                     *payload;

    if (!uct_xrcinline_ep_take_turn(ep) ||
        !uct_xrcinline_shm_ep_is_attached(peer)) {
        return NULL;
    }

    peer->iface->last_peer = peer;
    payload                = reserve(&peer->txq);
    if (ucs_unlikely(payload == NULL)) {
        uct_xrcinline_shm_peer_stalled(peer);
    }
    return payload;
}

static UCS_F_ALWAYS_INLINE void
uct_xrcinline_shm_ep_count_inline(uct_xrcinline_ep_t *ep, uint8_t id,
                                  const char *payload, size_t length)
{
    uct_xrcinline_iface_t *iface = uct_xrcinline_ep_iface(ep);

    uct_iface_trace_am(&iface->super, UCT_AM_TRACE_TYPE_SEND, id, payload,
                       length, "TX");
    UCT_TL_EP_STAT_OP(&ep->super, AM, SHORT, length);
    ++iface->counters.inline_ops;
}

static UCS_F_NOINLINE ucs_status_t uct_xrcinline_shm_ep_am_short_any(
        uct_xrcinline_ep_t *ep, uint8_t id, uint64_t header,
        const void *payload, unsigned length)
{
    xi_txq_t *txq   = &uct_xrcinline_shm_ep_peer(ep)->txq;
    size_t    total = sizeof(header) + length;
    char     *dest;

    if (!uct_xrcinline_ep_check_short(ep, id, total)) {
        return UCS_ERR_INVALID_PARAM;
    }

    dest = uct_xrcinline_shm_ep_reserve(ep, xi_txq_reserve_inline);
    if (ucs_unlikely(dest == NULL)) {
        return uct_xrcinline_ep_refuse(ep);
    }

    /* The receiver polls the first line, so that is written last. */
    if (length > 0) {
        memcpy(dest + sizeof(header), payload, length);
    }
    memcpy(dest, &header, sizeof(header));
    uct_xrcinline_shm_ep_count_inline(ep, id, dest, total);
    xi_txq_commit_inline(txq, id, total);

    if (total <= XI_TXQ_MAX_TINY) {
        xi_txq_extend_tiny(txq);
    }
    return UCS_OK;
}

static UCS_F_NOINLINE ucs_status_t uct_xrcinline_shm_ep_finish(xi_txq_t *txq)
{
    xi_txq_finish(txq);
    return UCS_OK;
}

/* Up to two words without a call. They overlap when the length is odd. */
static UCS_F_ALWAYS_INLINE void
uct_xrcinline_shm_copy_tiny(char *dest, const char *src, size_t length)
{
    if (length == 0) {
        return;
    }

    if (ucs_likely(length >= 8)) {
        memcpy(dest, src, 8);
        memcpy(dest + length - 8, src + length - 8, 8);
    } else if (length >= 4) {
        memcpy(dest, src, 4);
        memcpy(dest + length - 4, src + length - 4, 4);
    } else {
        dest[0]          = src[0];
        dest[length / 2] = src[length / 2];
        dest[length - 1] = src[length - 1];
    }
}

/*
 * A tiny message on a leased lane calls nothing, and so saves no registers.
 * Every store counts here: they all queue up behind the one that misses the
 * cache, and the sender stalls when that queue is full.
 */
ucs_status_t uct_xrcinline_shm_ep_am_short(uct_ep_h tl_ep, uint8_t id,
                                           uint64_t header, const void *payload,
                                           unsigned length)
{
    uct_xrcinline_ep_t *ep    = ucs_derived_of(tl_ep, uct_xrcinline_ep_t);
    xi_txq_t           *txq   = &uct_xrcinline_shm_ep_peer(ep)->txq;
    unsigned            total = sizeof(header) + length;
    char               *record, *dest;

    if (ucs_unlikely((length > XI_TXQ_MAX_TINY - sizeof(header)) ||
                     (id >= UCT_AM_ID_MAX) || (ep->sq->num_pending != 0) ||
                     !xi_txq_has_tiny_credit(txq))) {
        return uct_xrcinline_shm_ep_am_short_any(ep, id, header, payload,
                                                 length);
    }

    record = xi_txq_reserve_tiny(txq);
    dest   = record + XI_RECORD_HEADER_SIZE;
    memcpy(dest, &header, sizeof(header));
    uct_xrcinline_shm_copy_tiny(dest + sizeof(header), payload, length);
    uct_xrcinline_shm_ep_count_inline(ep, id, dest, total);
    xi_txq_commit_tiny(txq, record, id, total);
    return xi_txq_needs_finish(txq) ? uct_xrcinline_shm_ep_finish(txq) : UCS_OK;
}

ucs_status_t uct_xrcinline_shm_ep_am_short_iov(uct_ep_h tl_ep, uint8_t id,
                                               const uct_iov_t *iov,
                                               size_t           iovcnt)
{
    uct_xrcinline_ep_t *ep     = ucs_derived_of(tl_ep, uct_xrcinline_ep_t);
    size_t              length = uct_iov_total_length(iov, iovcnt);
    ucs_iov_iter_t      iter;
    char               *dest;

    if (!uct_xrcinline_ep_check_short(ep, id, length)) {
        return UCS_ERR_INVALID_PARAM;
    }

    dest = uct_xrcinline_shm_ep_reserve(ep, xi_txq_reserve_inline);
    if (ucs_unlikely(dest == NULL)) {
        return uct_xrcinline_ep_refuse(ep);
    }

    ucs_iov_iter_init(&iter);
    length = uct_iov_to_buffer(iov, iovcnt, &iter, dest, length);
    uct_xrcinline_shm_ep_count_inline(ep, id, dest, length);
    xi_txq_commit_inline(&uct_xrcinline_shm_ep_peer(ep)->txq, id, length);
    return UCS_OK;
}

ssize_t uct_xrcinline_shm_ep_am_bcopy(uct_ep_h tl_ep, uint8_t id,
                                      uct_pack_callback_t pack_cb, void *arg,
                                      unsigned flags UCS_V_UNUSED)
{
    uct_xrcinline_ep_t    *ep    = ucs_derived_of(tl_ep, uct_xrcinline_ep_t);
    uct_xrcinline_iface_t *iface = uct_xrcinline_ep_iface(ep);
    xi_txq_t              *txq   = &uct_xrcinline_shm_ep_peer(ep)->txq;
    size_t                 length;
    char                  *dest;

    UCT_CHECK_AM_ID(id);

    dest = uct_xrcinline_shm_ep_reserve(ep, xi_txq_reserve_bounce);
    if (ucs_unlikely(dest == NULL)) {
        return uct_xrcinline_ep_refuse(ep);
    }

    length = pack_cb(dest, arg);
    ucs_assert(length <= iface->caps.bounce_size);

    uct_iface_trace_am(&iface->super, UCT_AM_TRACE_TYPE_SEND, id, dest, length,
                       "TX");
    UCT_TL_EP_STAT_OP(&ep->super, AM, BCOPY, length);
    ++iface->counters.bounce_ops;
    xi_txq_commit_bounce(txq, id, length);
    return (ssize_t)length;
}

/* Sends are complete when they return, so only pending ones hold up a flush. */
ucs_status_t uct_xrcinline_shm_ep_flush(uct_ep_h tl_ep, unsigned flags,
                                        uct_completion_t *comp UCS_V_UNUSED)
{
    uct_xrcinline_ep_t *ep = ucs_derived_of(tl_ep, uct_xrcinline_ep_t);

    if (!(flags & UCT_FLUSH_FLAG_CANCEL) &&
        (ep->failure_told || !uct_xrcinline_ep_is_caught_up(ep))) {
        return uct_xrcinline_ep_refuse(ep);
    }

    UCT_TL_EP_STAT_FLUSH(&ep->super);
    return UCS_OK;
}

/* SPDX-License-Identifier: BSD-3-Clause */

/* The active messages of the memory device. */

#include "config.h"

#include "bounce.h"
#include "copy.h"
#include "ep.h"

#include <uct/base/uct_iov.inl>

static UCS_F_ALWAYS_INLINE uct_xrcinline_shm_peer_t *
uct_xrcinline_shm_am_peer(const uct_xrcinline_ep_t *ep)
{
    return ucs_derived_of(ep->sq, uct_xrcinline_shm_peer_t);
}

static ucs_status_t uct_xrcinline_shm_am_refuse(uct_xrcinline_ep_t *ep)
{
    return uct_xrcinline_shm_ep_refuse(
            ucs_derived_of(ep, uct_xrcinline_shm_ep_t),
            UCT_XRCINLINE_SHM_NEED_ROOM);
}

/* Room for a payload, or NULL. It is in the ring unless there is a duplex to
 * set. */
static UCS_F_ALWAYS_INLINE char *
uct_xrcinline_shm_ep_reserve(uct_xrcinline_ep_t *ep, size_t length,
                             xi_duplex_t **duplex_p)
{
    uct_xrcinline_shm_peer_t *peer = uct_xrcinline_shm_am_peer(ep);
    char                     *payload;

    if ((ucs_unlikely(peer->super.num_pending != 0) &&
         (uct_xrcinline_shm_peer_holds_sends(peer) ||
          !uct_xrcinline_shm_ep_take_turn(
                  ucs_derived_of(ep, uct_xrcinline_shm_ep_t)))) ||
        !uct_xrcinline_shm_peer_try_attach(peer)) {
        return NULL;
    }

    peer->tx->last_peer = peer;
    payload             = (duplex_p != NULL) ?
                                  uct_xrcinline_shm_bounce_reserve(peer, length, duplex_p) :
                                  xi_txq_reserve_inline(&peer->txq);
    if (ucs_unlikely(payload == NULL)) {
        ++uct_xrcinline_ep_iface(ep)->counters.refused;
        uct_xrcinline_shm_peer_stalled(peer);
    }
    return payload;
}

/* Room for a short message, or NULL. A sender that goes off to compute can so
 * leave as many behind as over posix, whatever their length. */
static UCS_F_ALWAYS_INLINE char *
uct_xrcinline_shm_ep_reserve_short(uct_xrcinline_ep_t *ep, size_t length,
                                   int *is_spilled_p)
{
    xi_txq_t *txq     = &uct_xrcinline_shm_am_peer(ep)->txq;
    char     *in_ring = uct_xrcinline_shm_ep_reserve(ep, length, NULL);
    char     *dest    = in_ring;

    if ((length >= UCT_XRCINLINE_SHM_MOVE_LIMIT) && (in_ring != NULL) &&
        ucs_unlikely(xi_txq_is_short_of_room(txq))) {
        dest = xi_txq_spill(txq, in_ring);
    }
    *is_spilled_p = (dest != in_ring);
    return dest;
}

static UCS_F_ALWAYS_INLINE void
uct_xrcinline_shm_ep_count_inline(uct_xrcinline_ep_t *ep, uint8_t id,
                                  const char *payload, size_t length)
{
    uct_xrcinline_iface_t *iface = uct_xrcinline_ep_iface(ep);

    uct_iface_trace_am(&iface->super, UCT_AM_TRACE_TYPE_SEND, id, payload,
                       length, "TX");
    UCT_TL_EP_STAT_OP(&ep->super, AM, SHORT, length);
    uct_xrcinline_tally(&iface->counters.inlined, length);
}

static UCS_F_ALWAYS_INLINE void
uct_xrcinline_shm_ep_commit_short(uct_xrcinline_ep_t *ep, uint8_t id,
                                  const char *payload, size_t length,
                                  int is_spilled)
{
    xi_txq_t *txq = &uct_xrcinline_shm_am_peer(ep)->txq;

    uct_xrcinline_shm_ep_count_inline(ep, id, payload, length);
    if (ucs_unlikely(is_spilled)) {
        xi_txq_commit_bounce(txq, id, length, 0);
    } else {
        xi_txq_commit_inline(txq, id, length, 0);
    }
}

/* A message with a key that can be revoked opens a rendezvous. Its sender then
 * waits for the peer, though we have nothing in flight. If another thread packs
 * a key just then, the sender is left to UCP's keepalive. */
static UCS_F_ALWAYS_INLINE void
uct_xrcinline_shm_ep_watch_rendezvous(uct_xrcinline_ep_t *base_ep,
                                      const void *payload, size_t length)
{
    uct_xrcinline_shm_ep_t *ep =
            ucs_derived_of(base_ep, uct_xrcinline_shm_ep_t);
    _Atomic uintptr_t *key =
            &uct_xrcinline_shm_iface_md(uct_xrcinline_shm_ep_iface(ep))
                     ->last_revocable_key;

    if (ucs_unlikely(atomic_load_explicit(key, memory_order_relaxed) -
                             (uintptr_t)payload <
                     length)) {
        atomic_store_explicit(key, 0, memory_order_relaxed);
        ep->watch.is_on = 1;
    }
}

static UCS_F_NOINLINE ucs_status_t uct_xrcinline_shm_ep_am_short_any(
        uct_xrcinline_ep_t *ep, uint8_t id, uint64_t header,
        const void *payload, unsigned length)
{
    xi_txq_t *txq   = &uct_xrcinline_shm_am_peer(ep)->txq;
    size_t    total = sizeof(header) + length;
    int       is_spilled;
    char     *dest;

    if (!uct_xrcinline_ep_check_short(ep, id, total)) {
        return UCS_ERR_INVALID_PARAM;
    }

    uct_xrcinline_shm_ep_watch_rendezvous(ep, payload, length);
    dest = uct_xrcinline_shm_ep_reserve_short(ep, total, &is_spilled);
    if (ucs_unlikely(dest == NULL)) {
        return uct_xrcinline_shm_am_refuse(ep);
    }

    /* The receiver polls the first line, so that is written last. */
    if (length > 0) {
        memcpy(dest + sizeof(header), payload, length);
    }
    memcpy(dest, &header, sizeof(header));
    uct_xrcinline_shm_ep_commit_short(ep, id, dest, total, is_spilled);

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

/*
 * A tiny message on a leased FIFO calls nothing, and so saves no registers.
 * Every store counts here: they all queue up behind the one that misses the
 * cache, and the sender stalls when that queue is full.
 */
ucs_status_t uct_xrcinline_shm_ep_am_short(uct_ep_h tl_ep, uint8_t id,
                                           uint64_t header, const void *payload,
                                           unsigned length)
{
    uct_xrcinline_ep_t *ep    = ucs_derived_of(tl_ep, uct_xrcinline_ep_t);
    xi_txq_t           *txq   = &uct_xrcinline_shm_am_peer(ep)->txq;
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
    uct_xrcinline_shm_copy_within_line(dest + sizeof(header), payload, length);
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
    int                 is_spilled;
    char               *dest;

    if (!uct_xrcinline_ep_check_short(ep, id, length)) {
        return UCS_ERR_INVALID_PARAM;
    }

    dest = uct_xrcinline_shm_ep_reserve_short(ep, length, &is_spilled);
    if (ucs_unlikely(dest == NULL)) {
        return uct_xrcinline_shm_am_refuse(ep);
    }

    ucs_iov_iter_init(&iter);
    length = uct_iov_to_buffer(iov, iovcnt, &iter, dest, length);
    uct_xrcinline_shm_ep_commit_short(ep, id, dest, length, is_spilled);
    return UCS_OK;
}

static UCS_F_ALWAYS_INLINE void
uct_xrcinline_shm_ep_commit_bounce(uct_xrcinline_ep_t *ep, xi_duplex_t *duplex,
                                   uint8_t id, const char *payload,
                                   size_t length)
{
    uct_xrcinline_iface_t *iface = uct_xrcinline_ep_iface(ep);

    uct_iface_trace_am(&iface->super, UCT_AM_TRACE_TYPE_SEND, id, payload,
                       length, "TX");
    uct_xrcinline_tally(&iface->counters.bounced, length);
    uct_xrcinline_shm_bounce_commit(uct_xrcinline_shm_am_peer(ep), duplex, id,
                                    payload, length, 0);
}

ssize_t uct_xrcinline_shm_ep_am_bcopy(uct_ep_h tl_ep, uint8_t id,
                                      uct_pack_callback_t pack_cb, void *arg,
                                      unsigned flags)
{
    uct_xrcinline_ep_t *ep    = ucs_derived_of(tl_ep, uct_xrcinline_ep_t);
    xi_txq_t           *txq   = &uct_xrcinline_shm_am_peer(ep)->txq;
    size_t              limit = uct_xrcinline_ep_iface(ep)->caps.bounce_size;
    uct_xrcinline_shm_guess_t *guess = &uct_xrcinline_shm_am_peer(ep)->guess;
    xi_duplex_t               *duplex;
    size_t                     length;
    char                      *dest;

    if (!uct_xrcinline_ep_check_short(ep, id, 0)) {
        return UCS_ERR_INVALID_PARAM;
    }

    dest = uct_xrcinline_shm_ep_reserve(
            ep, uct_xrcinline_shm_guess_length(guess, limit), &duplex);
    if (ucs_unlikely(dest == NULL)) {
        return uct_xrcinline_shm_am_refuse(ep);
    }

    length = pack_cb(dest, arg);
    if (ucs_unlikely(length > limit)) {
        xi_txq_discard(txq);
        return uct_xrcinline_ep_too_large("am_bcopy length", length, limit);
    }

    uct_xrcinline_shm_guess_learn(guess, length, limit);
    UCT_TL_EP_STAT_OP(&ep->super, AM, BCOPY, length);
    uct_xrcinline_shm_ep_commit_bounce(ep, duplex, id, dest, length);
    uct_xrcinline_shm_ep_watch_rendezvous(ep, dest, length);
    if (ucs_unlikely(flags & UCT_SEND_FLAG_SIGNALED)) {
        uct_xrcinline_shm_ep(tl_ep)->watch.last_signaled = xi_txq_mark(txq);
    }
    return (ssize_t)length;
}

/* The receiver needs the message in its queue, so this is one copy, as bcopy
 * is. */
ucs_status_t
uct_xrcinline_shm_ep_am_zcopy(uct_ep_h tl_ep, uint8_t id, const void *header,
                              unsigned header_length, const uct_iov_t *iov,
                              size_t iovcnt, unsigned flags UCS_V_UNUSED,
                              uct_completion_t *comp UCS_V_UNUSED)
{
    uct_xrcinline_ep_t *ep    = ucs_derived_of(tl_ep, uct_xrcinline_ep_t);
    size_t              limit = uct_xrcinline_ep_iface(ep)->caps.bounce_size;
    size_t       length = header_length + uct_iov_total_length(iov, iovcnt);
    xi_duplex_t *duplex;
    char        *dest, *next;
    size_t       i;

    if (!uct_xrcinline_ep_check_short(ep, id, 0)) {
        return UCS_ERR_INVALID_PARAM;
    }
    if (ucs_unlikely(header_length > UCT_XRCINLINE_MAX_ZCOPY_HEADER)) {
        return uct_xrcinline_ep_too_large("am_zcopy header length",
                                          header_length,
                                          UCT_XRCINLINE_MAX_ZCOPY_HEADER);
    }
    if (ucs_unlikely(length > limit)) {
        return uct_xrcinline_ep_too_large("am_zcopy length", length, limit);
    }

    dest = uct_xrcinline_shm_ep_reserve(ep, length, &duplex);
    if (ucs_unlikely(dest == NULL)) {
        return uct_xrcinline_shm_am_refuse(ep);
    }

    next = (header_length > 0) ? mempcpy(dest, header, header_length) : dest;
    for (i = 0; i < iovcnt; ++i) {
        if (uct_iov_get_length(&iov[i]) > 0) {
            xi_copy(next, iov[i].buffer, uct_iov_get_length(&iov[i]));
            next += uct_iov_get_length(&iov[i]);
        }
    }

    UCT_TL_EP_STAT_OP(&ep->super, AM, ZCOPY, length);
    uct_xrcinline_shm_ep_commit_bounce(ep, duplex, id, dest, length);
    return UCS_OK;
}

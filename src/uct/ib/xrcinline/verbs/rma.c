/* SPDX-License-Identifier: BSD-3-Clause */

/* Puts, gets and atomics. None needs the target to call progress. */

#include "config.h"

#include "ep.h"

#include <inttypes.h>

static UCS_F_ALWAYS_INLINE void
uct_xrcinline_verbs_rma_init(uct_xrcinline_verbs_op_t     *op,
                             uct_xrcinline_verbs_ep_t     *ep,
                             uct_xrcinline_verbs_op_home_t home,
                             uct_xrcinline_verbs_op_kind_t kind,
                             uint64_t address, uct_rkey_t rkey)
{
    uct_xrcinline_verbs_op_init(op, home, kind, ep);
    op->address = address + (rkey & UCT_XRCINLINE_VERBS_OFFSET_MASK);
    op->rkey    = rkey;
}

/* For an op whose data is its own bytes */
static UCS_F_ALWAYS_INLINE void
uct_xrcinline_verbs_rma_post(uct_xrcinline_verbs_ep_t *ep,
                             uct_xrcinline_verbs_op_t *op, size_t length,
                             unsigned flags)
{
    uct_xrcinline_counters_t *counters =
            &uct_xrcinline_verbs_ep_iface(ep)->super.counters;

    uct_xrcinline_tally((op->home == UCT_XRCINLINE_VERBS_OP_PLAIN) ?
                                &counters->inlined :
                                &counters->bounced,
                        length);
    op->length = length;
    uct_xrcinline_verbs_ep_post(ep, op, flags);
}

/* An empty operation needs no key and is not sent, but finds a failure. */
static ucs_status_t uct_xrcinline_verbs_rma_skip(uct_xrcinline_verbs_ep_t *ep)
{
    return uct_xrcinline_verbs_ep_check(&ep->super.super.super, 0, NULL);
}

ucs_status_t uct_xrcinline_verbs_ep_put_short(uct_ep_h    tl_ep,
                                              const void *buffer,
                                              unsigned length, uint64_t address,
                                              uct_rkey_t rkey)
{
    uct_xrcinline_verbs_ep_t *ep = uct_xrcinline_verbs_ep(tl_ep);
    size_t max       = uct_xrcinline_verbs_ep_iface(ep)->max_put_short;
    int    is_inline = (length <= uct_xrcinline_verbs_ep_peer(ep)->max_inline);
    uct_xrcinline_verbs_op_t *op;

    if (ucs_unlikely(length == 0)) {
        return uct_xrcinline_verbs_rma_skip(ep);
    }
    if (ucs_unlikely(length > max)) {
        return uct_xrcinline_ep_too_large("put_short length", length, max);
    }

    op = uct_xrcinline_verbs_ep_begin(
            ep, UCT_XRCINLINE_VERBS_NEED_ORDER |
                        (is_inline ? 0 : UCT_XRCINLINE_VERBS_NEED_BOUNCE));
    if (ucs_unlikely(op == NULL)) {
        return uct_xrcinline_ep_refuse(&ep->super);
    }

    UCT_TL_EP_STAT_OP(&ep->super.super, PUT, SHORT, length);
    memcpy(op + 1, buffer, length);
    uct_xrcinline_verbs_rma_init(op, ep,
                                 is_inline ? UCT_XRCINLINE_VERBS_OP_PLAIN :
                                             UCT_XRCINLINE_VERBS_OP_BOUNCE,
                                 UCT_XRCINLINE_VERBS_OP_PUT, address, rkey);
    uct_xrcinline_verbs_rma_post(ep, op, length, 0);
    return UCS_OK;
}

ssize_t uct_xrcinline_verbs_ep_put_bcopy(uct_ep_h            tl_ep,
                                         uct_pack_callback_t pack_cb, void *arg,
                                         uint64_t address, uct_rkey_t rkey)
{
    uct_xrcinline_verbs_ep_t *ep = uct_xrcinline_verbs_ep(tl_ep);
    size_t                    length;
    uct_xrcinline_verbs_op_t *op;

    op = uct_xrcinline_verbs_ep_begin(ep,
                                      UCT_XRCINLINE_VERBS_NEED_ORDER |
                                              UCT_XRCINLINE_VERBS_NEED_BOUNCE);
    if (ucs_unlikely(op == NULL)) {
        return uct_xrcinline_ep_refuse(&ep->super);
    }

    length = pack_cb(op + 1, arg);
    uct_xrcinline_verbs_rma_init(op, ep, UCT_XRCINLINE_VERBS_OP_BOUNCE,
                                 UCT_XRCINLINE_VERBS_OP_PUT, address, rkey);
    if (ucs_unlikely(length == 0)) {
        uct_xrcinline_verbs_tx_put_op(
                &uct_xrcinline_verbs_ep_iface(ep)->sender.tx, op);
        return 0;
    }

    UCT_TL_EP_STAT_OP(&ep->super.super, PUT, BCOPY, length);
    uct_xrcinline_verbs_rma_post(ep, op, length, 0);
    return (ssize_t)length;
}

ucs_status_t uct_xrcinline_verbs_ep_get_bcopy(uct_ep_h              tl_ep,
                                              uct_unpack_callback_t unpack_cb,
                                              void *arg, size_t length,
                                              uint64_t address, uct_rkey_t rkey,
                                              uct_completion_t *comp)
{
    uct_xrcinline_verbs_ep_t *ep = uct_xrcinline_verbs_ep(tl_ep);
    size_t max = uct_xrcinline_verbs_ep_iface(ep)->super.caps.bounce_size;
    uct_xrcinline_verbs_op_t *op;

    if (ucs_unlikely(length == 0)) {
        return uct_xrcinline_verbs_rma_skip(ep);
    }
    if (ucs_unlikely(length > max)) {
        return uct_xrcinline_ep_too_large("get_bcopy length", length, max);
    }

    op = uct_xrcinline_verbs_ep_begin(ep, UCT_XRCINLINE_VERBS_NEED_BOUNCE);
    if (ucs_unlikely(op == NULL)) {
        return uct_xrcinline_ep_refuse(&ep->super);
    }

    uct_xrcinline_verbs_rma_init(op, ep, UCT_XRCINLINE_VERBS_OP_BOUNCE,
                                 UCT_XRCINLINE_VERBS_OP_GET, address, rkey);
    op->comp   = comp;
    op->unpack = unpack_cb;
    op->arg    = arg;

    UCT_TL_EP_STAT_OP(&ep->super.super, GET, BCOPY, length);
    uct_xrcinline_verbs_rma_post(ep, op, length, IBV_SEND_SIGNALED);
    return UCS_INPROGRESS;
}

static UCS_F_ALWAYS_INLINE ucs_status_t uct_xrcinline_verbs_rma_zcopy(
        uct_xrcinline_verbs_ep_t *ep, uct_xrcinline_verbs_op_kind_t kind,
        const uct_iov_t *iov, size_t iovcnt, uint64_t address, uct_rkey_t rkey,
        uct_completion_t *comp)
{
    uct_xrcinline_iface_t *iface = &uct_xrcinline_verbs_ep_iface(ep)->super;
    uct_xrcinline_verbs_gather_t gather;
    ssize_t                      length;
    uct_xrcinline_verbs_op_t    *op;

    length = uct_xrcinline_verbs_ep_gather(ep, kind, iov, iovcnt, &gather);
    if (ucs_unlikely(length <= 0)) {
        return (length == 0) ? uct_xrcinline_verbs_rma_skip(ep) :
                               (ucs_status_t)length;
    }
    if (ucs_unlikely((size_t)length > iface->caps.max_zcopy)) {
        return uct_xrcinline_ep_too_large("zcopy length", length,
                                          iface->caps.max_zcopy);
    }

    op = uct_xrcinline_verbs_ep_begin(ep,
                                      (kind == UCT_XRCINLINE_VERBS_OP_PUT) ?
                                              UCT_XRCINLINE_VERBS_NEED_ORDER :
                                              0);
    if (ucs_unlikely(op == NULL)) {
        return uct_xrcinline_ep_refuse(&ep->super);
    }

    uct_xrcinline_verbs_rma_init(op, ep, UCT_XRCINLINE_VERBS_OP_PLAIN, kind,
                                 address, rkey);
    uct_xrcinline_verbs_op_use_gather(op, &gather);
    op->comp = comp;

    /* NOLINTNEXTLINE(bugprone-branch-clone): unless UCX has statistics */
    if (kind == UCT_XRCINLINE_VERBS_OP_PUT) {
        UCT_TL_EP_STAT_OP(&ep->super.super, PUT, ZCOPY, length);
    } else {
        UCT_TL_EP_STAT_OP(&ep->super.super, GET, ZCOPY, length);
    }
    ++iface->counters.zcopy_ops;
    iface->counters.adapter_bytes += length;
    uct_xrcinline_verbs_ep_post(ep, op, IBV_SEND_SIGNALED);
    return UCS_INPROGRESS;
}

ucs_status_t
uct_xrcinline_verbs_ep_put_zcopy(uct_ep_h tl_ep, const uct_iov_t *iov,
                                 size_t iovcnt, uint64_t address,
                                 uct_rkey_t rkey, uct_completion_t *comp)
{
    return uct_xrcinline_verbs_rma_zcopy(uct_xrcinline_verbs_ep(tl_ep),
                                         UCT_XRCINLINE_VERBS_OP_PUT, iov,
                                         iovcnt, address, rkey, comp);
}

ucs_status_t
uct_xrcinline_verbs_ep_get_zcopy(uct_ep_h tl_ep, const uct_iov_t *iov,
                                 size_t iovcnt, uint64_t address,
                                 uct_rkey_t rkey, uct_completion_t *comp)
{
    return uct_xrcinline_verbs_rma_zcopy(uct_xrcinline_verbs_ep(tl_ep),
                                         UCT_XRCINLINE_VERBS_OP_GET, iov,
                                         iovcnt, address, rkey, comp);
}

static void
uct_xrcinline_verbs_atomic_unpack(void *result, const void *data, size_t length)
{
    memcpy(result, data, length);
}

/* The adapter always returns the old value, wanted or not. */
static ucs_status_t
uct_xrcinline_verbs_atomic(uct_xrcinline_verbs_ep_t     *ep,
                           uct_xrcinline_verbs_op_kind_t kind, uint64_t operand,
                           uint64_t swap, uint64_t address, uct_rkey_t rkey,
                           uint64_t *result, uct_completion_t *comp)
{
    uct_xrcinline_verbs_op_t *op;

    if (ucs_unlikely(!uct_xrcinline_verbs_ep_iface(ep)->super.caps.atomics)) {
        return UCS_ERR_UNSUPPORTED;
    }
    if (ucs_unlikely((address % sizeof(uint64_t)) != 0)) {
        ucs_error("xrcinline: Invalid atomic address 0x%" PRIx64
                  ": align it to 8 bytes",
                  address);
        return UCS_ERR_INVALID_PARAM;
    }

    op = uct_xrcinline_verbs_ep_begin(ep,
                                      UCT_XRCINLINE_VERBS_NEED_ORDER |
                                              UCT_XRCINLINE_VERBS_NEED_BOUNCE);
    if (ucs_unlikely(op == NULL)) {
        return uct_xrcinline_ep_refuse(&ep->super);
    }

    uct_xrcinline_verbs_rma_init(op, ep, UCT_XRCINLINE_VERBS_OP_BOUNCE, kind,
                                 address, rkey);
    op->operand = operand;
    op->swap    = swap;
    if (result != NULL) {
        op->comp   = comp;
        op->unpack = uct_xrcinline_verbs_atomic_unpack;
        op->arg    = result;
    }

    UCT_TL_EP_STAT_ATOMIC(&ep->super.super);
    uct_xrcinline_verbs_rma_post(ep, op, sizeof(uint64_t),
                                 (result != NULL) ? IBV_SEND_SIGNALED : 0);
    return (result != NULL) ? UCS_INPROGRESS : UCS_OK;
}

ucs_status_t
uct_xrcinline_verbs_ep_atomic64_fetch(uct_ep_h tl_ep, uct_atomic_op_t opcode,
                                      uint64_t value, uint64_t *result,
                                      uint64_t address, uct_rkey_t rkey,
                                      uct_completion_t *comp)
{
    return (opcode == UCT_ATOMIC_OP_ADD) ?
                   uct_xrcinline_verbs_atomic(uct_xrcinline_verbs_ep(tl_ep),
                                              UCT_XRCINLINE_VERBS_OP_ADD, value,
                                              0, address, rkey, result, comp) :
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
    return uct_xrcinline_verbs_atomic(
            uct_xrcinline_verbs_ep(tl_ep), UCT_XRCINLINE_VERBS_OP_COMPARE_SWAP,
            compare, swap, address, rkey, result, comp);
}

/* SPDX-License-Identifier: BSD-3-Clause */

/* The endpoints of a verbs interface, and what every operation begins with. */

#ifndef UCT_XRCINLINE_VERBS_EP_H_
#define UCT_XRCINLINE_VERBS_EP_H_

#include "ops.h"

#include <uct/ib/xrcinline/verbs/conn/credit.h>

/* What an operation needs beside room in the QP */
enum {
    UCT_XRCINLINE_VERBS_NEED_CREDIT = UCS_BIT(0),
    UCT_XRCINLINE_VERBS_NEED_BOUNCE = UCS_BIT(1),
    UCT_XRCINLINE_VERBS_NEED_ORDER =
            UCS_BIT(2) /* behind the writes before a fence */
};

typedef struct {
    struct ibv_sge sges[UCT_XRCINLINE_VERBS_MAX_SGE - 1];
    unsigned       count;
} uct_xrcinline_verbs_gather_t;

UCS_CLASS_DECLARE_NEW_FUNC(uct_xrcinline_verbs_ep_t, uct_ep_t,
                           const uct_ep_params_t *);
UCS_CLASS_DECLARE_DELETE_FUNC(uct_xrcinline_verbs_ep_t, uct_ep_t);

int uct_xrcinline_verbs_ep_is_ready(uct_xrcinline_ep_t *base_ep);

/* The slow half of uct_xrcinline_verbs_ep_begin() */
int uct_xrcinline_verbs_ep_seek(uct_xrcinline_verbs_ep_t *ep, unsigned needs);

/* Fill a gather list from the user's registered memory, and check it. Returns
 * the bytes in it, or an error. */
ssize_t uct_xrcinline_verbs_ep_gather(const uct_xrcinline_verbs_ep_t *ep,
                                      uct_xrcinline_verbs_op_kind_t   kind,
                                      const uct_iov_t *iov, size_t iovcnt,
                                      uct_xrcinline_verbs_gather_t *gather);

static UCS_F_ALWAYS_INLINE uct_xrcinline_verbs_ep_t *
uct_xrcinline_verbs_ep(uct_ep_h tl_ep)
{
    return ucs_derived_of(tl_ep, uct_xrcinline_verbs_ep_t);
}

static UCS_F_ALWAYS_INLINE uct_xrcinline_verbs_iface_t *
uct_xrcinline_verbs_ep_iface(const uct_xrcinline_verbs_ep_t *ep)
{
    return uct_xrcinline_verbs_iface(ep->super.super.super.iface);
}

static UCS_F_ALWAYS_INLINE uct_xrcinline_verbs_peer_t *
uct_xrcinline_verbs_ep_peer(const uct_xrcinline_verbs_ep_t *ep)
{
    return ucs_derived_of(ep->super.sq, uct_xrcinline_verbs_peer_t);
}

static UCS_F_ALWAYS_INLINE int
uct_xrcinline_verbs_ep_has_resources(const uct_xrcinline_verbs_ep_t *ep,
                                     unsigned                        needs)
{
    const uct_xrcinline_verbs_tx_t *tx =
            &uct_xrcinline_verbs_ep_iface(ep)->sender.tx;
    const uct_xrcinline_verbs_peer_t *peer = uct_xrcinline_verbs_ep_peer(ep);

    return (peer->super.num_pending == 0) &&
           (peer->state == UCT_XRCINLINE_VERBS_PEER_CONNECTED) &&
           (!(needs & UCT_XRCINLINE_VERBS_NEED_CREDIT) ||
            uct_xrcinline_verbs_credits_available(peer)) &&
           uct_xrcinline_verbs_qp_has_room(tx, peer->qp) &&
           (!(needs & UCT_XRCINLINE_VERBS_NEED_BOUNCE) ||
            uct_xrcinline_verbs_qp_has_bounce(tx, peer->qp)) &&
           (!(needs & UCT_XRCINLINE_VERBS_NEED_ORDER) ||
            uct_xrcinline_verbs_qp_may_write(peer->qp));
}

/* The op for an operation that may go ahead, or else NULL */
static UCS_F_ALWAYS_INLINE uct_xrcinline_verbs_op_t *
uct_xrcinline_verbs_ep_begin(uct_xrcinline_verbs_ep_t *ep, unsigned needs)
{
    uct_xrcinline_verbs_tx_t *tx = &uct_xrcinline_verbs_ep_iface(ep)->sender.tx;

    if (ucs_unlikely(!uct_xrcinline_verbs_ep_has_resources(ep, needs)) &&
        !uct_xrcinline_verbs_ep_seek(ep, needs)) {
        return NULL;
    }
    return (needs & UCT_XRCINLINE_VERBS_NEED_BOUNCE) ?
                   uct_xrcinline_verbs_tx_get_bounce(tx) :
                   uct_xrcinline_verbs_qp_get_plain(
                           tx, uct_xrcinline_verbs_ep_peer(ep)->qp);
}

static UCS_F_ALWAYS_INLINE void
uct_xrcinline_verbs_op_use_gather(uct_xrcinline_verbs_op_t           *op,
                                  const uct_xrcinline_verbs_gather_t *gather)
{
    op->num_sges = gather->count;
    memcpy(op->sges, gather->sges, sizeof(op->sges));
}

static UCS_F_ALWAYS_INLINE void
uct_xrcinline_verbs_ep_post(uct_xrcinline_verbs_ep_t *ep,
                            uct_xrcinline_verbs_op_t *op, unsigned flags)
{
    uct_xrcinline_verbs_peer_post(&uct_xrcinline_verbs_ep_iface(ep)->sender.tx,
                                  uct_xrcinline_verbs_ep_peer(ep), op, flags);
}

#endif

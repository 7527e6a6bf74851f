/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * An interface's send QPs, with the completion queue and the bounce buffers
 * that they share.
 *
 * A QP numbers its requests from 1. Few are signalled, and a completion stands
 * for all before it. Whatever runs short gets every request signalled once half
 * of it is gone, so unsignalled ones can never hold all of it.
 */

#ifndef UCT_XRCINLINE_VERBS_TX_H_
#define UCT_XRCINLINE_VERBS_TX_H_

#include "pool.h"

#include <ucs/datastruct/khash.h>
#include <ucs/datastruct/queue.h>
#include <uct/base/uct_iface.h>

typedef enum {
    UCT_XRCINLINE_VERBS_OP_BOUNCE, /* with its payload right after it */
    UCT_XRCINLINE_VERBS_OP_PLAIN,
    UCT_XRCINLINE_VERBS_OP_EMBEDDED /* in something else, and so from no pool */
} uct_xrcinline_verbs_op_kind_t;

/* What is held, and what is to be done, until a request completes */
typedef struct {
    uct_xrcinline_verbs_buffer_t  super;
    ucs_queue_elem_t              queue;
    uint64_t                      seq;
    uct_xrcinline_verbs_op_kind_t kind;
    uint32_t                      length; /* to unpack */
    const void                   *owner;
    uct_completion_t             *comp;   /* or NULL */
    uct_unpack_callback_t         unpack; /* or NULL */
    void                         *arg;
} uct_xrcinline_verbs_op_t;

typedef struct uct_xrcinline_verbs_qp uct_xrcinline_verbs_qp_t;

KHASH_TYPE(uct_xrcinline_verbs_qps, khint32_t, uct_xrcinline_verbs_qp_t *);

typedef struct {
    int      room; /* for requests, as far as the CQ goes */
    int      half_room;
    unsigned free_bufs;
    unsigned half_bufs;
    unsigned signal_interval;
    unsigned num_due; /* completions that were asked for, and have not come */
    unsigned depth;   /* of each QP */
    struct ibv_cq                   *cq;
    ucs_list_link_t                  ripe; /* QPs with something to finish */
    uct_xrcinline_verbs_pool_t       bufs;
    ucs_mpool_t                      plain_ops;
    khash_t(uct_xrcinline_verbs_qps) qps; /* by serial number */
    uint32_t                         last_serial;
    uct_xrcinline_verbs_device_t    *device; /* NULL until it is initialized */
} uct_xrcinline_verbs_tx_t;

struct uct_xrcinline_verbs_qp {
    struct ibv_qp *ibv; /* NULL until it is connected, and after a failure */
    int            room;
    unsigned       next_flags;
    uint64_t       wr_id; /* the serial number, in the upper half */
    uint64_t       posted;
    uint64_t       signal_at;
    uint64_t       signaled; /* the last request that will give a completion */
    atomic_uint_least64_t acked;    /* the last that the adapter has done */
    uint64_t              finished; /* the last whose op has run */
    ucs_queue_head_t      ops;      /* in the order of their requests */
    ucs_queue_head_t      waiters;  /* ops that have no request of their own */
    uct_xrcinline_verbs_tx_t *tx;
    unsigned                  num_due;
    ucs_status_t              failure;
    const char               *why;
    int                       is_ripe;
    ucs_list_link_t           list;
};

typedef struct {
    unsigned depth;
    unsigned num_bufs;
    size_t   buf_size;
    size_t   also_needed; /* see uct_xrcinline_verbs_pool_params_t */
    struct ibv_comp_channel *channel;
} uct_xrcinline_verbs_tx_params_t;

/* Give it zeroed memory, and clean up after a failure too. */
ucs_status_t
uct_xrcinline_verbs_tx_init(uct_xrcinline_verbs_tx_t              *tx,
                            uct_xrcinline_verbs_device_t          *device,
                            const uct_xrcinline_verbs_tx_params_t *params);

void uct_xrcinline_verbs_tx_cleanup(uct_xrcinline_verbs_tx_t *tx);

/* Take completions, and run nothing. The QPs that had any become ripe. */
unsigned uct_xrcinline_verbs_tx_reap(uct_xrcinline_verbs_tx_t *tx);

/* Returns NULL when there are no more. */
uct_xrcinline_verbs_qp_t *
uct_xrcinline_verbs_tx_next_ripe(uct_xrcinline_verbs_tx_t *tx);

/* Keep later requests on every QP behind its reads and atomics. */
void uct_xrcinline_verbs_tx_fence(uct_xrcinline_verbs_tx_t *tx);

ucs_status_t uct_xrcinline_verbs_qp_init(uct_xrcinline_verbs_qp_t *qp,
                                         uct_xrcinline_verbs_tx_t *tx);

void uct_xrcinline_verbs_qp_cleanup(uct_xrcinline_verbs_qp_t *qp);

/* Take over a QP that has been connected. */
void uct_xrcinline_verbs_qp_start(uct_xrcinline_verbs_qp_t *qp,
                                  struct ibv_qp            *ibv);

/* Stop the adapter's work on a QP at once, and make it ripe. */
void uct_xrcinline_verbs_qp_abort(uct_xrcinline_verbs_qp_t *qp,
                                  ucs_status_t status, const char *why);

/* Run the ops of the requests that are done, and free their room. */
void uct_xrcinline_verbs_qp_finish(uct_xrcinline_verbs_qp_t *qp);

/* Fail all the other ops of a QP that was aborted. */
void uct_xrcinline_verbs_qp_purge(uct_xrcinline_verbs_qp_t *qp);

/* Complete an owner's ops as canceled. They still hold their buffers. */
void uct_xrcinline_verbs_qp_cancel(uct_xrcinline_verbs_qp_t *qp,
                                   const void               *owner);

void uct_xrcinline_verbs_qp_post_failed(uct_xrcinline_verbs_qp_t *qp,
                                        int                       error);

static UCS_F_ALWAYS_INLINE int
uct_xrcinline_verbs_tx_is_idle(const uct_xrcinline_verbs_tx_t *tx)
{
    return tx->room == 2 * tx->half_room;
}

/* Relaxed: the async thread only compares the number. */
static UCS_F_ALWAYS_INLINE uint64_t
uct_xrcinline_verbs_qp_acked(uct_xrcinline_verbs_qp_t *qp)
{
    return atomic_load_explicit(&qp->acked, memory_order_relaxed);
}

static UCS_F_ALWAYS_INLINE int
uct_xrcinline_verbs_qp_has_room(const uct_xrcinline_verbs_tx_t *tx,
                                const uct_xrcinline_verbs_qp_t *qp)
{
    return (qp->room > 0) && (tx->room > 0);
}

/* Needs free_bufs > 0. Adds to the flags of the request that will use it. */
static UCS_F_ALWAYS_INLINE uct_xrcinline_verbs_op_t *
uct_xrcinline_verbs_tx_get_bounce(uct_xrcinline_verbs_tx_t *tx,
                                  unsigned                 *flags_p)
{
    uct_xrcinline_verbs_op_t *op = ucs_mpool_get_inline(&tx->bufs.super);

    if (--tx->free_bufs < tx->half_bufs) {
        *flags_p |= IBV_SEND_SIGNALED;
    }

    op->kind   = UCT_XRCINLINE_VERBS_OP_BOUNCE;
    op->owner  = NULL;
    op->comp   = NULL;
    op->unpack = NULL;
    return op;
}

/* Returns NULL if memory has run out. */
static UCS_F_ALWAYS_INLINE uct_xrcinline_verbs_op_t *
uct_xrcinline_verbs_tx_get_plain(uct_xrcinline_verbs_tx_t *tx,
                                 const void *owner, uct_completion_t *comp)
{
    uct_xrcinline_verbs_op_t *op = ucs_mpool_get_inline(&tx->plain_ops);

    if (ucs_likely(op != NULL)) {
        op->kind   = UCT_XRCINLINE_VERBS_OP_PLAIN;
        op->owner  = owner;
        op->comp   = comp;
        op->unpack = NULL;
    }
    return op;
}

static UCS_F_ALWAYS_INLINE void
uct_xrcinline_verbs_tx_put_op(uct_xrcinline_verbs_tx_t *tx,
                              uct_xrcinline_verbs_op_t *op)
{
    tx->free_bufs += (op->kind == UCT_XRCINLINE_VERBS_OP_BOUNCE);
    if (op->kind != UCT_XRCINLINE_VERBS_OP_EMBEDDED) {
        ucs_mpool_put_inline(op);
    }
}

/* Hold an op until the next request that is posted completes. */
static UCS_F_ALWAYS_INLINE void
uct_xrcinline_verbs_qp_hold(uct_xrcinline_verbs_qp_t *qp,
                            uct_xrcinline_verbs_op_t *op)
{
    op->seq = qp->posted + 1;
    ucs_queue_push(&qp->ops, &op->queue);
}

/* Run an op after a request that is not finished, and will be signalled. */
static inline void uct_xrcinline_verbs_qp_await(uct_xrcinline_verbs_qp_t *qp,
                                                uct_xrcinline_verbs_op_t *op,
                                                uint64_t                  seq)
{
    op->seq = seq;
    ucs_queue_push(&qp->waiters, &op->queue);
}

/*
 * Returns the request's number. If it cannot be posted, the QP fails with it.
 *
 * The request that fills a QP is signalled, so a QP whose last request is not
 * has room for one more. That one may overdraw tx->room: the CQ allows for it.
 */
static UCS_F_ALWAYS_INLINE uint64_t uct_xrcinline_verbs_qp_post(
        uct_xrcinline_verbs_tx_t *tx, uct_xrcinline_verbs_qp_t *qp,
        struct ibv_send_wr *wr, unsigned flags)
{
    uint64_t            seq = ++qp->posted;
    struct ibv_send_wr *bad;
    int                 ret;

    --qp->room;
    --tx->room;
    if ((flags & IBV_SEND_SIGNALED) || (seq == qp->signal_at) ||
        (qp->room == 0) || (tx->room < tx->half_room)) {
        flags |= IBV_SEND_SIGNALED;
        ++qp->num_due;
        ++tx->num_due;
        qp->signaled  = seq;
        qp->signal_at = seq + tx->signal_interval;
    }

    wr->wr_id      = qp->wr_id | (uint32_t)seq;
    wr->next       = NULL;
    wr->send_flags = flags | qp->next_flags;
    qp->next_flags = 0;

    ret = ibv_post_send(qp->ibv, wr, &bad);
    if (ucs_unlikely(ret != 0)) {
        uct_xrcinline_verbs_qp_post_failed(qp, ret);
    }
    return seq;
}

#endif

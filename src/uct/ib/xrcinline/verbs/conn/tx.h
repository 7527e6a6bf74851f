/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * An interface's send QPs, with the completion queue and the bounce buffers
 * that they share.
 *
 * A QP numbers its requests from 1, and holds an op for each. Few are
 * signalled, and a completion stands for all before it. Whatever runs short
 * gets every request signalled once half of it is gone, so unsignalled ones can
 * never hold all of it. A node then gets more only while it has fewer
 * completions due than there is left. So one that is down leaves enough for the
 * others.
 */

#ifndef UCT_XRCINLINE_VERBS_CONN_TX_H_
#define UCT_XRCINLINE_VERBS_CONN_TX_H_

#include "op.h"

#include <ucs/debug/memtrack_int.h>
#include <uct/base/uct_iface.h>
#include <uct/ib/xrcinline/base/table.h>

#define UCT_XRCINLINE_VERBS_NO_MEMORY "we have no memory left"
#define UCT_XRCINLINE_VERBS_HAS_CLOSED \
    "it has closed its interface, or ended: stop sending before it does"

typedef struct uct_xrcinline_verbs_qp uct_xrcinline_verbs_qp_t;

/* What the QPs to one node have in common */
typedef struct {
    int      num_due;
    unsigned num_qps;
    uint32_t name;
} uct_xrcinline_verbs_node_t;

typedef struct {
    int      room; /* for requests, as far as the CQ goes */
    int      half_room;
    int      free_bufs;
    int      half_bufs;
    unsigned signal_interval;
    int      num_due; /* completions that were asked for, and have not come */
    unsigned depth;   /* of each QP */
    struct ibv_cq *cq;
    ucs_list_link_t
            changed; /* QPs that have had a completion, or have failed */
    uct_xrcinline_verbs_pool_t    bufs;
    ucs_mpool_t                   plain_ops;
    int                           has_plain_ops;
    uct_xrcinline_table_t         qps; /* by serial number */
    uct_xrcinline_table_t         nodes;
    uint32_t                      last_serial;
    uct_xrcinline_verbs_device_t *device; /* NULL until it is initialized */
} uct_xrcinline_verbs_tx_t;

/* What is known of a failed QP's requests after the last that was acknowledged
 */
typedef enum {
    UCT_XRCINLINE_VERBS_QP_GOT_NAK, /* the first got a NAK, and no put or atomic
                                       of another peer has run */
    UCT_XRCINLINE_VERBS_QP_FAULTED, /* the first failed here, and the others may
                                       have run */
    UCT_XRCINLINE_VERBS_QP_TIMED_OUT, /* any may have run */
    UCT_XRCINLINE_VERBS_QP_STOPPED,   /* by us; any may have run */
    UCT_XRCINLINE_VERBS_QP_UNUSABLE   /* and a new QP would be no better */
} uct_xrcinline_verbs_qp_outcome_t;

struct uct_xrcinline_verbs_qp {
    struct ibv_qp *ibv; /* NULL until it is connected, and after a failure */
    int            room;
    unsigned       next_flags;
    uint64_t       wr_id; /* the serial number, in the upper half */
    uint64_t       posted;
    uint64_t       signal_at;
    uint64_t       signaled;  /* the last request that will give a completion */
    uint64_t       acked;     /* the last that the adapter has done */
    uint64_t       finished;  /* the last whose op has run */
    uint64_t       last_read; /* since the last fence of ours */
    const void    *reader;    /* the peer of all those under way, or NULL */
    uct_xrcinline_verbs_node_t *node;

    /* Relaxed PCIe ordering can hold a write back after its acknowledgement,
     * and let a later one pass it. Only a read pushes it into memory. */
    uint64_t last_write;
    uint64_t read_back;    /* the last read of all */
    uint64_t fenced_write; /* which later ones must not pass, or 0 */

    ucs_queue_head_t                 ops; /* in the order of their requests */
    ucs_queue_head_t                 flushes;
    uct_xrcinline_verbs_tx_t        *tx;
    int                              num_due;
    int                              is_stopping; /* it has no room any more */
    ucs_status_t                     failure;
    uct_xrcinline_verbs_qp_outcome_t outcome;
    const char                      *why;
    int                              has_changed;
    ucs_list_link_t                  list;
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

/* The second half of that, once the inline grant is known */
ucs_status_t uct_xrcinline_verbs_tx_init_ops(uct_xrcinline_verbs_tx_t *tx,
                                             size_t max_inline);

void uct_xrcinline_verbs_tx_cleanup(uct_xrcinline_verbs_tx_t *tx);

size_t uct_xrcinline_verbs_tx_cq_bytes(const uct_xrcinline_verbs_tx_t *tx);

/* Take completions, and run nothing. */
unsigned uct_xrcinline_verbs_tx_reap(uct_xrcinline_verbs_tx_t *tx);

/* Returns NULL when there are no more. */
uct_xrcinline_verbs_qp_t *
uct_xrcinline_verbs_tx_next_changed(uct_xrcinline_verbs_tx_t *tx);

/* uct_xrcinline_verbs_qp_fence() on every QP */
void uct_xrcinline_verbs_tx_fence(uct_xrcinline_verbs_tx_t *tx);

/* Call an op's callbacks, and free it. */
void uct_xrcinline_verbs_tx_complete(uct_xrcinline_verbs_tx_t *tx,
                                     uct_xrcinline_verbs_op_t *op,
                                     ucs_status_t              status);

ucs_status_t uct_xrcinline_verbs_qp_init(uct_xrcinline_verbs_qp_t *qp,
                                         uct_xrcinline_verbs_tx_t *tx,
                                         uint32_t                  node_name);

void uct_xrcinline_verbs_qp_cleanup(uct_xrcinline_verbs_qp_t *qp);

/* Take over a QP that has been connected. */
void uct_xrcinline_verbs_qp_start(uct_xrcinline_verbs_qp_t *qp,
                                  struct ibv_qp            *ibv);

/* Have it flush its requests, once it is stopping. The first of those
 * completions fails it, and shows which were done. */
void uct_xrcinline_verbs_qp_stop(uct_xrcinline_verbs_qp_t *qp);

/* Fail it as such a completion would. */
void uct_xrcinline_verbs_qp_abort_stopped(uct_xrcinline_verbs_qp_t *qp);

/* Destroy its ibv_qp at once, so that the adapter uses no buffer any more. */
void uct_xrcinline_verbs_qp_abort(uct_xrcinline_verbs_qp_t        *qp,
                                  uct_xrcinline_verbs_qp_outcome_t outcome,
                                  ucs_status_t status, const char *why);

/* Run the ops of the requests that are done, and free their room. */
void uct_xrcinline_verbs_qp_finish(uct_xrcinline_verbs_qp_t *qp);

/* Move the other ops of a failed QP to an empty queue, the last one first. */
void uct_xrcinline_verbs_qp_take_ops(uct_xrcinline_verbs_qp_t *qp,
                                     ucs_queue_head_t         *reversed);

void uct_xrcinline_verbs_qp_post_failed(uct_xrcinline_verbs_qp_t *qp,
                                        int                       error);

static UCS_F_ALWAYS_INLINE int
uct_xrcinline_verbs_tx_is_idle(const uct_xrcinline_verbs_tx_t *tx)
{
    return tx->room == 2 * tx->half_room;
}

static UCS_F_ALWAYS_INLINE int
uct_xrcinline_verbs_qp_has_room(const uct_xrcinline_verbs_tx_t *tx,
                                const uct_xrcinline_verbs_qp_t *qp)
{
    return (qp->room > 0) && (qp->node->num_due < tx->room);
}

static UCS_F_ALWAYS_INLINE int
uct_xrcinline_verbs_qp_has_bounce(const uct_xrcinline_verbs_tx_t *tx,
                                  const uct_xrcinline_verbs_qp_t *qp)
{
    return (tx->free_bufs > tx->half_bufs) ||
           (qp->node->num_due < tx->free_bufs);
}

/* Keep later requests behind the earlier ones. */
static inline void uct_xrcinline_verbs_qp_fence(uct_xrcinline_verbs_qp_t *qp)
{
    qp->next_flags   = IBV_SEND_FENCE;
    qp->fenced_write = qp->last_write;
}

/* Or else a read has to come first. */
static UCS_F_ALWAYS_INLINE int
uct_xrcinline_verbs_qp_may_write(const uct_xrcinline_verbs_qp_t *qp)
{
    return qp->fenced_write <= qp->read_back;
}

static UCS_F_ALWAYS_INLINE void
uct_xrcinline_verbs_op_init(uct_xrcinline_verbs_op_t     *op,
                            uct_xrcinline_verbs_op_home_t home,
                            uct_xrcinline_verbs_op_kind_t kind,
                            const void                   *owner)
{
    op->owner       = owner;
    op->comp        = NULL;
    op->unpack      = NULL;
    op->home        = home;
    op->kind        = kind;
    op->num_sges    = 0;
    op->is_canceled = 0;
    op->length      = 0;
}

/* These two return an op that needs uct_xrcinline_verbs_op_init(). This needs
 * uct_xrcinline_verbs_qp_has_bounce(). */
static UCS_F_ALWAYS_INLINE uct_xrcinline_verbs_op_t *
uct_xrcinline_verbs_tx_get_bounce(uct_xrcinline_verbs_tx_t *tx)
{
    ucs_assert(tx->free_bufs > 0);
    --tx->free_bufs;
    return ucs_mpool_get_inline(&tx->bufs.super);
}

/* Returns NULL if memory has run out. */
static UCS_F_ALWAYS_INLINE uct_xrcinline_verbs_op_t *
uct_xrcinline_verbs_tx_get_plain(uct_xrcinline_verbs_tx_t *tx)
{
    return ucs_mpool_get_inline(&tx->plain_ops);
}

/* The same, and the QP then fails. */
static UCS_F_ALWAYS_INLINE uct_xrcinline_verbs_op_t *
uct_xrcinline_verbs_qp_get_plain(uct_xrcinline_verbs_tx_t *tx,
                                 uct_xrcinline_verbs_qp_t *qp)
{
    uct_xrcinline_verbs_op_t *op = uct_xrcinline_verbs_tx_get_plain(tx);

    if (ucs_unlikely(op == NULL)) {
        uct_xrcinline_verbs_qp_abort(qp, UCT_XRCINLINE_VERBS_QP_UNUSABLE,
                                     UCS_ERR_NO_MEMORY,
                                     UCT_XRCINLINE_VERBS_NO_MEMORY);
    }
    return op;
}

static UCS_F_ALWAYS_INLINE void
uct_xrcinline_verbs_tx_put_op(uct_xrcinline_verbs_tx_t *tx,
                              uct_xrcinline_verbs_op_t *op)
{
    if (ucs_unlikely(op->home == UCT_XRCINLINE_VERBS_OP_SAVED)) {
        ucs_free(op);
    } else {
        tx->free_bufs += (op->home == UCT_XRCINLINE_VERBS_OP_BOUNCE);
        ucs_mpool_put_inline(op);
    }
}

/* Complete a flush after a request that is not finished, and that a completion
 * will cover. */
static inline void uct_xrcinline_verbs_qp_await(uct_xrcinline_verbs_qp_t *qp,
                                                uct_xrcinline_verbs_op_t *flush,
                                                uint64_t                  seq)
{
    flush->seq = seq;
    ucs_queue_push(&qp->flushes, &flush->queue);
}

/*
 * An adapter may run a write, and only then refuse the rest of an earlier read.
 * A replay would run the write again, unless that has failed its own peer. So a
 * write waits for the reads from other peers.
 */
static UCS_F_ALWAYS_INLINE unsigned
uct_xrcinline_verbs_qp_order(uct_xrcinline_verbs_qp_t       *qp,
                             const uct_xrcinline_verbs_op_t *op)
{
    int has_foreign_read =
            (qp->last_read > qp->acked) && (qp->reader != op->peer);

    if (uct_xrcinline_verbs_op_is_read(op)) {
        qp->reader    = has_foreign_read ? NULL : op->peer;
        qp->last_read = qp->read_back = op->seq;
    } else if (uct_xrcinline_verbs_op_writes_memory(op)) {
        ucs_assert(uct_xrcinline_verbs_qp_may_write(qp));
        qp->last_write = op->seq;
        if (has_foreign_read || (qp->fenced_write != 0)) {
            qp->last_read = qp->fenced_write = 0;
            return IBV_SEND_FENCE;
        }
    }
    return 0;
}

/*
 * Post an op, and return its request's number. If that fails, so does the QP.
 *
 * The request that fills a QP is signalled, so a QP whose last request is not
 * has room for one more. That one may overdraw tx->room: the CQ allows for it.
 */
static UCS_F_ALWAYS_INLINE uint64_t uct_xrcinline_verbs_qp_post(
        uct_xrcinline_verbs_tx_t *tx, uct_xrcinline_verbs_qp_t *qp,
        uct_xrcinline_verbs_op_t *op, uint32_t srq_num, uint32_t link_imm,
        unsigned flags)
{
    int is_short_of_bufs = (op->home == UCT_XRCINLINE_VERBS_OP_BOUNCE) &&
                           (tx->free_bufs < tx->half_bufs);
    struct ibv_sge     sges[UCT_XRCINLINE_VERBS_MAX_SGE];
    struct ibv_send_wr wr, *bad;
    uint64_t           seq;
    int                ret;

    flags |= uct_xrcinline_verbs_op_describe(op, link_imm, &wr, sges);
    op->seq = seq = ++qp->posted;
    flags |= uct_xrcinline_verbs_qp_order(qp, op);
    ucs_queue_push(&qp->ops, &op->queue);

    ucs_assert(qp->ibv != NULL);
    --qp->room;
    --tx->room;
    if ((flags & IBV_SEND_SIGNALED) || is_short_of_bufs ||
        (seq == qp->signal_at) || (qp->room == 0) ||
        (tx->room < tx->half_room)) {
        flags |= IBV_SEND_SIGNALED;
        ++qp->num_due;
        ++qp->node->num_due;
        ++tx->num_due;
        qp->signaled  = seq;
        qp->signal_at = seq + tx->signal_interval;
    }

    wr.wr_id                   = qp->wr_id | (uint32_t)seq;
    wr.next                    = NULL;
    wr.send_flags              = flags | qp->next_flags;
    wr.qp_type.xrc.remote_srqn = srq_num;
    qp->next_flags             = 0;

    ucs_trace_data("xrcinline: QP %u posts request %lu: opcode %d, flags 0x%x",
                   qp->ibv->qp_num, seq, wr.opcode, wr.send_flags);
    ret = ibv_post_send(qp->ibv, &wr, &bad);
    if (ucs_unlikely(ret != 0)) {
        uct_xrcinline_verbs_qp_post_failed(qp, ret);
    }
    return seq;
}

#endif

/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * An operation, from its posting until it completes. It holds all that is
 * needed to post it again on another QP, with a copy of data that went inline.
 */

#ifndef UCT_XRCINLINE_VERBS_CONN_OP_H_
#define UCT_XRCINLINE_VERBS_CONN_OP_H_

#include <uct/ib/xrcinline/verbs/md/pool.h>

#include <ucs/datastruct/queue.h>
#include <uct/api/uct.h>

#include <netinet/in.h>

typedef enum {
    UCT_XRCINLINE_VERBS_OP_MESSAGE,
    UCT_XRCINLINE_VERBS_OP_PUT,
    UCT_XRCINLINE_VERBS_OP_GET,
    UCT_XRCINLINE_VERBS_OP_ADD,
    UCT_XRCINLINE_VERBS_OP_COMPARE_SWAP,

    /* Of the transport itself, and never repeated */
    UCT_XRCINLINE_VERBS_OP_CONTROL_WRITE,
    UCT_XRCINLINE_VERBS_OP_CONTROL_READ,

    /* It has no request, and completes after the one before it. */
    UCT_XRCINLINE_VERBS_OP_FLUSH
} uct_xrcinline_verbs_op_kind_t;

/* Where an op is, and so what its bytes are */
typedef enum {
    UCT_XRCINLINE_VERBS_OP_PLAIN,  /* they go inline */
    UCT_XRCINLINE_VERBS_OP_BOUNCE, /* they are registered */
    UCT_XRCINLINE_VERBS_OP_SAVED   /* from malloc(), while it waits for a new QP
                                    */
} uct_xrcinline_verbs_op_home_t;

/* Its data is its own bytes, which follow it, and then the gather list's. */
typedef struct {
    uct_xrcinline_verbs_buffer_t super;
    ucs_queue_elem_t             queue;
    uint64_t                     seq;    /* of its request on the QP */
    void                        *peer;   /* or NULL */
    const void                  *owner;  /* the endpoint, or NULL */
    uct_completion_t            *comp;   /* or NULL */
    uct_unpack_callback_t        unpack; /* or NULL */
    uint8_t                      home;
    uint8_t                      kind;
    uint8_t                      num_sges;
    uint8_t  is_canceled; /* so it must not be posted again */
    uint32_t length;      /* of its own bytes */

    /* Only as its kind needs them */
    uint32_t id; /* a message's */
    uint32_t rkey;
    uint64_t address;
    void    *arg; /* for unpack */
    union {
        struct ibv_sge sges[UCT_XRCINLINE_VERBS_MAX_SGE - 1];
        struct {
            uint64_t operand;
            uint64_t swap;
        };
    };
} uct_xrcinline_verbs_op_t;

static inline int
uct_xrcinline_verbs_op_is_control(const uct_xrcinline_verbs_op_t *op)
{
    return (op->kind == UCT_XRCINLINE_VERBS_OP_CONTROL_WRITE) ||
           (op->kind == UCT_XRCINLINE_VERBS_OP_CONTROL_READ);
}

static inline int
uct_xrcinline_verbs_op_is_read(const uct_xrcinline_verbs_op_t *op)
{
    return (op->kind == UCT_XRCINLINE_VERBS_OP_GET) ||
           (op->kind == UCT_XRCINLINE_VERBS_OP_CONTROL_READ);
}

static inline int
uct_xrcinline_verbs_op_is_atomic(const uct_xrcinline_verbs_op_t *op)
{
    return (op->kind == UCT_XRCINLINE_VERBS_OP_ADD) ||
           (op->kind == UCT_XRCINLINE_VERBS_OP_COMPARE_SWAP);
}

/* Whether running it twice could be seen. A receiver drops a repeated message.
 */
static inline int
uct_xrcinline_verbs_op_writes_memory(const uct_xrcinline_verbs_op_t *op)
{
    return (op->kind == UCT_XRCINLINE_VERBS_OP_PUT) ||
           uct_xrcinline_verbs_op_is_atomic(op);
}

/*
 * Describe it as a work request, and return the flags that it needs. A request
 * is large, so only the fields that are read get set. A gather entry of no
 * bytes would mean 2 GiB to some adapters.
 */
static UCS_F_ALWAYS_INLINE unsigned
uct_xrcinline_verbs_op_describe(const uct_xrcinline_verbs_op_t *op,
                                uint32_t link_imm, struct ibv_send_wr *wr,
                                struct ibv_sge *sges)
{
    unsigned i;

    sges[0] =
            (struct ibv_sge){ (uintptr_t)(op + 1), op->length, op->super.lkey };
    wr->sg_list = sges;
    wr->num_sge = (op->length > 0);
    for (i = 0; i < op->num_sges; ++i) {
        sges[wr->num_sge++] = op->sges[i];
    }

    if (op->kind == UCT_XRCINLINE_VERBS_OP_MESSAGE) {
        wr->opcode   = IBV_WR_SEND_WITH_IMM;
        wr->imm_data = htonl(link_imm | op->id);
    } else if (uct_xrcinline_verbs_op_is_atomic(op)) {
        wr->opcode                = (op->kind == UCT_XRCINLINE_VERBS_OP_ADD) ?
                                            IBV_WR_ATOMIC_FETCH_AND_ADD :
                                            IBV_WR_ATOMIC_CMP_AND_SWP;
        wr->wr.atomic.remote_addr = op->address;
        wr->wr.atomic.rkey        = op->rkey;
        wr->wr.atomic.compare_add = op->operand;
        wr->wr.atomic.swap        = op->swap;
    } else {
        wr->opcode              = ((op->kind == UCT_XRCINLINE_VERBS_OP_PUT) ||
                      (op->kind == UCT_XRCINLINE_VERBS_OP_CONTROL_WRITE)) ?
                                          IBV_WR_RDMA_WRITE :
                                          IBV_WR_RDMA_READ;
        wr->wr.rdma.remote_addr = op->address;
        wr->wr.rdma.rkey        = op->rkey;
    }

    return ((op->home == UCT_XRCINLINE_VERBS_OP_PLAIN) && (op->length > 0)) ?
                   IBV_SEND_INLINE :
                   0;
}

static inline uct_xrcinline_verbs_op_t *
uct_xrcinline_verbs_ops_head(ucs_queue_head_t *ops)
{
    return ucs_queue_is_empty(ops) ?
                   NULL :
                   ucs_queue_head_elem_non_empty(ops, uct_xrcinline_verbs_op_t,
                                                 queue);
}

static inline uct_xrcinline_verbs_op_t *
uct_xrcinline_verbs_ops_pull(ucs_queue_head_t *ops)
{
    return ucs_queue_is_empty(ops) ?
                   NULL :
                   ucs_queue_pull_elem_non_empty(ops, uct_xrcinline_verbs_op_t,
                                                 queue);
}

/* The op after this one, or NULL */
static inline uct_xrcinline_verbs_op_t *
uct_xrcinline_verbs_ops_next(const ucs_queue_head_t         *ops,
                             const uct_xrcinline_verbs_op_t *op)
{
    return (ops->ptail == &op->queue.next) ?
                   NULL :
                   ucs_container_of(op->queue.next, uct_xrcinline_verbs_op_t,
                                    queue);
}

#define uct_xrcinline_verbs_ops_for_each(_op, _ops) \
    for ((_op) = uct_xrcinline_verbs_ops_head(_ops); (_op) != NULL; \
         (_op) = uct_xrcinline_verbs_ops_next(_ops, _op))

#endif

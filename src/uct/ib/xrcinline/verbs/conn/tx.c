/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "tx.h"

#include <ucs/arch/cpu.h>

/* Requests under way on all QPs together, unless one QP may have more */
#define UCT_XRCINLINE_VERBS_TX_ROOM 4096

#define UCT_XRCINLINE_VERBS_TX_MAX_SIGNAL_INTERVAL 64
#define UCT_XRCINLINE_VERBS_TX_POLL_BATCH          16
#define UCT_XRCINLINE_VERBS_TX_OPS_PER_CHUNK       256
#define UCT_XRCINLINE_VERBS_TX_CQE_SIZE            64

size_t uct_xrcinline_verbs_tx_cq_bytes(const uct_xrcinline_verbs_tx_t *tx)
{
    return (size_t)tx->half_room * 4 * UCT_XRCINLINE_VERBS_TX_CQE_SIZE;
}

static ucs_status_t
uct_xrcinline_verbs_tx_init_bufs(uct_xrcinline_verbs_tx_t              *tx,
                                 const uct_xrcinline_verbs_tx_params_t *params,
                                 size_t cq_bytes)
{
    uct_xrcinline_verbs_pool_params_t bufs = {
        .name         = "xrcinline send buffers",
        .size         = sizeof(uct_xrcinline_verbs_op_t) + params->buf_size,
        .align_offset = sizeof(uct_xrcinline_verbs_op_t),
        .align        = UCS_SYS_CACHE_LINE_SIZE,
        .per_chunk    = params->num_bufs,
        .max          = params->num_bufs,
        .access       = IBV_ACCESS_LOCAL_WRITE,
        .also_needed  = params->also_needed + cq_bytes
    };

    return uct_xrcinline_verbs_pool_init(&tx->bufs, tx->device, &bufs);
}

ucs_status_t
uct_xrcinline_verbs_tx_init(uct_xrcinline_verbs_tx_t              *tx,
                            uct_xrcinline_verbs_device_t          *device,
                            const uct_xrcinline_verbs_tx_params_t *params)
{
    ucs_status_t status;
    size_t       cq_bytes;

    tx->device    = device;
    tx->half_room = ucs_min(
            (int)ucs_max(params->depth, UCT_XRCINLINE_VERBS_TX_ROOM / 2),
            device->attr.max_cqe / 4);
    tx->room            = 2 * tx->half_room;
    tx->free_bufs       = (int)params->num_bufs;
    tx->half_bufs       = (tx->free_bufs + 1) / 2;
    tx->depth           = params->depth;
    tx->signal_interval = ucs_min(params->depth / 4,
                                  UCT_XRCINLINE_VERBS_TX_MAX_SIGNAL_INTERVAL);
    ucs_list_head_init(&tx->changed);

    cq_bytes = uct_xrcinline_verbs_tx_cq_bytes(tx);
    status   = uct_xrcinline_verbs_tx_init_bufs(tx, params, cq_bytes);
    if (status != UCS_OK) {
        return status;
    }

    /* A QP that fails gives a completion for every request. */
    tx->cq = ibv_create_cq(device->context, 2 * tx->room, NULL, params->channel,
                           0);
    return (tx->cq != NULL) ?
                   UCS_OK :
                   uct_xrcinline_verbs_device_pin_failed(
                           device, UCS_LOG_LEVEL_ERROR, "ibv_create_cq", errno,
                           cq_bytes + params->also_needed);
}

ucs_status_t
uct_xrcinline_verbs_tx_init_ops(uct_xrcinline_verbs_tx_t *tx, size_t max_inline)
{
    static ucs_mpool_ops_t plain  = { .chunk_alloc   = ucs_mpool_chunk_malloc,
                                      .chunk_release = ucs_mpool_chunk_free };
    ucs_status_t           status = uct_xrcinline_compat_mpool_init(
                      &tx->plain_ops, sizeof(uct_xrcinline_verbs_op_t) + max_inline, 0,
                      sizeof(uint64_t), UCT_XRCINLINE_VERBS_TX_OPS_PER_CHUNK, UINT_MAX,
                      &plain, "xrcinline ops");

    tx->has_plain_ops = (status == UCS_OK);
    return status;
}

void uct_xrcinline_verbs_tx_cleanup(uct_xrcinline_verbs_tx_t *tx)
{
    if (tx->cq != NULL) {
        UCT_XRCINLINE_VERBS_RELEASE(tx->device, ibv_destroy_cq, tx->cq);
    }
    if (tx->has_plain_ops) {
        ucs_mpool_cleanup(&tx->plain_ops, 1);
    }
    uct_xrcinline_verbs_pool_cleanup(&tx->bufs);
    uct_xrcinline_table_cleanup(&tx->qps);
    uct_xrcinline_table_cleanup(&tx->nodes);
}

static void uct_xrcinline_verbs_qp_mark_changed(uct_xrcinline_verbs_qp_t *qp)
{
    if (!qp->has_changed) {
        qp->has_changed = 1;
        ucs_list_add_tail(&qp->tx->changed, &qp->list);
    }
}

uct_xrcinline_verbs_qp_t *
uct_xrcinline_verbs_tx_next_changed(uct_xrcinline_verbs_tx_t *tx)
{
    uct_xrcinline_verbs_qp_t *qp;

    if (ucs_list_is_empty(&tx->changed)) {
        return NULL;
    }

    qp = ucs_list_extract_head(&tx->changed, uct_xrcinline_verbs_qp_t, list);
    qp->has_changed = 0;
    return qp;
}

void uct_xrcinline_verbs_qp_abort_stopped(uct_xrcinline_verbs_qp_t *qp)
{
    uct_xrcinline_verbs_qp_abort(qp, UCT_XRCINLINE_VERBS_QP_STOPPED,
                                 UCS_ERR_CONNECTION_RESET,
                                 UCT_XRCINLINE_VERBS_HAS_CLOSED);
}

static void uct_xrcinline_verbs_qp_on_error(uct_xrcinline_verbs_qp_t *qp,
                                            enum ibv_wc_status        error)
{
    ucs_debug("xrcinline: %s: a send QP failed: %s", qp->tx->device->name,
              ibv_wc_status_str(error));

    if ((error == IBV_WC_WR_FLUSH_ERR) && qp->is_stopping) {
        uct_xrcinline_verbs_qp_abort_stopped(qp);
        return;
    }

    switch (error) {
    case IBV_WC_RETRY_EXC_ERR:
    case IBV_WC_RNR_RETRY_EXC_ERR:
        uct_xrcinline_verbs_qp_abort(
                qp, UCT_XRCINLINE_VERBS_QP_TIMED_OUT, UCS_ERR_ENDPOINT_TIMEOUT,
                "its QP does not answer: check the network and whether it has "
                "ended, or raise UCX_XRCINLINE_TIMEOUT");
        break;
    case IBV_WC_REM_ACCESS_ERR:
        uct_xrcinline_verbs_qp_abort(
                qp, UCT_XRCINLINE_VERBS_QP_GOT_NAK, UCS_ERR_CONNECTION_RESET,
                "it denied a remote access: check the address, the length and "
                "the remote key, and whether it has ended");
        break;
    case IBV_WC_REM_INV_REQ_ERR:
    case IBV_WC_REM_INV_RD_REQ_ERR:
    case IBV_WC_REM_OP_ERR:
    case IBV_WC_REM_ABORT_ERR:
        uct_xrcinline_verbs_qp_abort(qp, UCT_XRCINLINE_VERBS_QP_GOT_NAK,
                                     UCS_ERR_CONNECTION_RESET,
                                     UCT_XRCINLINE_VERBS_HAS_CLOSED);
        break;
    case IBV_WC_LOC_PROT_ERR:
    case IBV_WC_LOC_QP_OP_ERR:
        uct_xrcinline_verbs_qp_abort(
                qp, UCT_XRCINLINE_VERBS_QP_FAULTED, UCS_ERR_IO_ERROR,
                "a local buffer could not be accessed: keep zero-copy memory "
                "registered and mapped until its operation completes");
        break;
    default:
        uct_xrcinline_verbs_qp_abort(
                qp, UCT_XRCINLINE_VERBS_QP_UNUSABLE, UCS_ERR_IO_ERROR,
                "our QP to it failed: look for the driver's reason in 'dmesg'");
        break;
    }
}

static void uct_xrcinline_verbs_tx_note(uct_xrcinline_verbs_tx_t *tx,
                                        const struct ibv_wc      *wc)
{
    uct_xrcinline_verbs_qp_t *qp =
            uct_xrcinline_table_get(&tx->qps, wc->wr_id >> 32);

    /* Some devices leave the completions of a QP that was destroyed. */
    if ((qp == NULL) || (qp->failure != UCS_OK)) {
        return;
    }

    qp->acked += (uint32_t)(wc->wr_id - qp->acked);
    if (ucs_unlikely(wc->status != IBV_WC_SUCCESS)) {
        /* A request that fails has a completion even if it is not signalled,
         * so those before it were done. */
        --qp->acked;
        uct_xrcinline_verbs_qp_on_error(qp, wc->status);
        return;
    }

    ucs_assert((qp->num_due > 0) && (qp->acked <= qp->posted));
    --qp->num_due;
    --qp->node->num_due;
    --tx->num_due;
    uct_xrcinline_verbs_qp_mark_changed(qp);
}

unsigned uct_xrcinline_verbs_tx_reap(uct_xrcinline_verbs_tx_t *tx)
{
    struct ibv_wc             wcs[UCT_XRCINLINE_VERBS_TX_POLL_BATCH];
    unsigned                  total = 0;
    int                       count, i;
    uct_xrcinline_verbs_qp_t *qp;

    do {
        count = ibv_poll_cq(tx->cq, UCT_XRCINLINE_VERBS_TX_POLL_BATCH, wcs);
        for (i = 0; i < count; ++i, ++total) {
            uct_xrcinline_verbs_tx_note(tx, &wcs[i]);
        }
    } while (count == UCT_XRCINLINE_VERBS_TX_POLL_BATCH);

    if (ucs_unlikely(count < 0)) {
        uct_xrcinline_table_for_each(qp, &tx->qps) {
            uct_xrcinline_verbs_qp_on_error(qp, IBV_WC_FATAL_ERR);
        }
    }
    return total;
}

void uct_xrcinline_verbs_tx_fence(uct_xrcinline_verbs_tx_t *tx)
{
    uct_xrcinline_verbs_qp_t *qp;

    uct_xrcinline_table_for_each(qp, &tx->qps) {
        uct_xrcinline_verbs_qp_fence(qp);
    }
}

void uct_xrcinline_verbs_tx_complete(uct_xrcinline_verbs_tx_t *tx,
                                     uct_xrcinline_verbs_op_t *op,
                                     ucs_status_t              status)
{
    uct_completion_t *comp;

    if ((op->unpack != NULL) && (status == UCS_OK)) {
        op->unpack(op->arg, op + 1, op->length);
    }

    comp = op->comp;
    uct_xrcinline_verbs_tx_put_op(tx, op);
    if (comp != NULL) {
        uct_invoke_completion(comp, status);
    }
}

/* Returns NULL for lack of memory. */
static uct_xrcinline_verbs_node_t *
uct_xrcinline_verbs_tx_get_node(uct_xrcinline_verbs_tx_t *tx, uint32_t name)
{
    uct_xrcinline_verbs_node_t *node =
            uct_xrcinline_table_get(&tx->nodes, name);

    if (node == NULL) {
        node = uct_xrcinline_table_new(&tx->nodes, name, sizeof(*node),
                                       "xrcinline node");
    }
    if (node != NULL) {
        node->name = name;
        ++node->num_qps;
    }
    return node;
}

static void uct_xrcinline_verbs_tx_put_node(uct_xrcinline_verbs_tx_t   *tx,
                                            uct_xrcinline_verbs_node_t *node)
{
    if (--node->num_qps == 0) {
        ucs_assert(node->num_due == 0);
        uct_xrcinline_table_remove(&tx->nodes, node->name, node);
        ucs_free(node);
    }
}

ucs_status_t uct_xrcinline_verbs_qp_init(uct_xrcinline_verbs_qp_t *qp,
                                         uct_xrcinline_verbs_tx_t *tx,
                                         uint32_t                  node_name)
{
    uct_xrcinline_verbs_node_t *node =
            uct_xrcinline_verbs_tx_get_node(tx, node_name);

    if (node == NULL) {
        return uct_xrcinline_verbs_device_failed(tx->device, "calloc", ENOMEM);
    }

    while (uct_xrcinline_table_get(&tx->qps, ++tx->last_serial) != NULL) {
    }
    if (!uct_xrcinline_table_put(&tx->qps, tx->last_serial, qp)) {
        uct_xrcinline_verbs_tx_put_node(tx, node);
        return uct_xrcinline_verbs_device_failed(tx->device, "realloc", ENOMEM);
    }

    *qp = (uct_xrcinline_verbs_qp_t){ .wr_id = (uint64_t)tx->last_serial << 32,
                                      .signal_at = tx->signal_interval,
                                      .node      = node,
                                      .tx        = tx };
    ucs_queue_head_init(&qp->ops);
    ucs_queue_head_init(&qp->flushes);
    return UCS_OK;
}

void uct_xrcinline_verbs_qp_cleanup(uct_xrcinline_verbs_qp_t *qp)
{
    ucs_queue_head_t          ops;
    uct_xrcinline_verbs_op_t *op;

    uct_xrcinline_verbs_qp_abort(qp, UCT_XRCINLINE_VERBS_QP_STOPPED,
                                 UCS_ERR_CANCELED, NULL);
    uct_xrcinline_verbs_qp_take_ops(qp, &ops);
    while ((op = uct_xrcinline_verbs_ops_pull(&ops)) != NULL) {
        uct_xrcinline_verbs_tx_complete(qp->tx, op, qp->failure);
    }

    if (qp->has_changed) {
        ucs_list_del(&qp->list);
    }
    uct_xrcinline_verbs_tx_put_node(qp->tx, qp->node);
    uct_xrcinline_table_remove(&qp->tx->qps, qp->wr_id >> 32, qp);
}

void uct_xrcinline_verbs_qp_start(uct_xrcinline_verbs_qp_t *qp,
                                  struct ibv_qp            *ibv)
{
    ucs_assert((qp->ibv == NULL) && (qp->failure == UCS_OK));
    qp->ibv  = ibv;
    qp->room = (int)qp->tx->depth;
}

void uct_xrcinline_verbs_qp_stop(uct_xrcinline_verbs_qp_t *qp)
{
    struct ibv_qp_attr        attr = { .qp_state = IBV_QPS_ERR };
    uct_xrcinline_verbs_op_t *op;

    ucs_assert(qp->is_stopping);
    if (uct_xrcinline_verbs_device_release_failed(
                qp->tx->device, "ibv_modify_qp",
                ibv_modify_qp(qp->ibv, &attr, IBV_QP_STATE))) {
        uct_xrcinline_verbs_qp_abort_stopped(qp);
        return;
    }

    /* If all is done, nothing else would be flushed. This one is never sent. */
    if ((qp->signaled < qp->posted) &&
        ((op = uct_xrcinline_verbs_qp_get_plain(qp->tx, qp)) != NULL)) {
        uct_xrcinline_verbs_op_init(op, UCT_XRCINLINE_VERBS_OP_PLAIN,
                                    UCT_XRCINLINE_VERBS_OP_CONTROL_WRITE, NULL);
        op->peer    = NULL;
        op->address = op->rkey = 0;
        uct_xrcinline_verbs_qp_post(qp->tx, qp, op, 0, 0, IBV_SEND_SIGNALED);
    }
}

void uct_xrcinline_verbs_qp_abort(uct_xrcinline_verbs_qp_t        *qp,
                                  uct_xrcinline_verbs_qp_outcome_t outcome,
                                  ucs_status_t status, const char *why)
{
    if (qp->failure != UCS_OK) {
        return;
    }

    if (qp->ibv != NULL) {
        ucs_debug("xrcinline: QP %u ends with %lu of %lu requests done: %s",
                  qp->ibv->qp_num, qp->acked, qp->posted,
                  ucs_status_string(status));
        uct_xrcinline_verbs_device_destroy_qp(qp->tx->device, qp->ibv);
        qp->ibv = NULL;
    }

    qp->tx->num_due -= qp->num_due;
    qp->node->num_due -= qp->num_due;
    qp->room    = 0;
    qp->failure = status;
    qp->outcome = outcome;
    qp->why     = why;
    uct_xrcinline_verbs_qp_mark_changed(qp);
}

void uct_xrcinline_verbs_qp_post_failed(uct_xrcinline_verbs_qp_t *qp, int error)
{
    uct_xrcinline_verbs_device_failed(qp->tx->device, "ibv_post_send",
                                      uct_xrcinline_verbs_errno(error));
    uct_xrcinline_verbs_qp_on_error(qp, IBV_WC_FATAL_ERR);
}

/* Returns one that waits for no later request than this, or NULL. */
static uct_xrcinline_verbs_op_t *
uct_xrcinline_verbs_qp_take_flush(uct_xrcinline_verbs_qp_t *qp, uint64_t seq)
{
    ucs_queue_iter_t          iter;
    uct_xrcinline_verbs_op_t *op;

    for (iter = ucs_queue_iter_begin(&qp->flushes);
         !ucs_queue_iter_end(&qp->flushes, iter);
         iter = ucs_queue_iter_next(iter)) {
        op = ucs_queue_iter_elem(op, iter, queue);
        if (op->seq <= seq) {
            ucs_queue_del_iter(&qp->flushes, iter);
            return op;
        }
    }
    return NULL;
}

/* The room comes back last, so that pending requests get it before any send
 * that a callback makes. */
void uct_xrcinline_verbs_qp_finish(uct_xrcinline_verbs_qp_t *qp)
{
    uint64_t                  seq   = qp->acked;
    int                       freed = (int)(seq - qp->finished);
    uct_xrcinline_verbs_op_t *op;

    while (((op = uct_xrcinline_verbs_ops_head(&qp->ops)) != NULL) &&
           (op->seq <= seq)) {
        ucs_queue_pull_non_empty(&qp->ops);
        if (ucs_likely((op->comp == NULL) && (op->unpack == NULL))) {
            uct_xrcinline_verbs_tx_put_op(qp->tx, op);
        } else {
            uct_xrcinline_verbs_tx_complete(qp->tx, op, UCS_OK);
        }
    }

    qp->finished = seq;
    while ((op = uct_xrcinline_verbs_qp_take_flush(qp, seq)) != NULL) {
        uct_xrcinline_verbs_tx_complete(qp->tx, op, UCS_OK);
    }

    qp->tx->room += freed;
    ucs_assert((freed >= 0) && (qp->tx->room <= 2 * qp->tx->half_room));
    if ((qp->failure == UCS_OK) && !qp->is_stopping) {
        qp->room += freed;
    }
}

void uct_xrcinline_verbs_qp_take_ops(uct_xrcinline_verbs_qp_t *qp,
                                     ucs_queue_head_t         *reversed)
{
    uct_xrcinline_verbs_op_t *op, *flush;

    ucs_queue_head_init(reversed);
    if (qp->posted == qp->finished) {
        return;
    }

    while ((op = uct_xrcinline_verbs_ops_pull(&qp->ops)) != NULL) {
        ucs_queue_push_head(reversed, &op->queue);
        while ((flush = uct_xrcinline_verbs_qp_take_flush(qp, op->seq)) !=
               NULL) {
            ucs_queue_push_head(reversed, &flush->queue);
        }
    }

    /* What it left in the CQ must go before other QPs get its room. */
    uct_xrcinline_verbs_tx_reap(qp->tx);
    qp->tx->room += (int)(qp->posted - qp->finished);
    qp->finished = qp->acked = qp->posted;
}

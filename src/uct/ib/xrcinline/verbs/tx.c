/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "tx.h"

#include <ucs/arch/cpu.h>

/* Requests under way on all QPs together, unless one QP may have more */
#define UCT_XRCINLINE_VERBS_TX_ROOM                4096
#define UCT_XRCINLINE_VERBS_TX_MAX_SIGNAL_INTERVAL 64
#define UCT_XRCINLINE_VERBS_TX_POLL_BATCH          16
#define UCT_XRCINLINE_VERBS_TX_OPS_PER_CHUNK       1024
#define UCT_XRCINLINE_VERBS_TX_CQE_SIZE            64

/* NOLINTBEGIN(clang-analyzer-*): khash's own code */
KHASH_IMPL(uct_xrcinline_verbs_qps, khint32_t, uct_xrcinline_verbs_qp_t *, 1,
           kh_int_hash_func, kh_int_hash_equal)
/* NOLINTEND(clang-analyzer-*) */

static ucs_status_t
uct_xrcinline_verbs_tx_init_pools(uct_xrcinline_verbs_tx_t              *tx,
                                  uct_xrcinline_verbs_device_t          *device,
                                  const uct_xrcinline_verbs_tx_params_t *params,
                                  size_t cq_bytes)
{
    static ucs_mpool_ops_t plain = { .chunk_alloc   = ucs_mpool_chunk_malloc,
                                     .chunk_release = ucs_mpool_chunk_free };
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
    ucs_status_t status;

    status = uct_xrcinline_compat_mpool_init(
            &tx->plain_ops, sizeof(uct_xrcinline_verbs_op_t), 0,
            sizeof(uint64_t), UCT_XRCINLINE_VERBS_TX_OPS_PER_CHUNK, UINT_MAX,
            &plain, "xrcinline ops");
    if (status != UCS_OK) {
        return status;
    }

    tx->device = device;
    ucs_mpool_grow(&tx->plain_ops, UCT_XRCINLINE_VERBS_TX_OPS_PER_CHUNK);
    return uct_xrcinline_verbs_pool_init(&tx->bufs, device, &bufs);
}

ucs_status_t
uct_xrcinline_verbs_tx_init(uct_xrcinline_verbs_tx_t              *tx,
                            uct_xrcinline_verbs_device_t          *device,
                            const uct_xrcinline_verbs_tx_params_t *params)
{
    ucs_status_t status;
    size_t       cq_bytes;

    tx->half_room = ucs_min(
            (int)ucs_max(params->depth, UCT_XRCINLINE_VERBS_TX_ROOM / 2),
            device->attr.max_cqe / 4);
    tx->room            = 2 * tx->half_room;
    tx->free_bufs       = params->num_bufs;
    tx->half_bufs       = (params->num_bufs + 1) / 2;
    tx->depth           = params->depth;
    tx->signal_interval = ucs_min(params->depth / 4,
                                  UCT_XRCINLINE_VERBS_TX_MAX_SIGNAL_INTERVAL);
    ucs_list_head_init(&tx->ripe);

    cq_bytes = (size_t)tx->room * 2 * UCT_XRCINLINE_VERBS_TX_CQE_SIZE;
    status   = uct_xrcinline_verbs_tx_init_pools(tx, device, params, cq_bytes);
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

void uct_xrcinline_verbs_tx_cleanup(uct_xrcinline_verbs_tx_t *tx)
{
    if (tx->device == NULL) {
        return;
    }

    if (tx->cq != NULL) {
        UCT_XRCINLINE_VERBS_RELEASE(tx->device, ibv_destroy_cq, tx->cq);
    }
    uct_xrcinline_verbs_pool_cleanup(&tx->bufs);
    ucs_mpool_cleanup(&tx->plain_ops, 1);
    kh_destroy_inplace(uct_xrcinline_verbs_qps, &tx->qps);
}

static void uct_xrcinline_verbs_qp_ripen(uct_xrcinline_verbs_qp_t *qp)
{
    if (!qp->is_ripe) {
        qp->is_ripe = 1;
        ucs_list_add_tail(&qp->tx->ripe, &qp->list);
    }
}

uct_xrcinline_verbs_qp_t *
uct_xrcinline_verbs_tx_next_ripe(uct_xrcinline_verbs_tx_t *tx)
{
    uct_xrcinline_verbs_qp_t *qp;

    if (ucs_list_is_empty(&tx->ripe)) {
        return NULL;
    }

    qp = ucs_list_extract_head(&tx->ripe, uct_xrcinline_verbs_qp_t, list);
    qp->is_ripe = 0;
    return qp;
}

static void uct_xrcinline_verbs_qp_on_error(uct_xrcinline_verbs_qp_t *qp,
                                            enum ibv_wc_status        error)
{
    ucs_debug("xrcinline: %s: a send QP failed: %s", qp->tx->device->name,
              ibv_wc_status_str(error));

    switch (error) {
    case IBV_WC_RETRY_EXC_ERR:
    case IBV_WC_RNR_RETRY_EXC_ERR:
        uct_xrcinline_verbs_qp_abort(
                qp, UCS_ERR_ENDPOINT_TIMEOUT,
                "its QP does not answer: check the network and whether it has "
                "ended, or raise UCX_XRCINLINE_TIMEOUT");
        break;
    case IBV_WC_REM_ACCESS_ERR:
        uct_xrcinline_verbs_qp_abort(
                qp, UCS_ERR_CONNECTION_RESET,
                "a remote access on its QP was denied: check the address, the "
                "length and the remote key, and whether its owner has ended");
        break;
    case IBV_WC_REM_INV_REQ_ERR:
    case IBV_WC_REM_INV_RD_REQ_ERR:
    case IBV_WC_REM_OP_ERR:
    case IBV_WC_REM_ABORT_ERR:
        uct_xrcinline_verbs_qp_abort(qp, UCS_ERR_CONNECTION_RESET,
                                     "its QP refused a request: check whether "
                                     "a process on that node has died");
        break;
    case IBV_WC_LOC_PROT_ERR:
    case IBV_WC_LOC_QP_OP_ERR:
        uct_xrcinline_verbs_qp_abort(
                qp, UCS_ERR_IO_ERROR,
                "a local buffer could not be accessed: keep zero-copy memory "
                "registered and mapped until its operation completes");
        break;
    default:
        uct_xrcinline_verbs_qp_abort(
                qp, UCS_ERR_IO_ERROR,
                "our QP to it failed: look for the driver's reason in 'dmesg'");
        break;
    }
}

static void uct_xrcinline_verbs_tx_note(uct_xrcinline_verbs_tx_t *tx,
                                        const struct ibv_wc      *wc)
{
    khiter_t slot = kh_get(uct_xrcinline_verbs_qps, &tx->qps, wc->wr_id >> 32);
    uint64_t acked;
    uct_xrcinline_verbs_qp_t *qp;

    /* Some devices leave the completions of a QP that was destroyed. */
    qp = (slot == kh_end(&tx->qps)) ? NULL : kh_value(&tx->qps, slot);
    if ((qp == NULL) || (qp->failure != UCS_OK)) {
        return;
    }

    if (ucs_unlikely(wc->status != IBV_WC_SUCCESS)) {
        uct_xrcinline_verbs_qp_on_error(qp, wc->status);
        return;
    }

    --qp->num_due;
    --tx->num_due;
    acked = uct_xrcinline_verbs_qp_acked(qp);
    acked += (uint32_t)(wc->wr_id - acked);
    atomic_store_explicit(&qp->acked, acked, memory_order_relaxed);
    uct_xrcinline_verbs_qp_ripen(qp);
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
        kh_foreach_value(&tx->qps, qp, {
            uct_xrcinline_verbs_qp_on_error(qp, IBV_WC_FATAL_ERR);
        })
    }
    return total;
}

void uct_xrcinline_verbs_tx_fence(uct_xrcinline_verbs_tx_t *tx)
{
    uct_xrcinline_verbs_qp_t *qp;

    kh_foreach_value(&tx->qps, qp, { qp->next_flags = IBV_SEND_FENCE; })
}

ucs_status_t uct_xrcinline_verbs_qp_init(uct_xrcinline_verbs_qp_t *qp,
                                         uct_xrcinline_verbs_tx_t *tx)
{
    khiter_t slot;
    int      ret;

    do {
        slot = kh_put(uct_xrcinline_verbs_qps, &tx->qps, ++tx->last_serial,
                      &ret);
    } while (ret == UCS_KH_PUT_KEY_PRESENT);
    if (ret == UCS_KH_PUT_FAILED) {
        return uct_xrcinline_verbs_device_failed(tx->device, "realloc", ENOMEM);
    }

    kh_value(&tx->qps, slot) = qp;
    *qp = (uct_xrcinline_verbs_qp_t){ .wr_id = (uint64_t)tx->last_serial << 32,
                                      .signal_at = tx->signal_interval,
                                      .tx        = tx };
    ucs_queue_head_init(&qp->ops);
    ucs_queue_head_init(&qp->waiters);
    return UCS_OK;
}

void uct_xrcinline_verbs_qp_cleanup(uct_xrcinline_verbs_qp_t *qp)
{
    uct_xrcinline_verbs_qp_abort(qp, UCS_ERR_CANCELED, NULL);
    uct_xrcinline_verbs_qp_finish(qp);
    uct_xrcinline_verbs_qp_purge(qp);
    if (qp->is_ripe) {
        ucs_list_del(&qp->list);
    }
    kh_del(uct_xrcinline_verbs_qps, &qp->tx->qps,
           kh_get(uct_xrcinline_verbs_qps, &qp->tx->qps, qp->wr_id >> 32));
}

void uct_xrcinline_verbs_qp_start(uct_xrcinline_verbs_qp_t *qp,
                                  struct ibv_qp            *ibv)
{
    qp->ibv  = ibv;
    qp->room = (int)qp->tx->depth;
}

void uct_xrcinline_verbs_qp_abort(uct_xrcinline_verbs_qp_t *qp,
                                  ucs_status_t status, const char *why)
{
    if (qp->failure != UCS_OK) {
        return;
    }

    if (qp->ibv != NULL) {
        uct_xrcinline_verbs_device_destroy_qp(qp->tx->device, qp->ibv);
        qp->ibv = NULL;
    }
    qp->tx->num_due -= qp->num_due;
    qp->room    = 0;
    qp->failure = status;
    qp->why     = why;
    uct_xrcinline_verbs_qp_ripen(qp);
}

void uct_xrcinline_verbs_qp_post_failed(uct_xrcinline_verbs_qp_t *qp, int error)
{
    uct_xrcinline_verbs_device_failed(qp->tx->device, "ibv_post_send",
                                      uct_xrcinline_verbs_errno(error));
    uct_xrcinline_verbs_qp_on_error(qp, IBV_WC_FATAL_ERR);
}

static void uct_xrcinline_verbs_op_run(uct_xrcinline_verbs_tx_t *tx,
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

static uct_xrcinline_verbs_op_t *
uct_xrcinline_verbs_qp_take_waiter(uct_xrcinline_verbs_qp_t *qp)
{
    ucs_queue_iter_t          iter;
    uct_xrcinline_verbs_op_t *op;

    for (iter = ucs_queue_iter_begin(&qp->waiters);
         !ucs_queue_iter_end(&qp->waiters, iter);
         iter = ucs_queue_iter_next(iter)) {
        op = ucs_queue_iter_elem(op, iter, queue);
        if (op->seq <= qp->finished) {
            ucs_queue_del_iter(&qp->waiters, iter);
            return op;
        }
    }
    return NULL;
}

/* The room comes back last, so that pending requests get it before any send
 * that a callback makes. */
static void uct_xrcinline_verbs_qp_run_up_to(uct_xrcinline_verbs_qp_t *qp,
                                             uint64_t seq, ucs_status_t status)
{
    int                       freed = (int)(seq - qp->finished);
    uct_xrcinline_verbs_op_t *op;

    while (!ucs_queue_is_empty(&qp->ops) &&
           (ucs_queue_head_elem_non_empty(&qp->ops, uct_xrcinline_verbs_op_t,
                                          queue)
                    ->seq <= seq)) {
        op = ucs_queue_pull_elem_non_empty(&qp->ops, uct_xrcinline_verbs_op_t,
                                           queue);
        uct_xrcinline_verbs_op_run(qp->tx, op, status);
    }

    qp->finished = seq;
    while ((op = uct_xrcinline_verbs_qp_take_waiter(qp)) != NULL) {
        uct_xrcinline_verbs_op_run(qp->tx, op, status);
    }

    qp->tx->room += freed;
    if (qp->failure == UCS_OK) {
        qp->room += freed;
    }
}

void uct_xrcinline_verbs_qp_finish(uct_xrcinline_verbs_qp_t *qp)
{
    if (uct_xrcinline_verbs_qp_acked(qp) > qp->finished) {
        uct_xrcinline_verbs_qp_run_up_to(qp, uct_xrcinline_verbs_qp_acked(qp),
                                         UCS_OK);
    }
}

void uct_xrcinline_verbs_qp_purge(uct_xrcinline_verbs_qp_t *qp)
{
    /* What it left in the CQ must go before other QPs get its room. */
    if (qp->posted > qp->finished) {
        uct_xrcinline_verbs_tx_reap(qp->tx);
        uct_xrcinline_verbs_qp_run_up_to(qp, qp->posted, qp->failure);
    }
}

static void
uct_xrcinline_verbs_ops_cancel(ucs_queue_head_t *ops, const void *owner)
{
    uct_completion_t         *comp;
    ucs_queue_iter_t          iter;
    uct_xrcinline_verbs_op_t *op;

    for (iter = ucs_queue_iter_begin(ops); !ucs_queue_iter_end(ops, iter);
         iter = ucs_queue_iter_next(iter)) {
        op = ucs_queue_iter_elem(op, iter, queue);
        if (op->owner == owner) {
            comp       = op->comp;
            op->owner  = NULL;
            op->comp   = NULL;
            op->unpack = NULL;
            if (comp != NULL) {
                uct_invoke_completion(comp, UCS_ERR_CANCELED);
            }
        }
    }
}

void uct_xrcinline_verbs_qp_cancel(uct_xrcinline_verbs_qp_t *qp,
                                   const void               *owner)
{
    uct_xrcinline_verbs_ops_cancel(&qp->ops, owner);
    uct_xrcinline_verbs_ops_cancel(&qp->waiters, owner);
}

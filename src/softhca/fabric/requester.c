/* SPDX-License-Identifier: BSD-3-Clause */

#include "requester.h"

#include "datagram.h"
#include "responder.h"

/* Requests of one QP that run before the other QPs get a turn */
#define FAB_REQUESTER_BATCH 32

/* How long a buffer goes unread if its process does not poll */
#define FAB_REQUESTER_GRACE (2 * FAB_MSEC)

#define FAB_REQUESTER_FLUSH_PERIOD FAB_MSEC

#define FAB_RNR_RETRY_FOREVER 7

/* The delays that the 32 codes stand for start 0.01, 0.02, 0.03, 0.04, 0.06,
 * 0.08 ms, and double every two codes. Code 0 comes after 31: 655.36 ms. */
static uint64_t fab_rnr_delay(unsigned code)
{
    unsigned rank = (code == 0) ? 32 : code;

    if (rank == 1) {
        return 10 * FAB_USEC;
    }
    return (((rank % 2) ? 30 : 20) * FAB_USEC) << ((rank - 2) / 2);
}

/*
 * An adapter reads a buffer at any time until its completion. So that a program
 * which reuses one too early is caught, wait until the program has polled.
 */
static int fab_requester_may_read(fab_qp_t *qp, const sh_wqe_t *wqe)
{
    if ((wqe->flags & IBV_SEND_INLINE) ||
        (sh_word_load(qp->pd->client->polls.base) != wqe->polls)) {
        return 1;
    }

    if (qp->seen <= qp->sq.consumed) {
        qp->seen      = qp->sq.consumed + fab_wq_backlog(&qp->sq);
        qp->seen_time = fab_now();
    }
    return fab_now() - qp->seen_time >= FAB_REQUESTER_GRACE;
}

static enum ibv_wc_opcode fab_requester_wc_opcode(const sh_wqe_t *wqe)
{
    switch (wqe->opcode) {
    case IBV_WR_RDMA_WRITE:
    case IBV_WR_RDMA_WRITE_WITH_IMM:
        return IBV_WC_RDMA_WRITE;
    case IBV_WR_RDMA_READ:
        return IBV_WC_RDMA_READ;
    case IBV_WR_ATOMIC_CMP_AND_SWP:
        return IBV_WC_COMP_SWAP;
    case IBV_WR_ATOMIC_FETCH_AND_ADD:
        return IBV_WC_FETCH_ADD;
    default:
        return IBV_WC_SEND;
    }
}

static void fab_requester_finish(fab_qp_t *qp, const fab_request_t *request,
                                 enum ibv_wc_status status)
{
    struct ibv_wc wc = { .wr_id = request->wqe->wr_id, .status = status };

    qp->retries     = 0;
    qp->rnr_retries = 0;

    /* A QP connected to itself may have been flushed as the responder. */
    if (qp->attr.qp_state == IBV_QPS_ERR) {
        return;
    }
    if (status != IBV_WC_SUCCESS) {
        fab_qp_complete(qp, &qp->sq, qp->send_cq, &wc, 0);
        fab_qp_enter(qp, IBV_QPS_ERR);
        return;
    }

    if (request->wqe->opcode != FAB_WORK_NOP) {
        qp->attr.sq_psn = fab_request_next_psn(request);
    }
    if (request->wqe->flags & IBV_SEND_SIGNALED) {
        wc.opcode   = fab_requester_wc_opcode(request->wqe);
        wc.byte_len = fab_request_fetches(request) ? request->local.length : 0;
        fab_qp_complete(qp, &qp->sq, qp->send_cq, &wc, 0);
    } else {
        fab_wq_consume(&qp->sq);
    }
}

static enum ibv_wc_status
fab_requester_prepare(fab_request_t *request, fab_work_t *work)
{
    int fetches = fab_request_fetches(request);

    if ((work->wqe.opcode == FAB_WORK_INVALID) ||
        (fetches && (request->from->attr.max_rd_atomic == 0))) {
        return IBV_WC_LOC_QP_OP_ERR;
    }

    if (work->wqe.flags & IBV_SEND_INLINE) {
        fab_buffer_own(&request->local, work->bytes, work->wqe.inline_length);
    } else if (!fab_buffer_local(&request->local, request->from->pd, work->list,
                                 work->wqe.num_sge,
                                 fetches ? IBV_ACCESS_LOCAL_WRITE : 0)) {
        return IBV_WC_LOC_PROT_ERR;
    }

    return (request->local.length > SH_MAX_MESSAGE) ? IBV_WC_LOC_LEN_ERR :
                                                      IBV_WC_SUCCESS;
}

/* Whether a request that has run is to time out all the same */
static int fab_requester_loses_ack(const fab_request_t *request)
{
    sh_lost_acks_t *lost = &request->from->pd->client->lost_acks;

    if ((lost->count == 0) || (request->local.length != lost->length)) {
        return 0;
    }

    --lost->count;
    return 1;
}

/* Returns false if the request is still at the head, with its retry set. */
static int fab_requester_attempt(fab_qp_t *qp, fab_work_t *work)
{
    fab_request_t request = { .from = qp, .wqe = &work->wqe };
    fab_answer_t answer = { FAB_ANSWERED, fab_requester_prepare(&request, work),
                            0 };

    if (qp->retries > qp->attr.retry_cnt) {
        answer.status = IBV_WC_RETRY_EXC_ERR;
    } else if ((answer.status != IBV_WC_SUCCESS) ||
               (work->wqe.opcode == FAB_WORK_NOP)) {
        /* Nothing is sent. */
    } else if (qp->type == IBV_QPT_UD) {
        answer.status = fab_datagram_send(qp, work, &request.local);
    } else {
        answer = fab_responder_serve(&request);
    }

    qp->awaits_answer = (answer.kind == FAB_SILENCE);
    if (answer.kind == FAB_SILENCE) {
        /* A timeout of 0 is infinite. */
        if (qp->attr.timeout != 0) {
            ++qp->retries;
            fab_task_set(&qp->sender, UINT64_C(4096) << qp->attr.timeout);
        }
        return 0;
    }

    if (answer.kind == FAB_NOT_READY) {
        if ((qp->attr.rnr_retry == FAB_RNR_RETRY_FOREVER) ||
            (qp->rnr_retries++ < qp->attr.rnr_retry)) {
            qp->retries = 0;
            fab_task_set(&qp->sender, fab_rnr_delay(answer.rnr_timer));
            return 0;
        }
        answer.status = IBV_WC_RNR_RETRY_EXC_ERR;
    }

    if ((answer.status == IBV_WC_SUCCESS) &&
        fab_requester_loses_ack(&request)) {
        answer.status = IBV_WC_RETRY_EXC_ERR;
    }

    fab_requester_finish(qp, &request, answer.status);
    return 1;
}

static void fab_requester_rest_on_ring(fab_qp_t *qp)
{
    if ((qp->attr.qp_state != IBV_QPS_RTS) &&
        (qp->attr.qp_state != IBV_QPS_ERR)) {
        fab_wq_reset(&qp->sq);
    }

    /* Ask for a doorbell, then look for a post too early to see that. */
    if (fab_wq_backlog(&qp->sq) == 0) {
        sh_word_store(&qp->sq.ring.header->flag, 0);
    }
    if (fab_wq_backlog(&qp->sq) != 0) {
        fab_task_set(&qp->sender, 0);
        sh_word_store(&qp->sq.ring.header->flag, 1);
    }
}

/* libmlx5 rings for every send, and never for a receive that is to be flushed.
 */
static void fab_requester_rest_on_mlx5(fab_qp_t *qp)
{
    if (qp->attr.qp_state == IBV_QPS_ERR) {
        fab_task_set(&qp->sender, FAB_REQUESTER_FLUSH_PERIOD);
    } else if ((qp->attr.qp_state == IBV_QPS_RTS) &&
               (fab_wq_backlog(&qp->sq) != 0)) {
        fab_task_set(&qp->sender, 0);
    }
}

void fab_requester_run(fab_task_t *task)
{
    fab_qp_t  *qp = xi_container_of(task, fab_qp_t, sender);
    fab_work_t work;
    int        i;

    for (i = 0;
         (i < FAB_REQUESTER_BATCH) && (qp->attr.qp_state == IBV_QPS_RTS) &&
         fab_wq_peek(&qp->sq, &work) && fab_requester_may_read(qp, &work.wqe);
         ++i) {
        if (!fab_requester_attempt(qp, &work)) {
            return;
        }
    }

    if (qp->attr.qp_state == IBV_QPS_ERR) {
        fab_qp_flush(qp);
    }

    if (qp->sq.format == &fab_ring_format) {
        fab_requester_rest_on_ring(qp);
    } else {
        fab_requester_rest_on_mlx5(qp);
    }
}

/* A doorbell that comes late must not cut short a wait for a retry. */
void fab_requester_ring(fab_qp_t *qp)
{
    if ((qp->sq.format != NULL) && !qp->awaits_answer &&
        (qp->sender.list == NULL)) {
        fab_task_set(&qp->sender, 0);
    }
}

int fab_op_doorbell(fab_call_t *call)
{
    fab_qp_t *qp = fab_qp_of_call(call);

    if (qp != NULL) {
        fab_requester_ring(qp);
    }
    return 0;
}

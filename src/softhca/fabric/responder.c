/* SPDX-License-Identifier: BSD-3-Clause */

#include "responder.h"

/* Where a request lands. For XRC, that all comes from the SRQ it names. */
typedef struct {
    const fab_request_t *request;
    fab_qp_t            *qp;
    const fab_object_t  *pd;
    fab_srq_t           *srq;
    fab_wq_t            *wq;
    fab_cq_t            *cq;
    fab_work_t           receive; /* if the request consumes one */
} fab_target_t;

static const fab_answer_t fab_success = { FAB_ANSWERED, IBV_WC_SUCCESS, 0 };
static const fab_answer_t fab_silence = { FAB_SILENCE, IBV_WC_SUCCESS, 0 };

static int fab_request_is_atomic(const fab_request_t *request)
{
    return (request->wqe->opcode == IBV_WR_ATOMIC_CMP_AND_SWP) ||
           (request->wqe->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD);
}

static int fab_request_is_send(const fab_request_t *request)
{
    return (request->wqe->opcode == IBV_WR_SEND) ||
           (request->wqe->opcode == IBV_WR_SEND_WITH_IMM);
}

static int fab_request_has_immediate(const fab_request_t *request)
{
    return (request->wqe->opcode == IBV_WR_SEND_WITH_IMM) ||
           (request->wqe->opcode == IBV_WR_RDMA_WRITE_WITH_IMM);
}

int fab_request_fetches(const fab_request_t *request)
{
    return (request->wqe->opcode == IBV_WR_RDMA_READ) ||
           fab_request_is_atomic(request);
}

static uint64_t fab_qp_mtu(const fab_qp_t *qp)
{
    return UINT64_C(128) << qp->attr.path_mtu;
}

uint32_t fab_request_next_psn(const fab_request_t *request)
{
    uint64_t length = request->local.length;
    uint64_t packets =
            length ? (1 + ((length - 1) / fab_qp_mtu(request->from))) : 1;

    return (request->from->attr.sq_psn + packets) & SH_MAX_PSN;
}

/* An error that no receive request can report: it breaks both QPs. */
static fab_answer_t fab_responder_refuse(fab_qp_t           *qp,
                                         enum ibv_event_type event,
                                         enum ibv_wc_status  status)
{
    /* mlx5 logs these in the kernel, with no limit on their rate. */
    fab_client_say(
            TAILQ_FIRST(&qp->handles)->object.client,
            "QP %u has refused a request, which the kernel would log as an "
            "error",
            qp->number);
    fab_qp_raise(qp, event);
    fab_qp_enter(qp, IBV_QPS_ERR);
    return (fab_answer_t){ FAB_ANSWERED, status, 0 };
}

static fab_answer_t fab_responder_invalid(const fab_target_t *target)
{
    return fab_responder_refuse(target->qp, IBV_EVENT_QP_REQ_ERR,
                                IBV_WC_REM_INV_REQ_ERR);
}

static fab_answer_t fab_responder_forbidden(const fab_target_t *target)
{
    return fab_responder_refuse(target->qp, IBV_EVENT_QP_ACCESS_ERR,
                                IBV_WC_REM_ACCESS_ERR);
}

static void
fab_responder_consume(fab_target_t *target, enum ibv_wc_status status)
{
    const fab_request_t *request = target->request;
    struct ibv_wc wc = { .wr_id = target->receive.wqe.wr_id, .status = status };

    if (status == IBV_WC_SUCCESS) {
        wc.opcode   = fab_request_is_send(request) ? IBV_WC_RECV :
                                                     IBV_WC_RECV_RDMA_WITH_IMM;
        wc.byte_len = request->local.length;
        wc.src_qp   = target->qp->domain ? target->srq->number : 0;
        if (fab_request_has_immediate(request)) {
            wc.wc_flags = IBV_WC_WITH_IMM;
            wc.imm_data = request->wqe->imm_data;
        }
    }

    fab_qp_complete(target->qp, target->wq, target->cq, &wc,
                    (request->wqe->flags & IBV_SEND_SOLICITED) != 0);
    if (target->srq != NULL) {
        fab_srq_check_limit(target->srq);
    }
}

/* The receive request reports the error, which breaks both QPs. */
static fab_answer_t fab_responder_fail_receive(fab_target_t      *target,
                                               enum ibv_wc_status ours,
                                               enum ibv_wc_status theirs)
{
    fab_responder_consume(target, ours);
    fab_qp_enter(target->qp, IBV_QPS_ERR);
    return (fab_answer_t){ FAB_ANSWERED, theirs, 0 };
}

/* The answer after a copy in which our_fault would be the responder's */
static fab_answer_t fab_responder_copied(fab_target_t     *target,
                                         fab_copy_result_t result,
                                         fab_copy_result_t our_fault)
{
    if (result == FAB_COPY_DONE) {
        return fab_success;
    }
    if (result == FAB_COPY_ORPHANED) {
        return fab_silence;
    }
    if (result != our_fault) {
        return (fab_answer_t){ FAB_ANSWERED, IBV_WC_LOC_PROT_ERR, 0 };
    }
    return fab_request_is_send(target->request) ?
                   fab_responder_fail_receive(target, IBV_WC_LOC_PROT_ERR,
                                              IBV_WC_REM_OP_ERR) :
                   fab_responder_forbidden(target);
}

static fab_answer_t fab_responder_send(fab_target_t *target)
{
    const fab_buffer_t *source = &target->request->local;
    fab_buffer_t        buffer;

    if (!fab_buffer_local(&buffer, target->srq ? target->srq->pd : target->pd,
                          target->receive.list, target->receive.wqe.num_sge,
                          IBV_ACCESS_LOCAL_WRITE)) {
        return fab_responder_copied(target, FAB_COPY_BAD_TARGET,
                                    FAB_COPY_BAD_TARGET);
    }
    if (buffer.length < source->length) {
        return fab_responder_fail_receive(target, IBV_WC_LOC_LEN_ERR,
                                          IBV_WC_REM_INV_REQ_ERR);
    }
    return fab_responder_copied(target, fab_buffer_copy(&buffer, source),
                                FAB_COPY_BAD_TARGET);
}

/* Atomic among the fabric's operations, because it has one thread */
static fab_answer_t
fab_responder_atomic(fab_target_t *target, const fab_buffer_t *word)
{
    const sh_wqe_t   *wqe = target->request->wqe;
    fab_buffer_t      old_buffer, new_buffer;
    uint64_t          old = 0, new;
    fab_copy_result_t result;

    fab_buffer_own(&old_buffer, &old, sizeof(old));
    fab_buffer_own(&new_buffer, &new, sizeof(new));

    result = fab_buffer_copy(&old_buffer, word);
    if (result != FAB_COPY_DONE) {
        return fab_responder_copied(target, result, FAB_COPY_BAD_SOURCE);
    }

    if (wqe->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
        new = old + wqe->compare_add;
    } else {
        new = (old == wqe->compare_add) ? wqe->swap : old;
    }

    result = (new == old) ? FAB_COPY_DONE : fab_buffer_copy(word, &new_buffer);
    if (result != FAB_COPY_DONE) {
        return fab_responder_copied(target, result, FAB_COPY_BAD_TARGET);
    }

    return fab_responder_copied(
            target, fab_buffer_copy(&target->request->local, &old_buffer),
            FAB_COPY_BAD_SOURCE);
}

static fab_answer_t fab_responder_one_sided(fab_target_t *target)
{
    const fab_request_t *request = target->request;
    const sh_wqe_t      *wqe     = request->wqe;
    int                  atomic  = fab_request_is_atomic(request);
    int                  fetches = fab_request_fetches(request);
    unsigned             access  = atomic  ? IBV_ACCESS_REMOTE_ATOMIC :
                                   fetches ? IBV_ACCESS_REMOTE_READ :
                                             IBV_ACCESS_REMOTE_WRITE;
    fab_buffer_t         buffer;

    if (!(target->qp->attr.qp_access_flags & access) ||
        (fetches && (target->qp->attr.max_dest_rd_atomic == 0)) ||
        (atomic && ((request->local.length != sizeof(uint64_t)) ||
                    (wqe->remote_addr % sizeof(uint64_t))))) {
        return fab_responder_invalid(target);
    }
    if (!fab_buffer_remote(&buffer, target->pd, wqe->remote_addr,
                           request->local.length, wqe->rkey, access)) {
        return fab_responder_forbidden(target);
    }

    if (atomic) {
        return fab_responder_atomic(target, &buffer);
    }
    if (fetches) {
        return fab_responder_copied(target,
                                    fab_buffer_copy(&request->local, &buffer),
                                    FAB_COPY_BAD_SOURCE);
    }
    return fab_responder_copied(
            target,
            (target->pd->client->is_late &&
             (wqe->opcode == IBV_WR_RDMA_WRITE)) ?
                    fab_buffer_copy_late(&buffer, &request->local) :
                    fab_buffer_copy(&buffer, &request->local),
            FAB_COPY_BAD_TARGET);
}

/* False if an XRC request names no SRQ of the QP's domain */
static int fab_responder_find_queue(fab_target_t *target)
{
    fab_qp_t *qp = target->qp;

    if (qp->type == IBV_QPT_RC) {
        target->srq = qp->srq;
        target->pd  = qp->pd;
        target->cq  = qp->recv_cq;
    } else {
        target->srq =
                fab_table_find(&qp->node->srqs, target->request->wqe->srq_num);
        if ((target->srq == NULL) || (target->srq->domain != qp->domain)) {
            return 0;
        }
        target->pd = target->srq->pd;
        target->cq = target->srq->cq;
    }

    target->wq = (target->srq != NULL) ? &target->srq->wq : &qp->rq;
    return 1;
}

/* Packets of another transport, or out of sequence, are dropped. */
static int fab_responder_hears(const fab_qp_t *qp, const fab_qp_t *from)
{
    return (qp != NULL) && (qp->attr.rq_psn == from->attr.sq_psn) &&
           (qp->type ==
            ((from->type == IBV_QPT_RC) ? IBV_QPT_RC : IBV_QPT_XRC_RECV));
}

/* All packets but the last must be exactly of the receiver's MTU. */
static int
fab_responder_mtu_fits(const fab_qp_t *qp, const fab_request_t *request)
{
    uint64_t ours = fab_qp_mtu(qp), theirs = fab_qp_mtu(request->from);

    return (ours == theirs) ||
           (request->local.length <= ((ours < theirs) ? ours : theirs));
}

fab_answer_t fab_responder_serve(const fab_request_t *request)
{
    int consumes =
            fab_request_is_send(request) || fab_request_has_immediate(request);
    fab_qp_t    *qp = fab_qp_peer(request->from);
    fab_target_t target;
    fab_answer_t answer;

    if (!fab_responder_hears(qp, request->from)) {
        return fab_silence;
    }
    if (!qp->heard && (qp->attr.qp_state == IBV_QPS_RTR)) {
        fab_qp_raise(qp, IBV_EVENT_COMM_EST);
    }

    qp->heard      = 1;
    target.request = request;
    target.qp      = qp;
    if (!fab_responder_find_queue(&target)) {
        return fab_responder_refuse(qp, IBV_EVENT_QP_ACCESS_ERR,
                                    IBV_WC_REM_INV_REQ_ERR);
    }
    if (!fab_responder_mtu_fits(qp, request)) {
        return fab_responder_invalid(&target);
    }
    if (consumes && !fab_wq_peek(target.wq, &target.receive)) {
        return (fab_answer_t){ FAB_NOT_READY, IBV_WC_SUCCESS,
                               qp->attr.min_rnr_timer };
    }

    if (request->wqe->opcode != IBV_WR_RDMA_WRITE) {
        fab_memory_settle();
    }

    answer = fab_request_is_send(request) ? fab_responder_send(&target) :
                                            fab_responder_one_sided(&target);
    if ((answer.kind == FAB_ANSWERED) && (answer.status == IBV_WC_SUCCESS)) {
        qp->attr.rq_psn = fab_request_next_psn(request);
        if (consumes) {
            fab_responder_consume(&target, IBV_WC_SUCCESS);
        }
    }
    return answer;
}

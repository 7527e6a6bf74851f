/* SPDX-License-Identifier: BSD-3-Clause */

/* Posting work requests. Keys are not checked here, but when they are used. */

#include "verbs.h"

#include <string.h>

#define SH_SEND_FLAGS \
    (IBV_SEND_FENCE | IBV_SEND_SIGNALED | IBV_SEND_SOLICITED | IBV_SEND_INLINE)

void sh_wq_init(sh_wq_t *wq, sh_ring_t ring, void *memory, uint32_t max_sge)
{
    wq->ring        = ring;
    wq->ring.header = memory;
    wq->max_sge     = max_sge;
    pthread_mutex_init(&wq->lock, NULL);
}

static enum ibv_qp_state sh_wq_state(const sh_wq_t *wq)
{
    return sh_word_load(&wq->ring.header->state);
}

/* Start the next entry. The caller holds the lock until it has published. */
static int
sh_wq_begin(sh_wq_t *wq, uint64_t wr_id, int num_sge, sh_wqe_t **wqe_p)
{
    if (wq->produced - wq->retired >= wq->ring.capacity) {
        return ENOMEM;
    }
    if ((num_sge < 0) || ((uint32_t)num_sge > wq->max_sge)) {
        return EINVAL;
    }

    *wqe_p  = sh_ring_entry(&wq->ring, wq->produced);
    **wqe_p = (sh_wqe_t){ .wr_id = wr_id };
    return 0;
}

static void
sh_wqe_set_list(sh_wqe_t *wqe, const struct ibv_sge *list, int num_sge)
{
    wqe->num_sge = num_sge;
    if (num_sge > 0) {
        memcpy(wqe + 1, list, num_sge * sizeof(*list));
    }
}

static void sh_wq_publish(sh_wq_t *wq)
{
    sh_word_store(&wq->ring.header->produced, ++wq->produced);
}

static int sh_qp_ring_doorbell(const sh_qp_t *qp)
{
    sh_msg_t msg = { .op = SH_OP_DOORBELL, .handle = qp->object.handle };

    return sh_link_send(qp->object.context->socket, &msg, -1);
}

static int sh_wq_post_receives(sh_wq_t *wq, struct ibv_recv_wr *wr,
                               struct ibv_recv_wr **bad_wr)
{
    int       error = 0;
    sh_wqe_t *wqe;

    pthread_mutex_lock(&wq->lock);
    for (; wr != NULL; wr = wr->next) {
        error = sh_wq_begin(wq, wr->wr_id, wr->num_sge, &wqe);
        if (error != 0) {
            *bad_wr = wr;
            break;
        }
        sh_wqe_set_list(wqe, wr->sg_list, wr->num_sge);
        sh_wq_publish(wq);
    }
    pthread_mutex_unlock(&wq->lock);
    return error;
}

int sh_post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr,
                     struct ibv_recv_wr **bad_wr)
{
    return sh_return_errno(
            sh_wq_post_receives(&((sh_srq_t *)srq)->wq, wr, bad_wr));
}

int sh_post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr,
                 struct ibv_recv_wr **bad_wr)
{
    sh_qp_t *ours = (sh_qp_t *)qp;
    int      error;

    if ((qp->qp_type != IBV_QPT_RC) || (qp->srq != NULL) ||
        (sh_wq_state(&ours->rq) == IBV_QPS_RESET)) {
        *bad_wr = wr;
        return sh_return_errno(EINVAL);
    }

    error = sh_wq_post_receives(&ours->rq, wr, bad_wr);
    if (sh_wq_state(&ours->rq) == IBV_QPS_ERR) {
        sh_qp_ring_doorbell(ours);
    }
    return sh_return_errno(error);
}

static int sh_wqe_set_operation(sh_wqe_t *wqe, const struct ibv_send_wr *wr)
{
    int is_inline = (wqe->flags & IBV_SEND_INLINE) != 0;

    wqe->opcode   = wr->opcode;
    wqe->imm_data = wr->imm_data;
    wqe->srq_num  = wr->qp_type.xrc.remote_srqn;

    switch (wr->opcode) {
    case IBV_WR_SEND:
    case IBV_WR_SEND_WITH_IMM:
        return 0;
    case IBV_WR_RDMA_WRITE:
    case IBV_WR_RDMA_WRITE_WITH_IMM:
    case IBV_WR_RDMA_READ:
        wqe->remote_addr = wr->wr.rdma.remote_addr;
        wqe->rkey        = wr->wr.rdma.rkey;
        return (is_inline && (wr->opcode == IBV_WR_RDMA_READ)) ? EINVAL : 0;
    case IBV_WR_ATOMIC_CMP_AND_SWP:
    case IBV_WR_ATOMIC_FETCH_AND_ADD:
        wqe->remote_addr = wr->wr.atomic.remote_addr;
        wqe->rkey        = wr->wr.atomic.rkey;
        wqe->compare_add = wr->wr.atomic.compare_add;
        wqe->swap        = wr->wr.atomic.swap;
        if (!(sh_profile()->flags & SH_HAS_ATOMICS)) {
            return EOPNOTSUPP;
        }
        return (is_inline || (wr->num_sge != 1) ||
                (wqe->remote_addr % sizeof(uint64_t)) ||
                (wr->sg_list->length != sizeof(uint64_t))) ?
                       EINVAL :
                       0;
    default:
        return EOPNOTSUPP;
    }
}

static int sh_wqe_set_inline(sh_wqe_t *wqe, const struct ibv_send_wr *wr,
                             uint32_t max_inline)
{
    const struct ibv_sge *sge;

    for (sge = wr->sg_list; sge < wr->sg_list + wr->num_sge; ++sge) {
        if (sge->length > max_inline - wqe->inline_length) {
            return ENOMEM;
        }
        if (sge->length > 0) {
            memcpy((char *)(wqe + 1) + wqe->inline_length,
                   sh_pointer(sge->addr), sge->length);
        }
        wqe->inline_length += sge->length;
    }
    return 0;
}

static int sh_qp_post_one(sh_qp_t *qp, const struct ibv_send_wr *wr)
{
    enum ibv_qp_state state = sh_wq_state(&qp->sq);
    sh_wqe_t         *wqe;
    int               error;

    if (((state != IBV_QPS_RTS) && (state != IBV_QPS_ERR)) ||
        (wr->send_flags & ~SH_SEND_FLAGS)) {
        return EINVAL;
    }

    error = sh_wq_begin(&qp->sq, wr->wr_id, wr->num_sge, &wqe);
    if (error != 0) {
        return error;
    }

    wqe->polls = sh_word_load(qp->object.context->polls.base);
    wqe->flags = wr->send_flags | (qp->signal_all ? IBV_SEND_SIGNALED : 0);
    if (sh_profile()->flags & SH_IGNORES_INLINE) {
        wqe->flags &= ~IBV_SEND_INLINE;
    }

    error = sh_wqe_set_operation(wqe, wr);
    if ((error == 0) && (wqe->flags & IBV_SEND_INLINE)) {
        error = sh_wqe_set_inline(wqe, wr, qp->cap.max_inline_data);
        if ((sh_profile()->flags & SH_INLINE_FITS_MTU) &&
            (wqe->inline_length > qp->path_mtu)) {
            error = EINVAL;
        }
    } else if (error == 0) {
        sh_wqe_set_list(wqe, wr->sg_list, wr->num_sge);
    }

    if (error == 0) {
        sh_wq_publish(&qp->sq);
    }
    return error;
}

int sh_post_send(struct ibv_qp *qp, struct ibv_send_wr *wr,
                 struct ibv_send_wr **bad_wr)
{
    sh_qp_t *ours  = (sh_qp_t *)qp;
    int      error = 0;

    if (qp->qp_type == IBV_QPT_XRC_RECV) {
        *bad_wr = wr;
        return sh_return_errno(EINVAL);
    }

    pthread_mutex_lock(&ours->sq.lock);
    while ((wr != NULL) && ((error = sh_qp_post_one(ours, wr)) == 0)) {
        wr = wr->next;
    }
    pthread_mutex_unlock(&ours->sq.lock);

    if (error != 0) {
        *bad_wr = wr;
    }
    if (!sh_word_swap(&ours->sq.ring.header->flag, 1)) {
        sh_qp_ring_doorbell(ours);
    }
    return sh_return_errno(error);
}

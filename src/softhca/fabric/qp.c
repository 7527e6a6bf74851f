/* SPDX-License-Identifier: BSD-3-Clause */

#include "qp.h"

#include "channel.h"
#include "memory.h"

#include <errno.h>
#include <stdlib.h>

static void fab_qp_handle_release(fab_object_t *object)
{
    fab_qp_handle_t *handle = (fab_qp_handle_t *)object;
    fab_qp_t        *qp     = handle->qp;
    fab_work_t       lost;

    if (qp == NULL) {
        return;
    }

    TAILQ_REMOVE(&qp->handles, handle, link);
    if (TAILQ_EMPTY(&qp->handles)) {
        if ((qp->last_receive.list != NULL) &&
            fab_wq_peek(&qp->srq->wq, &lost)) {
            fab_wq_consume(&qp->srq->wq);
        }
        fab_task_cancel(&qp->last_receive);
        fab_task_cancel(&qp->sender);
        fab_table_remove(&qp->node->qps, qp->number);
        xi_segment_unmap(&qp->segment);
        free(qp);
    }
}

const fab_class_t fab_qp_class = { .size    = sizeof(fab_qp_handle_t),
                                   .release = fab_qp_handle_release };

fab_qp_t *fab_qp_of_object(const fab_object_t *object)
{
    return ((object != NULL) && (object->class == &fab_qp_class)) ?
                   ((const fab_qp_handle_t *)object)->qp :
                   NULL;
}

fab_qp_t *fab_qp_of_call(const fab_call_t *call)
{
    return fab_qp_of_object(
            fab_object_find(&fab_qp_class, call, call->msg.handle));
}

static void fab_qp_flush_last_receive(fab_task_t *task)
{
    fab_qp_t  *qp = xi_container_of(task, fab_qp_t, last_receive);
    fab_work_t work;

    if (fab_wq_peek(&qp->srq->wq, &work)) {
        fab_qp_complete(qp, &qp->srq->wq, qp->recv_cq,
                        &(struct ibv_wc){ .wr_id  = work.wqe.wr_id,
                                          .status = IBV_WC_WR_FLUSH_ERR },
                        0);
    }
    fab_qp_raise(qp, IBV_EVENT_QP_LAST_WQE_REACHED);
}

int fab_op_query_qp(fab_call_t *call)
{
    fab_qp_t *qp = fab_qp_of_call(call);

    if (qp == NULL) {
        return EINVAL;
    }

    call->msg.modify.attr              = qp->attr;
    call->msg.modify.attr.cur_qp_state = qp->attr.qp_state;
    return 0;
}

uint32_t fab_qp_local_ip(const fab_qp_t *qp)
{
    return sh_ip(qp->node_number, qp->attr.port_num);
}

uint32_t fab_qp_remote_ip(const fab_qp_t *qp)
{
    return sh_gid_ip(&qp->attr.ah_attr.grh.dgid);
}

fab_qp_t *fab_qp_peer(const fab_qp_t *qp)
{
    uint32_t  ip = fab_qp_remote_ip(qp);
    fab_qp_t *peer;

    if (!sh_ip_is_on_fabric(ip)) {
        return NULL;
    }

    peer = fab_table_find(&fab_nodes[sh_ip_node(ip)].qps, qp->attr.dest_qp_num);
    if ((peer == NULL) || ((peer->attr.qp_state != IBV_QPS_RTR) &&
                           (peer->attr.qp_state != IBV_QPS_RTS))) {
        return NULL;
    }

    return ((fab_qp_local_ip(peer) == ip) &&
            (fab_qp_remote_ip(peer) == fab_qp_local_ip(qp)) &&
            (peer->attr.dest_qp_num == qp->number)) ?
                   peer :
                   NULL;
}

void fab_qp_raise(fab_qp_t *qp, enum ibv_event_type type)
{
    fab_qp_handle_t *handle;

    TAILQ_FOREACH(handle, &qp->handles, link) {
        if (handle->is_creator) {
            fab_event_post_async(&handle->object, type);
        }
    }
}

/* As on adapters, an error completion's opcode and length mean nothing. */
static void fab_qp_flush_queue(const fab_qp_t *qp, fab_wq_t *wq, fab_cq_t *cq)
{
    fab_work_t work;

    while (fab_wq_peek(wq, &work)) {
        fab_wq_complete(wq, cq,
                        &(struct ibv_wc){ .wr_id  = work.wqe.wr_id,
                                          .status = IBV_WC_WR_FLUSH_ERR,
                                          .qp_num = qp->number },
                        0);
    }
}

void fab_qp_flush(fab_qp_t *qp)
{
    fab_qp_flush_queue(qp, &qp->sq, qp->send_cq);
    if (qp->recv_cq != NULL) {
        fab_qp_flush_queue(qp, &qp->rq, qp->recv_cq);
    }
}

/* Forget any retries, and look at the send queue again. */
static void fab_qp_restart(fab_qp_t *qp)
{
    qp->awaits_answer = 0;
    qp->retries       = 0;
    qp->rnr_retries   = 0;
    if (qp->sq.format != NULL) {
        fab_task_set(&qp->sender, 0);
    }
}

/* This QP can now receive: its peer need not wait out a timeout. */
static void fab_qp_restart_peer(const fab_qp_t *qp)
{
    fab_qp_t *peer = fab_qp_peer(qp);

    if ((peer != NULL) && peer->awaits_answer) {
        fab_qp_restart(peer);
    }
}

void fab_qp_enter(fab_qp_t *qp, enum ibv_qp_state state)
{
    int changed = (qp->attr.qp_state != state);

    qp->attr.qp_state = state;
    if (qp->segment.base != NULL) {
        sh_word_store(&qp->sq.ring.header->state, state);
        sh_word_store(&qp->rq.ring.header->state, state);
    }

    if (state == IBV_QPS_RESET) {
        fab_wq_reset(&qp->sq);
        fab_wq_reset(&qp->rq);
        qp->attr  = (struct ibv_qp_attr){ .cap = qp->attr.cap };
        qp->heard = 0;
        fab_qp_restart(qp);
    } else if (state == IBV_QPS_ERR) {
        fab_qp_flush(qp);
        fab_qp_restart(qp);
        if (changed && (qp->srq != NULL) && qp->heard &&
            qp->pd->client->is_late) {
            qp->last_receive.run = fab_qp_flush_last_receive;
            fab_task_set(&qp->last_receive, FAB_LATENESS);
        } else if (changed && (qp->srq != NULL)) {
            fab_qp_raise(qp, IBV_EVENT_QP_LAST_WQE_REACHED);
        }
    } else if (state == IBV_QPS_RTR) {
        fab_qp_restart_peer(qp);
    }
}

void fab_qp_complete(fab_qp_t *qp, fab_wq_t *wq, fab_cq_t *cq,
                     struct ibv_wc *wc, int solicited)
{
    /* libmlx5 finds a basic SRQ by its QP's index. */
    if ((qp->srq != NULL) && (wq == &qp->srq->wq)) {
        wq->mlx5.layout.user_index = qp->sq.mlx5.layout.user_index;
    }

    wc->qp_num = qp->number;
    if (!fab_wq_complete(wq, cq, wc, solicited)) {
        fab_qp_raise(qp, IBV_EVENT_QP_FATAL);
        fab_qp_enter(qp, IBV_QPS_ERR);
    }
}

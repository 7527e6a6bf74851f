/* SPDX-License-Identifier: BSD-3-Clause */

#include "qp.h"

#include "channel.h"
#include "memory.h"
#include "mlx5.h"
#include "requester.h"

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

    sh_list_remove(&handle->link);
    if (sh_list_is_empty(&qp->handles)) {
        if (!sh_list_is_empty(&qp->last_receive.link) &&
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

static const fab_class_t fab_qp_class = { .size    = sizeof(fab_qp_handle_t),
                                          .release = fab_qp_handle_release };

static void fab_qp_handle_attach(fab_qp_handle_t *handle, fab_qp_t *qp)
{
    handle->qp = qp;
    sh_list_append(&qp->handles, &handle->link);
}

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

static int fab_qp_join_domain(fab_qp_handle_t *handle, const fab_call_t *call)
{
    fab_xrcd_t *xrcd =
            fab_object_find(&fab_xrcd_class, call, call->msg.qp.xrcd);

    if (xrcd == NULL) {
        return EINVAL;
    }

    fab_object_use(&handle->object, xrcd);
    handle->qp->domain = xrcd->domain;
    return 0;
}

static int fab_qp_link(fab_qp_handle_t *handle, const fab_call_t *call)
{
    const sh_msg_t *msg = &call->msg;
    fab_qp_t       *qp  = handle->qp;

    qp->pd      = fab_object_find(&fab_pd_class, call, msg->qp.pd);
    qp->send_cq = fab_object_find(&fab_cq_class, call, msg->qp.send_cq);
    qp->recv_cq = fab_object_find(&fab_cq_class, call, msg->qp.recv_cq);
    qp->srq     = fab_object_find(&fab_srq_class, call, msg->qp.srq);
    if ((qp->pd == NULL) || (qp->send_cq == NULL) ||
        ((qp->recv_cq == NULL) && (qp->type != IBV_QPT_XRC_SEND)) ||
        ((msg->qp.srq != 0) && ((qp->srq == NULL) || qp->srq->domain))) {
        return EINVAL;
    }

    fab_object_use(&handle->object, qp->pd);
    fab_object_use(&handle->object, qp->send_cq);
    fab_object_use(&handle->object, qp->recv_cq);
    fab_object_use(&handle->object, qp->srq);
    return 0;
}

static int fab_qp_adopt_mlx5_queues(fab_qp_t *qp, const fab_call_t *call)
{
    int error = fab_mlx5_wq_init(&qp->sq,
                                 (qp->type == IBV_QPT_RC) ? FAB_MLX5_SQ :
                                 (qp->type == IBV_QPT_UD) ? FAB_MLX5_UD_SQ :
                                                            FAB_MLX5_XRC_SQ,
                                 call->client, &call->msg.qp.mlx5_sq);

    qp->attr.cap = call->msg.qp.cap;
    return (error != 0) ? error :
                          fab_mlx5_wq_init(&qp->rq, FAB_MLX5_RQ, call->client,
                                           &call->msg.qp.mlx5_rq);
}

static int fab_qp_create_queues(fab_qp_t *qp, fab_call_t *call)
{
    const struct ibv_qp_cap *cap = &call->msg.qp.cap;
    size_t                   send_size;
    int                      error;

    if (call->client->uar.base != NULL) {
        return fab_qp_adopt_mlx5_queues(qp, call);
    }
    if (!fab_wq_shape_is_valid(cap->max_send_wr, cap->max_send_sge) ||
        !fab_wq_shape_is_valid(cap->max_recv_wr, cap->max_recv_sge) ||
        (cap->max_inline_data > SH_MAX_INLINE)) {
        return EINVAL;
    }

    qp->attr.cap  = *cap;
    qp->sq.ring   = sh_send_ring(cap);
    qp->sq.cookie = call->msg.qp.sq_cookie;
    qp->rq.ring   = sh_recv_ring(cap);
    qp->rq.cookie = call->msg.qp.rq_cookie;

    send_size = sh_ring_size(&qp->sq.ring);
    error     = fab_call_share(call, &qp->segment,
                               send_size + sh_ring_size(&qp->rq.ring));
    if (error == 0) {
        qp->sq.format      = &fab_ring_format;
        qp->rq.format      = &fab_ring_format;
        qp->sq.ring.header = qp->segment.base;
        qp->rq.ring.header = (void *)((char *)qp->segment.base + send_size);
    }
    return error;
}

static int fab_qp_set_up(fab_qp_handle_t *handle, fab_call_t *call)
{
    fab_table_t *qps = &call->client->node->qps;
    fab_qp_t    *qp  = handle->qp;
    int          error;

    if (qp->type == IBV_QPT_XRC_RECV) {
        error = fab_qp_join_domain(handle, call);
    } else {
        error = fab_qp_link(handle, call);
        error = (error != 0) ? error : fab_qp_create_queues(qp, call);
    }
    if (error != 0) {
        return error;
    }

    if (qps->count < call->client->max_qp) {
        qp->number = fab_table_add(qps, qp, SH_MAX_OBJECTS);
    }
    call->msg.number = qp->number;
    return (qp->number != 0) ? 0 : ENOMEM;
}

static void fab_qp_flush_last_receive(fab_task_t *task)
{
    fab_qp_t  *qp = sh_container_of(task, fab_qp_t, last_receive);
    fab_work_t work;

    if (fab_wq_peek(&qp->srq->wq, &work)) {
        fab_qp_complete(qp, &qp->srq->wq, qp->recv_cq,
                        &(struct ibv_wc){ .wr_id  = work.wqe.wr_id,
                                          .status = IBV_WC_WR_FLUSH_ERR },
                        0);
    }
    fab_qp_raise(qp, IBV_EVENT_QP_LAST_WQE_REACHED);
}

int fab_op_create_qp(fab_call_t *call)
{
    fab_qp_handle_t *handle = fab_object_create(&fab_qp_class, call);
    fab_qp_t        *qp;
    int              error;

    if (handle == NULL) {
        return ENOMEM;
    }

    qp = calloc(1, sizeof(*qp));
    if (qp == NULL) {
        return fab_object_abandon(&handle->object, ENOMEM);
    }

    qp->type        = call->msg.qp.type;
    qp->node        = call->client->node;
    qp->node_number = call->client->node_number;
    sh_list_init(&qp->handles);
    fab_task_init(&qp->sender, fab_requester_run);
    fab_task_init(&qp->last_receive, fab_qp_flush_last_receive);
    fab_qp_handle_attach(handle, qp);
    handle->is_creator = 1;

    error = fab_qp_set_up(handle, call);
    return (error == 0) ? 0 : fab_object_abandon(&handle->object, error);
}

int fab_op_open_qp(fab_call_t *call)
{
    fab_xrcd_t *xrcd =
            fab_object_find(&fab_xrcd_class, call, call->msg.qp.xrcd);
    fab_qp_t *qp = fab_table_find(&call->client->node->qps, call->msg.number);
    fab_qp_handle_t *handle;

    if ((xrcd == NULL) || (qp == NULL) || (qp->domain != xrcd->domain)) {
        return EINVAL;
    }

    handle = fab_object_create(&fab_qp_class, call);
    if (handle == NULL) {
        return ENOMEM;
    }

    fab_object_use(&handle->object, xrcd);
    fab_qp_handle_attach(handle, qp);
    return 0;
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

    sh_list_for_each(handle, &qp->handles, link) {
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
        fab_requester_restart(qp);
    } else if (state == IBV_QPS_ERR) {
        fab_qp_flush(qp);
        fab_requester_restart(qp);
        if (changed && (qp->srq != NULL) && qp->heard &&
            qp->pd->client->is_late) {
            fab_task_set(&qp->last_receive, FAB_LATENESS);
        } else if (changed && (qp->srq != NULL)) {
            fab_qp_raise(qp, IBV_EVENT_QP_LAST_WQE_REACHED);
        }
    } else if (state == IBV_QPS_RTR) {
        fab_requester_peer_is_ready(qp);
    }
}

void fab_qp_complete(fab_qp_t *qp, fab_wq_t *wq, fab_cq_t *cq,
                     struct ibv_wc *wc, int solicited)
{
    wc->qp_num = qp->number;
    if (!fab_wq_complete(wq, cq, wc, solicited)) {
        fab_qp_raise(qp, IBV_EVENT_QP_FATAL);
        fab_qp_enter(qp, IBV_QPS_ERR);
    }
}

/* SPDX-License-Identifier: BSD-3-Clause */

#include "qp_create.h"

#include "cq.h"
#include "memory.h"
#include "mlx5_queue.h"
#include "requester.h"

#include <errno.h>
#include <stdlib.h>

static void fab_qp_handle_attach(fab_qp_handle_t *handle, fab_qp_t *qp)
{
    handle->qp = qp;
    TAILQ_INSERT_TAIL(&qp->handles, handle, link);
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
    TAILQ_INIT(&qp->handles);
    qp->sender.run = fab_requester_run;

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

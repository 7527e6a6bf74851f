/* SPDX-License-Identifier: BSD-3-Clause */

#include "srq.h"

#include "channel.h"
#include "cq.h"
#include "memory.h"
#include "mlx5_queue.h"

#include <errno.h>

static void fab_srq_release(fab_object_t *object)
{
    fab_srq_t *srq = (fab_srq_t *)object;

    fab_table_remove(&object->client->node->srqs, srq->number);
    xi_segment_unmap(&srq->segment);
}

const fab_class_t fab_srq_class = { .size    = sizeof(fab_srq_t),
                                    .release = fab_srq_release };

static int fab_srq_join_domain(fab_srq_t *srq, fab_call_t *call)
{
    fab_xrcd_t *xrcd =
            fab_object_find(&fab_xrcd_class, call, call->msg.srq.xrcd);
    fab_table_t *srqs = &call->client->node->srqs;

    srq->cq = fab_object_find(&fab_cq_class, call, call->msg.srq.cq);
    if ((xrcd == NULL) || (srq->cq == NULL)) {
        return EINVAL;
    }

    fab_object_use(&srq->object, xrcd);
    fab_object_use(&srq->object, srq->cq);
    srq->domain = xrcd->domain;

    /* Nothing says how soon an adapter uses a number again: assume at once. */
    srqs->reuses_at_once = 1;
    srq->number          = fab_table_add(srqs, srq, SH_MAX_OBJECTS);
    call->msg.number     = srq->number;
    return (srq->number != 0) ? 0 : ENOMEM;
}

static int fab_srq_create_queue(fab_srq_t *srq, fab_call_t *call)
{
    const sh_msg_t *msg = &call->msg;
    int             error;

    srq->max_wr = msg->srq.max_wr;
    if (call->client->uar.base != NULL) {
        return fab_mlx5_wq_init(&srq->wq,
                                (srq->domain != NULL) ? FAB_MLX5_XRC_SRQ :
                                                        FAB_MLX5_SRQ,
                                call->client, &msg->srq.mlx5);
    }

    srq->wq.cookie = msg->srq.queue_cookie;
    srq->wq.ring   = sh_work_ring(msg->srq.max_wr, msg->srq.max_sge, 0);
    error = fab_call_share(call, &srq->segment, sh_ring_size(&srq->wq.ring));
    if (error == 0) {
        srq->wq.format      = &fab_ring_format;
        srq->wq.ring.header = srq->segment.base;
    }
    return error;
}

int fab_op_create_srq(fab_call_t *call)
{
    const sh_msg_t *msg = &call->msg;
    fab_object_t   *pd  = fab_object_find(&fab_pd_class, call, msg->srq.pd);
    fab_srq_t      *srq;
    int             error;

    if ((pd == NULL) || (msg->srq.max_wr == 0) ||
        !fab_wq_shape_is_valid(msg->srq.max_wr, msg->srq.max_sge)) {
        return EINVAL;
    }

    srq = fab_object_create(&fab_srq_class, call);
    if (srq == NULL) {
        return ENOMEM;
    }

    fab_object_use(&srq->object, pd);
    srq->pd = pd;

    error = (msg->srq.xrcd != 0) ? fab_srq_join_domain(srq, call) : 0;
    error = (error != 0) ? error : fab_srq_create_queue(srq, call);
    return (error == 0) ? 0 : fab_object_abandon(&srq->object, error);
}

void fab_srq_check_limit(fab_srq_t *srq)
{
    if ((srq->limit > 0) && (fab_wq_backlog(&srq->wq) < srq->limit)) {
        srq->limit = 0;
        fab_event_post_async(&srq->object, IBV_EVENT_SRQ_LIMIT_REACHED);
    }
}

int fab_op_arm_srq(fab_call_t *call)
{
    fab_srq_t *srq = fab_object_find(&fab_srq_class, call, call->msg.handle);

    if ((srq == NULL) || (call->msg.srq.limit > srq->max_wr)) {
        return EINVAL;
    }

    srq->limit = call->msg.srq.limit;
    return 0;
}

int fab_op_query_srq(fab_call_t *call)
{
    fab_srq_t *srq = fab_object_find(&fab_srq_class, call, call->msg.handle);

    if (srq == NULL) {
        return EINVAL;
    }

    call->msg.srq.limit = srq->limit;
    return 0;
}

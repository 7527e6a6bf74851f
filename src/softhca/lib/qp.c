/* SPDX-License-Identifier: BSD-3-Clause */

/* Queue pairs: RC, and the two halves of XRC. */

#include "qp_table.h"

#include <stdlib.h>

#define SH_QP_OPEN_MASK \
    (IBV_QP_OPEN_ATTR_NUM | IBV_QP_OPEN_ATTR_XRCD | IBV_QP_OPEN_ATTR_TYPE)

/* mlx5's queue entries come in 64-byte steps, and XRC needs 16 more of them
 * for itself than RC. */
static uint32_t sh_qp_round_inline(uint32_t request, enum ibv_qp_type type)
{
    uint32_t overhead = (type == IBV_QPT_RC) ? 4 : 20;

    return xi_align_up(request + overhead, 64) - overhead;
}

/* Replace the inline request with the profile's grant. */
static int sh_qp_grant_inline(struct ibv_qp_cap *cap, enum ibv_qp_type type)
{
    const sh_profile_t *profile = sh_profile();
    uint32_t            limit   = profile->max_inline;
    uint32_t            grant   = cap->max_inline_data;

    if ((cap->max_send_wr > 0) &&
        (profile->inline_budget / cap->max_send_wr < limit)) {
        limit = profile->inline_budget / cap->max_send_wr;
    }
    if ((profile->flags & SH_ROUNDS_INLINE) && (type != IBV_QPT_RC)) {
        limit = (limit > 16) ? (limit - 16) : limit;
    }

    if (grant > limit) {
        if (profile->excess == SH_EXCESS_REFUSED) {
            return EINVAL;
        }
        grant = (profile->excess == SH_EXCESS_CLAMPED) ? limit : 0;
    } else if (profile->flags & SH_ROUNDS_INLINE) {
        grant = sh_qp_round_inline(grant, type);
    }

    cap->max_inline_data = (grant < limit) ? grant : limit;
    return 0;
}

static int sh_qp_create_target(sh_qp_t                          *qp,
                               const struct ibv_qp_init_attr_ex *attr,
                               sh_msg_t                         *msg)
{
    if (!(attr->comp_mask & IBV_QP_INIT_ATTR_XRCD)) {
        return EINVAL;
    }

    msg->qp.xrcd = SH_HANDLE(sh_xrcd_t, attr->xrcd);
    return sh_object_create(&qp->object, sh_context(qp->ibv.context),
                            "queue pair", msg, -1, NULL);
}

static int sh_qp_create_with_queues(sh_qp_t                          *qp,
                                    const struct ibv_qp_init_attr_ex *attr,
                                    sh_msg_t                         *msg)
{
    int error;

    qp->cap         = attr->cap;
    qp->ibv.pd      = (attr->comp_mask & IBV_QP_INIT_ATTR_PD) ? attr->pd : NULL;
    qp->ibv.send_cq = attr->send_cq;
    if (attr->qp_type == IBV_QPT_RC) {
        qp->ibv.recv_cq = attr->recv_cq;
        qp->ibv.srq     = attr->srq;
    }
    if ((attr->qp_type != IBV_QPT_RC) || (attr->srq != NULL)) {
        qp->cap.max_recv_wr  = 0;
        qp->cap.max_recv_sge = 0;
    }

    error = sh_qp_grant_inline(&qp->cap, attr->qp_type);
    if (error != 0) {
        return error;
    }

    msg->qp.pd        = SH_HANDLE(sh_pd_t, qp->ibv.pd);
    msg->qp.send_cq   = SH_HANDLE(sh_cq_t, qp->ibv.send_cq);
    msg->qp.recv_cq   = SH_HANDLE(sh_cq_t, qp->ibv.recv_cq);
    msg->qp.srq       = SH_HANDLE(sh_srq_t, qp->ibv.srq);
    msg->qp.cap       = qp->cap;
    msg->qp.sq_cookie = (uintptr_t)&qp->sq;
    msg->qp.rq_cookie = (uintptr_t)&qp->rq;
    error = sh_object_create_mapped(&qp->object, sh_context(qp->ibv.context),
                                    "queue pair", msg, &qp->segment);
    if (error != 0) {
        return error;
    }

    sh_wq_init(&qp->sq, sh_send_ring(&qp->cap), qp->segment.base,
               qp->cap.max_send_sge);
    sh_wq_init(&qp->rq, sh_recv_ring(&qp->cap),
               (char *)qp->segment.base + sh_ring_size(&qp->sq.ring),
               qp->cap.max_recv_sge);
    return 0;
}

static int sh_qp_is_supported(const struct ibv_qp_init_attr_ex *attr)
{
    if (attr->comp_mask & ~(IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_XRCD)) {
        return 0;
    }
    return (attr->qp_type == IBV_QPT_RC) ||
           ((sh_profile()->flags & SH_HAS_XRC) &&
            ((attr->qp_type == IBV_QPT_XRC_SEND) ||
             (attr->qp_type == IBV_QPT_XRC_RECV)));
}

struct ibv_qp *
sh_create_qp_ex(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr)
{
    int      old_errno = errno;
    sh_qp_t *qp  = sh_fault("ibv_create_qp") ? NULL : calloc(1, sizeof(*qp));
    sh_msg_t msg = { .op = SH_OP_CREATE_QP, .qp.type = attr->qp_type };
    int      error;

    if (qp == NULL) {
        return NULL;
    }

    qp->ibv.context    = context;
    qp->ibv.qp_context = attr->qp_context;
    qp->ibv.qp_type    = attr->qp_type;
    qp->signal_all     = attr->sq_sig_all;

    if (!sh_qp_is_supported(attr)) {
        error = EOPNOTSUPP;
    } else if (attr->qp_type == IBV_QPT_XRC_RECV) {
        error = sh_qp_create_target(qp, attr, &msg);
    } else {
        error = sh_qp_create_with_queues(qp, attr, &msg);
    }

    if (error == 0) {
        qp->ibv.handle = msg.handle;
        qp->ibv.qp_num = msg.number;
        attr->cap      = qp->cap;
        sh_qp_table_fill(qp);
    } else if ((error == EINVAL) && (sh_profile()->flags & SH_REFUSES_MUTELY)) {
        free(qp);
        errno = old_errno;
        return NULL;
    }
    return sh_return_pointer(qp, error);
}

struct ibv_qp *
ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *qp_init_attr)
{
    struct ibv_qp_init_attr_ex attr = sh_qp_init_attr_ex(qp_init_attr, pd);
    struct ibv_qp             *qp   = sh_create_qp_ex(pd->context, &attr);

    qp_init_attr->cap = attr.cap;
    return qp;
}

struct ibv_qp *
sh_open_qp(struct ibv_context *context, struct ibv_qp_open_attr *attr)
{
    sh_qp_t *qp  = sh_fault("ibv_open_qp") ? NULL : calloc(1, sizeof(*qp));
    sh_msg_t msg = { .op = SH_OP_OPEN_QP, .number = attr->qp_num };
    int      error;

    if (qp == NULL) {
        return NULL;
    }
    if (((attr->comp_mask & ~IBV_QP_OPEN_ATTR_CONTEXT) != SH_QP_OPEN_MASK) ||
        (attr->qp_type != IBV_QPT_XRC_RECV)) {
        return sh_return_pointer(qp, EINVAL);
    }

    qp->ibv.context = context;
    qp->ibv.qp_num  = attr->qp_num;
    qp->ibv.qp_type = attr->qp_type;
    if (attr->comp_mask & IBV_QP_OPEN_ATTR_CONTEXT) {
        qp->ibv.qp_context = attr->qp_context;
    }

    msg.qp.xrcd = SH_HANDLE(sh_xrcd_t, attr->xrcd);
    error = sh_object_create(&qp->object, sh_context(context), "queue pair",
                             &msg, -1, NULL);
    if (error == 0) {
        qp->ibv.handle = msg.handle;
        sh_qp_table_fill(qp);
    }
    return sh_return_pointer(qp, error);
}

static void sh_qp_empty_queues(sh_qp_t *qp)
{
    sh_cq_purge(qp->object.context, &qp->sq);
    sh_cq_purge(qp->object.context, &qp->rq);
    qp->sq.retired = qp->sq.produced;
    qp->rq.retired = qp->rq.produced;
}

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask)
{
    sh_qp_t *ours  = (sh_qp_t *)qp;
    sh_msg_t msg   = { .op = SH_OP_MODIFY_QP, .modify = { *attr, attr_mask } };
    int      error = sh_fault("ibv_modify_qp") ? errno :
                                                 sh_object_call(&ours->object, &msg);

    if ((error == 0) && (attr_mask & IBV_QP_PATH_MTU)) {
        ours->path_mtu = 128U << attr->path_mtu;
    }
    if ((error == 0) && (attr_mask & IBV_QP_STATE)) {
        qp->state = attr->qp_state;
        if (qp->state == IBV_QPS_RESET) {
            sh_qp_empty_queues(ours);
        }
    }
    return sh_return_errno(error);
}

int ibv_query_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask,
                 struct ibv_qp_init_attr *init_attr)
{
    sh_qp_t *ours  = (sh_qp_t *)qp;
    sh_msg_t msg   = { .op = SH_OP_QUERY_QP };
    int      error = sh_fault("ibv_query_qp") ? errno :
                                                sh_object_call(&ours->object, &msg);

    if (error != 0) {
        return sh_return_errno(error);
    }

    *attr      = msg.modify.attr;
    *init_attr = (struct ibv_qp_init_attr){ qp->qp_context,  qp->send_cq,
                                            qp->recv_cq,     qp->srq,
                                            ours->cap,       qp->qp_type,
                                            ours->signal_all };
    if (sh_profile()->flags & SH_INFLATES_INLINE) {
        init_attr->cap.max_inline_data = sh_profile()->max_inline;
        attr->cap.max_inline_data      = sh_profile()->max_inline;
    }
    if (attr_mask & IBV_QP_STATE) {
        qp->state = attr->qp_state;
    }
    return 0;
}

int ibv_destroy_qp(struct ibv_qp *qp)
{
    sh_qp_t *ours  = (sh_qp_t *)qp;
    int      error = sh_fault("ibv_destroy_qp") ? errno :
                                                  sh_object_destroy(&ours->object);

    if (error == 0) {
        sh_qp_empty_queues(ours);
        sh_qp_table_empty(ours);
        xi_segment_unmap(&ours->segment);
        free(ours);
    }
    return sh_return_errno(error);
}

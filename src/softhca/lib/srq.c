/* SPDX-License-Identifier: BSD-3-Clause */

/* Shared receive queues, basic and XRC. */

#include "verbs.h"

#include <stdlib.h>

#define SH_SRQ_XRC_MASK (IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ)

static int sh_srq_create(sh_srq_t *srq, const struct ibv_srq_init_attr_ex *attr)
{
    enum ibv_srq_type type  = (attr->comp_mask & IBV_SRQ_INIT_ATTR_TYPE) ?
                                      attr->srq_type :
                                      IBV_SRQT_BASIC;
    unsigned          flags = sh_profile()->flags;
    sh_msg_t          msg   = { .op = SH_OP_CREATE_SRQ };
    int               error;

    if (!(flags & SH_HAS_SRQ) || (flags & SH_SRQ_FAILS) ||
        ((type != IBV_SRQT_BASIC) &&
         ((type != IBV_SRQT_XRC) || !(flags & SH_HAS_XRC)))) {
        return EOPNOTSUPP;
    }
    if (!(attr->comp_mask & IBV_SRQ_INIT_ATTR_PD)) {
        return EINVAL;
    }

    if (type == IBV_SRQT_XRC) {
        if (((attr->comp_mask & SH_SRQ_XRC_MASK) != SH_SRQ_XRC_MASK) ||
            (attr->xrcd == NULL)) {
            return EINVAL;
        }
        msg.srq.xrcd = SH_HANDLE(sh_xrcd_t, attr->xrcd);
        msg.srq.cq   = SH_HANDLE(sh_cq_t, attr->cq);
    }

    msg.srq.pd           = SH_HANDLE(sh_pd_t, attr->pd);
    msg.srq.max_wr       = attr->attr.max_wr;
    msg.srq.max_sge      = attr->attr.max_sge;
    msg.srq.queue_cookie = (uintptr_t)&srq->wq;
    error = sh_object_create_mapped(&srq->object, sh_context(srq->ibv.context),
                                    "shared receive queue", &msg,
                                    &srq->segment);
    if (error != 0) {
        return error;
    }

    srq->ibv.srq_context = attr->srq_context;
    srq->ibv.pd          = attr->pd;
    srq->ibv.handle      = msg.handle;
    srq->number          = msg.number;
    sh_wq_init(&srq->wq, sh_work_ring(attr->attr.max_wr, attr->attr.max_sge, 0),
               srq->segment.base, attr->attr.max_sge);
    return 0;
}

struct ibv_srq *
sh_create_srq_ex(struct ibv_context *context, struct ibv_srq_init_attr_ex *attr)
{
    sh_srq_t *srq = sh_fault("ibv_create_srq") ? NULL : calloc(1, sizeof(*srq));

    if (srq == NULL) {
        return NULL;
    }

    srq->ibv.context = context;
    return sh_return_pointer(srq, sh_srq_create(srq, attr));
}

struct ibv_srq *
ibv_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *srq_init_attr)
{
    struct ibv_srq_init_attr_ex attr = { .srq_context =
                                                 srq_init_attr->srq_context,
                                         .attr      = srq_init_attr->attr,
                                         .comp_mask = IBV_SRQ_INIT_ATTR_PD,
                                         .pd        = pd };

    return sh_create_srq_ex(pd->context, &attr);
}

int sh_get_srq_num(struct ibv_srq *srq, uint32_t *number)
{
    if (sh_fault("ibv_get_srq_num")) {
        return errno;
    }

    *number = ((sh_srq_t *)srq)->number;
    return sh_return_errno((*number != 0) ? 0 : EOPNOTSUPP);
}

int ibv_modify_srq(struct ibv_srq *srq, struct ibv_srq_attr *srq_attr,
                   int srq_attr_mask)
{
    sh_msg_t msg = { .op = SH_OP_ARM_SRQ, .srq.limit = srq_attr->srq_limit };

    if (sh_fault("ibv_modify_srq")) {
        return errno;
    }
    if (srq_attr_mask != IBV_SRQ_LIMIT) {
        return sh_return_errno(EOPNOTSUPP);
    }
    return sh_return_errno(sh_object_call(&((sh_srq_t *)srq)->object, &msg));
}

int ibv_query_srq(struct ibv_srq *srq, struct ibv_srq_attr *srq_attr)
{
    sh_srq_t *ours  = (sh_srq_t *)srq;
    sh_msg_t  msg   = { .op = SH_OP_QUERY_SRQ };
    int       error = sh_fault("ibv_query_srq") ? errno :
                                                  sh_object_call(&ours->object, &msg);

    *srq_attr = (struct ibv_srq_attr){ ours->wq.ring.capacity, ours->wq.max_sge,
                                       msg.srq.limit };
    return sh_return_errno(error);
}

int ibv_destroy_srq(struct ibv_srq *srq)
{
    sh_srq_t *ours  = (sh_srq_t *)srq;
    int       error = sh_fault("ibv_destroy_srq") ? errno :
                                                    sh_object_destroy(&ours->object);

    if (error == 0) {
        sh_cq_purge(ours->object.context, &ours->wq);
        xi_segment_unmap(&ours->segment);
        free(ours);
    }
    return sh_return_errno(error);
}

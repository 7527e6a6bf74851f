/* SPDX-License-Identifier: BSD-3-Clause */

/* The QP and the SRQ of an id, and the attributes that a connection gives. */

#include "cm.h"

static void
sh_id_init_attr(const sh_id_t *id, struct ibv_qp_attr *attr, int *mask)
{
    attr->pkey_index      = 0;
    attr->port_num        = id->rdma.port_num;
    attr->qp_access_flags = 0;
    if (id->stage == SH_ID_HEARD) {
        attr->qp_access_flags = IBV_ACCESS_REMOTE_WRITE;
        if (id->peer.initiator_depth != 0) {
            attr->qp_access_flags |=
                    IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;
        }
    }
    *mask = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
            IBV_QP_ACCESS_FLAGS;
}

static void
sh_id_rtr_attr(const sh_id_t *id, struct ibv_qp_attr *attr, int *mask)
{
    attr->ah_attr =
            (struct ibv_ah_attr){ .grh       = { .dgid          = id->path.dgid,
                                                 .hop_limit     = id->path.hop_limit,
                                                 .traffic_class = id->tos },
                                  .is_global = 1,
                                  .port_num  = id->rdma.port_num };
    attr->path_mtu    = id->path.mtu;
    attr->dest_qp_num = id->peer.qp_num;
    attr->rq_psn      = id->psn;
    *mask = IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
            IBV_QP_RQ_PSN;

    if (sh_id_wire_type(id) != IBV_QPT_XRC_SEND) {
        /* The kernel's choice, and the longest: 655 ms */
        attr->min_rnr_timer      = 0;
        attr->max_dest_rd_atomic = id->peer.initiator_depth;
        *mask |= IBV_QP_MIN_RNR_TIMER | IBV_QP_MAX_DEST_RD_ATOMIC;
    }
}

static void
sh_id_rts_attr(const sh_id_t *id, struct ibv_qp_attr *attr, int *mask)
{
    attr->sq_psn  = id->peer.psn;
    attr->timeout = id->ack_timeout;
    *mask         = IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT;

    if (sh_id_wire_type(id) != IBV_QPT_XRC_RECV) {
        attr->retry_cnt     = id->retry_count;
        attr->rnr_retry     = id->peer.rnr_retry_count;
        attr->max_rd_atomic = id->peer.responder_resources;
        *mask |= IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
    }
}

static int sh_id_qp_attr(const sh_id_t *id, struct ibv_qp_attr *attr, int *mask)
{
    if ((attr->qp_state == IBV_QPS_INIT) && (id->rdma.verbs != NULL)) {
        sh_id_init_attr(id, attr, mask);
    } else if ((attr->qp_state == IBV_QPS_RTR) && (id->stage == SH_ID_HEARD)) {
        sh_id_rtr_attr(id, attr, mask);
    } else if ((attr->qp_state == IBV_QPS_RTS) && (id->stage == SH_ID_HEARD)) {
        sh_id_rts_attr(id, attr, mask);
    } else {
        return EINVAL;
    }
    return 0;
}

int rdma_init_qp_attr(struct rdma_cm_id *id, struct ibv_qp_attr *qp_attr,
                      int *qp_attr_mask)
{
    if (sh_fault("rdma_init_qp_attr")) {
        return -1;
    }

    *qp_attr = (struct ibv_qp_attr){ .qp_state = qp_attr->qp_state };
    return sh_return_minus_one(
            sh_id_qp_attr((sh_id_t *)id, qp_attr, qp_attr_mask));
}

int sh_id_start_qp(sh_id_t *id, uint8_t responder_resources,
                   uint8_t initiator_depth)
{
    struct ibv_qp_attr attr  = { .qp_state = IBV_QPS_INIT };
    int                error = 0;
    int                mask;

    for (; (id->rdma.qp != NULL) && (attr.qp_state <= IBV_QPS_RTS) &&
           (error == 0);
         ++attr.qp_state) {
        error                   = sh_id_qp_attr(id, &attr, &mask);
        attr.max_dest_rd_atomic = responder_resources;
        attr.max_rd_atomic      = initiator_depth;
        error = (error != 0) ? error : ibv_modify_qp(id->rdma.qp, &attr, mask);
    }
    return error;
}

int sh_id_break_qp(const sh_id_t *id)
{
    struct ibv_qp_attr attr = { .qp_state = IBV_QPS_ERR };

    return (id->rdma.qp != NULL) ?
                   ibv_modify_qp(id->rdma.qp, &attr, IBV_QP_STATE) :
                   0;
}

static void
sh_id_destroy_cq(struct ibv_cq **cq, struct ibv_comp_channel **channel)
{
    if ((*cq != NULL) && (ibv_destroy_cq(*cq) == 0)) {
        *cq = NULL;
    }
    if ((*channel != NULL) && (ibv_destroy_comp_channel(*channel) == 0)) {
        *channel = NULL;
    }
}

/* One that the id's QP or SRQ still uses refuses to go. Keeps errno. */
static void sh_id_destroy_cqs(struct rdma_cm_id *id)
{
    int error = errno;

    sh_id_destroy_cq(&id->send_cq, &id->send_cq_channel);
    sh_id_destroy_cq(&id->recv_cq, &id->recv_cq_channel);
    errno = error;
}

/* Where the caller gave no CQ for a queue, use one of the id's own. */
static int sh_id_supply_cq(struct rdma_cm_id *id, struct ibv_cq **given,
                           uint32_t size, struct ibv_cq **cq,
                           struct ibv_comp_channel **channel)
{
    if ((*given == NULL) && (*cq == NULL) && (size > 0)) {
        *channel = ibv_create_comp_channel(id->verbs);
        *cq      = (*channel != NULL) ?
                           ibv_create_cq(id->verbs, (int)size, id, *channel, 0) :
                           NULL;
        if (*cq == NULL) {
            return 0;
        }
    }

    *given = (*given != NULL) ? *given : *cq;
    return 1;
}

static struct ibv_qp *
sh_id_create_qp(struct rdma_cm_id *id, struct ibv_qp_init_attr_ex *attr)
{
    struct ibv_qp_attr init = { .qp_state = IBV_QPS_INIT };
    struct ibv_qp     *qp;
    int                mask, error;

    if ((id->qp_type == IBV_QPT_XRC_RECV) &&
        (!(attr->comp_mask & IBV_QP_INIT_ATTR_XRCD) || (attr->xrcd == NULL))) {
        attr->comp_mask |= IBV_QP_INIT_ATTR_XRCD;
        attr->xrcd = sh_cm_xrcd();
        if (attr->xrcd == NULL) {
            return NULL;
        }
    }

    attr->srq = (attr->srq != NULL) ? attr->srq : id->srq;
    if (!sh_id_supply_cq(id, &attr->send_cq, attr->cap.max_send_wr,
                         &id->send_cq, &id->send_cq_channel) ||
        !sh_id_supply_cq(id, &attr->recv_cq, attr->cap.max_recv_wr,
                         &id->recv_cq, &id->recv_cq_channel) ||
        ((qp = ibv_create_qp_ex(id->verbs, attr)) == NULL)) {
        return NULL;
    }

    sh_id_init_attr((sh_id_t *)id, &init, &mask);
    error = ibv_modify_qp(qp, &init, mask);
    if (error != 0) {
        ibv_destroy_qp(qp);
        return sh_return_pointer(NULL, error);
    }
    return qp;
}

int rdma_create_qp_ex(struct rdma_cm_id          *id,
                      struct ibv_qp_init_attr_ex *qp_init_attr)
{
    if (sh_fault("rdma_create_qp")) {
        return -1;
    }
    if (!(qp_init_attr->comp_mask & IBV_QP_INIT_ATTR_PD) ||
        (qp_init_attr->pd == NULL)) {
        qp_init_attr->comp_mask |= IBV_QP_INIT_ATTR_PD;
        qp_init_attr->pd = id->pd;
    }
    if ((id->qp != NULL) || (id->verbs == NULL) || (qp_init_attr->pd == NULL) ||
        (qp_init_attr->pd->context != id->verbs)) {
        return sh_return_minus_one(EINVAL);
    }

    id->qp = sh_id_create_qp(id, qp_init_attr);
    if (id->qp == NULL) {
        sh_id_destroy_cqs(id);
        return -1;
    }

    id->pd = qp_init_attr->pd;
    return 0;
}

int rdma_create_qp(struct rdma_cm_id *id, struct ibv_pd *pd,
                   struct ibv_qp_init_attr *qp_init_attr)
{
    struct ibv_qp_init_attr_ex attr = sh_qp_init_attr_ex(qp_init_attr, pd);

    if (rdma_create_qp_ex(id, &attr) != 0) {
        return -1;
    }

    qp_init_attr->send_cq = attr.send_cq;
    qp_init_attr->recv_cq = attr.recv_cq;
    qp_init_attr->cap     = attr.cap;
    return 0;
}

void rdma_destroy_qp(struct rdma_cm_id *id)
{
    if (id->qp != NULL) {
        ibv_destroy_qp(id->qp);
        id->qp = NULL;
    }
    sh_id_destroy_cqs(id);
}

static int sh_id_complete_xrc_srq_attr(struct rdma_cm_id           *id,
                                       struct ibv_srq_init_attr_ex *attr)
{
    if (!(attr->comp_mask & IBV_SRQ_INIT_ATTR_XRCD) || (attr->xrcd == NULL)) {
        attr->xrcd = sh_cm_xrcd();
    }
    if (!(attr->comp_mask & IBV_SRQ_INIT_ATTR_CQ)) {
        attr->cq = NULL;
    }

    attr->comp_mask |= IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ;
    return (attr->xrcd != NULL) &&
           sh_id_supply_cq(id, &attr->cq, attr->attr.max_wr, &id->recv_cq,
                           &id->recv_cq_channel);
}

int rdma_create_srq_ex(struct rdma_cm_id *id, struct ibv_srq_init_attr_ex *attr)
{
    if (sh_fault("rdma_create_srq")) {
        return -1;
    }
    if ((id->verbs == NULL) || (id->srq != NULL) ||
        !(attr->comp_mask & IBV_SRQ_INIT_ATTR_TYPE)) {
        return sh_return_minus_one(EINVAL);
    }

    if (!(attr->comp_mask & IBV_SRQ_INIT_ATTR_PD) || (attr->pd == NULL)) {
        attr->comp_mask |= IBV_SRQ_INIT_ATTR_PD;
        attr->pd = id->pd;
    }

    if ((attr->srq_type != IBV_SRQT_XRC) ||
        sh_id_complete_xrc_srq_attr(id, attr)) {
        id->srq = ibv_create_srq_ex(id->verbs, attr);
    }
    if (id->srq == NULL) {
        sh_id_destroy_cqs(id);
        return -1;
    }

    return 0;
}

int rdma_create_srq(struct rdma_cm_id *id, struct ibv_pd *pd,
                    struct ibv_srq_init_attr *attr)
{
    struct ibv_srq_init_attr_ex attr_ex = {
        .srq_context = attr->srq_context,
        .attr        = attr->attr,
        .comp_mask   = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD,
        .srq_type    = (id->qp_type == IBV_QPT_XRC_RECV) ? IBV_SRQT_XRC :
                                                           IBV_SRQT_BASIC,
        .pd          = pd
    };

    return rdma_create_srq_ex(id, &attr_ex);
}

void rdma_destroy_srq(struct rdma_cm_id *id)
{
    if (id->srq != NULL) {
        ibv_destroy_srq(id->srq);
        id->srq = NULL;
    }
    sh_id_destroy_cqs(id);
}

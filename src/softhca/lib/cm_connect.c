/* SPDX-License-Identifier: BSD-3-Clause */

/* Connecting, accepting, rejecting and disconnecting. */

#include "cm.h"

#include <string.h>

#define SH_CM_MAX_RETRIES 7

static int sh_conn_set_data(sh_conn_t *conn, const void *data, uint8_t length,
                            uint8_t room)
{
    if (data == NULL) {
        return 0;
    }
    if (length > room) {
        return EINVAL;
    }

    conn->data_length = length;
    memcpy(conn->data, data, length);
    return 0;
}

static uint8_t sh_cm_retries(uint8_t asked)
{
    return (asked < SH_CM_MAX_RETRIES) ? asked : SH_CM_MAX_RETRIES;
}

/* Complete what we tell the peer. Its two depths come in as the defaults. */
static int sh_conn_fill(sh_conn_t *conn, const sh_id_t *id,
                        const struct rdma_conn_param *param, uint8_t room)
{
    static const struct rdma_conn_param defaults = {
        .responder_resources = RDMA_MAX_RESP_RES,
        .initiator_depth     = RDMA_MAX_INIT_DEPTH,
        .retry_count         = SH_CM_MAX_RETRIES,
        .rnr_retry_count     = SH_CM_MAX_RETRIES
    };
    const struct ibv_qp *qp = id->rdma.qp;

    if ((param == NULL) && (qp == NULL)) {
        return EINVAL;
    }

    param = (param != NULL) ? param : &defaults;
    if (param->responder_resources != RDMA_MAX_RESP_RES) {
        conn->responder_resources = param->responder_resources;
    }
    if (param->initiator_depth != RDMA_MAX_INIT_DEPTH) {
        conn->initiator_depth = param->initiator_depth;
    }
    if ((conn->responder_resources > SH_MAX_RD_ATOMIC) ||
        (conn->initiator_depth > SH_MAX_RD_ATOMIC)) {
        return EINVAL;
    }

    conn->source = id->local;
    conn->target = id->remote;
    conn->psn    = id->psn;
    conn->mtu    = id->path.mtu;
    conn->qp_num = (qp != NULL) ? qp->qp_num : (param->qp_num & SH_MAX_PSN);
    conn->srq    = (qp != NULL) ? (qp->srq != NULL) : (param->srq != 0);
    conn->flow_control    = (param->flow_control != 0);
    conn->retry_count     = sh_cm_retries(param->retry_count);
    conn->rnr_retry_count = sh_cm_retries(param->rnr_retry_count);
    return sh_conn_set_data(conn, param->private_data, param->private_data_len,
                            room);
}

static int sh_id_connect(sh_id_t *id, const struct rdma_conn_param *param)
{
    sh_msg_t msg = { .op         = SH_OP_CM_CONNECT,
                     .event.conn = { .responder_resources = SH_MAX_RD_ATOMIC,
                                     .initiator_depth = SH_MAX_RD_ATOMIC } };
    int      error;

    error = (id->stage != SH_ID_ROUTE_RESOLVED) ?
                    EINVAL :
                    sh_conn_fill(&msg.event.conn, id, param,
                                 SH_CM_REQUEST_DATA);
    if (error != 0) {
        return error;
    }

    /* Before the call: another thread may take the reply before it returns. */
    id->stage       = SH_ID_CONNECTING;
    id->retry_count = msg.event.conn.retry_count;
    return sh_id_call_and_complete(id, &msg);
}

int rdma_connect(struct rdma_cm_id *id, struct rdma_conn_param *conn_param)
{
    return sh_fault("rdma_connect") ? -1 :
                                      sh_return_minus_one(sh_id_connect(
                                              (sh_id_t *)id, conn_param));
}

static int sh_id_accept(sh_id_t *id, const struct rdma_conn_param *param)
{
    sh_msg_t   msg   = { .op = SH_OP_CM_ACCEPT };
    sh_conn_t *reply = &msg.event.conn;
    int        error;

    reply->responder_resources = id->peer.initiator_depth;
    reply->initiator_depth     = id->peer.responder_resources;
    if (id->stage != SH_ID_HEARD) {
        return EINVAL;
    }

    error = sh_conn_fill(reply, id, param, SH_CM_REPLY_DATA);
    if (error != 0) {
        /* As the kernel does with a reply that it cannot send */
        sh_object_call(&id->object, &(sh_msg_t){ .op = SH_OP_CM_REJECT });
    } else {
        error = sh_id_start_qp(id, reply->responder_resources,
                               reply->initiator_depth);
    }

    reply->retry_count = 0; /* a reply has no such field */
    error = (error != 0) ? error : sh_id_call_and_complete(id, &msg);
    if (error != 0) {
        sh_id_break_qp(id);
    }
    return error;
}

int rdma_accept(struct rdma_cm_id *id, struct rdma_conn_param *conn_param)
{
    return sh_fault("rdma_accept") ?
                   -1 :
                   sh_return_minus_one(sh_id_accept((sh_id_t *)id, conn_param));
}

int sh_id_establish(sh_id_t *id)
{
    int error = sh_id_start_qp(id, id->peer.initiator_depth,
                               id->peer.responder_resources);

    if (error == 0) {
        error = sh_object_call(&id->object,
                               &(sh_msg_t){ .op = SH_OP_CM_ESTABLISH });
    }
    if (error != 0) {
        sh_id_break_qp(id);
    }
    return error;
}

int rdma_establish(struct rdma_cm_id *id)
{
    if (sh_fault("rdma_establish")) {
        return -1;
    }
    return sh_return_minus_one(
            (id->qp != NULL) ? EINVAL : sh_id_establish((sh_id_t *)id));
}

int rdma_reject(struct rdma_cm_id *id, const void *private_data,
                uint8_t private_data_len)
{
    sh_msg_t msg = { .op = SH_OP_CM_REJECT };
    int      error;

    if (sh_fault("rdma_reject")) {
        return -1;
    }

    error = sh_conn_set_data(&msg.event.conn, private_data, private_data_len,
                             SH_CM_REJECT_DATA);
    return sh_return_minus_one(
            (error != 0) ? error :
                           sh_object_call(&((sh_id_t *)id)->object, &msg));
}

int rdma_disconnect(struct rdma_cm_id *id)
{
    sh_id_t *ours = (sh_id_t *)id;
    sh_msg_t msg  = { .op = SH_OP_CM_DISCONNECT };
    int      error;

    if (sh_fault("rdma_disconnect")) {
        return -1;
    }

    error = sh_id_break_qp(ours);
    return sh_return_minus_one(
            (error != 0) ? error : sh_id_call_and_complete(ours, &msg));
}

/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "cm.h"

#include <ucs/sys/sys.h>
#include <uct/ib/xrcinline/base/async.h>
#include <uct/ib/xrcinline/base/site.h>

#include <fcntl.h>

/* The kernel lowers this to net.rdma_ucm.max_backlog. */
#define UCT_XRCINLINE_VERBS_CM_BACKLOG 65536

/* A missing receive buffer is never an error. */
#define UCT_XRCINLINE_VERBS_RNR_RETRY_FOREVER 7

/* Copy and acknowledge the event first, so that its id may be destroyed. */
static void uct_xrcinline_verbs_cm_dispatch(struct rdma_cm_event *raw)
{
    const struct rdma_conn_param  *param = &raw->param.conn;
    uct_xrcinline_verbs_cm_event_t event;
    uct_xrcinline_verbs_conn_t    *conn = raw->id->context;

    memset(&event, 0, sizeof(event));
    event.type                = raw->event;
    event.status              = raw->status;
    event.id                  = raw->id;
    event.responder_resources = param->responder_resources;

    UCS_STATIC_ASSERT(sizeof(event.request) <= 56);
    UCS_STATIC_ASSERT(sizeof(event.request) >= sizeof(event.reply));
    if (param->private_data != NULL) {
        memcpy(&event.request, param->private_data,
               ucs_min(param->private_data_len, sizeof(event.request)));
    }

    if (event.type == RDMA_CM_EVENT_CONNECT_REQUEST) {
        conn              = raw->listen_id->context;
        event.id->context = NULL;
    }

    /* A bond's failover ends nothing. If it has cut a QP's path, the QP fails
     * by itself. */
    rdma_ack_cm_event(raw);
    if ((conn != NULL) && (event.type != RDMA_CM_EVENT_ADDR_CHANGE)) {
        conn->handle(conn, &event);
    }
}

static void
uct_xrcinline_verbs_cm_on_readable(int                   fd UCS_V_UNUSED,
                                   ucs_event_set_types_t events UCS_V_UNUSED,
                                   void                 *arg)
{
    struct rdma_cm_event     *raw;
    uct_xrcinline_verbs_cm_t *cm = arg;
    int                       ret;

    do {
        uct_xrcinline_verbs_inbox_lock(cm->inbox);
        ret = rdma_get_cm_event(cm->channel, &raw);
        if (ret == 0) {
            uct_xrcinline_verbs_cm_dispatch(raw);
        }
        uct_xrcinline_verbs_inbox_unlock(cm->inbox);
    } while (ret == 0);
}

ucs_status_t uct_xrcinline_verbs_cm_create_id(uct_xrcinline_verbs_cm_t   *cm,
                                              uct_xrcinline_verbs_conn_t *conn)
{
    uint8_t tos = cm->settings.type_of_service;

    if (rdma_create_id(cm->channel, &conn->id, conn, RDMA_PS_TCP) != 0) {
        conn->id = NULL;
        return uct_xrcinline_verbs_device_failed(cm->device, "rdma_create_id",
                                                 errno);
    }

    if ((cm->settings.type_of_service >= 0) &&
        (rdma_set_option(conn->id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &tos,
                         sizeof(tos)) != 0)) {
        return uct_xrcinline_verbs_device_failed(cm->device, "rdma_set_option",
                                                 errno);
    }
    return UCS_OK;
}

void uct_xrcinline_verbs_cm_destroy_id(uct_xrcinline_verbs_cm_t *cm,
                                       struct rdma_cm_id       **id_p)
{
    uct_xrcinline_verbs_inbox_lock(cm->inbox);
    if (*id_p != NULL) {
        (*id_p)->context = NULL;
        UCT_XRCINLINE_VERBS_RELEASE(cm->device, rdma_destroy_id, *id_p);
        *id_p = NULL;
    }
    uct_xrcinline_verbs_inbox_unlock(cm->inbox);
}

ucs_status_t uct_xrcinline_verbs_cm_start(uct_xrcinline_verbs_cm_t *cm)
{
    uct_xrcinline_sockaddr_t addr =
            uct_xrcinline_ip_to_sockaddr(&cm->port->ip, 0, cm->port->scope);
    ucs_status_t status;

    ucs_list_head_init(&cm->queued);
    ucs_list_head_init(&cm->recent);
    ucs_list_head_init(&cm->connected);
    ucs_list_head_init(&cm->closing);
    cm->channel = rdma_create_event_channel();
    if (cm->channel == NULL) {
        return uct_xrcinline_verbs_device_failed(
                cm->device, "rdma_create_event_channel", errno);
    }

    status = ucs_sys_fcntl_modfl(cm->channel->fd, O_NONBLOCK, 0);
    if (status == UCS_OK) {
        status = uct_xrcinline_verbs_cm_create_id(cm, &cm->listener);
    }
    if (status != UCS_OK) {
        return status;
    }

    if (rdma_bind_addr(cm->listener.id, &addr.any) != 0) {
        return uct_xrcinline_verbs_device_failed(cm->device, "rdma_bind_addr",
                                                 errno);
    }
    if (rdma_listen(cm->listener.id, UCT_XRCINLINE_VERBS_CM_BACKLOG) != 0) {
        return uct_xrcinline_verbs_device_failed(cm->device, "rdma_listen",
                                                 errno);
    }
    cm->service = rdma_get_src_port(cm->listener.id);

    status         = uct_xrcinline_async_watch(cm->channel->fd,
                                               uct_xrcinline_verbs_cm_on_readable, cm);
    cm->is_watched = (status == UCS_OK);
    return status;
}

void uct_xrcinline_verbs_cm_stop(uct_xrcinline_verbs_cm_t *cm)
{
    if (cm->is_watched) {
        uct_xrcinline_async_unwatch(cm->channel->fd);
        cm->is_watched = 0;
    }
}

void uct_xrcinline_verbs_cm_cleanup(uct_xrcinline_verbs_cm_t *cm)
{
    if (cm->channel != NULL) {
        uct_xrcinline_verbs_cm_destroy_id(cm, &cm->listener.id);
        rdma_destroy_event_channel(cm->channel);
    }
}

/* EINVAL: the other side has disconnected. */
int uct_xrcinline_verbs_cm_disconnect(uct_xrcinline_verbs_cm_t *cm,
                                      struct rdma_cm_id        *id)
{
    int ret = rdma_disconnect(id);

    if ((ret != 0) && (errno != EINVAL)) {
        uct_xrcinline_verbs_device_failed(cm->device, "rdma_disconnect", errno);
    }
    return ret == 0;
}

void uct_xrcinline_verbs_cm_reject(uct_xrcinline_verbs_cm_t     *cm,
                                   struct rdma_cm_id            *id,
                                   uct_xrcinline_verbs_verdict_t verdict)
{
    uct_xrcinline_verbs_reply_t reply = { .answer.verdict = verdict };

    uct_xrcinline_addr_seal(&reply.hdr, UCT_XRCINLINE_ADDR_VERBS_REPLY,
                            sizeof(reply));

    /* EINVAL: the caller has given up. It asks again if it cares. */
    if ((rdma_reject(id, &reply, sizeof(reply)) != 0) && (errno != EINVAL)) {
        uct_xrcinline_verbs_device_failed(cm->device, "rdma_reject", errno);
    }
    uct_xrcinline_verbs_cm_destroy_id(cm, &id);
}

/* The attributes that take a QP of this id to a state */
static ucs_status_t
uct_xrcinline_verbs_cm_qp_attr(const uct_xrcinline_verbs_cm_t *cm,
                               struct rdma_cm_id *id, enum ibv_qp_state state,
                               struct ibv_qp_attr *attr, int *mask_p)
{
    *attr = (struct ibv_qp_attr){ .qp_state = state };
    if (rdma_init_qp_attr(id, attr, mask_p) != 0) {
        /* EINVAL: the other side has given up, and an event will say so. */
        return (errno == EINVAL) ?
                       UCS_ERR_CONNECTION_RESET :
                       uct_xrcinline_verbs_device_failed(
                               cm->device, "rdma_init_qp_attr", errno);
    }

    attr->min_rnr_timer = cm->settings.rnr_timer;
    attr->retry_cnt     = cm->settings.retry_count;
    attr->rnr_retry     = UCT_XRCINLINE_VERBS_RNR_RETRY_FOREVER;
    if (cm->settings.ack_timeout >= 0) {
        attr->timeout = cm->settings.ack_timeout;
    }
    if (cm->settings.service_level >= 0) {
        attr->ah_attr.sl = cm->settings.service_level;
    }
    if (cm->settings.traffic_class >= 0) {
        attr->ah_attr.grh.traffic_class = cm->settings.traffic_class;
    }

    if ((state == IBV_QPS_RTR) && (cm->port->site_gid_index >= 0) &&
        (cm->port->site_gid_index != attr->ah_attr.grh.sgid_index)) {
        uct_xrcinline_site_warn("GID_INDEX", cm->port->name,
                                "rdma_cm takes another RoCE version for its "
                                "address: set default_roce_mode in configfs");
    }
    return UCS_OK;
}

/* The masks are RC's. The kernel drops what an XRC QP has no use for. */
static ucs_status_t
uct_xrcinline_verbs_cm_start_qp(const uct_xrcinline_verbs_cm_t *cm,
                                struct rdma_cm_id *id, struct ibv_qp *qp,
                                unsigned access, uint8_t responder_resources)
{
    enum ibv_qp_state last =
            (qp->qp_type == IBV_QPT_XRC_RECV) ? IBV_QPS_RTR : IBV_QPS_RTS;
    enum ibv_qp_state  state;
    struct ibv_qp_attr attr;
    ucs_status_t       status;
    int                mask, ret;

    for (state = IBV_QPS_INIT; state <= last; ++state) {
        status = uct_xrcinline_verbs_cm_qp_attr(cm, id, state, &attr, &mask);
        if (status != UCS_OK) {
            return status;
        }

        attr.qp_access_flags    = access;
        attr.max_dest_rd_atomic = responder_resources;
        ret                     = ibv_modify_qp(qp, &attr, mask);
        if (ret != 0) {
            return uct_xrcinline_verbs_device_failed(
                    cm->device, "ibv_modify_qp",
                    uct_xrcinline_verbs_errno(ret));
        }
    }
    return UCS_OK;
}

ucs_status_t
uct_xrcinline_verbs_cm_start_send_qp(const uct_xrcinline_verbs_cm_t *cm,
                                     struct rdma_cm_id *id, struct ibv_qp *qp)
{
    return uct_xrcinline_verbs_cm_start_qp(cm, id, qp, 0, 0);
}

ucs_status_t
uct_xrcinline_verbs_cm_start_recv_qp(const uct_xrcinline_verbs_cm_t *cm,
                                     struct rdma_cm_id *id, struct ibv_qp *qp,
                                     uint8_t responder_resources)
{
    return uct_xrcinline_verbs_cm_start_qp(
            cm, id, qp, uct_xrcinline_verbs_device_remote_access(cm->device),
            responder_resources);
}

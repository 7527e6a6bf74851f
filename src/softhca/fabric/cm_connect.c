/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * A packet may be answered before the call that sends it returns. So an id
 * always enters its new state first.
 */

#include "cm_connect.h"

#include "channel.h"
#include "cm_id.h"

#include <errno.h>
#include <rdma/rdma_cma.h>

/* How often the kernel repeats a message that gets no answer */
#define FAB_CM_MAX_RETRIES 15

#define FAB_CM_TIME_WAIT FAB_SEC

/* InfiniBand's reasons for a rejection */
enum {
    FAB_REJECT_TIMEOUT    = 4,
    FAB_REJECT_NO_SERVICE = 8,
    FAB_REJECT_STALE      = 10,
    FAB_REJECT_CONSUMER   = 28
};

static fab_packet_receiver_t fab_packet_receive;

static void fab_id_enter(fab_id_t *id, fab_id_state_t state)
{
    id->state = state;
    if (state == FAB_ID_TIME_WAIT) {
        fab_task_set(&id->timer, FAB_CM_TIME_WAIT);
    } else {
        fab_task_cancel(&id->timer);
    }
}

/* Move an id to a state, and tell its client. conn may be NULL. */
static void fab_id_tell(fab_id_t *id, fab_id_state_t state,
                        enum rdma_cm_event_type type, int status,
                        const sh_conn_t *conn)
{
    sh_event_t event = { .type = type, .status = status };

    if (conn != NULL) {
        event.conn = *conn;
    }
    fab_id_enter(id, state);
    fab_event_post(id->channel, &id->object, &event);
}

/* conn may be NULL, here and in the next two. */
static fab_packet_t
fab_id_packet(const fab_id_t *id, sh_cm_kind_t kind, const sh_conn_t *conn)
{
    fab_packet_t packet = { .kind       = kind,
                            .from       = id->serial,
                            .to         = id->remote_serial,
                            .port_space = id->port_space,
                            .qp_type    = id->qp_type };

    if (conn != NULL) {
        packet.conn = *conn;
    }
    return packet;
}

/* A rejection is sent once, and the id forgets the request. */
static void fab_id_reject(fab_id_t *id, int reason, const sh_conn_t *conn)
{
    fab_packet_t packet = fab_id_packet(id, SH_CM_REJ, conn);

    packet.reason = reason;
    fab_id_enter(id, FAB_ID_CLOSED);
    fab_packet_send(id->object.client, &packet, fab_packet_receive);
}

static void fab_id_transmit(fab_id_t *id)
{
    fab_client_t *client = id->object.client;

    fab_task_set(&id->timer, client->network.timeout_msec * FAB_MSEC);
    fab_packet_send(client, &id->unanswered, fab_packet_receive);
}

/* Send a message that is repeated for as long as the id stays in this state. */
static void fab_id_ask(fab_id_t *id, fab_id_state_t state, sh_cm_kind_t kind,
                       const sh_conn_t *conn)
{
    id->state      = state;
    id->unanswered = fab_id_packet(id, kind, conn);
    id->retries    = 0;
    fab_id_transmit(id);
}

static void
fab_id_send_once(fab_id_t *id, fab_id_state_t state, sh_cm_kind_t kind)
{
    fab_packet_t packet = fab_id_packet(id, kind, NULL);

    if (id->state != state) {
        fab_id_enter(id, state);
    }
    fab_packet_send(id->object.client, &packet, fab_packet_receive);
}

/* What a node answers by itself belongs to no process, and always arrives. */
static void
fab_packet_answer(const fab_packet_t *packet, sh_cm_kind_t kind, int reason)
{
    fab_packet_receive(&(fab_packet_t){ .kind   = kind,
                                        .from   = packet->to,
                                        .to     = packet->from,
                                        .reason = reason });
}

static void fab_id_hang_up(fab_id_t *id)
{
    switch (id->state) {
    case FAB_ID_REQUEST_SENT:
        fab_id_reject(id, FAB_REJECT_TIMEOUT, NULL);
        break;
    case FAB_ID_REQUEST_RECEIVED:
    case FAB_ID_REPLY_SENT:
    case FAB_ID_REPLY_RECEIVED:
        fab_id_reject(id, FAB_REJECT_CONSUMER, NULL);
        break;
    case FAB_ID_CONNECTED:
        /* Other processes may still share an XRC receive QP. */
        if (id->qp_type != IBV_QPT_XRC_RECV) {
            fab_id_send_once(id, FAB_ID_CLOSED, SH_CM_DREQ);
        }
        break;
    case FAB_ID_DISCONNECT_RECEIVED:
        fab_id_send_once(id, FAB_ID_CLOSED, SH_CM_DREP);
        break;
    default:
        break;
    }
}

static void fab_id_time_out(fab_task_t *task)
{
    fab_id_t *id = xi_container_of(task, fab_id_t, timer);

    if (id->state == FAB_ID_TIME_WAIT) {
        fab_id_tell(id, FAB_ID_CLOSED, RDMA_CM_EVENT_TIMEWAIT_EXIT, 0, NULL);
    } else if (id->retries++ < FAB_CM_MAX_RETRIES) {
        fab_id_transmit(id);
    } else if (id->state == FAB_ID_DISCONNECT_SENT) {
        fab_id_tell(id, FAB_ID_TIME_WAIT, RDMA_CM_EVENT_DISCONNECTED,
                    -ETIMEDOUT, NULL);
    } else {
        fab_id_tell(id, FAB_ID_CLOSED, RDMA_CM_EVENT_UNREACHABLE, -ETIMEDOUT,
                    NULL);
    }
}

static void fab_id_begin_connection(fab_id_t *id, uint32_t remote_ip)
{
    id->remote_ip = remote_ip;
    id->hang_up   = fab_id_hang_up;
    id->timer.run = fab_id_time_out;
}

/* A request from a QP that already has a connection to this node means that
 * the connection is stale, and ends it. */
static int fab_cm_end_stale(const sh_conn_t *request)
{
    fab_bucket_t *bucket = fab_id_bucket(FAB_BY_REMOTE_QP, request->qp_num);
    fab_id_t     *id;

    LIST_FOREACH(id, bucket, buckets[FAB_BY_REMOTE_QP]) {
        if ((id->state == FAB_ID_CONNECTED) &&
            (id->object.client->node_number ==
             sh_ip_node(request->target.ip)) &&
            (sh_ip_node(id->remote_ip) == sh_ip_node(request->source.ip)) &&
            (id->remote_qp_num == request->qp_num)) {
            fab_id_ask(id, FAB_ID_DISCONNECT_SENT, SH_CM_DREQ, NULL);
            return 1;
        }
    }
    return 0;
}

/* Whether ARP led the request to the first port, and the listener is bound to
 * another. A node needs no ARP for its own addresses. */
static int fab_cm_misses(const fab_id_t *listener, const sh_conn_t *request)
{
    return (listener->object.client->network.subnets == SH_SUBNETS_SHARED) &&
           (listener->addr.ip != 0) && (sh_ip_port(listener->addr.ip) != 1) &&
           (sh_ip_node(request->source.ip) != sh_ip_node(request->target.ip));
}

/* Returns 0, or the reason for a rejection. */
static int fab_cm_deliver_request(const fab_packet_t *packet)
{
    const sh_conn_t *request = &packet->conn;
    fab_id_t        *listener =
            fab_id_find_listener(packet->port_space, request->target);
    uint32_t wanted = (packet->qp_type == IBV_QPT_XRC_SEND) ? IBV_QPT_XRC_RECV :
                                                              IBV_QPT_RC;
    fab_id_t *id;

    if (fab_cm_end_stale(request)) {
        return FAB_REJECT_STALE;
    }
    if ((listener == NULL) || fab_cm_misses(listener, request)) {
        return FAB_REJECT_NO_SERVICE;
    }

    id = (listener->qp_type == wanted) ? fab_id_spawn(listener) : NULL;
    if (id == NULL) {
        return FAB_REJECT_CONSUMER;
    }

    id->remote_serial = packet->from;
    id->remote_qp_num = request->qp_num;
    fab_id_begin_connection(id, request->source.ip);
    fab_id_index(id);
    fab_id_tell(id, FAB_ID_REQUEST_RECEIVED, RDMA_CM_EVENT_CONNECT_REQUEST, 0,
                request);
    return 0;
}

/* Until an id has had a reply, it does not know its peer's number. */
static fab_id_t *fab_packet_find_id(const fab_packet_t *packet)
{
    fab_id_key_t key = (packet->to != 0) ? FAB_BY_SERIAL : FAB_BY_REMOTE_SERIAL;
    fab_bucket_t *bucket =
            fab_id_bucket(key, (packet->to != 0) ? packet->to : packet->from);
    fab_id_t *id;

    LIST_FOREACH(id, bucket, buckets[key]) {
        if ((id->state != FAB_ID_CLOSED) &&
            ((packet->to == 0) || (packet->to == id->serial)) &&
            ((id->remote_serial != 0) ? (id->remote_serial == packet->from) :
                                        (packet->to != 0))) {
            return id;
        }
    }
    return NULL;
}

static void fab_packet_receive_with_no_id(const fab_packet_t *packet)
{
    int reason;

    if (packet->kind == SH_CM_DREQ) {
        fab_packet_answer(packet, SH_CM_DREP, 0);
    } else if (packet->kind == SH_CM_REQ) {
        reason = fab_cm_deliver_request(packet);
        if (reason != 0) {
            fab_packet_answer(packet, SH_CM_REJ, reason);
        }
    }
}

static void fab_id_on_reply(fab_id_t *id, const fab_packet_t *packet)
{
    if (id->state == FAB_ID_REQUEST_SENT) {
        id->remote_serial = packet->from;
        id->remote_qp_num = packet->conn.qp_num;
        fab_id_index(id);
        fab_id_tell(id, FAB_ID_REPLY_RECEIVED, RDMA_CM_EVENT_CONNECT_RESPONSE,
                    0, &packet->conn);
    } else if (id->state == FAB_ID_CONNECTED) {
        fab_id_send_once(id, FAB_ID_CONNECTED, SH_CM_RTU);
    }
}

static void fab_id_on_rejection(fab_id_t *id, const fab_packet_t *packet)
{
    if (id->state == FAB_ID_REQUEST_RECEIVED) {
        /* The kernel gives an id no events until it has accepted. */
        fab_id_enter(id, FAB_ID_CLOSED);
    } else if (id->state <= FAB_ID_CONNECTED) {
        fab_id_tell(id, FAB_ID_CLOSED, RDMA_CM_EVENT_REJECTED, packet->reason,
                    &packet->conn);
    }
}

static void fab_id_on_disconnect(fab_id_t *id)
{
    if (id->state == FAB_ID_TIME_WAIT) {
        fab_id_send_once(id, FAB_ID_TIME_WAIT, SH_CM_DREP);
    } else if ((id->state == FAB_ID_REPLY_SENT) ||
               (id->state == FAB_ID_CONNECTED) ||
               (id->state == FAB_ID_DISCONNECT_SENT)) {
        fab_id_tell(id, FAB_ID_DISCONNECT_RECEIVED, RDMA_CM_EVENT_DISCONNECTED,
                    0, NULL);
    }
}

/* What does not fit the id's state is a duplicate, and is dropped. */
static void fab_packet_receive(const fab_packet_t *packet)
{
    fab_id_t *id = fab_packet_find_id(packet);

    if (id == NULL) {
        fab_packet_receive_with_no_id(packet);
    } else if (packet->kind == SH_CM_REP) {
        fab_id_on_reply(id, packet);
    } else if (packet->kind == SH_CM_REJ) {
        fab_id_on_rejection(id, packet);
    } else if (packet->kind == SH_CM_DREQ) {
        fab_id_on_disconnect(id);
    } else if ((packet->kind == SH_CM_RTU) &&
               (id->state == FAB_ID_REPLY_SENT)) {
        fab_id_tell(id, FAB_ID_CONNECTED, RDMA_CM_EVENT_ESTABLISHED, 0, NULL);
        fab_id_count_connection(id);
    } else if ((packet->kind == SH_CM_DREP) &&
               (id->state == FAB_ID_DISCONNECT_SENT)) {
        fab_id_tell(id, FAB_ID_TIME_WAIT, RDMA_CM_EVENT_DISCONNECTED, 0, NULL);
    }
}

static fab_id_t *fab_id_in_state(const fab_call_t *call, fab_id_state_t state)
{
    fab_id_t *id = fab_id_of_call(call);

    return ((id != NULL) && (id->state == state)) ? id : NULL;
}

int fab_op_cm_connect(fab_call_t *call)
{
    fab_id_t *id = fab_id_in_state(call, FAB_ID_BOUND);

    if ((id == NULL) || (id->qp_type == IBV_QPT_XRC_RECV)) {
        return EINVAL;
    }

    fab_id_begin_connection(id, call->msg.event.conn.target.ip);
    fab_id_ask(id, FAB_ID_REQUEST_SENT, SH_CM_REQ, &call->msg.event.conn);
    return 0;
}

int fab_op_cm_accept(fab_call_t *call)
{
    fab_id_t *id = fab_id_in_state(call, FAB_ID_REQUEST_RECEIVED);

    if (id == NULL) {
        return EINVAL;
    }

    fab_id_ask(id, FAB_ID_REPLY_SENT, SH_CM_REP, &call->msg.event.conn);
    return 0;
}

int fab_op_cm_establish(fab_call_t *call)
{
    fab_id_t *id = fab_id_in_state(call, FAB_ID_REPLY_RECEIVED);

    if (id == NULL) {
        return EINVAL;
    }

    fab_id_send_once(id, FAB_ID_CONNECTED, SH_CM_RTU);
    fab_id_count_connection(id);
    return 0;
}

int fab_op_cm_reject(fab_call_t *call)
{
    fab_id_t *id = fab_id_of_call(call);

    if ((id == NULL) || ((id->state != FAB_ID_REQUEST_RECEIVED) &&
                         (id->state != FAB_ID_REPLY_RECEIVED))) {
        return EINVAL;
    }

    fab_id_reject(id, FAB_REJECT_CONSUMER, &call->msg.event.conn);
    return 0;
}

int fab_op_cm_disconnect(fab_call_t *call)
{
    fab_id_t *id = fab_id_of_call(call);

    if ((id == NULL) || (id->state <= FAB_ID_BOUND)) {
        return EINVAL;
    }

    if (id->state == FAB_ID_CONNECTED) {
        fab_id_ask(id, FAB_ID_DISCONNECT_SENT, SH_CM_DREQ, NULL);
    } else if (id->state == FAB_ID_DISCONNECT_RECEIVED) {
        fab_id_send_once(id, FAB_ID_TIME_WAIT, SH_CM_DREP);
    }
    return 0;
}

/* SPDX-License-Identifier: BSD-3-Clause */

#include "channel.h"
#include "cm.h"

#include <errno.h>
#include <rdma/rdma_cma.h>

/* The kernel repeats an unanswered message for about this long. */
#define FAB_CM_TIMEOUT   (64 * FAB_SEC)
#define FAB_CM_TIME_WAIT FAB_SEC

/* InfiniBand's reasons for a rejection */
enum {
    FAB_REJECT_NO_SERVICE = 8,
    FAB_REJECT_STALE      = 10,
    FAB_REJECT_CONSUMER   = 28
};

static void fab_id_enter(fab_id_t *id, fab_id_state_t state)
{
    id->state = state;
    if ((state == FAB_ID_REQUEST_SENT) || (state == FAB_ID_REPLY_SENT) ||
        (state == FAB_ID_DISCONNECT_SENT)) {
        fab_task_set(&id->timer, FAB_CM_TIMEOUT);
    } else if (state == FAB_ID_TIME_WAIT) {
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

/* Returns the peer that the id had, or NULL. */
static fab_id_t *fab_id_part(fab_id_t *id)
{
    fab_id_t *peer = id->peer;

    if (peer != NULL) {
        peer->peer = NULL;
        id->peer   = NULL;
    }
    return peer;
}

static void
fab_id_tell_rejected(fab_id_t *id, int reason, const sh_conn_t *conn)
{
    if (id != NULL) {
        fab_id_tell(id, FAB_ID_CLOSED, RDMA_CM_EVENT_REJECTED, reason, conn);
    }
}

/* Ask the peer to disconnect, or answer it if it asked first. */
static void fab_id_tell_disconnected(fab_id_t *peer)
{
    if (peer != NULL) {
        fab_id_tell(peer,
                    (peer->state == FAB_ID_DISCONNECT_SENT) ?
                            FAB_ID_TIME_WAIT :
                            FAB_ID_DISCONNECT_RECEIVED,
                    RDMA_CM_EVENT_DISCONNECTED, 0, NULL);
    }
}

/* With no peer left, its node answers at once. */
static void fab_id_start_disconnect(fab_id_t *id)
{
    fab_id_enter(id, FAB_ID_DISCONNECT_SENT);
    fab_id_tell_disconnected((id->peer != NULL) ? id->peer : id);
}

void fab_id_hang_up(fab_id_t *id)
{
    fab_id_t *peer = fab_id_part(id);

    switch (id->state) {
    case FAB_ID_REQUEST_SENT:
        /* The kernel gives an id no events until it has accepted. */
        fab_id_enter(peer, FAB_ID_CLOSED);
        break;
    case FAB_ID_REQUEST_RECEIVED:
    case FAB_ID_REPLY_SENT:
    case FAB_ID_REPLY_RECEIVED:
        fab_id_tell_rejected(peer, FAB_REJECT_CONSUMER, NULL);
        break;
    case FAB_ID_CONNECTED:
        /* Other processes may still share an XRC receive QP. */
        if (id->qp_type != IBV_QPT_XRC_RECV) {
            fab_id_tell_disconnected(peer);
        }
        break;
    case FAB_ID_DISCONNECT_RECEIVED:
        fab_id_tell_disconnected(peer);
        break;
    default:
        break;
    }
}

void fab_id_time_out(fab_task_t *task)
{
    fab_id_t *id = sh_container_of(task, fab_id_t, timer);

    fab_id_hang_up(id);
    if (id->state == FAB_ID_TIME_WAIT) {
        fab_id_tell(id, FAB_ID_CLOSED, RDMA_CM_EVENT_TIMEWAIT_EXIT, 0, NULL);
    } else if (id->state == FAB_ID_DISCONNECT_SENT) {
        fab_id_tell(id, FAB_ID_TIME_WAIT, RDMA_CM_EVENT_DISCONNECTED,
                    -ETIMEDOUT, NULL);
    } else {
        fab_id_tell(id, FAB_ID_CLOSED, RDMA_CM_EVENT_UNREACHABLE, -ETIMEDOUT,
                    NULL);
    }
}

/* A request from a QP that already has a connection to this node means that
 * the connection is stale, and ends it. */
static int fab_cm_end_stale(const sh_conn_t *request)
{
    fab_id_t *id;

    sh_list_for_each(id, &fab_ids, link) {
        if ((id->state == FAB_ID_CONNECTED) &&
            (id->object.client->node_number ==
             sh_ip_node(request->target.ip)) &&
            (sh_ip_node(id->remote_ip) == sh_ip_node(request->source.ip)) &&
            (id->remote_qp_num == request->qp_num)) {
            fab_id_start_disconnect(id);
            return 1;
        }
    }
    return 0;
}

/* Returns 0, or the reason for a rejection. */
static int fab_cm_deliver_request(fab_id_t *id, const sh_conn_t *request)
{
    fab_id_t *listener = fab_id_find_listener(id->port_space, request->target);
    uint32_t  wanted =
            (id->qp_type == IBV_QPT_XRC_SEND) ? IBV_QPT_XRC_RECV : IBV_QPT_RC;

    if (fab_cm_end_stale(request)) {
        return FAB_REJECT_STALE;
    }
    if (listener == NULL) {
        return FAB_REJECT_NO_SERVICE;
    }

    id->peer = (listener->qp_type == wanted) ? fab_id_spawn(listener) : NULL;
    if (id->peer == NULL) {
        return FAB_REJECT_CONSUMER;
    }

    id->remote_ip           = request->target.ip;
    id->peer->peer          = id;
    id->peer->remote_ip     = request->source.ip;
    id->peer->remote_qp_num = request->qp_num;
    fab_id_tell(id->peer, FAB_ID_REQUEST_RECEIVED,
                RDMA_CM_EVENT_CONNECT_REQUEST, 0, request);
    return 0;
}

static fab_id_t *fab_id_in_state(const fab_call_t *call, fab_id_state_t state)
{
    fab_id_t *id = fab_id_of_call(call);

    return ((id != NULL) && (id->state == state)) ? id : NULL;
}

int fab_op_cm_connect(fab_call_t *call)
{
    fab_id_t *id = fab_id_in_state(call, FAB_ID_BOUND);
    int       reason;

    if ((id == NULL) || (id->qp_type == IBV_QPT_XRC_RECV)) {
        return EINVAL;
    }

    fab_id_enter(id, FAB_ID_REQUEST_SENT);
    reason = fab_cm_deliver_request(id, &call->msg.event.conn);
    if (reason != 0) {
        fab_id_tell_rejected(id, reason, NULL);
    }
    return 0;
}

/* In this and the next, the state vouches for a peer: its loss would end it. */
int fab_op_cm_accept(fab_call_t *call)
{
    fab_id_t *id = fab_id_in_state(call, FAB_ID_REQUEST_RECEIVED);

    if (id == NULL) {
        return EINVAL;
    }

    fab_id_enter(id, FAB_ID_REPLY_SENT);
    id->peer->remote_qp_num = call->msg.event.conn.qp_num;
    fab_id_tell(id->peer, FAB_ID_REPLY_RECEIVED, RDMA_CM_EVENT_CONNECT_RESPONSE,
                0, &call->msg.event.conn);
    return 0;
}

int fab_op_cm_establish(fab_call_t *call)
{
    fab_id_t *id = fab_id_in_state(call, FAB_ID_REPLY_RECEIVED);

    if (id == NULL) {
        return EINVAL;
    }

    fab_id_enter(id, FAB_ID_CONNECTED);
    fab_id_tell(id->peer, FAB_ID_CONNECTED, RDMA_CM_EVENT_ESTABLISHED, 0, NULL);
    return 0;
}

int fab_op_cm_reject(fab_call_t *call)
{
    fab_id_t *id = fab_id_of_call(call);

    if ((id == NULL) || ((id->state != FAB_ID_REQUEST_RECEIVED) &&
                         (id->state != FAB_ID_REPLY_RECEIVED))) {
        return EINVAL;
    }

    fab_id_enter(id, FAB_ID_CLOSED);
    fab_id_tell_rejected(fab_id_part(id), FAB_REJECT_CONSUMER,
                         &call->msg.event.conn);
    return 0;
}

int fab_op_cm_disconnect(fab_call_t *call)
{
    fab_id_t *id = fab_id_of_call(call);

    if ((id == NULL) || (id->state <= FAB_ID_BOUND)) {
        return EINVAL;
    }

    if (id->state == FAB_ID_CONNECTED) {
        fab_id_start_disconnect(id);
    } else if (id->state == FAB_ID_DISCONNECT_RECEIVED) {
        fab_id_enter(id, FAB_ID_TIME_WAIT);
        fab_id_tell_disconnected(fab_id_part(id));
    }
    return 0;
}

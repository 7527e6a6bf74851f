/* SPDX-License-Identifier: BSD-3-Clause */

/* Event channels, and what the library does on the way to giving an event. */

#include "cm.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    struct rdma_cm_event rdma;
    sh_object_t         *about; /* for a request, the listener */
    uint8_t              data[SH_CM_REPLY_DATA];
} sh_cm_event_t;

struct rdma_event_channel *sh_cm_channel_create(const char *kind)
{
    struct ibv_context *context = sh_cm_context();
    sh_cm_channel_t    *channel =
            (context != NULL) ? calloc(1, sizeof(*channel)) : NULL;
    sh_msg_t msg = { .op = SH_OP_CREATE_CHANNEL };

    if (channel == NULL) {
        return NULL;
    }
    return sh_return_pointer(
            channel, sh_object_create(&channel->object, sh_context(context),
                                      kind, &msg, -1, &channel->rdma.fd));
}

struct rdma_event_channel *rdma_create_event_channel(void)
{
    return sh_fault("rdma_create_event_channel") ?
                   NULL :
                   sh_cm_channel_create("rdma_cm event channel");
}

void rdma_destroy_event_channel(struct rdma_event_channel *channel)
{
    if (sh_object_destroy(&((sh_cm_channel_t *)channel)->object) != 0) {
        sh_say("rdma_destroy_event_channel: the channel still has ids; destroy "
               "them first");
        return;
    }

    close(channel->fd);
    free(channel);
}

/* Private data arrives padded with zeroes to the room in its message. */
static void
sh_cm_event_set_param(sh_cm_event_t *event, const sh_conn_t *conn, uint8_t room)
{
    memcpy(event->data, conn->data,
           (conn->data_length < room) ? conn->data_length : room);

    /* What the peer will ask of us is what we must answer, and the reverse. */
    event->rdma.param.conn = (struct rdma_conn_param){
        .private_data        = event->data,
        .private_data_len    = room,
        .responder_resources = conn->initiator_depth,
        .initiator_depth     = conn->responder_resources,
        .flow_control        = conn->flow_control,
        .retry_count         = conn->retry_count,
        .rnr_retry_count     = conn->rnr_retry_count,
        .srq                 = conn->srq,
        .qp_num              = conn->qp_num
    };
}

/* Without a QP, the program finishes the connection with rdma_establish(). */
static void sh_cm_event_on_reply(sh_cm_event_t *event, const sh_conn_t *reply)
{
    sh_id_t *id = (sh_id_t *)event->rdma.id;

    id->stage = SH_ID_HEARD;
    id->peer  = *reply;
    sh_cm_event_set_param(event, reply, SH_CM_REPLY_DATA);
    if (id->rdma.qp != NULL) {
        event->rdma.status = -sh_id_establish(id);
        event->rdma.event  = (event->rdma.status == 0) ?
                                     RDMA_CM_EVENT_ESTABLISHED :
                                     RDMA_CM_EVENT_CONNECT_ERROR;
    }
}

static int sh_cm_event_build(sh_cm_event_t *event, const sh_msg_t *msg)
{
    sh_id_t *id = xi_container_of(event->about, sh_id_t, object);

    event->rdma.id     = &id->rdma;
    event->rdma.event  = msg->event.type;
    event->rdma.status = msg->event.status;

    switch (event->rdma.event) {
    case RDMA_CM_EVENT_CONNECT_REQUEST:
        event->rdma.listen_id = &id->rdma;
        sh_cm_event_set_param(event, &msg->event.conn, SH_CM_REQUEST_DATA);
        return sh_id_create_passive(id, msg->handle, &msg->event.conn,
                                    (sh_id_t **)&event->rdma.id);
    case RDMA_CM_EVENT_CONNECT_RESPONSE:
        sh_cm_event_on_reply(event, &msg->event.conn);
        return 0;
    case RDMA_CM_EVENT_REJECTED:
        sh_cm_event_set_param(event, &msg->event.conn, SH_CM_REJECT_DATA);
        sh_id_break_qp(id);
        return 0;
    default:
        return 0;
    }
}

int rdma_get_cm_event(struct rdma_event_channel *channel,
                      struct rdma_cm_event     **event)
{
    const sh_object_t *source = &((sh_cm_channel_t *)channel)->object;
    sh_cm_event_t     *ours;
    sh_object_t       *about;
    sh_msg_t           msg;
    int                error;

    error = sh_channel_take(source, channel->fd, &msg, &about);
    if (error != 0) {
        return sh_return_minus_one(error);
    }

    /* Still locked, so that no thread takes an event for a half-made id */
    ours = calloc(1, sizeof(*ours));
    if (ours != NULL) {
        ours->about = about;
    }
    error = (ours != NULL) ? sh_cm_event_build(ours, &msg) : ENOMEM;
    pthread_mutex_unlock(&source->context->lock);

    if (error != 0) {
        sh_object_acknowledge(about, 1);
        free(ours);
        return sh_return_minus_one(error);
    }

    *event = &ours->rdma;
    return 0;
}

int rdma_ack_cm_event(struct rdma_cm_event *event)
{
    if (event == NULL) {
        return sh_return_minus_one(EINVAL);
    }

    sh_object_acknowledge(((sh_cm_event_t *)event)->about, 1);
    free(event);
    return 0;
}

void sh_id_drop_event(sh_id_t *id)
{
    if (id->rdma.event != NULL) {
        rdma_ack_cm_event(id->rdma.event);
        id->rdma.event = NULL;
    }
}

int sh_id_complete(sh_id_t *id)
{
    sh_id_drop_event(id);
    if (rdma_get_cm_event(id->rdma.channel, &id->rdma.event) != 0) {
        return errno;
    }
    return (id->rdma.event->event == RDMA_CM_EVENT_REJECTED) ?
                   ECONNREFUSED :
                   abs(id->rdma.event->status);
}

int sh_id_call_and_complete(sh_id_t *id, sh_msg_t *msg)
{
    /* Read first: another thread may take the event and destroy the id. */
    int synchronous = id->synchronous;
    int error       = sh_object_call(&id->object, msg);

    return ((error == 0) && synchronous) ? sh_id_complete(id) : error;
}

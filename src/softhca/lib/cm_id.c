/* SPDX-License-Identifier: BSD-3-Clause */

/* Creating, moving and destroying ids, and their options. */

#include "cm.h"

#include <stdlib.h>

/* About half a second; a real path's is 2 s or more. */
#define SH_ID_ACK_TIMEOUT 17

#define SH_ID_KIND "rdma_cm id"

static sh_context_t *sh_cm_channel_context(struct rdma_event_channel *channel)
{
    return ((sh_cm_channel_t *)channel)->object.context;
}

/* With no channel, it gets one of its own. NULL, with errno set, on failure. */
static sh_id_t *sh_id_new(struct rdma_event_channel *channel, void *context,
                          enum rdma_port_space port_space,
                          enum ibv_qp_type     qp_type)
{
    sh_id_t *id = calloc(1, sizeof(*id));

    if (id == NULL) {
        return NULL;
    }

    id->synchronous  = (channel == NULL);
    id->rdma.channel = id->synchronous ? sh_cm_channel_create(NULL) : channel;
    id->rdma.context = context;
    id->rdma.ps      = port_space;
    id->rdma.qp_type = qp_type;
    id->ack_timeout  = SH_ID_ACK_TIMEOUT;
    return sh_return_pointer(id, (id->rdma.channel == NULL) ? errno : 0);
}

static void sh_id_free(sh_id_t *id)
{
    if (id->synchronous) {
        rdma_destroy_event_channel(id->rdma.channel);
    }
    free(id);
}

/* Any value will do that a stale connection is unlikely to have. */
static void sh_id_pick_psn(sh_id_t *id)
{
    id->psn = (id->object.handle * 2654435761U) >> 8;
}

int sh_id_create(struct rdma_event_channel *channel, void *context,
                 enum rdma_port_space port_space, enum ibv_qp_type qp_type,
                 sh_id_t **id_p)
{
    sh_msg_t msg = { .op = SH_OP_CM_CREATE };
    sh_id_t *id;
    int      error;

    if (((port_space != RDMA_PS_TCP) && (port_space != RDMA_PS_IB)) ||
        (qp_type == IBV_QPT_UD)) {
        return EOPNOTSUPP;
    }

    id = sh_id_new(channel, context, port_space, qp_type);
    if (id == NULL) {
        return errno;
    }

    msg.id.channel    = SH_HANDLE(sh_cm_channel_t, id->rdma.channel);
    msg.id.port_space = port_space;
    msg.id.network    = sh_settings()->network;
    msg.id.qp_type    = sh_id_wire_type(id);
    error             = sh_object_create(&id->object,
                                         sh_cm_channel_context(id->rdma.channel),
                                         SH_ID_KIND, &msg, -1, NULL);
    if (error != 0) {
        sh_id_free(id);
        return error;
    }

    sh_id_pick_psn(id);
    *id_p = id;
    return 0;
}

int rdma_create_id(struct rdma_event_channel *channel, struct rdma_cm_id **id,
                   void *context, enum rdma_port_space ps)
{
    return sh_fault("rdma_create_id") ?
                   -1 :
                   sh_return_minus_one(sh_id_create(
                           channel, context, ps, IBV_QPT_RC, (sh_id_t **)id));
}

static int sh_id_move(sh_id_t *id, struct rdma_event_channel *channel)
{
    sh_msg_t msg = { .op         = SH_OP_CM_MOVE,
                     .cookie     = (uintptr_t)&id->object,
                     .id.channel = SH_HANDLE(sh_cm_channel_t, channel) };

    return sh_object_call(&id->object, &msg);
}

int sh_id_create_passive(const sh_id_t *listener, uint32_t handle,
                         const sh_conn_t *request, sh_id_t **id_p)
{
    sh_object_t bare = { .context = listener->object.context,
                         .handle  = handle };
    sh_id_t    *id;
    int         error;

    id = sh_id_new(listener->synchronous ? NULL : listener->rdma.channel,
                   listener->rdma.context, listener->rdma.ps,
                   listener->rdma.qp_type);
    if (id == NULL) {
        error = errno;
        sh_object_call(&bare, &(sh_msg_t){ .op = SH_OP_DESTROY });
        return error;
    }

    sh_object_adopt(&id->object, bare.context, SH_ID_KIND, handle);
    sh_id_pick_psn(id);
    id->stage       = SH_ID_HEARD;
    id->local       = request->target;
    id->remote      = request->source;
    id->peer        = *request;
    id->retry_count = request->retry_count;

    error = sh_id_move(id, id->rdma.channel);
    error = (error != 0) ? error : sh_id_publish_route(id);
    if (error != 0) {
        sh_id_destroy(id);
        return error;
    }

    *id_p = id;
    return 0;
}

int sh_id_destroy(sh_id_t *id)
{
    int error;

    sh_id_drop_event(id);
    error = sh_object_destroy(&id->object);
    if (error == 0) {
        sh_id_free(id);
    }
    return error;
}

int rdma_destroy_id(struct rdma_cm_id *id)
{
    return sh_fault("rdma_destroy_id") ?
                   -1 :
                   sh_return_minus_one(sh_id_destroy((sh_id_t *)id));
}

int rdma_migrate_id(struct rdma_cm_id *id, struct rdma_event_channel *channel)
{
    sh_id_t                   *ours = (sh_id_t *)id;
    struct rdma_event_channel *own  = NULL;
    int                        error;

    if (sh_fault("rdma_migrate_id")) {
        return -1;
    }
    if (channel == NULL) {
        if (ours->synchronous) {
            return sh_return_minus_one(EINVAL);
        }
        channel = own = sh_cm_channel_create(NULL);
    }

    error = (channel == NULL) ? errno : sh_id_move(ours, channel);
    if (error != 0) {
        if (own != NULL) {
            rdma_destroy_event_channel(own);
        }
        return sh_return_minus_one(error);
    }

    if (ours->synchronous) {
        sh_id_drop_event(ours);
        rdma_destroy_event_channel(id->channel);
    }
    id->channel       = channel;
    ours->synchronous = (own != NULL);
    sh_object_wait_for_acks(&ours->object);
    return 0;
}

static int
sh_id_set_option(sh_id_t *id, int name, const void *value, size_t length)
{
    int is_byte = (name == RDMA_OPTION_ID_TOS) ||
                  (name == RDMA_OPTION_ID_ACK_TIMEOUT);

    if (length != (is_byte ? sizeof(uint8_t) : sizeof(int))) {
        return EINVAL;
    }

    switch (name) {
    case RDMA_OPTION_ID_TOS:
        id->tos = *(const uint8_t *)value;
        return 0;
    case RDMA_OPTION_ID_ACK_TIMEOUT:
        id->ack_timeout = *(const uint8_t *)value;
        return 0;
    case RDMA_OPTION_ID_REUSEADDR:
        id->reuse_address = *(const int *)value;
        return (id->stage == SH_ID_NEW) ? 0 : EINVAL;
    default:
        return EOPNOTSUPP;
    }
}

int rdma_set_option(struct rdma_cm_id *id, int level, int optname, void *optval,
                    size_t optlen)
{
    if (sh_fault("rdma_set_option")) {
        return -1;
    }
    return sh_return_minus_one(
            (level != RDMA_OPTION_ID) ?
                    EOPNOTSUPP :
                    sh_id_set_option((sh_id_t *)id, optname, optval, optlen));
}

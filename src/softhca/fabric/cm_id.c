/* SPDX-License-Identifier: BSD-3-Clause */

#include "cm_id.h"

#include "channel.h"

#include <errno.h>
#include <rdma/rdma_cma.h>

#define FAB_ID_MAX_BACKLOG     1024
#define FAB_ID_FIRST_EPHEMERAL 32768
#define FAB_ID_NUM_EPHEMERAL   28232

#define FAB_ID_NUM_BUCKETS 4096

static const fab_class_t fab_id_class;

fab_bucket_t *fab_id_bucket(fab_id_key_t key, uint64_t value)
{
    static fab_bucket_t buckets[FAB_NUM_KEYS][FAB_ID_NUM_BUCKETS];

    return &buckets[key][value % FAB_ID_NUM_BUCKETS];
}

void fab_id_index(fab_id_t *id)
{
    const uint64_t values[FAB_NUM_KEYS] = { id->serial, id->addr.service,
                                            id->remote_serial,
                                            id->remote_qp_num };
    int            key;

    for (key = 0; key < FAB_NUM_KEYS; ++key) {
        if (id->buckets[key].le_prev != NULL) {
            LIST_REMOVE(id, buckets[key]);
        }
        LIST_INSERT_HEAD(fab_id_bucket(key, values[key]), id, buckets[key]);
    }
}

/* The id among its client's objects that follows this object, or NULL */
static fab_id_t *fab_id_after(const fab_object_t *object)
{
    do {
        object = TAILQ_NEXT(object, link);
    } while ((object != NULL) && (object->class != &fab_id_class));
    return (fab_id_t *)object;
}

static void fab_id_leave_listener(fab_id_t *id)
{
    if (id->listener != NULL) {
        --id->listener->num_requests;
        id->listener = NULL;
    }
}

static void fab_id_release(fab_object_t *object)
{
    fab_id_t *id = (fab_id_t *)object;
    fab_id_t *other, *next;
    int       key;

    if (id->hang_up != NULL) {
        id->hang_up(id);
    }
    fab_id_leave_listener(id);
    fab_task_cancel(&id->timer);

    for (key = 0; key < FAB_NUM_KEYS; ++key) {
        LIST_REMOVE(id, buckets[key]);
    }

    /* Requests that the client never saw go with their listener. */
    for (other = (id->num_requests > 0) ? fab_id_after(object) : NULL;
         other != NULL; other = next) {
        next = fab_id_after(&other->object);
        if (other->listener == id) {
            fab_object_destroy(&other->object);
        }
    }
}

/* A request comes with the new id's handle, and the listener's cookie. */
static void fab_id_event_taken(fab_object_t *object, sh_msg_t *reply)
{
    fab_id_t *id = (fab_id_t *)object;

    if (id->listener != NULL) {
        reply->cookie = id->listener->object.cookie;
        fab_id_leave_listener(id);
    }
}

static const fab_class_t fab_id_class = { .size        = sizeof(fab_id_t),
                                          .release     = fab_id_release,
                                          .event_taken = fab_id_event_taken };

static void fab_id_set_channel(fab_id_t *id, fab_channel_t *channel)
{
    fab_object_drop_uses(&id->object);
    fab_object_use(&id->object, channel);
    fab_events_move(&id->object, channel);
    id->channel = channel;
}

static void fab_id_init(fab_id_t *id, fab_channel_t *channel,
                        uint32_t port_space, uint32_t qp_type)
{
    static uint64_t last_serial;

    id->serial     = ++last_serial;
    id->port_space = port_space;
    id->qp_type    = qp_type;
    fab_id_set_channel(id, channel);
    fab_id_index(id);
}

fab_id_t *fab_id_of_call(const fab_call_t *call)
{
    return fab_object_find(&fab_id_class, call, call->msg.handle);
}

int fab_op_cm_create(fab_call_t *call)
{
    fab_channel_t *channel =
            fab_object_find(&fab_channel_class, call, call->msg.id.channel);
    fab_id_t *id;

    if ((channel == NULL) ||
        (call->msg.id.network.num_rules > SH_CM_MAX_RULES)) {
        return EINVAL;
    }

    call->client->network = call->msg.id.network;

    id = fab_object_create(&fab_id_class, call);
    if (id == NULL) {
        return ENOMEM;
    }

    fab_id_init(id, channel, call->msg.id.port_space, call->msg.id.qp_type);
    return 0;
}

fab_id_t *fab_id_spawn(fab_id_t *listener)
{
    fab_id_t *id;

    if (listener->num_requests == listener->backlog) {
        return NULL;
    }

    id = fab_object_new(&fab_id_class, listener->object.client);
    if (id != NULL) {
        fab_id_init(id, listener->channel, listener->port_space,
                    listener->qp_type);
        id->listener = listener;
        ++listener->num_requests;
    }
    return id;
}

int fab_op_cm_move(fab_call_t *call)
{
    fab_channel_t *channel =
            fab_object_find(&fab_channel_class, call, call->msg.id.channel);
    fab_id_t *id = fab_id_of_call(call);
    fab_id_t *other;

    if ((channel == NULL) || (id == NULL)) {
        return EINVAL;
    }

    id->object.cookie = call->msg.cookie;
    fab_id_set_channel(id, channel);
    for (other = id; (id->num_requests > 0) && (other != NULL);
         other = fab_id_after(&other->object)) {
        if (other->listener == id) {
            fab_id_set_channel(other, channel);
        }
    }
    return 0;
}

static int fab_id_is_at(const fab_id_t *id, unsigned node, uint32_t port_space,
                        sh_addr_t addr)
{
    return (id->object.client->node_number == node) &&
           (id->port_space == port_space) && (id->addr.service != 0) &&
           (id->addr.service == addr.service) &&
           ((id->addr.ip == addr.ip) || (id->addr.ip == 0) || (addr.ip == 0));
}

/* Ids may share an address if all of them asked to, and none listens. Returns
 * 0, or the errno that the kernel gives. */
static int fab_id_conflict(const fab_id_t *id, sh_addr_t addr, int reuse)
{
    fab_bucket_t *bucket = fab_id_bucket(FAB_BY_SERVICE, addr.service);
    fab_id_t     *other;

    LIST_FOREACH(other, bucket, buckets[FAB_BY_SERVICE]) {
        if ((other != id) && !(reuse && other->reuse) &&
            fab_id_is_at(other, id->object.client->node_number, id->port_space,
                         addr)) {
            return (addr.ip && other->addr.ip) ? EADDRINUSE : EADDRNOTAVAIL;
        }
    }
    return 0;
}

fab_id_t *fab_id_find_listener(uint32_t port_space, sh_addr_t target)
{
    fab_bucket_t *bucket = fab_id_bucket(FAB_BY_SERVICE, target.service);
    fab_id_t     *id;

    LIST_FOREACH(id, bucket, buckets[FAB_BY_SERVICE]) {
        if ((id->state == FAB_ID_LISTENING) &&
            (sh_ip_port(target.ip) <= id->object.client->num_ports) &&
            fab_id_is_at(id, sh_ip_node(target.ip), port_space, target)) {
            return id;
        }
    }
    return NULL;
}

static int fab_id_pick_service(const fab_id_t *id, sh_addr_t *addr)
{
    static unsigned next;
    unsigned        i;

    for (i = 0; i < FAB_ID_NUM_EPHEMERAL; ++i) {
        addr->service =
                FAB_ID_FIRST_EPHEMERAL + (next++ % FAB_ID_NUM_EPHEMERAL);
        if (fab_id_conflict(id, *addr, 0) == 0) {
            return 0;
        }
    }
    return EADDRNOTAVAIL;
}

int fab_op_cm_bind(fab_call_t *call)
{
    fab_id_t  *id   = fab_id_of_call(call);
    sh_addr_t *addr = &call->msg.bind.addr;
    int        error;

    if ((id == NULL) || (id->state != FAB_ID_IDLE)) {
        return EINVAL;
    }

    id->reuse = (call->msg.bind.reuse != 0);
    error     = (addr->service == 0) ? fab_id_pick_service(id, addr) :
                                       fab_id_conflict(id, *addr, id->reuse);
    if (error != 0) {
        return error;
    }

    id->addr  = *addr;
    id->state = FAB_ID_BOUND;
    fab_id_index(id);
    return 0;
}

int fab_op_cm_listen(fab_call_t *call)
{
    fab_id_t *id      = fab_id_of_call(call);
    uint32_t  backlog = call->msg.number;
    int       error;

    if ((id == NULL) || (id->state != FAB_ID_BOUND)) {
        return EINVAL;
    }

    error = fab_id_conflict(id, id->addr, 0);
    if (error != 0) {
        return error;
    }

    id->state   = FAB_ID_LISTENING;
    id->reuse   = 0;
    id->backlog = ((backlog == 0) || (backlog > FAB_ID_MAX_BACKLOG)) ?
                          FAB_ID_MAX_BACKLOG :
                          backlog;
    return 0;
}

/* Every id that is on a port hears of a failover, and nothing else changes. */
void fab_id_count_connection(const fab_id_t *id)
{
    const sh_event_t event  = { .type = RDMA_CM_EVENT_ADDR_CHANGE };
    fab_client_t    *client = id->object.client;
    const fab_id_t  *other;
    fab_object_t    *object;

    if (++client->cm_connections != client->network.failover_at) {
        return;
    }

    TAILQ_FOREACH(object, &client->objects, link) {
        other = (fab_id_t *)object;
        if ((object->class == &fab_id_class) &&
            ((other->addr.ip != 0) || (other->remote_ip != 0)) &&
            (other->listener == NULL) &&
            (other->state != FAB_ID_REQUEST_RECEIVED)) {
            fab_event_post(other->channel, object, &event);
        }
    }
}

int fab_op_cm_post(fab_call_t *call)
{
    fab_id_t *id = fab_id_of_call(call);

    if (id == NULL) {
        return EINVAL;
    }

    fab_event_post(id->channel, &id->object, &call->msg.event);
    return 0;
}

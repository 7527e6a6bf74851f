/* SPDX-License-Identifier: BSD-3-Clause */

#include "object.h"

#include "channel.h"

#include <errno.h>
#include <stdlib.h>

#define FAB_MAX_HANDLES (1U << 20)

fab_node_t fab_nodes[SH_MAX_NODES];
SH_LIST(fab_clients);

static fab_table_t fab_handles;

void *fab_object_new(const fab_class_t *class, fab_client_t *client)
{
    fab_object_t *object = calloc(1, class->size);

    if (object == NULL) {
        return NULL;
    }

    object->handle = fab_table_add(&fab_handles, object, FAB_MAX_HANDLES);
    if (object->handle == 0) {
        free(object);
        return NULL;
    }

    object->class  = class;
    object->client = client;
    sh_list_init(&object->events);
    sh_list_append(&client->objects, &object->link);
    return object;
}

void *fab_object_create(const fab_class_t *class, fab_call_t *call)
{
    fab_object_t *object = fab_object_new(class, call->client);

    if (object != NULL) {
        object->cookie   = call->msg.cookie;
        call->msg.handle = object->handle;
    }
    return object;
}

static fab_object_t *
fab_object_find_any(const fab_call_t *call, uint32_t handle)
{
    fab_object_t *object = fab_table_find(&fab_handles, handle);

    return ((object != NULL) && (object->client == call->client)) ? object :
                                                                    NULL;
}

void *fab_object_find(const fab_class_t *class, const fab_call_t *call,
                      uint32_t handle)
{
    fab_object_t *object = fab_object_find_any(call, handle);

    return ((object != NULL) && (object->class == class)) ? object : NULL;
}

void fab_object_use(fab_object_t *user, void *used)
{
    int i;

    for (i = 0; (i < FAB_MAX_USES) && (used != NULL); ++i) {
        if (user->uses[i] == NULL) {
            user->uses[i] = used;
            ++user->uses[i]->num_users;
            return;
        }
    }
}

void fab_object_drop_uses(fab_object_t *user)
{
    int i;

    for (i = 0; (i < FAB_MAX_USES) && (user->uses[i] != NULL); ++i) {
        --user->uses[i]->num_users;
        user->uses[i] = NULL;
    }
}

void fab_object_destroy(fab_object_t *object)
{
    if (object->class->release != NULL) {
        object->class->release(object);
    }

    fab_events_discard(object);
    fab_object_drop_uses(object);
    fab_table_remove(&fab_handles, object->handle);
    sh_list_remove(&object->link);
    free(object);
}

int fab_object_abandon(fab_object_t *object, int error)
{
    fab_object_destroy(object);
    return error;
}

void fab_object_destroy_all(fab_client_t *client)
{
    sh_list_t    *link = client->objects.prev;
    fab_object_t *object;

    /* The newest is nearly always unused. Start over each time, since one
     * object may take others with it. */
    while (link != &client->objects) {
        object = sh_container_of(link, fab_object_t, link);
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): destroying unlinks */
        link = link->prev;
        if (object->num_users == 0) {
            fab_object_destroy(object);
            link = client->objects.prev;
        }
    }
}

int fab_call_share(fab_call_t *call, xi_segment_t *segment, size_t size)
{
    return -xi_segment_create(segment, "softhca", 0, size, NULL,
                              &call->reply_fd);
}

int fab_op_destroy(fab_call_t *call)
{
    fab_object_t *object = fab_object_find_any(call, call->msg.handle);

    if (object == NULL) {
        return EINVAL;
    }
    if (object->num_users > 0) {
        return EBUSY;
    }

    fab_object_destroy(object);
    return 0;
}

/* SPDX-License-Identifier: BSD-3-Clause */

#include "object.h"

#include <errno.h>
#include <poll.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#define FAB_MAX_HANDLES (1U << 20)

fab_node_t         fab_nodes[SH_MAX_NODES];
struct fab_clients fab_clients = TAILQ_HEAD_INITIALIZER(fab_clients);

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
    TAILQ_INIT(&object->events);
    TAILQ_INSERT_TAIL(&client->objects, object, link);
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

    if (object->discard_events != NULL) {
        object->discard_events(object);
    }
    fab_object_drop_uses(object);
    fab_table_remove(&fab_handles, object->handle);
    TAILQ_REMOVE(&object->client->objects, object, link);
    free(object);
}

int fab_object_abandon(fab_object_t *object, int error)
{
    fab_object_destroy(object);
    return error;
}

void fab_object_destroy_all(fab_client_t *client)
{
    fab_object_t *object = TAILQ_LAST(&client->objects, fab_objects);

    /* The newest is nearly always unused. Start over each time, since one
     * object may take others with it. */
    while (object != NULL) {
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): destroying unlinks */
        if (object->num_users > 0) {
            object = TAILQ_PREV(object, fab_objects, link);
        } else {
            fab_object_destroy(object);
            object = TAILQ_LAST(&client->objects, fab_objects);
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

int fab_client_read(const fab_client_t *client, uint64_t address, void *bytes,
                    size_t size)
{
    return pread(client->memory_fd, bytes, size, (off_t)address) ==
           (ssize_t)size;
}

/* A full pipe must not stop the fabric. */
void fab_client_say(const fab_client_t *client, const char *format, ...)
{
    struct pollfd log = { .fd = client->log_fd, .events = POLLOUT };
    char          text[256];
    va_list       args;

    va_start(args, format);
    vsnprintf(text, sizeof(text), format, args);
    va_end(args);
    if ((poll(&log, 1, 0) == 1) && (log.revents == POLLOUT)) {
        dprintf(log.fd, "softhca: %s\n", text);
    }
}

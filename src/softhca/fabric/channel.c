/* SPDX-License-Identifier: BSD-3-Clause */

#include "channel.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

struct fab_channel {
    fab_object_t object;
    TAILQ_HEAD(, fab_queued) queue;
    int sockets[2]; /* ours, and a copy of the client's */
};

typedef struct fab_queued {
    TAILQ_ENTRY(fab_queued) in_channel, in_object;
    fab_channel_t          *channel;
    fab_object_t           *about;
    sh_event_t              event;
} fab_queued_t;

static void fab_channel_signal(const fab_channel_t *channel, char token)
{
    send(channel->sockets[0], &token, 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void fab_channel_push(fab_channel_t *channel, fab_queued_t *queued)
{
    if (TAILQ_EMPTY(&channel->queue)) {
        fab_channel_signal(channel, SH_CHANNEL_HAS_EVENTS);
    }
    TAILQ_INSERT_TAIL(&channel->queue, queued, in_channel);
    queued->channel = channel;
}

static void fab_channel_pull(fab_queued_t *queued)
{
    char token;

    TAILQ_REMOVE(&queued->channel->queue, queued, in_channel);
    if (TAILQ_EMPTY(&queued->channel->queue)) {
        recv(queued->channel->sockets[1], &token, 1, MSG_DONTWAIT);
    }
}

static void fab_event_free(fab_queued_t *queued)
{
    fab_channel_pull(queued);
    TAILQ_REMOVE(&queued->about->events, queued, in_object);
    free(queued);
}

static void fab_events_discard(fab_object_t *about)
{
    while (!TAILQ_EMPTY(&about->events)) {
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): freeing unlinks */
        fab_event_free(TAILQ_FIRST(&about->events));
    }
}

void fab_event_post(fab_channel_t *channel, fab_object_t *about,
                    const sh_event_t *event)
{
    fab_queued_t *queued;

    if (channel == NULL) {
        return;
    }

    /* To lose an event would hang a client; to stop tells all of them. */
    queued = malloc(sizeof(*queued));
    if (queued == NULL) {
        exit(EXIT_FAILURE);
    }

    queued->about         = about;
    queued->event         = *event;
    about->discard_events = fab_events_discard;
    TAILQ_INSERT_TAIL(&about->events, queued, in_object);
    fab_channel_push(channel, queued);
}

void fab_event_post_async(fab_object_t *about, enum ibv_event_type type)
{
    fab_event_post(about->client->async, about, &(sh_event_t){ .type = type });
}

void fab_events_move(fab_object_t *about, fab_channel_t *channel)
{
    fab_queued_t *queued;

    TAILQ_FOREACH(queued, &about->events, in_object) {
        fab_channel_pull(queued);
        fab_channel_push(channel, queued);
    }
}

static void fab_channel_release(fab_object_t *object)
{
    fab_channel_t *channel = (fab_channel_t *)object;

    while (!TAILQ_EMPTY(&channel->queue)) {
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): freeing unlinks */
        fab_event_free(TAILQ_FIRST(&channel->queue));
    }
    if (object->client->async == channel) {
        object->client->async = NULL;
    }

    fab_channel_signal(channel, SH_CHANNEL_DESTROYED);
    close(channel->sockets[0]);
    close(channel->sockets[1]);
}

const fab_class_t fab_channel_class = { .size    = sizeof(fab_channel_t),
                                        .release = fab_channel_release };

int fab_op_create_channel(fab_call_t *call)
{
    fab_channel_t *channel = fab_object_create(&fab_channel_class, call);

    if (channel == NULL) {
        return ENOMEM;
    }

    TAILQ_INIT(&channel->queue);
    channel->sockets[0] = channel->sockets[1] = -1;
    if ((socketpair(AF_UNIX, SOCK_STREAM, 0, channel->sockets) != 0) ||
        ((call->reply_fd = dup(channel->sockets[1])) < 0)) {
        return fab_object_abandon(&channel->object, errno);
    }

    if (call->client->async == NULL) {
        call->client->async = channel;
    }
    return 0;
}

int fab_op_get_event(fab_call_t *call)
{
    fab_channel_t *channel =
            fab_object_find(&fab_channel_class, call, call->msg.handle);
    fab_queued_t *queued;
    fab_object_t *about;

    if (channel == NULL) {
        return EINVAL;
    }
    if (TAILQ_EMPTY(&channel->queue)) {
        return EAGAIN;
    }

    queued           = TAILQ_FIRST(&channel->queue);
    about            = queued->about;
    call->msg.event  = queued->event;
    call->msg.handle = about->handle;
    call->msg.cookie = about->cookie;
    fab_event_free(queued);

    if (about->class->event_taken != NULL) {
        about->class->event_taken(about, &call->msg);
    }
    return 0;
}

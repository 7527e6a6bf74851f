/* SPDX-License-Identifier: BSD-3-Clause */

#include "context.h"

#include <stdlib.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

/* Seconds after which a wait for acknowledgements is explained */
#define SH_ACK_PATIENCE 2

static pthread_mutex_t sh_contexts_lock = PTHREAD_MUTEX_INITIALIZER;
static TAILQ_HEAD(, sh_context) sh_contexts =
        TAILQ_HEAD_INITIALIZER(sh_contexts);

void *sh_return_pointer(void *object, int error)
{
    if (error != 0) {
        free(object);
        errno = error;
        return NULL;
    }
    return object;
}

sh_context_t *sh_context_open(void)
{
    sh_context_t *context = calloc(1, sizeof(*context));
    sh_msg_t      msg     = { .op = SH_OP_CREATE_CHANNEL };
    int           error;

    if (context == NULL) {
        return NULL;
    }

    context->lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    context->acknowledged = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    context->opener       = getpid();
    TAILQ_INIT(&context->objects);

    error = sh_link_open(&context->socket, &context->polls);
    if (error != 0) {
        return sh_return_pointer(context, error);
    }

    error = sh_object_create(&context->async, context, "device context", &msg,
                             -1, &context->verbs.context.async_fd);
    if (error != 0) {
        xi_segment_unmap(&context->polls);
        close(context->socket);
        return sh_return_pointer(context, error);
    }

    pthread_mutex_lock(&sh_contexts_lock);
    TAILQ_INSERT_TAIL(&sh_contexts, context, link);
    pthread_mutex_unlock(&sh_contexts_lock);
    return context;
}

/* A forked child has leaked nothing of its parent's. */
static void sh_context_list_leaks(sh_context_t *context)
{
    sh_object_t *object;

    if (!sh_settings()->list_leaks || (context->opener != getpid())) {
        return;
    }

    pthread_mutex_lock(&context->lock);
    TAILQ_FOREACH(object, &context->objects, link) {
        if (object->kind != NULL) {
            sh_say("leaked: %s", object->kind);
        }
    }
    pthread_mutex_unlock(&context->lock);
}

void sh_context_excuse_newest(sh_context_t *context)
{
    TAILQ_LAST(&context->objects, sh_objects)->kind = NULL;
}

static __attribute__((destructor)) void sh_list_leaks_at_exit(void)
{
    sh_context_t *context;

    pthread_mutex_lock(&sh_contexts_lock);
    TAILQ_FOREACH(context, &sh_contexts, link) {
        sh_context_list_leaks(context);
    }
    pthread_mutex_unlock(&sh_contexts_lock);
}

void sh_context_close(sh_context_t *context)
{
    char byte;

    pthread_mutex_lock(&sh_contexts_lock);
    TAILQ_REMOVE(&sh_contexts, context, link);
    pthread_mutex_unlock(&sh_contexts_lock);

    context->async.kind = NULL;
    sh_context_list_leaks(context);

    /* Wait for the fabric to let go, after which it touches no more memory. */
    if ((context->opener == getpid()) &&
        (shutdown(context->socket, SHUT_WR) == 0)) {
        while ((recv(context->socket, &byte, 1, 0) < 0) && (errno == EINTR)) {
        }
    }

    close(context->socket);
    close(context->verbs.context.async_fd);
    xi_segment_unmap(&context->polls);
    free(context);
}

static int
sh_context_call(sh_context_t *context, sh_msg_t *msg, int fd, int *reply_fd_p)
{
    int error;

    pthread_mutex_lock(&context->lock);
    error = sh_link_call(context->socket, msg, fd, reply_fd_p);
    pthread_mutex_unlock(&context->lock);
    return error;
}

int sh_object_call(const sh_object_t *object, sh_msg_t *msg)
{
    msg->handle = object->handle;
    return sh_context_call(object->context, msg, -1, NULL);
}

void sh_object_adopt(sh_object_t *object, sh_context_t *context,
                     const char *kind, uint32_t handle)
{
    pthread_mutex_lock(&context->lock);
    object->context = context;
    object->kind    = kind;
    object->handle  = handle;
    TAILQ_INSERT_TAIL(&context->objects, object, link);
    pthread_mutex_unlock(&context->lock);
}

int sh_object_create(sh_object_t *object, sh_context_t *context,
                     const char *kind, sh_msg_t *msg, int fd, int *reply_fd_p)
{
    int error;

    /* Locked throughout, since an opened QP may have an event at once */
    pthread_mutex_lock(&context->lock);
    msg->cookie = (uintptr_t)object;
    error       = sh_context_call(context, msg, fd, reply_fd_p);
    if (error == 0) {
        sh_object_adopt(object, context, kind, msg->handle);
    }
    pthread_mutex_unlock(&context->lock);

    if ((error == 0) && (reply_fd_p != NULL) && (*reply_fd_p < 0)) {
        sh_object_destroy(object);
        return EMFILE;
    }
    return error;
}

int sh_object_create_mapped(sh_object_t *object, sh_context_t *context,
                            const char *kind, sh_msg_t *msg,
                            xi_segment_t *segment)
{
    int fd, error;

    error = sh_object_create(object, context, kind, msg, -1, &fd);
    if (error != 0) {
        return error;
    }

    error = -xi_segment_map(segment, fd);
    close(fd);
    if (error != 0) {
        sh_object_destroy(object);
    }
    return error;
}

void sh_object_wait_for_acks(sh_object_t *object)
{
    sh_context_t   *context = object->context;
    struct timespec soon    = { .tv_sec = time(NULL) + SH_ACK_PATIENCE };

    pthread_mutex_lock(&context->lock);
    while ((object->events_out > 0) &&
           !pthread_cond_timedwait(&context->acknowledged, &context->lock,
                                   &soon)) {
    }
    if (object->events_out > 0) {
        sh_say("waiting for %u events of a %s to be acknowledged",
               object->events_out, object->kind);
    }
    while (object->events_out > 0) {
        pthread_cond_wait(&context->acknowledged, &context->lock);
    }
    pthread_mutex_unlock(&context->lock);
}

int sh_object_destroy(sh_object_t *object)
{
    int error = sh_object_call(object, &(sh_msg_t){ .op = SH_OP_DESTROY });

    /* With the fabric gone, so is the object. */
    if ((error != 0) && (error != EIO)) {
        return error;
    }

    sh_object_wait_for_acks(object);
    pthread_mutex_lock(&object->context->lock);
    TAILQ_REMOVE(&object->context->objects, object, link);
    pthread_mutex_unlock(&object->context->lock);
    return 0;
}

int sh_object_free(const char *call, sh_object_t *object, void *memory)
{
    int error = sh_fault(call) ? errno : sh_object_destroy(object);

    if (error == 0) {
        free(memory);
    }
    return sh_return_errno(error);
}

int sh_channel_take(const sh_object_t *channel, int fd, sh_msg_t *msg,
                    sh_object_t **about_p)
{
    sh_context_t *context = channel->context;
    ssize_t       length;
    char          token;
    int           error;

    sh_context_count_poll(context);
    do {
        /* This blocks, restarts and is cancelled just as rdma-core's read(). */
        length = recv(fd, &token, 1, MSG_PEEK);
        if (length <= 0) {
            return ((length == 0) || (errno == ECONNRESET)) ? EIO : errno;
        }

        /* Closing a real channel does not wake a thread that waits on it. */
        if (token == SH_CHANNEL_DESTROYED) {
            pause();
            return EINTR;
        }

        pthread_mutex_lock(&context->lock);
        *msg  = (sh_msg_t){ .op = SH_OP_GET_EVENT };
        error = sh_object_call(channel, msg);
        if (error != 0) {
            pthread_mutex_unlock(&context->lock);
        }
    } while (error == EAGAIN);

    if (error == 0) {
        *about_p = sh_pointer(msg->cookie);
        ++(*about_p)->events_out;
    }
    return error;
}

void sh_object_acknowledge(sh_object_t *object, unsigned count)
{
    sh_context_t *context = object->context;

    /* Too many wrap round, and destroying then hangs, as in rdma-core. */
    pthread_mutex_lock(&context->lock);
    object->events_out -= count;
    pthread_cond_broadcast(&context->acknowledged);
    pthread_mutex_unlock(&context->lock);
}

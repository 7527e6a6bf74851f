/* SPDX-License-Identifier: BSD-3-Clause */

/* The kernel's files: an open device, and the two kinds that events are read
 * from. */

#include "uverbs.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The kernel's default ceiling. Pages of the table take memory only once used.
 */
#define SH_FILE_MAX_FD (1 << 20)

static sh_file_t *_Atomic sh_files[SH_FILE_MAX_FD];

/* Of the lists of event files, and their contexts */
static pthread_mutex_t sh_files_lock = PTHREAD_MUTEX_INITIALIZER;

static ino_t sh_file_inode(int fd)
{
    struct stat info;

    return (fstat(fd, &info) == 0) ? info.st_ino : 0;
}

void sh_file_identify(sh_file_t *file)
{
    file->inode = sh_file_inode(file->fd);
}

/* dup2() and closefrom() close a descriptor behind our back. */
sh_file_t *sh_file_find(int fd)
{
    sh_file_t *file =
            ((fd >= 0) && (fd < SH_FILE_MAX_FD)) ? sh_files[fd] : NULL;

    return ((file != NULL) && (file->inode == sh_file_inode(fd))) ? file : NULL;
}

int sh_file_create(sh_file_kind_t kind, int fd, sh_file_t *device,
                   sh_file_t **file_p)
{
    sh_file_t *file = (fd < SH_FILE_MAX_FD) ? calloc(1, sizeof(*file)) : NULL;

    if (file == NULL) {
        close(fd);
        return (fd < SH_FILE_MAX_FD) ? ENOMEM : EMFILE;
    }

    file->kind = kind;
    file->fd   = fd;
    sh_file_identify(file);

    if (device != NULL) {
        pthread_mutex_lock(&sh_files_lock);
        file->context = device->context;
        LIST_INSERT_HEAD(&device->event_files, file, link);
        pthread_mutex_unlock(&sh_files_lock);
    }

    sh_files[fd] = *file_p = file;
    return 0;
}

void sh_file_release(sh_file_t *file)
{
    sh_file_t    *other;
    sh_context_t *context;

    sh_files[file->fd] = NULL;
    pthread_mutex_lock(&sh_files_lock);
    context = file->context;
    if ((context != NULL) && (file->kind != SH_FILE_DEVICE)) {
        LIST_REMOVE(file, link);
    }
    LIST_FOREACH(other, &file->event_files, link) {
        other->context = NULL;
    }
    pthread_mutex_unlock(&sh_files_lock);

    if ((context != NULL) && (file->kind == SH_FILE_DEVICE)) {
        sh_context_close(context);
        sh_uobjects_free(file);
    } else if ((context != NULL) && (file->kind == SH_FILE_COMPLETION_EVENTS) &&
               ((context->opener != getpid()) ||
                (sh_object_destroy(&file->channel) != 0))) {
        /* The channel stays in the context: a CQ has it, or our parent does. */
        return;
    }
    free(file);
}

/* libibverbs waits for as many acknowledgements as we have counted. */
static int
sh_file_take_event(sh_file_t *file, uint64_t *element_p, uint32_t *type_p)
{
    int           is_async = (file->kind == SH_FILE_ASYNC_EVENTS);
    sh_uobject_t *uobject;
    sh_object_t  *about;
    sh_msg_t      msg;
    int           error;

    if (file->context == NULL) {
        return EIO;
    }

    error = sh_channel_take(is_async ? &file->context->async : &file->channel,
                            file->fd, &msg, &about);
    if ((error == EIO) && is_async && !file->told_fatal) {
        file->told_fatal = 1;
        *type_p          = IBV_EVENT_DEVICE_FATAL;
        return 0;
    }
    if (error != 0) {
        return error;
    }

    uobject = xi_container_of(about, sh_uobject_t, object);
    --about->events_out;
    ++*(is_async ? &uobject->async_events : &uobject->completion_events);
    *element_p = uobject->user_handle;
    *type_p    = msg.event.type;
    pthread_mutex_unlock(&about->context->lock);
    return 0;
}

/* A completion event is the first part of an asynchronous one. */
ssize_t sh_file_read(sh_file_t *file, void *buffer, size_t size)
{
    size_t   length  = (file->kind == SH_FILE_ASYNC_EVENTS) ?
                               sizeof(struct ib_uverbs_async_event_desc) :
                               sizeof(struct ib_uverbs_comp_event_desc);
    uint64_t element = 0;
    uint32_t type    = 0;
    int      error;

    error = ((file->kind == SH_FILE_DEVICE) || (size < length)) ?
                    EINVAL :
                    sh_file_take_event(file, &element, &type);
    if (error != 0) {
        return sh_return_minus_one(error);
    }

    memcpy(buffer,
           &(struct ib_uverbs_async_event_desc){ .element    = element,
                                                 .event_type = type },
           length);
    return (ssize_t)length;
}

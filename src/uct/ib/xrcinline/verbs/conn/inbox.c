/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "inbox.h"

#include <sys/eventfd.h>
#include <unistd.h>

ucs_status_t
uct_xrcinline_verbs_inbox_init(uct_xrcinline_verbs_inbox_t        *inbox,
                               const uct_xrcinline_verbs_device_t *device)
{
    *inbox = (uct_xrcinline_verbs_inbox_t){
        .lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP,
        .fd   = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)
    };
    ucs_list_head_init(&inbox->tasks);
    return (inbox->fd >= 0) ?
                   UCS_OK :
                   uct_xrcinline_verbs_device_failed(device, "eventfd", errno);
}

void uct_xrcinline_verbs_inbox_cleanup(uct_xrcinline_verbs_inbox_t *inbox)
{
    close(inbox->fd);
    pthread_mutex_destroy(&inbox->lock);
}

void uct_xrcinline_verbs_inbox_post(uct_xrcinline_verbs_inbox_t *inbox,
                                    uct_xrcinline_verbs_task_t  *task)
{
    uct_xrcinline_verbs_inbox_lock(inbox);
    if (!task->is_queued) {
        task->is_queued = 1;
        ucs_list_add_tail(&inbox->tasks, &task->list);
        if (atomic_fetch_add(&inbox->count, 1) == 0) {
            eventfd_write(inbox->fd, 1);
        }
    }
    uct_xrcinline_verbs_inbox_unlock(inbox);
}

void uct_xrcinline_verbs_inbox_cancel(uct_xrcinline_verbs_inbox_t *inbox,
                                      uct_xrcinline_verbs_task_t  *task)
{
    uct_xrcinline_verbs_inbox_lock(inbox);
    if (task->is_queued) {
        task->is_queued = 0;
        ucs_list_del(&task->list);
        atomic_fetch_sub(&inbox->count, 1);
    }
    uct_xrcinline_verbs_inbox_unlock(inbox);
}

static uct_xrcinline_verbs_task_t *
uct_xrcinline_verbs_inbox_take(uct_xrcinline_verbs_inbox_t *inbox)
{
    uct_xrcinline_verbs_task_t *task = NULL;

    uct_xrcinline_verbs_inbox_lock(inbox);
    if (!ucs_list_is_empty(&inbox->tasks)) {
        task = ucs_list_head(&inbox->tasks, uct_xrcinline_verbs_task_t, list);
        uct_xrcinline_verbs_inbox_cancel(inbox, task);
    }
    uct_xrcinline_verbs_inbox_unlock(inbox);
    return task;
}

unsigned uct_xrcinline_verbs_inbox_run(uct_xrcinline_verbs_inbox_t *inbox)
{
    unsigned                    count = 0;
    uct_xrcinline_verbs_task_t *task;

    for (; (task = uct_xrcinline_verbs_inbox_take(inbox)) != NULL; ++count) {
        task->run(task);
    }
    return count;
}

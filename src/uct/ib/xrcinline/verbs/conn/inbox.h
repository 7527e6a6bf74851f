/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Work for an interface's progress call, left by any thread.
 *
 * Connections are made in UCX's async thread, so that they complete whatever
 * the application is doing. That thread keeps away from the data path: it
 * leaves tasks here. The inbox's lock guards all else that the two share.
 *
 * The worker's callback queue would not do. Adding to it takes the worker's
 * lock, which comes before this one, and an interface that is closing has to
 * run its tasks with no progress call of the worker's.
 */

#ifndef UCT_XRCINLINE_VERBS_CONN_INBOX_H_
#define UCT_XRCINLINE_VERBS_CONN_INBOX_H_

#include <uct/ib/xrcinline/verbs/md/device.h>

typedef struct uct_xrcinline_verbs_task uct_xrcinline_verbs_task_t;

/* Zero it, and set the function. */
struct uct_xrcinline_verbs_task {
    void (*run)(uct_xrcinline_verbs_task_t *task);
    ucs_list_link_t list;
    int             is_queued;
};

typedef struct {
    atomic_uint     count;
    pthread_mutex_t lock; /* recursive */
    ucs_list_link_t tasks;
    int             fd; /* readable after a task has come */
} uct_xrcinline_verbs_inbox_t;

ucs_status_t
uct_xrcinline_verbs_inbox_init(uct_xrcinline_verbs_inbox_t        *inbox,
                               const uct_xrcinline_verbs_device_t *device);

void uct_xrcinline_verbs_inbox_cleanup(uct_xrcinline_verbs_inbox_t *inbox);

/* Does nothing if the task is already waiting. */
void uct_xrcinline_verbs_inbox_post(uct_xrcinline_verbs_inbox_t *inbox,
                                    uct_xrcinline_verbs_task_t  *task);

void uct_xrcinline_verbs_inbox_cancel(uct_xrcinline_verbs_inbox_t *inbox,
                                      uct_xrcinline_verbs_task_t  *task);

/* Run the tasks, without the lock, and return how many there were. */
unsigned uct_xrcinline_verbs_inbox_run(uct_xrcinline_verbs_inbox_t *inbox);

/* Relaxed, because the tasks themselves are taken under the lock */
static inline int
uct_xrcinline_verbs_inbox_is_empty(uct_xrcinline_verbs_inbox_t *inbox)
{
    return atomic_load_explicit(&inbox->count, memory_order_relaxed) == 0;
}

static inline void
uct_xrcinline_verbs_inbox_lock(uct_xrcinline_verbs_inbox_t *inbox)
{
    pthread_mutex_lock(&inbox->lock);
}

static inline void
uct_xrcinline_verbs_inbox_unlock(uct_xrcinline_verbs_inbox_t *inbox)
{
    pthread_mutex_unlock(&inbox->lock);
}

#endif

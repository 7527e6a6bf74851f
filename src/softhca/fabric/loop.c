/* SPDX-License-Identifier: BSD-3-Clause */

#include "loop.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

#define FAB_LOOP_BATCH 64

static int              fab_epoll_fd;
static struct fab_tasks fab_tasks = TAILQ_HEAD_INITIALIZER(fab_tasks);

/* The events being served, from which a stopped watch is struck */
static struct epoll_event fab_ready[FAB_LOOP_BATCH];
static int                fab_num_ready;

int fab_loop_init(void)
{
    fab_epoll_fd = epoll_create1(0);
    return (fab_epoll_fd < 0) ? errno : 0;
}

int fab_watch_start(fab_watch_t *watch)
{
    struct epoll_event event = { .events = EPOLLIN, .data.ptr = watch };

    return epoll_ctl(fab_epoll_fd, EPOLL_CTL_ADD, watch->fd, &event) ? errno :
                                                                       0;
}

void fab_watch_stop(fab_watch_t *watch)
{
    int i;

    for (i = 0; i < fab_num_ready; ++i) {
        if (fab_ready[i].data.ptr == watch) {
            fab_ready[i].data.ptr = NULL;
        }
    }

    epoll_ctl(fab_epoll_fd, EPOLL_CTL_DEL, watch->fd, NULL);
    close(watch->fd);
    watch->fd = -1;
}

uint64_t fab_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (now.tv_sec * FAB_SEC) + now.tv_nsec;
}

/* To a list, or to none */
static void fab_task_move(fab_task_t *task, struct fab_tasks *list)
{
    if (task->list != NULL) {
        TAILQ_REMOVE(task->list, task, link);
    }
    task->list = list;
    if (list != NULL) {
        TAILQ_INSERT_TAIL(list, task, link);
    }
}

void fab_task_set(fab_task_t *task, uint64_t delay)
{
    task->due = fab_now() + delay;
    fab_task_move(task, &fab_tasks);
}

void fab_task_cancel(fab_task_t *task)
{
    fab_task_move(task, NULL);
}

/* Returns the timeout for epoll_wait(), whose milliseconds are too coarse. */
static int fab_loop_wait_for_task(void)
{
    struct pollfd   events = { .fd = fab_epoll_fd, .events = POLLIN };
    uint64_t        now    = fab_now();
    uint64_t        due    = UINT64_MAX;
    struct timespec delay;
    fab_task_t     *task;

    TAILQ_FOREACH(task, &fab_tasks, link) {
        due = (task->due < due) ? task->due : due;
    }

    if (due == UINT64_MAX) {
        return -1;
    }
    if (due <= now) {
        /* A task that repeats is often waiting for a client to run. */
        sched_yield();
        return 0;
    }

    delay.tv_sec  = (time_t)((due - now) / FAB_SEC);
    delay.tv_nsec = (long)((due - now) % FAB_SEC);
    ppoll(&events, 1, &delay, NULL);
    return 0;
}

static void fab_loop_run_tasks(void)
{
    static struct fab_tasks due = TAILQ_HEAD_INITIALIZER(due);
    uint64_t                now = fab_now();
    fab_task_t             *task, *next;

    for (task = TAILQ_FIRST(&fab_tasks); task != NULL; task = next) {
        next = TAILQ_NEXT(task, link);
        if (task->due <= now) {
            fab_task_move(task, &due);
        }
    }

    /* One at a time, since a task may set or cancel any other */
    while ((task = TAILQ_FIRST(&due)) != NULL) {
        fab_task_cancel(task);
        task->run(task);
    }
}

void fab_loop_turn(void)
{
    fab_watch_t *watch;
    int          i;

    fab_num_ready = epoll_wait(fab_epoll_fd, fab_ready, FAB_LOOP_BATCH,
                               fab_loop_wait_for_task());
    for (i = 0; i < fab_num_ready; ++i) {
        watch = fab_ready[i].data.ptr;
        if (watch != NULL) {
            watch->readable(watch);
        }
    }

    fab_num_ready = 0;
    fab_loop_run_tasks();
}

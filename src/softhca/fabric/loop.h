/* SPDX-License-Identifier: BSD-3-Clause */

/* The fabric's one thread: descriptors to read, timers, and jobs to repeat. */

#ifndef FAB_LOOP_H_
#define FAB_LOOP_H_

#include <os/compiler.h>
#include <stdint.h>
#include <sys/queue.h>

#define FAB_USEC 1000ULL
#define FAB_MSEC (1000 * FAB_USEC)
#define FAB_SEC  (1000 * FAB_MSEC)

typedef struct fab_watch {
    int fd;
    void (*readable)(struct fab_watch *watch);
} fab_watch_t;

TAILQ_HEAD(fab_tasks, fab_task);

/* Something to do, at once or later. It runs once for each time it is set. Zero
 * it, and set the function. */
typedef struct fab_task {
    void (*run)(struct fab_task *task);
    struct fab_tasks     *list; /* NULL unless it is set */
    TAILQ_ENTRY(fab_task) link;
    uint64_t              due;
} fab_task_t;

/* These return 0 or an errno. */
int fab_loop_init(void);
int fab_watch_start(fab_watch_t *watch);

/* Also closes the descriptor */
void fab_watch_stop(fab_watch_t *watch);

/* Replaces any earlier setting. */
void fab_task_set(fab_task_t *task, uint64_t delay);

void fab_task_cancel(fab_task_t *task);

/* Nanoseconds */
uint64_t fab_now(void);

/* Wait for something to do, and do it. */
void fab_loop_turn(void);

#endif

/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * A mutex that fork() takes too, so that the child finds it free and what it
 * guards whole. The holder of one may take only those that were initialized
 * before it, and may initialize none.
 */

#ifndef XI_LOCK_H_
#define XI_LOCK_H_

#include <pthread.h>
#include <sys/queue.h>

typedef struct xi_lock {
    pthread_mutex_t     mutex;
    LIST_ENTRY(xi_lock) link;
} xi_lock_t;

void xi_lock_init(xi_lock_t *lock);

void xi_lock_cleanup(xi_lock_t *lock);

static inline void xi_lock(xi_lock_t *lock)
{
    pthread_mutex_lock(&lock->mutex);
}

static inline void xi_unlock(xi_lock_t *lock)
{
    pthread_mutex_unlock(&lock->mutex);
}

/* One that lasts as long as the process */
#define XI_LOCK_DEFINE(name) \
    static xi_lock_t                         name; \
    static __attribute__((constructor)) void name##_init(void) \
    { \
        xi_lock_init(&(name)); \
    }

#endif

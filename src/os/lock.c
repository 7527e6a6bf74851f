/* SPDX-License-Identifier: BSD-3-Clause */

#include "lock.h"

static pthread_mutex_t xi_locks_mutex = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, xi_lock) xi_locks; /* the newest first */

static void xi_locks_take(void)
{
    xi_lock_t *lock;

    pthread_mutex_lock(&xi_locks_mutex);
    for (lock = LIST_FIRST(&xi_locks); lock != NULL;
         lock = LIST_NEXT(lock, link)) {
        xi_lock(lock);
    }
}

static void xi_locks_release(void)
{
    xi_lock_t *lock;

    for (lock = LIST_FIRST(&xi_locks); lock != NULL;
         lock = LIST_NEXT(lock, link)) {
        xi_unlock(lock);
    }
    pthread_mutex_unlock(&xi_locks_mutex);
}

static __attribute__((constructor)) void xi_locks_watch_forks(void)
{
    pthread_atfork(xi_locks_take, xi_locks_release, xi_locks_release);
}

void xi_lock_init(xi_lock_t *lock)
{
    pthread_mutex_init(&lock->mutex, NULL);
    pthread_mutex_lock(&xi_locks_mutex);
    LIST_INSERT_HEAD(&xi_locks, lock, link);
    pthread_mutex_unlock(&xi_locks_mutex);
}

void xi_lock_cleanup(xi_lock_t *lock)
{
    pthread_mutex_lock(&xi_locks_mutex);
    LIST_REMOVE(lock, link);
    pthread_mutex_unlock(&xi_locks_mutex);
    pthread_mutex_destroy(&lock->mutex);
}

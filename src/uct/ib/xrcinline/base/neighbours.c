/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "neighbours.h"

#include <ucs/sys/preprocessor.h>

#include <pthread.h>

static pthread_mutex_t uct_xrcinline_neighbours_lock =
        PTHREAD_MUTEX_INITIALIZER;
static UCS_LIST_HEAD(uct_xrcinline_neighbours_all);

static void uct_xrcinline_neighbours_acquire(void)
{
    pthread_mutex_lock(&uct_xrcinline_neighbours_lock);
}

static void uct_xrcinline_neighbours_release(void)
{
    pthread_mutex_unlock(&uct_xrcinline_neighbours_lock);
}

void uct_xrcinline_neighbours_join(uct_xrcinline_neighbours_t *member,
                                   const uct_priv_worker_t *worker, uint64_t id)
{
    member->worker = worker;
    member->id     = id;
    uct_xrcinline_neighbours_acquire();
    ucs_list_add_head(&uct_xrcinline_neighbours_all, &member->list);
    uct_xrcinline_neighbours_release();
}

void uct_xrcinline_neighbours_leave(uct_xrcinline_neighbours_t *member)
{
    uct_xrcinline_neighbours_acquire();
    ucs_list_del(&member->list);
    uct_xrcinline_neighbours_release();
}

uint64_t uct_xrcinline_neighbours_of(const uct_priv_worker_t *worker)
{
    uct_xrcinline_neighbours_t *member;
    uint64_t                    id = 0;

    uct_xrcinline_neighbours_acquire();
    ucs_list_for_each(member, &uct_xrcinline_neighbours_all, list) {
        if (member->worker == worker) {
            id = member->id;
            break;
        }
    }
    uct_xrcinline_neighbours_release();
    return id;
}

/* A forked child must not find the lock held. */
UCS_STATIC_INIT
{
    pthread_atfork(uct_xrcinline_neighbours_acquire,
                   uct_xrcinline_neighbours_release,
                   uct_xrcinline_neighbours_release);
}

/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "async.h"

#include <ucs/sys/compiler.h>
#include <ucs/time/time.h>

#include <pthread.h>
#include <stdatomic.h>

static atomic_uint uct_xrcinline_async_num_watched;
static int         uct_xrcinline_async_thread_is_lost;

static void uct_xrcinline_async_after_fork(void)
{
    uct_xrcinline_async_thread_is_lost |= (uct_xrcinline_async_num_watched > 0);
}

static __attribute__((constructor)) void uct_xrcinline_async_watch_forks(void)
{
    pthread_atfork(NULL, NULL, uct_xrcinline_async_after_fork);
}

int uct_xrcinline_async_has_thread(void)
{
    return !uct_xrcinline_async_thread_is_lost;
}

ucs_status_t
uct_xrcinline_async_watch(int fd, ucs_async_event_cb_t handler, void *arg)
{
    ucs_status_t status;

    if (uct_xrcinline_async_thread_is_lost) {
        return UCS_OK;
    }

    ++uct_xrcinline_async_num_watched;
    status = ucs_async_set_event_handler(UCS_ASYNC_MODE_THREAD_SPINLOCK, fd,
                                         UCS_EVENT_SET_EVREAD, handler, arg,
                                         NULL);
    uct_xrcinline_async_num_watched -= (status != UCS_OK);
    return status;
}

ucs_status_t uct_xrcinline_async_repeat(unsigned             msec,
                                        ucs_async_event_cb_t handler, void *arg,
                                        int *id_p)
{
    ucs_status_t status;

    if (uct_xrcinline_async_thread_is_lost) {
        return UCS_OK;
    }

    ++uct_xrcinline_async_num_watched;
    status = ucs_async_add_timer(UCS_ASYNC_MODE_THREAD_SPINLOCK,
                                 ucs_time_from_msec(msec), handler, arg, NULL,
                                 id_p);
    uct_xrcinline_async_num_watched -= (status != UCS_OK);
    return status;
}

void uct_xrcinline_async_unwatch(int fd)
{
    if (!uct_xrcinline_async_thread_is_lost) {
        ucs_async_remove_handler(fd, 1);
        --uct_xrcinline_async_num_watched;
    }
}

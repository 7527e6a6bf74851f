/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "wakeup.h"

#include <os/fd.h>
#include <ucs/debug/log.h>
#include <ucs/time/time.h>

#include <sys/timerfd.h>
#include <unistd.h>

#define UCT_XRCINLINE_WAKEUP_SLACK 1.02

ucs_status_t uct_xrcinline_wakeup_init(uct_xrcinline_wakeup_t *wakeup,
                                       const int *fds, unsigned count)
{
    ucs_status_t status;
    unsigned     i;

    *wakeup = (uct_xrcinline_wakeup_t){
        .timer_fd = xi_fd_lift(
                timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC))
    };
    if (wakeup->timer_fd < 0) {
        ucs_error("xrcinline: cannot create a timer: %m; check 'ulimit -n'");
        return UCS_ERR_IO_ERROR;
    }

    status = ucs_event_set_create(&wakeup->set);
    if (status != UCS_OK) {
        close(wakeup->timer_fd);
        wakeup->set = NULL;
        return status;
    }

    for (i = 0; (i <= count) && (status == UCS_OK); ++i) {
        status = ucs_event_set_add(wakeup->set,
                                   (i < count) ? fds[i] : wakeup->timer_fd,
                                   UCS_EVENT_SET_EVREAD, NULL);
    }
    if (status != UCS_OK) {
        uct_xrcinline_wakeup_cleanup(wakeup);
    }
    return status;
}

void uct_xrcinline_wakeup_cleanup(uct_xrcinline_wakeup_t *wakeup)
{
    if (wakeup->set != NULL) {
        ucs_event_set_cleanup(wakeup->set);
        close(wakeup->timer_fd);
        wakeup->set = NULL;
    }
}

/* Setting a timer also makes it unreadable again. */
ucs_status_t uct_xrcinline_wakeup_set_timer(uct_xrcinline_wakeup_t *wakeup)
{
    struct itimerspec timer = { { 0, 0 }, { 0, 0 } };
    ucs_time_t        now;
    long              nsec;

    if (wakeup->wake_at != 0) {
        now = ucs_get_time();
        if (wakeup->wake_at <= now) {
            wakeup->wake_at = 0;
            return UCS_ERR_BUSY;
        }

        /* A little late, since the timer has another clock. One that was early
         * would keep the user spinning until ours had caught up. */
        nsec = (long)(ucs_time_to_nsec(wakeup->wake_at - now) *
                      UCT_XRCINLINE_WAKEUP_SLACK) +
               1;
        timer.it_value.tv_sec  = nsec / (long)UCS_NSEC_PER_SEC;
        timer.it_value.tv_nsec = nsec % (long)UCS_NSEC_PER_SEC;
    }

    if (wakeup->wake_at != wakeup->timer_at) {
        timerfd_settime(wakeup->timer_fd, 0, &timer, NULL);
        wakeup->timer_at = wakeup->wake_at;
    }
    return UCS_OK;
}

void uct_xrcinline_wakeup_now(uct_xrcinline_wakeup_t *wakeup)
{
    const struct itimerspec past = { { 0, 0 }, { 0, 1 } };

    timerfd_settime(wakeup->timer_fd, TFD_TIMER_ABSTIME, &past, NULL);
    wakeup->timer_at = 1;
}

/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "wakeup.h"

#include <os/fd.h>
#include <ucs/debug/log.h>
#include <ucs/time/time.h>

#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#define UCT_XRCINLINE_WAKEUP_SLACK 1.02

/* Not a ucs event set, whose descriptor would survive an exec. */
ucs_status_t uct_xrcinline_wakeup_init(uct_xrcinline_wakeup_t *wakeup,
                                       const int *fds, unsigned count)
{
    struct epoll_event event = { .events = EPOLLIN };
    int                epoll_fd, timer_fd;
    unsigned           i;

    epoll_fd = xi_fd_lift(epoll_create1(EPOLL_CLOEXEC));
    if (epoll_fd < 0) {
        goto err;
    }

    timer_fd = xi_fd_lift(
            timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC));
    if (timer_fd < 0) {
        goto err_close_epoll;
    }

    for (i = 0; i <= count; ++i) {
        if (epoll_ctl(epoll_fd, EPOLL_CTL_ADD, (i < count) ? fds[i] : timer_fd,
                      &event) != 0) {
            goto err_close_timer;
        }
    }

    *wakeup = (uct_xrcinline_wakeup_t){ .epoll_fd = epoll_fd,
                                        .timer_fd = timer_fd };
    return UCS_OK;

err_close_timer:
    close(timer_fd);
err_close_epoll:
    close(epoll_fd);
err:
    ucs_error("xrcinline: cannot create the descriptors for sleeping: %m; "
              "check 'ulimit -n'");
    return UCS_ERR_IO_ERROR;
}

void uct_xrcinline_wakeup_cleanup(uct_xrcinline_wakeup_t *wakeup)
{
    if (wakeup->epoll_fd != 0) {
        close(wakeup->epoll_fd);
        close(wakeup->timer_fd);
        wakeup->epoll_fd = 0;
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

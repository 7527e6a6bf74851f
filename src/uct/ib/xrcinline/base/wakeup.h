/* SPDX-License-Identifier: BSD-3-Clause */

/* The descriptor that a user sleeps on: a back end's own ones, and a timer. */

#ifndef UCT_XRCINLINE_WAKEUP_H_
#define UCT_XRCINLINE_WAKEUP_H_

#include <ucs/time/time_def.h>
#include <ucs/type/status.h>

typedef struct {
    int        epoll_fd; /* 0 until it is initialized */
    int        timer_fd;
    ucs_time_t wake_at;  /* 0 for never */
    ucs_time_t timer_at; /* what the timer is set to */
} uct_xrcinline_wakeup_t;

ucs_status_t uct_xrcinline_wakeup_init(uct_xrcinline_wakeup_t *wakeup,
                                       const int *fds, unsigned count);

/* Does nothing to a zeroed structure. */
void uct_xrcinline_wakeup_cleanup(uct_xrcinline_wakeup_t *wakeup);

/* The last step of arming. UCS_ERR_BUSY means that the time has come. */
ucs_status_t uct_xrcinline_wakeup_set_timer(uct_xrcinline_wakeup_t *wakeup);

/* Make the descriptor readable, until the timer is next set. */
void uct_xrcinline_wakeup_now(uct_xrcinline_wakeup_t *wakeup);

/* A sleeper must be up by this time. */
static inline void
uct_xrcinline_wakeup_by(uct_xrcinline_wakeup_t *wakeup, ucs_time_t when)
{
    if ((wakeup->wake_at == 0) || (when < wakeup->wake_at)) {
        wakeup->wake_at = when;
    }
}

#endif

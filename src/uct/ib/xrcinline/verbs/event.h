/* SPDX-License-Identifier: BSD-3-Clause */

/* The descriptor that a user sleeps on, and what makes it readable. */

#ifndef UCT_XRCINLINE_VERBS_EVENT_H_
#define UCT_XRCINLINE_VERBS_EVENT_H_

#include "inbox.h"

#include <ucs/sys/event_set.h>
#include <ucs/time/time_def.h>
#include <uct/api/uct.h>

typedef struct {
    ucs_sys_event_set_t     *set; /* of the channel, the timer and the inbox */
    struct ibv_comp_channel *channel;
    int                      timer_fd;
    int                      timer_is_set;
    ucs_time_t wake_at; /* to ask for credits again; 0 for never */
} uct_xrcinline_verbs_events_t;

/* Give it zeroed memory, and clean up after a failure too. */
ucs_status_t
uct_xrcinline_verbs_events_init(uct_xrcinline_verbs_events_t      *events,
                                uct_xrcinline_verbs_device_t      *device,
                                const uct_xrcinline_verbs_inbox_t *inbox);

void uct_xrcinline_verbs_events_cleanup(uct_xrcinline_verbs_events_t *events,
                                        uct_xrcinline_verbs_device_t *device);

/* A sleeper must be up by this time. */
static inline void
uct_xrcinline_verbs_events_wake_by(uct_xrcinline_verbs_events_t *events,
                                   ucs_time_t                    when)
{
    if ((events->wake_at == 0) || (when < events->wake_at)) {
        events->wake_at = when;
    }
}

ucs_status_t
uct_xrcinline_verbs_iface_event_fd_get(uct_iface_h tl_iface, int *fd_p);

ucs_status_t
uct_xrcinline_verbs_iface_event_arm(uct_iface_h tl_iface, unsigned wanted);

#endif

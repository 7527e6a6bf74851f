/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "event.h"

#include "progress.h"

#include <ucs/sys/sys.h>
#include <ucs/time/time.h>

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>

/* A pending request may wait for nothing but its next turn. */
#define UCT_XRCINLINE_VERBS_EVENTS_PENDING_MSEC 20

ucs_status_t
uct_xrcinline_verbs_events_init(uct_xrcinline_verbs_events_t      *events,
                                uct_xrcinline_verbs_device_t      *device,
                                const uct_xrcinline_verbs_inbox_t *inbox)
{
    ucs_status_t status;
    int          fds[3], i;

    events->channel = ibv_create_comp_channel(device->context);
    if (events->channel == NULL) {
        return uct_xrcinline_verbs_device_failed(
                device, "ibv_create_comp_channel", errno);
    }

    events->timer_fd =
            timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
    if (events->timer_fd < 0) {
        return uct_xrcinline_verbs_device_failed(device, "timerfd_create",
                                                 errno);
    }

    status = ucs_sys_fcntl_modfl(events->channel->fd, O_NONBLOCK, 0);
    if (status == UCS_OK) {
        status = ucs_event_set_create(&events->set);
    }

    fds[0] = events->channel->fd;
    fds[1] = events->timer_fd;
    fds[2] = inbox->fd;
    for (i = 0; (i < 3) && (status == UCS_OK); ++i) {
        status = ucs_event_set_add(events->set, fds[i], UCS_EVENT_SET_EVREAD,
                                   NULL);
    }
    return status;
}

void uct_xrcinline_verbs_events_cleanup(uct_xrcinline_verbs_events_t *events,
                                        uct_xrcinline_verbs_device_t *device)
{
    if (events->channel == NULL) {
        return;
    }

    if (events->set != NULL) {
        ucs_event_set_cleanup(events->set);
    }
    if (events->timer_fd >= 0) {
        close(events->timer_fd);
    }
    UCT_XRCINLINE_VERBS_RELEASE(device, ibv_destroy_comp_channel,
                                events->channel);
}

ucs_status_t
uct_xrcinline_verbs_iface_event_fd_get(uct_iface_h tl_iface, int *fd_p)
{
    return ucs_event_set_fd_get(uct_xrcinline_verbs_iface(tl_iface)->events.set,
                                fd_p);
}

static void uct_xrcinline_verbs_events_clear(uct_xrcinline_verbs_iface_t *iface)
{
    struct ibv_cq *cq;
    eventfd_t      count;
    void          *context;

    while (ibv_get_cq_event(iface->events.channel, &cq, &context) == 0) {
        ibv_ack_cq_events(cq, 1);
    }
    eventfd_read(iface->inbox.fd, &count);
}

/* Returns 0 if the time has already come. Setting a timer also clears it. */
static int
uct_xrcinline_verbs_events_set_timer(uct_xrcinline_verbs_events_t *events)
{
    struct itimerspec timer = { { 0, 0 }, { 0, 0 } };
    ucs_time_t        now   = ucs_get_time();
    long              nsec;

    if (events->wake_at != 0) {
        if (events->wake_at <= now) {
            events->wake_at = 0;
            return 0;
        }

        nsec = (long)ucs_time_to_nsec(events->wake_at - now) + 1;
        timer.it_value.tv_sec  = nsec / (long)UCS_NSEC_PER_SEC;
        timer.it_value.tv_nsec = nsec % (long)UCS_NSEC_PER_SEC;
    }

    if ((events->wake_at != 0) || events->timer_is_set) {
        timerfd_settime(events->timer_fd, 0, &timer, NULL);
        events->timer_is_set = (events->wake_at != 0);
    }
    return 1;
}

static int uct_xrcinline_verbs_events_ask(uct_xrcinline_verbs_iface_t *iface,
                                          struct ibv_cq               *cq)
{
    int ret = ibv_req_notify_cq(cq, 0);

    if ((ret != 0) && (iface->failure == UCS_OK)) {
        uct_xrcinline_verbs_device_failed(iface->device, "ibv_req_notify_cq",
                                          uct_xrcinline_verbs_errno(ret));
    }
    return ret == 0;
}

/* UCP aborts on any error but UCS_ERR_BUSY, so a failure to arm gives that. */
ucs_status_t
uct_xrcinline_verbs_iface_event_arm(uct_iface_h tl_iface, unsigned wanted)
{
    uct_xrcinline_verbs_iface_t *iface = uct_xrcinline_verbs_iface(tl_iface);

    uct_xrcinline_verbs_events_clear(iface);
    if (uct_xrcinline_verbs_iface_has_work(iface)) {
        return UCS_ERR_BUSY;
    }

    /* A CQ need not tell of what it already holds, so look after asking. */
    if ((wanted & UCT_EVENT_RECV) &&
        (!uct_xrcinline_verbs_events_ask(iface, iface->rx.cq) ||
         uct_xrcinline_verbs_iface_peek(iface))) {
        return UCS_ERR_BUSY;
    }

    /* UCP asks only for receives, though its sends wait for completions too. */
    if (((wanted & UCT_EVENT_SEND_COMP) ||
         !uct_xrcinline_verbs_tx_is_idle(&iface->tx)) &&
        (!uct_xrcinline_verbs_events_ask(iface, iface->tx.cq) ||
         (uct_xrcinline_verbs_tx_reap(&iface->tx) > 0))) {
        return UCS_ERR_BUSY;
    }

    if (!ucs_arbiter_is_empty(&iface->super.arbiter)) {
        uct_xrcinline_verbs_events_wake_by(
                &iface->events,
                ucs_get_time() +
                        ucs_time_from_msec(
                                UCT_XRCINLINE_VERBS_EVENTS_PENDING_MSEC));
    }
    return uct_xrcinline_verbs_events_set_timer(&iface->events) ? UCS_OK :
                                                                  UCS_ERR_BUSY;
}

/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "event.h"

#include "progress.h"

#include <ucs/sys/sys.h>
#include <ucs/time/time.h>

#include <fcntl.h>
#include <sys/eventfd.h>

/* A pending request may wait for nothing but its next turn. */
#define UCT_XRCINLINE_VERBS_EVENTS_PENDING_MSEC 20

ucs_status_t uct_xrcinline_verbs_events_init(uct_xrcinline_verbs_iface_t *iface)
{
    ucs_status_t status;
    int          fds[2];

    iface->channel = ibv_create_comp_channel(iface->device->context);
    if (iface->channel == NULL) {
        return uct_xrcinline_verbs_device_failed(
                iface->device, "ibv_create_comp_channel", errno);
    }

    fds[0] = iface->channel->fd;
    fds[1] = iface->inbox.fd;
    status = ucs_sys_fcntl_modfl(fds[0], O_NONBLOCK, 0);
    return (status == UCS_OK) ?
                   uct_xrcinline_wakeup_init(&iface->super.wakeup, fds, 2) :
                   status;
}

void uct_xrcinline_verbs_events_cleanup(uct_xrcinline_verbs_iface_t *iface)
{
    if (iface->channel != NULL) {
        UCT_XRCINLINE_VERBS_RELEASE(iface->device, ibv_destroy_comp_channel,
                                    iface->channel);
    }
}

static void uct_xrcinline_verbs_events_clear(uct_xrcinline_verbs_iface_t *iface)
{
    struct ibv_cq *cq;
    eventfd_t      count;
    void          *context;

    while (ibv_get_cq_event(iface->channel, &cq, &context) == 0) {
        ibv_ack_cq_events(cq, 1);
    }
    eventfd_read(iface->inbox.fd, &count);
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
    uct_xrcinline_verbs_receiver_answer_doorbells(&iface->receiver);
    if (uct_xrcinline_verbs_iface_has_work(iface)) {
        return UCS_ERR_BUSY;
    }

    /* A CQ need not tell of what it already holds, so look after asking. */
    if ((wanted & UCT_EVENT_RECV) &&
        (!uct_xrcinline_verbs_events_ask(iface, iface->receiver.rx.cq) ||
         uct_xrcinline_verbs_iface_peek(iface))) {
        return UCS_ERR_BUSY;
    }

    /* UCP asks only for receives, though its sends wait for completions too. */
    if (((wanted & UCT_EVENT_SEND_COMP) ||
         !uct_xrcinline_verbs_tx_is_idle(&iface->sender.tx)) &&
        (!uct_xrcinline_verbs_events_ask(iface, iface->sender.tx.cq) ||
         (uct_xrcinline_verbs_tx_reap(&iface->sender.tx) > 0))) {
        return UCS_ERR_BUSY;
    }

    if (!ucs_arbiter_is_empty(&iface->super.arbiter)) {
        uct_xrcinline_wakeup_by(
                &iface->super.wakeup,
                ucs_get_time() +
                        ucs_time_from_msec(
                                UCT_XRCINLINE_VERBS_EVENTS_PENDING_MSEC));
    }
    if (uct_xrcinline_verbs_sender_has_steps(&iface->sender)) {
        uct_xrcinline_verbs_iface_wake_by(iface, iface->sender.due);
    }
    if (uct_xrcinline_verbs_receiver_has_waiters(&iface->receiver)) {
        uct_xrcinline_verbs_iface_wake_by(
                iface, iface->receiver.links.windows.sweep_at);
    }
    return uct_xrcinline_wakeup_set_timer(&iface->super.wakeup);
}

/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * An interface on a port of an RDMA device. It has a peer for each interface
 * that it sends to, and a link for each that sends to it.
 */

#ifndef UCT_XRCINLINE_VERBS_IFACE_DEF_H_
#define UCT_XRCINLINE_VERBS_IFACE_DEF_H_

#include <uct/ib/xrcinline/base/iface.h>
#include <uct/ib/xrcinline/verbs/conn/receiver.h>
#include <uct/ib/xrcinline/verbs/conn/sender.h>
#include <uct/ib/xrcinline/verbs/conn/tick.h>
#include <uct/ib/xrcinline/verbs/md/md.h>

typedef struct {
    uct_xrcinline_iface_t          super;
    uct_xrcinline_verbs_sender_t   sender;
    uct_xrcinline_verbs_receiver_t receiver;
    uct_xrcinline_verbs_inbox_t    inbox;
    unsigned                       polls;
    size_t                         max_put_short;

    uct_xrcinline_verbs_cm_t            cm;
    uct_xrcinline_verbs_tick_t          tick;
    struct ibv_comp_channel            *channel; /* of both CQs */
    uct_xrcinline_verbs_device_t       *device;
    const uct_xrcinline_verbs_port_t   *port;
    const uct_xrcinline_verbs_domain_t *domain; /* NULL without XRC */
    uct_xrcinline_subnet_t subnet; /* of the peers that it reaches */

    struct ibv_wc                 peeked;
    uct_xrcinline_verbs_task_t    deliver_peeked;
    uct_xrcinline_verbs_watcher_t watcher;
    uct_xrcinline_verbs_task_t    fail;
    ucs_status_t                  failure; /* of the device, or of its queues */
    int                           saw_bad_message;
} uct_xrcinline_verbs_iface_t;

static UCS_F_ALWAYS_INLINE uct_xrcinline_verbs_iface_t *
uct_xrcinline_verbs_iface(uct_iface_h tl_iface)
{
    return ucs_derived_of(tl_iface, uct_xrcinline_verbs_iface_t);
}

static inline void
uct_xrcinline_verbs_iface_wake_by(uct_xrcinline_verbs_iface_t *iface,
                                  ucs_time_t                   when)
{
    if (when != UCS_TIME_INFINITY) {
        uct_xrcinline_wakeup_by(&iface->super.wakeup, ucs_max(when, 1));
    }
}

#endif

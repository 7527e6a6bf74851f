/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "event.h"

#include "ep.h"
#include "recv.h"
#include "timers.h"

#include <uct/ib/xrcinline/base/async.h>
#include <uct/ib/xrcinline/memory/rma/step.h>

/* For what no process tells us of, look again ever less often. */
#define UCT_XRCINLINE_SHM_MIN_NAP_USEC 50

/* Far longer than a store stays unseen by other cores */
#define UCT_XRCINLINE_SHM_DOZE_MSEC 1

/* With no async thread, a sleeper has to answer requests for the queue. */
ucs_status_t uct_xrcinline_shm_events_init(uct_xrcinline_shm_iface_t *iface)
{
    const int fds[] = { iface->socket.wakeup_fd, iface->socket.listen_fd };

    iface->events =
            (uct_xrcinline_shm_events_t){ .sleeper.socket = &iface->socket };
    ucs_list_head_init(&iface->events.sleeper.list);
    ucs_list_head_init(&iface->events.blocked);
    return uct_xrcinline_wakeup_init(&iface->super.wakeup, fds,
                                     uct_xrcinline_async_has_thread() ? 1 : 2);
}

static ucs_time_t uct_xrcinline_shm_nap_longer(ucs_time_t nap)
{
    return ucs_min(ucs_max(2 * nap,
                           ucs_time_from_usec(UCT_XRCINLINE_SHM_MIN_NAP_USEC)),
                   ucs_time_from_msec(UCT_XRCINLINE_SHM_PROBE_MSEC));
}

/*
 * A put is no event, and waking us for each would make it a hundred times
 * slower. But a user who sleeps until one has come should not sleep for good.
 * So look up now and then, and soon after an access of ours, which may be
 * answered.
 */
static void
uct_xrcinline_shm_events_watch_memory(uct_xrcinline_shm_iface_t *iface)
{
    uint64_t accesses = iface->super.counters.zcopy_ops;

    if (accesses != iface->events.accesses_at_nap) {
        iface->events.accesses_at_nap = accesses;
        iface->events.memory_nap      = 0;
    } else if (iface->super.wakeup.wake_at != 0) {
        return;
    }

    /* Memory may be registered during the sleep: by another thread, or because
     * UCP arms an unused interface only once. Timers that watch a peer will
     * bring us here again. */
    if (uct_xrcinline_shm_regions_exist(
                &uct_xrcinline_shm_iface_md(iface)->regions,
                iface->peers.may_be_remote ? NULL : &iface->events.sleeper)) {
        iface->events.memory_nap =
                uct_xrcinline_shm_nap_longer(iface->events.memory_nap);
        uct_xrcinline_wakeup_by(&iface->super.wakeup,
                                ucs_get_time() + iface->events.memory_nap);
    }
}

static int uct_xrcinline_shm_ep_can_go_on(uct_xrcinline_shm_ep_t *ep)
{
    uct_xrcinline_shm_peer_t *peer = uct_xrcinline_shm_ep_peer(ep);

    if ((peer->super.failure != UCS_OK) &&
        (peer->op.state != UCT_XRCINLINE_SHM_OP_ABORTING)) {
        return 1;
    }
    return (peer->inflight.ep != NULL) ?
                   uct_xrcinline_shm_op_can_go_on(&peer->op) :
                   (uct_xrcinline_shm_ep_is_ready(&ep->super) ||
                    (peer->super.failure != UCS_OK));
}

/* Ask the peer to wake us, and return whether that is all that we wait for. */
static int uct_xrcinline_shm_ep_subscribe(uct_xrcinline_shm_ep_t *ep)
{
    uct_xrcinline_shm_peer_t *peer = uct_xrcinline_shm_ep_peer(ep);

    if (!uct_xrcinline_shm_peer_is_attached(peer) ||
        !xi_doorbell_add_waiter(peer->txq.layout.doorbell, peer->txq.id)) {
        return 0;
    }

    xi_doorbell_fence();
    return (peer->inflight.ep != NULL) ?
                   uct_xrcinline_shm_op_waits_for_target(&peer->op) :
                   (ep->need == UCT_XRCINLINE_SHM_NEED_ROOM);
}

/* Returns whether any endpoint that was refused can go on now. */
static int
uct_xrcinline_shm_events_watch_blocked(uct_xrcinline_shm_iface_t *iface)
{
    ucs_time_t longest = ucs_time_from_msec(UCT_XRCINLINE_SHM_PROBE_MSEC);
    int        is_busy = 0, needs_nap = 0;
    uct_xrcinline_shm_ep_t *ep, *next;

    ucs_list_for_each_safe(ep, next, &iface->events.blocked, blocked_list) {
        if (!uct_xrcinline_shm_ep_can_go_on(ep)) {
            needs_nap |= !uct_xrcinline_shm_ep_subscribe(ep);
            if (!uct_xrcinline_shm_ep_can_go_on(ep)) {
                continue;
            }
        }

        is_busy = 1;
        if ((ep->super.sq->failure != UCS_OK) ||
            ((uct_xrcinline_shm_ep_peer(ep)->inflight.ep != &ep->super) &&
             ucs_arbiter_group_is_empty(&ep->super.pending))) {
            uct_xrcinline_shm_ep_unblock(ep);
        }
    }

    if (is_busy) {
        iface->events.nap = 0;
        return 1;
    }

    /* Even a peer that would wake us may die instead. */
    iface->events.nap = uct_xrcinline_shm_nap_longer(iface->events.nap);
    uct_xrcinline_wakeup_by(&iface->super.wakeup,
                            ucs_get_time() +
                                    (needs_nap ? iface->events.nap : longest));
    return 0;
}

/* UCP asks only for receives, though its sends may be waiting too. */
ucs_status_t
uct_xrcinline_shm_iface_event_arm(uct_iface_h tl_iface, unsigned wanted)
{
    uct_xrcinline_shm_iface_t *iface = uct_xrcinline_shm_iface(tl_iface);
    xi_rxq_sleep_t             sleep = XI_RXQ_ASLEEP;

    if (!uct_xrcinline_async_has_thread()) {
        uct_xrcinline_shm_recv_serve_attach(iface);
    }

    if (xi_socket_clear_wakeup(&iface->socket) ||
        (iface->super.num_untold > 0) ||
        (!ucs_list_is_empty(&iface->events.blocked) &&
         uct_xrcinline_shm_events_watch_blocked(iface))) {
        return UCS_ERR_BUSY;
    }

    if (wanted & UCT_EVENT_RECV) {
        uct_xrcinline_shm_events_watch_memory(iface);
        sleep = xi_rxq_sleep(&iface->rxq);
    }
    if (sleep == XI_RXQ_AWAKE) {
        return UCS_ERR_BUSY;
    }
    if (sleep == XI_RXQ_DOZING) {
        uct_xrcinline_wakeup_by(
                &iface->super.wakeup,
                ucs_get_time() +
                        ucs_time_from_msec(UCT_XRCINLINE_SHM_DOZE_MSEC));
    }

    uct_xrcinline_shm_timers_arm(iface);

    /* No further progress call will wake those whom the last one missed. */
    if (iface->owes_wakeup) {
        xi_doorbell_fence();
        iface->owes_wakeup = 0;
        xi_rxq_wake_waiters(&iface->rxq, &iface->socket);
    }
    return uct_xrcinline_wakeup_set_timer(&iface->super.wakeup);
}

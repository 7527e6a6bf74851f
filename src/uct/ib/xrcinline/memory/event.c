/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "event.h"

#include "ep.h"
#include "inflight.h"
#include "recv.h"
#include "timers.h"

#include <uct/ib/xrcinline/base/async.h>

/* For what no process tells us of, look again ever less often. */
#define UCT_XRCINLINE_SHM_MIN_NAP_USEC 50

/* Far longer than a store stays unseen by other cores */
#define UCT_XRCINLINE_SHM_DOZE_MSEC 1

/* About what sleeping and being woken costs the two sides */
#define UCT_XRCINLINE_SHM_SPIN_USEC 20
#define UCT_XRCINLINE_SHM_MAX_SKIPS 63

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

static ucs_time_t uct_xrcinline_shm_nap_longer(ucs_time_t nap, double max_msec)
{
    return ucs_min(ucs_max(2 * nap,
                           ucs_time_from_usec(UCT_XRCINLINE_SHM_MIN_NAP_USEC)),
                   ucs_time_from_msec(max_msec));
}

/*
 * A put is no event, and waking us for each would make it a hundred times
 * slower. But a user who sleeps until one has come should not sleep for good.
 * So look up ever less often: at first soon after an access of ours, which may
 * be answered, and after a wake-up, which may stand for many puts.
 */
static void
uct_xrcinline_shm_events_watch_memory(uct_xrcinline_shm_iface_t *iface)
{
    uint64_t   accesses = iface->super.counters.zcopy_ops;
    ucs_time_t nudge    = ucs_time_from_msec(UCT_XRCINLINE_SHM_PROBE_MSEC);
    ucs_time_t now      = ucs_get_time();

    if (accesses != iface->events.accesses_at_nap) {
        iface->events.accesses_at_nap = accesses;
        iface->events.memory_nap      = 0;
    } else if ((iface->super.wakeup.wake_at != 0) &&
               ((now - iface->events.woken_at > nudge) ||
                (iface->super.wakeup.wake_at <= now + nudge))) {
        return;
    } else if (now - iface->events.woken_at <= nudge) {
        iface->events.memory_nap = ucs_min(iface->events.memory_nap, nudge / 2);
    }

    /* Memory may be registered during the sleep: by another thread, or because
     * UCP arms an unused interface only once. Timers that watch a peer will
     * bring us here again. */
    if (uct_xrcinline_shm_regions_exist(
                &uct_xrcinline_shm_iface_md(iface)->regions,
                iface->peers.may_be_remote ? NULL : &iface->events.sleeper)) {
        iface->events.memory_nap = uct_xrcinline_shm_nap_longer(
                iface->events.memory_nap, UCT_XRCINLINE_SHM_MAX_SLEEP_MSEC);
        uct_xrcinline_wakeup_by(&iface->super.wakeup,
                                now + iface->events.memory_nap);
    }
}

/* Ask a peer to wake us when it has consumed something. Returns whether it
 * will. */
static int
uct_xrcinline_shm_events_subscribe(const uct_xrcinline_shm_peer_t *peer)
{
    int will_wake =
            uct_xrcinline_shm_peer_is_attached(peer) &&
            xi_doorbell_add_waiter(peer->txq.layout.doorbell, peer->txq.id);

    xi_doorbell_fence();
    return will_wake;
}

static int uct_xrcinline_shm_ep_can_go_on(uct_xrcinline_shm_ep_t *ep)
{
    return uct_xrcinline_shm_ep_is_ready(&ep->super) ||
           (ep->super.sq->failure != UCS_OK);
}

/* Returns whether any endpoint that was refused can go on now. */
static int uct_xrcinline_shm_events_watch_eps(uct_xrcinline_shm_iface_t *iface,
                                              int *needs_nap_p)
{
    int                     is_busy = 0;
    uct_xrcinline_shm_ep_t *ep, *next;

    ucs_list_for_each_safe(ep, next, &iface->events.blocked, blocked_list) {
        if (!uct_xrcinline_shm_ep_can_go_on(ep)) {
            *needs_nap_p |= !uct_xrcinline_shm_events_subscribe(
                                    uct_xrcinline_shm_ep_peer(ep)) ||
                            (ep->need == UCT_XRCINLINE_SHM_NEED_MAPPING);
            if (!uct_xrcinline_shm_ep_can_go_on(ep)) {
                continue;
            }
        }

        is_busy = 1;
        if ((ep->super.sq->failure != UCS_OK) ||
            ucs_arbiter_group_is_empty(&ep->super.pending)) {
            uct_xrcinline_shm_ep_unblock(ep);
        }
    }
    return is_busy;
}

/* Returns whether anything that waits for a peer can go on now. An offer is
 * taken or given up too soon to sleep for. */
static int
uct_xrcinline_shm_events_watch_peers(uct_xrcinline_shm_iface_t *iface)
{
    ucs_time_t longest   = ucs_time_from_msec(UCT_XRCINLINE_SHM_PROBE_MSEC);
    int        needs_nap = 0, has_offer;
    int        is_busy = uct_xrcinline_shm_events_watch_eps(iface, &needs_nap);
    uct_xrcinline_shm_client_t *client;
    uct_xrcinline_shm_peer_t   *peer;

    ucs_list_for_each(peer, &iface->peers.tx.busy_peers, busy_list) {
        has_offer = (peer->list.num_posted > peer->list.num_needed);
        is_busy |=
                has_offer && !uct_xrcinline_shm_policy_gives_up(&peer->policy);
        if (!is_busy) {
            needs_nap |= !uct_xrcinline_shm_events_subscribe(peer) || has_offer;
            is_busy = uct_xrcinline_shm_inflight_step(peer);
        }
    }
    ucs_list_for_each(client, &iface->clients.owed, list) {
        needs_nap |= !uct_xrcinline_shm_events_subscribe(client->peer) ||
                     (client->peer->super.num_pending > 0);
    }
    is_busy |= uct_xrcinline_shm_clients_answer(&iface->clients) > 0;

    if (is_busy) {
        iface->events.nap = 0;
        return 1;
    }

    /* Even a peer that would wake us may die instead. */
    iface->events.nap = uct_xrcinline_shm_nap_longer(
            iface->events.nap, UCT_XRCINLINE_SHM_PROBE_MSEC);
    uct_xrcinline_wakeup_by(&iface->super.wakeup,
                            ucs_get_time() +
                                    (needs_nap ? iface->events.nap : longest));
    return 0;
}

/* What has just come is often followed by more, so wait a moment for that. Each
 * wait in vain doubles the number of times that we sleep at once. It makes
 * short calls to a sleeping server 1.8x faster. Returns whether there is work.
 */
static int uct_xrcinline_shm_events_spin(uct_xrcinline_shm_iface_t *iface)
{
    uct_xrcinline_shm_events_t *events = &iface->events;
    ucs_time_t                  end;

    if (!events->has_received) {
        return 0;
    }

    events->has_received = 0;
    if (events->skips_left > 0) {
        --events->skips_left;
        return 0;
    }

    end = ucs_get_time() + ucs_time_from_usec(UCT_XRCINLINE_SHM_SPIN_USEC);
    do {
        if ((xi_rxq_poll(&iface->rxq, xi_rxq_active(&iface->rxq)) != 0) ||
            (uct_xrcinline_shm_clients_answer(&iface->clients) > 0)) {
            events->skips        = 0;
            events->has_received = 1;
            return 1;
        }
    } while (ucs_get_time() < end);

    events->skips_left = events->skips;
    events->skips =
            ucs_min((2 * events->skips) + 1, UCT_XRCINLINE_SHM_MAX_SKIPS);
    return 0;
}

/* UCP asks only for receives, though its sends may be waiting too. */
ucs_status_t
uct_xrcinline_shm_iface_event_arm(uct_iface_h tl_iface, unsigned wanted)
{
    uct_xrcinline_shm_iface_t *iface = uct_xrcinline_shm_iface(tl_iface);
    xi_rxq_sleep_t             sleep = XI_RXQ_ASLEEP;
    int is_waiting = !ucs_list_is_empty(&iface->peers.tx.busy_peers);

    if (!uct_xrcinline_async_has_thread()) {
        uct_xrcinline_shm_recv_serve_attach(iface);
    }

    if (uct_xrcinline_shm_events_spin(iface)) {
        return UCS_ERR_BUSY;
    }
    if (xi_socket_clear_wakeup(&iface->socket)) {
        iface->events.woken_at = ucs_get_time();
        return UCS_ERR_BUSY;
    }
    if ((iface->super.num_unreported > 0) ||
        ((is_waiting || !ucs_list_is_empty(&iface->events.blocked) ||
          !ucs_list_is_empty(&iface->clients.owed)) &&
         uct_xrcinline_shm_events_watch_peers(iface))) {
        return UCS_ERR_BUSY;
    }

    if (wanted & UCT_EVENT_RECV) {
        uct_xrcinline_shm_events_watch_memory(iface);
    }
    if ((wanted & UCT_EVENT_RECV) || is_waiting) {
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

/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "sender.h"

#include "parting.h"
#include "replay.h"
#include "state.h"

#include <ucs/sys/sys.h>

#define UCT_XRCINLINE_VERBS_SCRATCHES_PER_CHUNK 256

/* Between two checks of a peer. The longer is UCP's own interval. */
#define UCT_XRCINLINE_VERBS_MIN_CHECK_MSEC 250
#define UCT_XRCINLINE_VERBS_MAX_CHECK_MSEC 20000

static void uct_xrcinline_verbs_sender_on_wake(uct_xrcinline_verbs_task_t *task)
{
    ucs_container_of(task, uct_xrcinline_verbs_sender_t, wake)->due = 0;
}

static void
uct_xrcinline_verbs_sender_plan_check(uct_xrcinline_verbs_sender_t *sender,
                                      uct_xrcinline_verbs_peer_t   *peer,
                                      ucs_time_t                    now)
{
    ucs_time_t gap =
            ucs_max(now - peer->watched_since,
                    ucs_time_from_msec(UCT_XRCINLINE_VERBS_MIN_CHECK_MSEC));

    peer->check_at =
            now + ucs_min(gap, ucs_time_from_msec(
                                       UCT_XRCINLINE_VERBS_MAX_CHECK_MSEC));
    sender->check_at = ucs_min(atomic_load(&sender->check_at), peer->check_at);
}

void uct_xrcinline_verbs_sender_watch(uct_xrcinline_verbs_sender_t *sender,
                                      uct_xrcinline_verbs_peer_t   *peer)
{
    if (!peer->is_watched) {
        peer->is_watched    = 1;
        peer->watched_since = ucs_get_time();
        ucs_list_add_tail(&sender->unchecked, &peer->unchecked_list);
        uct_xrcinline_verbs_sender_plan_check(sender, peer,
                                              peer->watched_since);
    }
}

static void
uct_xrcinline_verbs_sender_on_check(uct_xrcinline_verbs_task_t *task)
{
    uct_xrcinline_verbs_sender_t *sender =
            ucs_container_of(task, uct_xrcinline_verbs_sender_t, check);
    ucs_time_t                  now = ucs_get_time(), due = UCS_TIME_INFINITY;
    uct_xrcinline_verbs_peer_t *peer, *next;

    ucs_list_for_each_safe(peer, next, &sender->unchecked, unchecked_list) {
        if ((peer->state == UCT_XRCINLINE_VERBS_PEER_FAILED) ||
            uct_xrcinline_verbs_peer_is_unused(peer)) {
            uct_xrcinline_verbs_peer_stop_checking(peer);
            continue;
        }
        if (now >= peer->check_at) {
            uct_xrcinline_verbs_peer_check(peer);
            uct_xrcinline_verbs_sender_plan_check(sender, peer, now);
        }
        due = ucs_min(due, peer->check_at);
    }
    sender->check_at = due;
}

void uct_xrcinline_verbs_sender_tick(uct_xrcinline_verbs_sender_t *sender)
{
    if (ucs_get_time() >= sender->check_at) {
        uct_xrcinline_verbs_inbox_post(sender->cm->inbox, &sender->check);
    }
}

void uct_xrcinline_verbs_sender_init(uct_xrcinline_verbs_sender_t *sender,
                                     uct_xrcinline_iface_t        *iface,
                                     uct_xrcinline_verbs_cm_t     *cm)
{
    sender->iface        = iface;
    sender->cm           = cm;
    sender->wake.run     = uct_xrcinline_verbs_sender_on_wake;
    sender->seed         = ucs_generate_uuid((uintptr_t)sender);
    sender->last_link_id = rand_r(&sender->seed);
    sender->check.run    = uct_xrcinline_verbs_sender_on_check;
    sender->check_at     = UCS_TIME_INFINITY;
    ucs_list_head_init(&sender->unchecked);
    ucs_list_head_init(&sender->active);
    ucs_list_head_init(&sender->all);
    uct_xrcinline_verbs_routes_init(&sender->routes, &sender->tx,
                                    &iface->counters.send_qps);
}

ucs_status_t
uct_xrcinline_verbs_sender_open(uct_xrcinline_verbs_sender_t          *sender,
                                const uct_xrcinline_verbs_tx_params_t *params)
{
    uct_xrcinline_verbs_pool_params_t scratches = {
        .name        = "xrcinline control buffers",
        .size        = sizeof(uct_xrcinline_verbs_scratch_t),
        .align       = sizeof(uint64_t),
        .per_chunk   = UCT_XRCINLINE_VERBS_SCRATCHES_PER_CHUNK,
        .max         = UINT_MAX,
        .access      = IBV_ACCESS_LOCAL_WRITE,
        .also_needed = params->also_needed
    };
    ucs_status_t status = uct_xrcinline_verbs_tx_init(
            &sender->tx, sender->cm->device, params);
    uct_xrcinline_verbs_scratch_t *sink;

    if (status == UCS_OK) {
        status = uct_xrcinline_verbs_pool_init(&sender->scratches,
                                               sender->cm->device, &scratches);
    }
    if (status == UCS_OK) {
        sink                = uct_xrcinline_verbs_pool_get(&sender->scratches);
        sender->routes.sink = (struct ibv_sge){ (uintptr_t)&sink->doorbell, 1,
                                                sink->super.lkey };
    }
    return status;
}

size_t uct_xrcinline_verbs_sender_fixed_bytes(
        const uct_xrcinline_verbs_sender_t *sender)
{
    return uct_xrcinline_verbs_tx_cq_bytes(&sender->tx) +
           (sender->tx.free_bufs * sizeof(uct_xrcinline_verbs_op_t)) +
           (UCT_XRCINLINE_VERBS_SCRATCHES_PER_CHUNK *
            (sizeof(ucs_mpool_elem_t) + sizeof(uct_xrcinline_verbs_scratch_t)));
}

void uct_xrcinline_verbs_sender_cleanup(uct_xrcinline_verbs_sender_t *sender)
{
    uct_xrcinline_table_cleanup(&sender->by_name);
    uct_xrcinline_table_cleanup(&sender->routes.joinable);
    uct_xrcinline_verbs_pool_cleanup(&sender->scratches);
    uct_xrcinline_verbs_tx_cleanup(&sender->tx);
}

unsigned uct_xrcinline_verbs_sender_finish(uct_xrcinline_verbs_sender_t *sender)
{
    unsigned                  count = 0;
    uct_xrcinline_verbs_qp_t *qp;

    uct_xrcinline_verbs_tx_reap(&sender->tx);
    for (; (qp = uct_xrcinline_verbs_tx_next_changed(&sender->tx)) != NULL;
         ++count) {
        uct_xrcinline_verbs_qp_finish(qp);

        /* If a callback has changed it again, it has another turn. */
        if (ucs_unlikely(qp->failure != UCS_OK) && !qp->has_changed) {
            uct_xrcinline_verbs_replay_save(uct_xrcinline_verbs_route(qp));
        }
    }
    return count;
}

unsigned uct_xrcinline_verbs_sender_step(uct_xrcinline_verbs_sender_t *sender)
{
    unsigned                         count = 0;
    uct_xrcinline_verbs_peer_state_t state;
    ucs_time_t                       due;
    uct_xrcinline_verbs_peer_t      *peer;
    UCS_LIST_HEAD(turn);

    sender->due = uct_xrcinline_verbs_parting_step(&sender->routes);
    ucs_list_splice_tail(&turn, &sender->active);
    ucs_list_head_init(&sender->active);

    while (!ucs_list_is_empty(&turn)) {
        peer = ucs_list_extract_head(&turn, uct_xrcinline_verbs_peer_t,
                                     active_list);
        ucs_list_add_tail(&sender->active, &peer->active_list);

        state       = peer->state;
        due         = uct_xrcinline_verbs_peer_step(peer);
        sender->due = ucs_min(sender->due, due);
        count += (peer->state != state);

        if (peer->state == UCT_XRCINLINE_VERBS_PEER_CLOSED) {
            uct_xrcinline_verbs_peer_destroy(peer);
        } else if (uct_xrcinline_verbs_peer_is_settled(peer)) {
            peer->is_active = 0;
            ucs_list_del(&peer->active_list);
        }
    }
    return count;
}

/* A check is not done until the peer has a link. */
static int
uct_xrcinline_verbs_peer_awaits_check(const uct_xrcinline_verbs_peer_t *peer)
{
    return peer->is_watched && peer->wants_link &&
           (peer->state != UCT_XRCINLINE_VERBS_PEER_FAILED);
}

int uct_xrcinline_verbs_sender_flush(uct_xrcinline_verbs_sender_t *sender)
{
    int                         is_busy = 0;
    uct_xrcinline_verbs_peer_t *peer;

    if (uct_xrcinline_verbs_tx_is_idle(&sender->tx) &&
        ucs_list_is_empty(&sender->active)) {
        return 0;
    }

    uct_xrcinline_iface_lock(sender->iface);
    ucs_list_for_each(peer, &sender->all, list) {
        is_busy |= !ucs_queue_is_empty(&peer->backlog) ||
                   uct_xrcinline_verbs_peer_awaits_check(peer) ||
                   (uct_xrcinline_verbs_peer_start_flush(peer) != 0);
    }
    uct_xrcinline_iface_unlock(sender->iface);
    return is_busy;
}

void uct_xrcinline_verbs_sender_abort(uct_xrcinline_verbs_sender_t *sender,
                                      ucs_status_t status, const char *why)
{
    uct_xrcinline_verbs_peer_t *peer;

    sender->failure = status;
    sender->why     = why;

    uct_xrcinline_iface_lock(sender->iface);
    ucs_list_for_each(peer, &sender->all, list) {
        if (peer->qp != NULL) {
            uct_xrcinline_verbs_qp_abort(
                    peer->qp, UCT_XRCINLINE_VERBS_QP_UNUSABLE, status, why);
        }
        uct_xrcinline_verbs_peer_fail(peer, status, why);
        uct_xrcinline_verbs_peer_report_loss(peer);
    }
    uct_xrcinline_iface_unlock(sender->iface);
}

/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "replay.h"

#include "credit.h"

/* A path that lets connections through, and not the data, must not be tried for
 * ever. */
#define UCT_XRCINLINE_VERBS_REPLAY_MAX_TIMEOUTS 3

static int
uct_xrcinline_verbs_qp_may_have_run(const uct_xrcinline_verbs_qp_t *qp)
{
    return qp->outcome != UCT_XRCINLINE_VERBS_QP_GOT_NAK;
}

static void uct_xrcinline_verbs_replay_fail_those_at_fault(
        uct_xrcinline_verbs_route_t *route)
{
    uct_xrcinline_verbs_qp_t   *qp = &route->qp;
    uct_xrcinline_verbs_op_t   *op = uct_xrcinline_verbs_ops_head(&qp->ops);
    uct_xrcinline_verbs_peer_t *peer;

    if (((qp->outcome == UCT_XRCINLINE_VERBS_QP_GOT_NAK) ||
         (qp->outcome == UCT_XRCINLINE_VERBS_QP_FAULTED)) &&
        (op != NULL) && (op->peer != NULL)) {
        uct_xrcinline_verbs_peer_fail(op->peer, qp->failure, qp->why);
    }

    ucs_list_for_each(peer, &route->peers, route_list) {
        if ((peer->state == UCT_XRCINLINE_VERBS_PEER_CONNECTED) &&
            (peer->replay_end != 0) && (qp->acked >= peer->replay_end)) {
            peer->timeouts = 0;
        }
        peer->timeouts += (qp->outcome == UCT_XRCINLINE_VERBS_QP_TIMED_OUT) &&
                          !qp->is_stopping && (peer->last_post > qp->acked);
        if (!route->is_shared ||
            (qp->outcome == UCT_XRCINLINE_VERBS_QP_UNUSABLE) ||
            (peer->timeouts == UCT_XRCINLINE_VERBS_REPLAY_MAX_TIMEOUTS)) {
            uct_xrcinline_verbs_peer_fail(peer, qp->failure, qp->why);
        }
    }

    uct_xrcinline_verbs_ops_for_each(op, &qp->ops) {
        if (uct_xrcinline_verbs_qp_may_have_run(qp) &&
            uct_xrcinline_verbs_op_writes_memory(op) && (op->peer != NULL)) {
            uct_xrcinline_verbs_peer_fail(
                    op->peer, qp->failure,
                    "its QP broke, and it is not known whether a put or an "
                    "atomic has run: check the network, and whether it has "
                    "ended");
        }
    }
}

/* Returns the op itself if its peer has failed, since that is about to purge
 * it. */
static uct_xrcinline_verbs_op_t *
uct_xrcinline_verbs_replay_copy_out(uct_xrcinline_verbs_peer_t *peer,
                                    uct_xrcinline_verbs_op_t   *op)
{
    uct_xrcinline_verbs_op_t *copy;

    if (peer->state == UCT_XRCINLINE_VERBS_PEER_FAILED) {
        return op;
    }

    copy = ucs_malloc(sizeof(*op) + op->length, "xrcinline backlog");
    if (copy == NULL) {
        uct_xrcinline_verbs_peer_fail(peer, UCS_ERR_NO_MEMORY,
                                      UCT_XRCINLINE_VERBS_NO_MEMORY);
        return op;
    }

    memcpy(copy, op, sizeof(*op) + op->length);
    copy->home = UCT_XRCINLINE_VERBS_OP_SAVED;
    uct_xrcinline_verbs_tx_put_op(&peer->sender->tx, op);
    return copy;
}

/* The ops come last first. */
static void uct_xrcinline_verbs_replay_save_op(uct_xrcinline_verbs_qp_t *qp,
                                               int may_have_arrived,
                                               uct_xrcinline_verbs_op_t *op)
{
    uct_xrcinline_verbs_peer_t *peer = op->peer;

    if ((peer == NULL) || uct_xrcinline_verbs_op_is_control(op)) {
        if (peer != NULL) {
            /* It may have been the check that the user asked for. */
            peer->wants_link |= peer->is_watched;
        }
        uct_xrcinline_verbs_tx_put_op(qp->tx, op);
        return;
    }

    if (op->kind == UCT_XRCINLINE_VERBS_OP_MESSAGE) {
        if (may_have_arrived &&
            (!peer->is_in_doubt ||
             UCS_CIRCULAR_COMPARE32(peer->credits.sent, >, peer->doubt_end))) {
            peer->is_in_doubt = 1;
            peer->doubt_end   = peer->credits.sent;
        }
        --peer->credits.sent;
        ++peer->backlog_messages;
    }
    ucs_queue_push_head(&peer->backlog,
                        &uct_xrcinline_verbs_replay_copy_out(peer, op)->queue);
}

static void uct_xrcinline_verbs_replay_count_fallback(
        const uct_xrcinline_verbs_peer_t *peer)
{
    if (!ucs_queue_is_empty(&peer->backlog)) {
        ++peer->sender->iface->counters.fallbacks;
        ucs_diag("xrcinline: %s: repeating operations for %s on a new QP, "
                 "since %s",
                 peer->sender->iface->device.device,
                 uct_xrcinline_ip_text(&peer->remote.listener.ip).text,
                 (peer->qp->outcome == UCT_XRCINLINE_VERBS_QP_TIMED_OUT) ?
                         "the old one timed out" :
                         "another peer on the old one has gone or failed");
    }
}

void uct_xrcinline_verbs_replay_save(uct_xrcinline_verbs_route_t *route)
{
    uct_xrcinline_verbs_peer_t *peer;
    ucs_queue_head_t            ops;
    size_t                      count;
    uct_xrcinline_verbs_op_t *op = uct_xrcinline_verbs_ops_head(&route->qp.ops);

    /* A message may pass a get, which can be refused halfway. */
    int may_have_arrived =
            uct_xrcinline_verbs_qp_may_have_run(&route->qp) ||
            ((op != NULL) && (op->kind == UCT_XRCINLINE_VERBS_OP_GET));

    ucs_assert(route->qp.failure != UCS_OK);
    uct_xrcinline_verbs_replay_fail_those_at_fault(route);

    uct_xrcinline_verbs_qp_take_ops(&route->qp, &ops);
    while ((op = uct_xrcinline_verbs_ops_pull(&ops)) != NULL) {
        uct_xrcinline_verbs_replay_save_op(&route->qp, may_have_arrived, op);
    }

    for (count = ucs_list_length(&route->peers); count > 0; --count) {
        peer = ucs_list_head(&route->peers, uct_xrcinline_verbs_peer_t,
                             route_list);

        /* Right across the wrap of the count, since a backlog is short */
        peer->is_in_doubt &= (peer->doubt_end - peer->credits.sent - 1) <
                             peer->backlog_messages;
        peer->wants_link |= peer->is_watched && route->qp.is_stopping &&
                            (peer->remote.id == route->creator.id);
        if (peer->state != UCT_XRCINLINE_VERBS_PEER_FAILED) {
            uct_xrcinline_verbs_replay_count_fallback(peer);
            uct_xrcinline_verbs_peer_set_state(peer,
                                               UCT_XRCINLINE_VERBS_PEER_IDLE);
        }
        uct_xrcinline_verbs_peer_activate(peer);
        uct_xrcinline_verbs_peer_detach(peer);
    }
}

static int
uct_xrcinline_verbs_replay_needs_bounce(const uct_xrcinline_verbs_peer_t *peer,
                                        const uct_xrcinline_verbs_op_t   *op)
{
    int may_be_inline = ((op->kind == UCT_XRCINLINE_VERBS_OP_MESSAGE) ||
                         (op->kind == UCT_XRCINLINE_VERBS_OP_PUT)) &&
                        (op->num_sges == 0);

    return op->length > (may_be_inline ? peer->max_inline : 0);
}

/* Whether the user asked for a fence is not recorded, so each gets one. */
static void uct_xrcinline_verbs_replay_post(uct_xrcinline_verbs_peer_t *peer,
                                            uct_xrcinline_verbs_op_t   *saved)
{
    int needs_bounce = uct_xrcinline_verbs_replay_needs_bounce(peer, saved);
    uct_xrcinline_verbs_tx_t *tx = &peer->sender->tx;
    uct_xrcinline_verbs_op_t *op =
            needs_bounce ? uct_xrcinline_verbs_tx_get_bounce(tx) :
                           uct_xrcinline_verbs_tx_get_plain(tx);

    if (op == NULL) {
        uct_xrcinline_verbs_peer_fail(peer, UCS_ERR_NO_MEMORY,
                                      UCT_XRCINLINE_VERBS_NO_MEMORY);
        return;
    }

    ucs_assert(saved->home == UCT_XRCINLINE_VERBS_OP_SAVED);
    ucs_queue_pull_non_empty(&peer->backlog);
    peer->backlog_messages -= (saved->kind == UCT_XRCINLINE_VERBS_OP_MESSAGE);
    saved->super = op->super;
    memcpy(op, saved, sizeof(*op) + saved->length);
    ucs_free(saved);

    op->home = needs_bounce ? UCT_XRCINLINE_VERBS_OP_BOUNCE :
                              UCT_XRCINLINE_VERBS_OP_PLAIN;
    uct_xrcinline_verbs_peer_post(tx, peer, op,
                                  IBV_SEND_SIGNALED | IBV_SEND_FENCE);
    peer->replay_end = peer->last_post;
    uct_xrcinline_verbs_qp_fence(peer->qp);
}

/* For an op at the head of the backlog that has no request */
static void uct_xrcinline_verbs_replay_skip(uct_xrcinline_verbs_peer_t *peer,
                                            uct_xrcinline_verbs_op_t   *op)
{
    ucs_queue_pull_non_empty(&peer->backlog);
    if ((peer->qp != NULL) && (peer->replay_end > peer->qp->finished) &&
        (op->kind == UCT_XRCINLINE_VERBS_OP_FLUSH)) {
        uct_xrcinline_verbs_qp_await(peer->qp, op, peer->replay_end);
    } else {
        uct_xrcinline_verbs_tx_complete(&peer->sender->tx, op, UCS_OK);
    }
}

void uct_xrcinline_verbs_replay_complete_flushes(
        uct_xrcinline_verbs_peer_t *peer)
{
    uct_xrcinline_verbs_op_t *op;

    while (((op = uct_xrcinline_verbs_ops_head(&peer->backlog)) != NULL) &&
           (op->kind == UCT_XRCINLINE_VERBS_OP_FLUSH)) {
        uct_xrcinline_verbs_replay_skip(peer, op);
    }
}

ucs_time_t uct_xrcinline_verbs_replay_step(uct_xrcinline_verbs_peer_t *peer)
{
    uct_xrcinline_verbs_tx_t *tx = &peer->sender->tx;
    uct_xrcinline_verbs_op_t *op;

    while ((peer->state == UCT_XRCINLINE_VERBS_PEER_REPLAYING) &&
           ((op = uct_xrcinline_verbs_ops_head(&peer->backlog)) != NULL)) {
        if ((op->kind == UCT_XRCINLINE_VERBS_OP_FLUSH) ||
            (op->is_canceled && (op->kind != UCT_XRCINLINE_VERBS_OP_MESSAGE))) {
            uct_xrcinline_verbs_replay_skip(peer, op);
            continue;
        }

        /* The receiver may have had it, so it must keep its number. */
        if (op->is_canceled) {
            op->id     = UCT_XRCINLINE_VERBS_IMM_VOID;
            op->length = op->num_sges = 0;
        }

        if ((op->kind == UCT_XRCINLINE_VERBS_OP_MESSAGE) &&
            !uct_xrcinline_verbs_credits_available(peer) &&
            !uct_xrcinline_verbs_credits_seek(peer)) {
            return uct_xrcinline_verbs_credits_due(peer);
        }
        if ((uct_xrcinline_verbs_op_writes_memory(op) &&
             !uct_xrcinline_verbs_credits_let_write(peer)) ||
            !uct_xrcinline_verbs_qp_has_room(tx, peer->qp) ||
            (uct_xrcinline_verbs_replay_needs_bounce(peer, op) &&
             !uct_xrcinline_verbs_qp_has_bounce(tx, peer->qp))) {
            break;
        }
        uct_xrcinline_verbs_replay_post(peer, op);
    }
    return UCS_TIME_INFINITY;
}

void uct_xrcinline_verbs_replay_purge(uct_xrcinline_verbs_peer_t *peer)
{
    uct_xrcinline_verbs_op_t *op;

    while ((op = uct_xrcinline_verbs_ops_pull(&peer->backlog)) != NULL) {
        if (op->kind != UCT_XRCINLINE_VERBS_OP_FLUSH) {
            uct_xrcinline_verbs_peer_report_loss(peer);
        }
        uct_xrcinline_verbs_tx_complete(&peer->sender->tx, op,
                                        peer->has_lost ? peer->super.failure :
                                                         UCS_OK);
    }
}

/* What follows an op that is left out is left out too, since it may tell the
 * receiver that the op is done. Returns whether any was. */
static int uct_xrcinline_verbs_ops_cancel(ucs_queue_head_t *ops,
                                          const void *owner, uint64_t acked,
                                          int is_cut)
{
    uct_completion_t         *comp;
    uct_xrcinline_verbs_op_t *op;

    uct_xrcinline_verbs_ops_for_each(op, ops) {
        if (op->owner != owner) {
            continue;
        }

        is_cut |= (op->num_sges > 0) && (op->seq > acked);
        comp            = op->comp;
        op->is_canceled = is_cut;
        op->owner       = NULL;
        op->comp        = NULL;
        op->unpack      = NULL;
        if (comp != NULL) {
            uct_invoke_completion(comp, UCS_ERR_CANCELED);
        }
    }
    return is_cut;
}

void uct_xrcinline_verbs_replay_cancel(uct_xrcinline_verbs_peer_t *peer,
                                       const void                 *owner)
{
    int is_cut = 0;

    if (peer->qp != NULL) {
        is_cut = uct_xrcinline_verbs_ops_cancel(&peer->qp->ops, owner,
                                                peer->qp->acked, 0);
        uct_xrcinline_verbs_ops_cancel(&peer->qp->flushes, owner, 0, 0);
    }
    uct_xrcinline_verbs_ops_cancel(&peer->backlog, owner, 0, is_cut);
}

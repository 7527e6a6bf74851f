/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "state.h"

#include "control.h"
#include "credit.h"
#include "join.h"
#include "replay.h"

/* A process that leaves a connection request unanswered may be stopped. After
 * this long, another peer on the route tries its own. */
#define UCT_XRCINLINE_VERBS_PEER_PATIENCE_SEC 2

static void
uct_xrcinline_verbs_peer_become_idle(uct_xrcinline_verbs_peer_t *peer)
{
    uct_xrcinline_verbs_peer_detach(peer);
    uct_xrcinline_verbs_peer_set_state(peer, UCT_XRCINLINE_VERBS_PEER_IDLE);
}

static ucs_time_t
uct_xrcinline_verbs_peer_on_idle(uct_xrcinline_verbs_peer_t *peer)
{
    uct_xrcinline_verbs_sender_t *sender = peer->sender;

    uct_xrcinline_verbs_replay_complete_flushes(peer);
    if (uct_xrcinline_verbs_peer_is_unused(peer)) {
        uct_xrcinline_verbs_peer_close(peer);
    } else if (!peer->wants_link && ucs_queue_is_empty(&peer->backlog)) {
        return UCS_TIME_INFINITY;
    } else if (sender->failure != UCS_OK) {
        uct_xrcinline_verbs_peer_fail(peer, sender->failure, sender->why);
    } else if (uct_xrcinline_verbs_peer_attach(peer) != UCS_OK) {
        uct_xrcinline_verbs_peer_fail(peer, UCS_ERR_NO_MEMORY,
                                      UCT_XRCINLINE_VERBS_NO_MEMORY);
    } else {
        uct_xrcinline_verbs_peer_set_state(peer,
                                           UCT_XRCINLINE_VERBS_PEER_CONNECTING);
    }
    return UCS_TIME_INFINITY;
}

static void
uct_xrcinline_verbs_peer_request_connection(uct_xrcinline_verbs_peer_t *peer)
{
    uct_xrcinline_verbs_route_t  *route  = uct_xrcinline_verbs_route(peer->qp);
    uct_xrcinline_verbs_sender_t *sender = peer->sender;
    int                           is_rc  = (peer->remote.domain == 0);
    uct_xrcinline_verbs_connect_params_t params = {
        .request.kind = route->is_shared ? UCT_XRCINLINE_VERBS_CONNECT_SHARED :
                        is_rc            ? UCT_XRCINLINE_VERBS_CONNECT_RC :
                                           UCT_XRCINLINE_VERBS_CONNECT_XRC,
        .request.receiver_id = htobe64(peer->remote.id),
        .target              = peer->remote.listener,
        .max_retries         = sender->cm->settings.connect_retries,
        .shape               = is_rc ? &sender->rc_shape : &sender->xrc_shape,
        .on_end              = &sender->wake
    };

    /* Its node may be down, and each attempt then takes a minute. */
    if (peer->timeouts > 0) {
        params.max_retries = ucs_min(params.max_retries, 1);
    }

    uct_xrcinline_verbs_join_prepare(peer);
    params.request.join       = peer->joining.request.join;
    params.request.join.token = ucs_generate_uuid((uintptr_t)peer);
    route->attempt            = peer->connect =
            uct_xrcinline_verbs_connect_start(sender->cm, &params);
    if (peer->connect == NULL) {
        uct_xrcinline_verbs_peer_fail(peer, UCS_ERR_NO_MEMORY,
                                      UCT_XRCINLINE_VERBS_NO_MEMORY);
    }
}

static void
uct_xrcinline_verbs_peer_take_reply(uct_xrcinline_verbs_peer_t *peer)
{
    uct_xrcinline_verbs_connect_t *connect = peer->connect;
    uct_xrcinline_verbs_answer_t   answer  = connect->reply.answer;
    ucs_status_t                   status;

    if (connect->status != UCS_OK) {
        uct_xrcinline_verbs_peer_fail(peer, connect->status, connect->why);
        return;
    }

    if (answer.verdict == UCT_XRCINLINE_VERBS_VERDICT_OK) {
        peer->remote.control_address = be64toh(connect->reply.control_address);
        status                       = uct_xrcinline_verbs_route_start(
                                      uct_xrcinline_verbs_route(peer->qp), connect, &peer->remote);
        if (status != UCS_OK) {
            uct_xrcinline_verbs_peer_fail(peer, status,
                                          UCT_XRCINLINE_VERBS_OUR_FAULT);
            return;
        }

        /* Others may be waiting for the QP. */
        peer->sender->due = 0;
        peer->connect     = NULL;
    }
    uct_xrcinline_verbs_join_finish(peer, &answer);
}

static ucs_time_t
uct_xrcinline_verbs_peer_await_neighbour(uct_xrcinline_verbs_peer_t *peer)
{
    uct_xrcinline_verbs_connect_t *attempt =
            uct_xrcinline_verbs_route(peer->qp)->attempt;
    ucs_time_t now = ucs_get_time(), since, due;

    if (attempt != NULL) {
        since = attempt->sent_at;
        due   = ((since != 0) ? since : now) +
              ucs_time_from_sec(UCT_XRCINLINE_VERBS_PEER_PATIENCE_SEC);
        if ((now < due) || uct_xrcinline_verbs_connect_has_ended(attempt)) {
            return due;
        }
    }

    uct_xrcinline_verbs_peer_request_connection(peer);
    return UCS_TIME_INFINITY;
}

static ucs_time_t
uct_xrcinline_verbs_peer_on_connecting(uct_xrcinline_verbs_peer_t *peer)
{
    if (peer->qp->failure != UCS_OK) {
        return UCS_TIME_INFINITY;
    }

    if (uct_xrcinline_verbs_peer_is_unused(peer)) {
        uct_xrcinline_verbs_peer_become_idle(peer);
    } else if (peer->qp->ibv != NULL) {
        uct_xrcinline_verbs_peer_close_connect(peer);
        uct_xrcinline_verbs_join_prepare(peer);
        uct_xrcinline_verbs_peer_set_state(peer,
                                           UCT_XRCINLINE_VERBS_PEER_JOINING);
    } else if (peer->connect == NULL) {
        return uct_xrcinline_verbs_peer_await_neighbour(peer);
    } else if (uct_xrcinline_verbs_connect_has_ended(peer->connect)) {
        uct_xrcinline_verbs_peer_take_reply(peer);
    }
    return UCS_TIME_INFINITY;
}

static ucs_time_t
uct_xrcinline_verbs_peer_on_replaying(uct_xrcinline_verbs_peer_t *peer)
{
    ucs_time_t due = uct_xrcinline_verbs_replay_step(peer);

    if ((peer->state == UCT_XRCINLINE_VERBS_PEER_REPLAYING) &&
        ucs_queue_is_empty(&peer->backlog)) {
        uct_xrcinline_verbs_peer_set_state(peer,
                                           UCT_XRCINLINE_VERBS_PEER_CONNECTED);
    }
    return due;
}

static ucs_time_t
uct_xrcinline_verbs_peer_on_connected(uct_xrcinline_verbs_peer_t *peer)
{
    if (uct_xrcinline_verbs_peer_is_unused(peer)) {
        peer->is_watched = 0;
        uct_xrcinline_verbs_peer_stop_checking(peer);
        uct_xrcinline_verbs_peer_set_state(
                peer, UCT_XRCINLINE_VERBS_PEER_DISCONNECTING);
    }
    return UCS_TIME_INFINITY;
}

/* Its receiver may have closed, and so is not told. The link lasts until the QP
 * ends, or until we join again. */
static ucs_time_t
uct_xrcinline_verbs_peer_on_disconnecting(uct_xrcinline_verbs_peer_t *peer)
{
    if (!uct_xrcinline_verbs_peer_is_unused(peer)) {
        uct_xrcinline_verbs_peer_set_state(peer,
                                           UCT_XRCINLINE_VERBS_PEER_CONNECTED);
    } else if (uct_xrcinline_verbs_peer_start_flush(peer) == 0) {
        uct_xrcinline_verbs_peer_become_idle(peer);
    }
    return UCS_TIME_INFINITY;
}

static ucs_time_t
uct_xrcinline_verbs_peer_on_failed(uct_xrcinline_verbs_peer_t *peer)
{
    if ((peer->qp != NULL) &&
        (uct_xrcinline_verbs_peer_last_signaled(peer) != 0)) {
        return UCS_TIME_INFINITY;
    }

    uct_xrcinline_verbs_peer_detach(peer);
    uct_xrcinline_verbs_replay_purge(peer);
    uct_xrcinline_verbs_peer_close(peer);
    return UCS_TIME_INFINITY;
}

ucs_time_t uct_xrcinline_verbs_peer_step(uct_xrcinline_verbs_peer_t *peer)
{
    static ucs_time_t (*const steps[])(uct_xrcinline_verbs_peer_t *) = {
        [UCT_XRCINLINE_VERBS_PEER_IDLE] = uct_xrcinline_verbs_peer_on_idle,
        [UCT_XRCINLINE_VERBS_PEER_CONNECTING] =
                uct_xrcinline_verbs_peer_on_connecting,
        [UCT_XRCINLINE_VERBS_PEER_JOINING] = uct_xrcinline_verbs_join_step,
        [UCT_XRCINLINE_VERBS_PEER_REPLAYING] =
                uct_xrcinline_verbs_peer_on_replaying,
        [UCT_XRCINLINE_VERBS_PEER_CONNECTED] =
                uct_xrcinline_verbs_peer_on_connected,
        [UCT_XRCINLINE_VERBS_PEER_DISCONNECTING] =
                uct_xrcinline_verbs_peer_on_disconnecting,
        [UCT_XRCINLINE_VERBS_PEER_FAILED] = uct_xrcinline_verbs_peer_on_failed
    };
    uct_xrcinline_verbs_peer_state_t state;
    ucs_time_t                       due;

    do {
        state = peer->state;
        due   = steps[state](peer);
    } while ((peer->state != state) &&
             (peer->state != UCT_XRCINLINE_VERBS_PEER_CLOSED));
    return due;
}

int uct_xrcinline_verbs_peer_is_settled(const uct_xrcinline_verbs_peer_t *peer)
{
    return (peer->state == UCT_XRCINLINE_VERBS_PEER_CONNECTED) ||
           (peer->qp == NULL);
}

/* The request goes now, so that it proceeds while the application computes. */
void uct_xrcinline_verbs_peer_connect(uct_xrcinline_verbs_peer_t *peer)
{
    peer->wants_link = 1;
    if (!peer->is_active) {
        uct_xrcinline_verbs_peer_step(peer);
    }
    uct_xrcinline_verbs_peer_activate(peer);
}

/* A QP whose last request is not signalled always has room for one that is. */
static int
uct_xrcinline_verbs_peer_may_signal(const uct_xrcinline_verbs_peer_t *peer)
{
    return ((peer->qp->posted > peer->qp->signaled) && !peer->qp->is_stopping &&
            (peer->qp->failure == UCS_OK)) ||
           uct_xrcinline_verbs_qp_has_room(&peer->sender->tx, peer->qp);
}

uint64_t uct_xrcinline_verbs_peer_start_flush(uct_xrcinline_verbs_peer_t *peer)
{
    uct_xrcinline_verbs_qp_t *qp = peer->qp;

    if ((qp == NULL) || (peer->state < UCT_XRCINLINE_VERBS_PEER_REPLAYING)) {
        return 0;
    }
    if ((peer->state == UCT_XRCINLINE_VERBS_PEER_FAILED) &&
        (qp->failure == UCS_OK)) {
        return uct_xrcinline_verbs_peer_last_signaled(peer);
    }

    /* A QP that has failed or is stopping gives its last completion by itself.
     */
    if ((peer->last_post >
         (peer->has_written ? qp->read_back : qp->signaled)) &&
        (qp->failure == UCS_OK) && !qp->is_stopping) {
        if (!uct_xrcinline_verbs_peer_may_signal(peer)) {
            return UCT_XRCINLINE_VERBS_FLUSH_LATER;
        }
        uct_xrcinline_verbs_route_read_back(uct_xrcinline_verbs_route(qp));
    }

    if (peer->has_written) {
        peer->has_written = 0;
        peer->last_post   = ucs_max(peer->last_post, qp->read_back);
    }
    peer->credits.checked = peer->credits.sent;
    return (peer->last_post > qp->finished) ? peer->last_post : 0;
}

/* A join, a replay or a control request under way would find a failure too. */
void uct_xrcinline_verbs_peer_check(uct_xrcinline_verbs_peer_t *peer)
{
    if (peer->state == UCT_XRCINLINE_VERBS_PEER_IDLE) {
        uct_xrcinline_verbs_peer_connect(peer);
    } else if ((peer->state == UCT_XRCINLINE_VERBS_PEER_CONNECTED) &&
               (peer->controls.num_posted == 0) &&
               uct_xrcinline_verbs_peer_may_signal(peer)) {
        uct_xrcinline_verbs_credits_read(peer);
    }
}

/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "peer.h"

#include "credit.h"
#include "drain.h"

#include <ucs/debug/memtrack_int.h>
#include <ucs/sys/string.h>

#include <endian.h>

#define UCT_XRCINLINE_VERBS_PEER_HAS_CLOSED \
    "it has closed its interface, or ended: stop sending before it does"

/* NOLINTBEGIN(clang-analyzer-*): khash's own code */
KHASH_IMPL(uct_xrcinline_verbs_peers, khint64_t, uct_xrcinline_verbs_peer_t *,
           1, kh_int64_hash_func, kh_int64_hash_equal)
/* NOLINTEND(clang-analyzer-*) */

static uct_xrcinline_verbs_peer_t *
uct_xrcinline_verbs_peers_get(khash_t(uct_xrcinline_verbs_peers) *table,
                              uint64_t                            key)
{
    khiter_t slot = kh_get(uct_xrcinline_verbs_peers, table, key);

    return (slot == kh_end(table)) ? NULL : kh_value(table, slot);
}

static ucs_status_t
uct_xrcinline_verbs_peers_put(khash_t(uct_xrcinline_verbs_peers) *table,
                              uint64_t key, uct_xrcinline_verbs_peer_t *peer)
{
    khiter_t slot;
    int      ret;

    slot = kh_put(uct_xrcinline_verbs_peers, table, key, &ret);
    if (ret == UCS_KH_PUT_FAILED) {
        return uct_xrcinline_verbs_device_failed(peer->iface->device, "realloc",
                                                 ENOMEM);
    }

    kh_value(table, slot) = peer;
    return UCS_OK;
}

static void
uct_xrcinline_verbs_peers_remove(khash_t(uct_xrcinline_verbs_peers) *table,
                                 uint64_t                            key,
                                 const uct_xrcinline_verbs_peer_t   *peer)
{
    if (uct_xrcinline_verbs_peers_get(table, key) == peer) {
        kh_del(uct_xrcinline_verbs_peers, table,
               kh_get(uct_xrcinline_verbs_peers, table, key));
    }
}

uct_xrcinline_verbs_peer_t *
uct_xrcinline_verbs_peer_find(uct_xrcinline_verbs_iface_t *iface,
                              uint32_t                     token)
{
    return uct_xrcinline_verbs_peers_get(&iface->peers.by_token, token);
}

/* If nothing was lost, the user hears of it only on using an endpoint. */
static void uct_xrcinline_verbs_peer_fail(uct_xrcinline_verbs_peer_t *peer,
                                          ucs_status_t status, const char *why,
                                          int has_lost)
{
    uct_xrcinline_verbs_iface_t *iface = peer->iface;
    uct_xrcinline_verbs_ep_t    *ep;

    ucs_snprintf_safe(peer->reason, sizeof(peer->reason),
                      "%s cannot send to %s port %u: %s", iface->port->name,
                      uct_xrcinline_verbs_ip_text(&peer->remote.ip).text,
                      ntohs(peer->remote.service), why);
    peer->super.reason  = peer->reason;
    peer->super.failure = status;
    peer->state         = UCT_XRCINLINE_VERBS_PEER_FAILED;
    peer->max_inline    = 0;
    peer->credits.watch = peer->credits.sent;
    peer->has_lost      = has_lost;

    uct_xrcinline_iface_lock(&iface->super);
    uct_xrcinline_verbs_peers_remove(&iface->peers.by_id, peer->remote.id,
                                     peer);
    ucs_list_for_each(ep, &peer->eps, list) {
        if (has_lost || peer->is_watched) {
            uct_xrcinline_ep_report_failure(&ep->super);
        }
    }
    uct_xrcinline_iface_unlock(&iface->super);
    uct_xrcinline_verbs_inbox_post(&iface->inbox, &peer->tidy);
}

static ucs_status_t
uct_xrcinline_verbs_peer_attach(uct_xrcinline_verbs_peer_t  *peer,
                                uct_xrcinline_verbs_route_t *route)
{
    uct_xrcinline_verbs_iface_t *iface = peer->iface;
    ucs_status_t                 status;

    ucs_list_add_tail(&route->peers, &peer->route_list);

    uct_xrcinline_verbs_inbox_lock(&iface->inbox);
    peer->qp = &route->qp;
    do {
        peer->token = ++iface->peers.last_token;
    } while (uct_xrcinline_verbs_peer_find(iface, peer->token) != NULL);
    status = uct_xrcinline_verbs_peers_put(&iface->peers.by_token, peer->token,
                                           peer);
    uct_xrcinline_verbs_inbox_unlock(&iface->inbox);
    return status;
}

/* Give up the link and the route. Needs none of its ops left on the QP. */
static void uct_xrcinline_verbs_peer_detach(uct_xrcinline_verbs_peer_t *peer)
{
    uct_xrcinline_verbs_iface_t *iface = peer->iface;
    uct_xrcinline_verbs_route_t *route;

    if (peer->qp == NULL) {
        return;
    }

    route = uct_xrcinline_verbs_route(peer->qp);
    uct_xrcinline_verbs_inbox_lock(&iface->inbox);
    uct_xrcinline_verbs_peers_remove(&iface->peers.by_token, peer->token, peer);
    peer->qp = NULL;
    uct_xrcinline_verbs_peer_answer(peer);
    uct_xrcinline_verbs_inbox_unlock(&iface->inbox);

    uct_xrcinline_verbs_call_close(&peer->call);
    ucs_list_del(&peer->route_list);
    if (ucs_list_is_empty(&route->peers)) {
        uct_xrcinline_verbs_route_destroy(iface, route);
    }
}

static void uct_xrcinline_verbs_peer_call(uct_xrcinline_verbs_peer_t   *peer,
                                          uct_xrcinline_verbs_op_code_t op)
{
    uct_xrcinline_verbs_iface_t *iface = peer->iface;
    uct_xrcinline_verbs_call_t  *call  = &peer->call;

    *call = (uct_xrcinline_verbs_call_t){
        .request      = { .op                  = op,
                          .target_id           = htobe64(peer->remote.id),
                          .token               = htonl(peer->token),
                          .sender_id           = htobe64(iface->id),
                          .sender_service      = iface->cm.service,
                          .sender_is_ambiguous = iface->port->is_ambiguous },
        .ip           = peer->remote.ip,
        .service      = peer->remote.service,
        .is_ambiguous = peer->remote.is_ambiguous,
        .shape  = (op == UCT_XRCINLINE_VERBS_OP_CONNECT_RC) ? &iface->rc_shape :
                                                              &iface->xrc_shape,
        .on_end = &peer->on_reply,
        .on_hang_up = &peer->on_hang_up
    };

    if (op == UCT_XRCINLINE_VERBS_OP_JOIN) {
        call->shape               = &iface->question_shape;
        call->request.send_qp_num = htonl(peer->qp->ibv->qp_num);
        call->request.recv_qp_num =
                uct_xrcinline_verbs_route(peer->qp)->recv_qp_num;
    }

    peer->state = UCT_XRCINLINE_VERBS_PEER_CALLING;
    uct_xrcinline_verbs_call_start(call, &iface->cm);
}

void uct_xrcinline_verbs_peer_connect(uct_xrcinline_verbs_peer_t *peer)
{
    uct_xrcinline_verbs_iface_t  *iface = peer->iface;
    uct_xrcinline_verbs_op_code_t op =
            (peer->remote.domain == 0) ? UCT_XRCINLINE_VERBS_OP_CONNECT_RC :
            iface->isolate_peers       ? UCT_XRCINLINE_VERBS_OP_CONNECT_XRC :
                                         UCT_XRCINLINE_VERBS_OP_CONNECT_SHARED;
    uct_xrcinline_verbs_route_t *route = NULL;

    if (iface->failure != UCS_OK) {
        uct_xrcinline_verbs_peer_fail(peer, iface->failure,
                                      "our device has failed: see 'dmesg'", 1);
        return;
    }

    if (op == UCT_XRCINLINE_VERBS_OP_CONNECT_SHARED) {
        route = uct_xrcinline_verbs_route_find(iface, &peer->remote);
    }

    if (route == NULL) {
        route = uct_xrcinline_verbs_route_create(
                iface, &peer->remote,
                op == UCT_XRCINLINE_VERBS_OP_CONNECT_SHARED);
    } else if (route->qp.ibv != NULL) {
        op = UCT_XRCINLINE_VERBS_OP_JOIN;
    } else {
        return;
    }

    if ((route == NULL) ||
        (uct_xrcinline_verbs_peer_attach(peer, route) != UCS_OK)) {
        uct_xrcinline_verbs_peer_fail(peer, UCS_ERR_NO_MEMORY,
                                      "we have no memory left", 1);
    } else {
        uct_xrcinline_verbs_peer_call(peer, op);
    }
}

static void uct_xrcinline_verbs_peer_start(uct_xrcinline_verbs_peer_t *peer)
{
    uct_xrcinline_verbs_route_t *route = uct_xrcinline_verbs_route(peer->qp);
    uct_xrcinline_verbs_call_t  *call  = &peer->call;
    ucs_status_t                 status;

    /* Hanging up ends a link, but one that was joined has no connection. */
    peer->owes_goodbye = (call->request.op == UCT_XRCINLINE_VERBS_OP_JOIN);
    if (!peer->owes_goodbye) {
        status = uct_xrcinline_verbs_route_start(peer->iface, route, call->qp,
                                                 call->reply.recv_qp_num);
        if (status != UCS_OK) {
            uct_xrcinline_verbs_peer_fail(peer, status,
                                          UCT_XRCINLINE_VERBS_OUR_FAULT, 1);
            return;
        }
        call->qp = NULL;
    }

    peer->state = UCT_XRCINLINE_VERBS_PEER_READY;
    peer->max_inline =
            ucs_min(route->max_inline, peer->iface->super.max_am_short);
    peer->imm = ntohl(call->reply.link_id)
                << UCT_XRCINLINE_VERBS_IMM_LINK_SHIFT;
    peer->srq_num = ntohl(call->reply.srq_num);
    uct_xrcinline_verbs_credits_start(&peer->credits, &call->reply);
}

static void uct_xrcinline_verbs_peer_on_reply(uct_xrcinline_verbs_task_t *task)
{
    uct_xrcinline_verbs_peer_t *peer =
            ucs_container_of(task, uct_xrcinline_verbs_peer_t, on_reply);
    const uct_xrcinline_verbs_call_t *call = &peer->call;

    if (peer->state != UCT_XRCINLINE_VERBS_PEER_CALLING) {
        return;
    }

    if (call->status != UCS_OK) {
        uct_xrcinline_verbs_peer_fail(peer, call->status, call->why, 1);
    } else if ((peer->qp->failure != UCS_OK) ||
               ((call->reply.verdict == UCT_XRCINLINE_VERBS_VERDICT_NO_QP) &&
                (call->request.op == UCT_XRCINLINE_VERBS_OP_JOIN))) {
        /* The next send connects afresh. */
        uct_xrcinline_verbs_route_unlist(peer->iface,
                                         uct_xrcinline_verbs_route(peer->qp));
        uct_xrcinline_verbs_peer_detach(peer);
        peer->state = UCT_XRCINLINE_VERBS_PEER_IDLE;
    } else if (call->reply.verdict == UCT_XRCINLINE_VERBS_VERDICT_OK) {
        uct_xrcinline_verbs_peer_start(peer);
    } else if (call->reply.verdict == UCT_XRCINLINE_VERBS_VERDICT_UNKNOWN) {
        uct_xrcinline_verbs_peer_fail(peer, UCS_ERR_CONNECTION_RESET,
                                      UCT_XRCINLINE_VERBS_PEER_HAS_CLOSED, 1);
    } else {
        uct_xrcinline_verbs_peer_fail(
                peer, UCS_ERR_REJECTED,
                "it could not accept the connection: see its log for the cause",
                1);
    }
    uct_xrcinline_verbs_inbox_post(&peer->iface->inbox, &peer->tidy);
}

static void
uct_xrcinline_verbs_peer_on_hang_up(uct_xrcinline_verbs_task_t *task)
{
    uct_xrcinline_verbs_peer_t *peer =
            ucs_container_of(task, uct_xrcinline_verbs_peer_t, on_hang_up);

    peer->is_gone = 1;
    atomic_store(&peer->is_closed, 1);
    uct_xrcinline_verbs_inbox_post(&peer->iface->inbox, &peer->tidy);
}

/* If this cannot be sent, the receiver finds out when it audits its links. */
static void
uct_xrcinline_verbs_peer_say_goodbye(uct_xrcinline_verbs_peer_t *peer)
{
    uct_xrcinline_verbs_tx_t *tx = &peer->iface->tx;
    struct ibv_send_wr        wr = { .num_sge = 0 };

    if ((uct_xrcinline_verbs_credits_at_hand(peer) ||
         uct_xrcinline_verbs_credits_seek(peer)) &&
        uct_xrcinline_verbs_qp_has_room(tx, peer->qp) &&
        uct_xrcinline_verbs_peer_enter(peer)) {
        uct_xrcinline_verbs_peer_post_message(tx, peer, &wr,
                                              UCT_XRCINLINE_VERBS_IMM_GOODBYE,
                                              IBV_SEND_SIGNALED);
    }
}

/* Returns whether a ready peer has no more use for its link. */
static int uct_xrcinline_verbs_peer_wind_down(uct_xrcinline_verbs_peer_t *peer)
{
    if ((!ucs_list_is_empty(&peer->eps) &&
         !uct_xrcinline_verbs_peer_is_closed(peer)) ||
        !uct_xrcinline_verbs_peer_drain(peer)) {
        return 0;
    }
    if (!peer->owes_goodbye || uct_xrcinline_verbs_peer_is_closed(peer)) {
        return 1;
    }

    peer->owes_goodbye = 0;
    uct_xrcinline_verbs_peer_say_goodbye(peer);
    return uct_xrcinline_verbs_peer_drain(peer);
}

static void uct_xrcinline_verbs_peer_destroy(uct_xrcinline_verbs_peer_t *peer)
{
    uct_xrcinline_verbs_iface_t *iface = peer->iface;

    uct_xrcinline_verbs_peer_detach(peer);
    uct_xrcinline_verbs_inbox_lock(&iface->inbox);
    uct_xrcinline_verbs_inbox_cancel(&iface->inbox, &peer->tidy);
    if (peer->credits.word != NULL) {
        ucs_mpool_put(peer->credits.word);
    }
    uct_xrcinline_verbs_inbox_unlock(&iface->inbox);

    uct_xrcinline_iface_lock(&iface->super);
    ucs_list_del(&peer->list);
    uct_xrcinline_iface_unlock(&iface->super);
    ucs_free(peer);
}

/* Take the next step towards the end, if the peer is on its way there. */
static void uct_xrcinline_verbs_peer_tidy(uct_xrcinline_verbs_task_t *task)
{
    uct_xrcinline_verbs_peer_t *peer =
            ucs_container_of(task, uct_xrcinline_verbs_peer_t, tidy);

    if ((peer->state == UCT_XRCINLINE_VERBS_PEER_CALLING) ||
        ((peer->state == UCT_XRCINLINE_VERBS_PEER_READY) &&
         !uct_xrcinline_verbs_peer_wind_down(peer))) {
        return;
    }

    if (ucs_list_is_empty(&peer->eps)) {
        uct_xrcinline_verbs_peer_destroy(peer);
    } else if (peer->state == UCT_XRCINLINE_VERBS_PEER_FAILED) {
        uct_xrcinline_verbs_peer_detach(peer);
    } else if (uct_xrcinline_verbs_peer_is_closed(peer)) {
        uct_xrcinline_verbs_peer_fail(peer, UCS_ERR_CONNECTION_RESET,
                                      UCT_XRCINLINE_VERBS_PEER_HAS_CLOSED, 0);
    }
}

static uct_xrcinline_verbs_peer_t *
uct_xrcinline_verbs_peer_create(uct_xrcinline_verbs_iface_t        *iface,
                                const uct_xrcinline_verbs_remote_t *remote)
{
    uct_xrcinline_verbs_peer_t *peer =
            ucs_calloc(1, sizeof(*peer), "xrcinline peer");

    if (peer == NULL) {
        uct_xrcinline_verbs_device_failed(iface->device, "calloc", ENOMEM);
        return NULL;
    }

    peer->iface          = iface;
    peer->remote         = *remote;
    peer->on_reply.run   = uct_xrcinline_verbs_peer_on_reply;
    peer->on_hang_up.run = uct_xrcinline_verbs_peer_on_hang_up;
    peer->tidy.run       = uct_xrcinline_verbs_peer_tidy;
    peer->credits        = (uct_xrcinline_verbs_credits_t){
               UCT_XRCINLINE_VERBS_FIRST_COUNT, UCT_XRCINLINE_VERBS_FIRST_COUNT,
               .limit = UCT_XRCINLINE_VERBS_FIRST_COUNT
    };
    ucs_list_head_init(&peer->eps);
    ucs_list_add_tail(&iface->peers.all, &peer->list);

    uct_xrcinline_verbs_inbox_lock(&iface->inbox);
    peer->credits.word = uct_xrcinline_verbs_pool_get(&iface->words);
    uct_xrcinline_verbs_inbox_unlock(&iface->inbox);

    if ((peer->credits.word == NULL) ||
        (uct_xrcinline_verbs_peers_put(&iface->peers.by_id, remote->id, peer) !=
         UCS_OK)) {
        uct_xrcinline_verbs_peer_destroy(peer);
        return NULL;
    }
    return peer;
}

ucs_status_t
uct_xrcinline_verbs_peer_add_ep(uct_xrcinline_verbs_iface_t        *iface,
                                const uct_xrcinline_verbs_remote_t *remote,
                                uct_xrcinline_verbs_ep_t           *ep)
{
    uct_xrcinline_verbs_peer_t *peer;

    uct_xrcinline_iface_lock(&iface->super);
    peer = uct_xrcinline_verbs_peers_get(&iface->peers.by_id, remote->id);
    if (peer == NULL) {
        peer = uct_xrcinline_verbs_peer_create(iface, remote);
    }
    if (peer != NULL) {
        ep->super.sq = &peer->super;
        ucs_list_add_tail(&peer->eps, &ep->list);
    }
    uct_xrcinline_iface_unlock(&iface->super);
    return (peer != NULL) ? UCS_OK : UCS_ERR_NO_MEMORY;
}

void uct_xrcinline_verbs_peer_remove_ep(uct_xrcinline_verbs_peer_t *peer,
                                        uct_xrcinline_verbs_ep_t   *ep)
{
    uct_xrcinline_verbs_iface_t *iface = peer->iface;

    uct_xrcinline_iface_lock(&iface->super);
    ucs_list_del(&ep->list);
    if (ucs_list_is_empty(&peer->eps)) {
        uct_xrcinline_verbs_peers_remove(&iface->peers.by_id, peer->remote.id,
                                         peer);
        uct_xrcinline_verbs_inbox_post(&iface->inbox, &peer->tidy);
    }
    uct_xrcinline_iface_unlock(&iface->super);
}

void uct_xrcinline_verbs_peers_lose_qp(uct_xrcinline_verbs_qp_t *qp)
{
    uct_xrcinline_verbs_peer_t *peer;

    /* Those still joining have sent nothing, and will connect afresh. */
    ucs_list_for_each(peer, &uct_xrcinline_verbs_route(qp)->peers, route_list) {
        if (peer->state == UCT_XRCINLINE_VERBS_PEER_READY) {
            uct_xrcinline_verbs_peer_fail(
                    peer, qp->failure, qp->why,
                    !uct_xrcinline_verbs_peer_is_closed(peer) ||
                            uct_xrcinline_verbs_peer_is_in_doubt(peer));
        }
    }
    uct_xrcinline_verbs_qp_purge(qp);
}

void uct_xrcinline_verbs_peers_abort(uct_xrcinline_verbs_iface_t *iface,
                                     ucs_status_t status, const char *why)
{
    uct_xrcinline_verbs_peer_t *peer;

    uct_xrcinline_iface_lock(&iface->super);
    ucs_list_for_each(peer, &iface->peers.all, list) {
        if (peer->state == UCT_XRCINLINE_VERBS_PEER_READY) {
            uct_xrcinline_verbs_qp_abort(peer->qp, status, why);
        } else if (peer->state != UCT_XRCINLINE_VERBS_PEER_FAILED) {
            uct_xrcinline_verbs_peer_fail(peer, status, why, 1);
        }
    }
    uct_xrcinline_iface_unlock(&iface->super);
}

void uct_xrcinline_verbs_peers_init(uct_xrcinline_verbs_iface_t *iface)
{
    ucs_list_head_init(&iface->peers.all);
}

void uct_xrcinline_verbs_peers_cleanup(uct_xrcinline_verbs_iface_t *iface)
{
    kh_destroy_inplace(uct_xrcinline_verbs_peers, &iface->peers.by_id);
    kh_destroy_inplace(uct_xrcinline_verbs_peers, &iface->peers.by_token);
    uct_xrcinline_verbs_routes_cleanup(iface);
}

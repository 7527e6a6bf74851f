/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "peer.h"

#include <ucs/sys/string.h>
#include <ucs/sys/sys.h>

#define TO(_state) UCS_BIT(UCT_XRCINLINE_VERBS_PEER_##_state)

/* In the order of their enum */
static const struct {
    const char *name;
    unsigned    next;
} uct_xrcinline_verbs_peer_states[] = {
    { "idle", TO(CONNECTING) | TO(FAILED) | TO(CLOSED) },
    { "connecting", TO(JOINING) | TO(REPLAYING) | TO(IDLE) | TO(FAILED) },
    { "joining", TO(REPLAYING) | TO(IDLE) | TO(FAILED) },
    { "replaying", TO(CONNECTED) | TO(IDLE) | TO(FAILED) },
    { "connected", TO(DISCONNECTING) | TO(IDLE) | TO(FAILED) },
    { "disconnecting", TO(CONNECTED) | TO(IDLE) | TO(FAILED) },
    { "failed", TO(CLOSED) },
    { "closed", 0 }
};

void uct_xrcinline_verbs_peer_set_state(uct_xrcinline_verbs_peer_t      *peer,
                                        uct_xrcinline_verbs_peer_state_t state)
{
    ucs_assertv_always(
            uct_xrcinline_verbs_peer_states[peer->state].next & UCS_BIT(state),
            "%s -> %s", uct_xrcinline_verbs_peer_states[peer->state].name,
            uct_xrcinline_verbs_peer_states[state].name);
    ucs_debug("xrcinline: peer %p: %s -> %s", peer,
              uct_xrcinline_verbs_peer_states[peer->state].name,
              uct_xrcinline_verbs_peer_states[state].name);
    peer->state = state;
}

void uct_xrcinline_verbs_peer_activate(uct_xrcinline_verbs_peer_t *peer)
{
    peer->sender->due = 0;
    if (!peer->is_active) {
        peer->is_active = 1;
        ucs_list_add_tail(&peer->sender->active, &peer->active_list);
    }
}

static void uct_xrcinline_verbs_peer_on_wake(uct_xrcinline_verbs_task_t *task)
{
    uct_xrcinline_verbs_peer_activate(
            ucs_container_of(task, uct_xrcinline_verbs_peer_t, wake));
}

int uct_xrcinline_verbs_peer_is_unused(uct_xrcinline_verbs_peer_t *peer)
{
    int has_eps;

    uct_xrcinline_iface_lock(peer->sender->iface);
    has_eps = !ucs_list_is_empty(&peer->eps);
    uct_xrcinline_iface_unlock(peer->sender->iface);
    return !has_eps && ucs_queue_is_empty(&peer->backlog);
}

void uct_xrcinline_verbs_peer_close(uct_xrcinline_verbs_peer_t *peer)
{
    uct_xrcinline_iface_lock(peer->sender->iface);
    if (uct_xrcinline_verbs_peer_is_unused(peer)) {
        uct_xrcinline_table_remove(&peer->sender->by_name, peer->remote.name,
                                   peer);
        uct_xrcinline_verbs_peer_set_state(peer,
                                           UCT_XRCINLINE_VERBS_PEER_CLOSED);
    }
    uct_xrcinline_iface_unlock(peer->sender->iface);
}

static void uct_xrcinline_verbs_peer_tell_eps(uct_xrcinline_verbs_peer_t *peer)
{
    uct_xrcinline_verbs_ep_t *ep;

    uct_xrcinline_iface_lock(peer->sender->iface);
    ucs_list_for_each(ep, &peer->eps, list) {
        uct_xrcinline_ep_report_failure(&ep->super);
    }
    uct_xrcinline_iface_unlock(peer->sender->iface);
}

/* Its flushes fail even if the adapter has delivered all, to another process.
 */
void uct_xrcinline_verbs_peer_report_loss(uct_xrcinline_verbs_peer_t *peer)
{
    uct_xrcinline_verbs_op_t *op;

    if (peer->has_lost) {
        return;
    }

    peer->has_lost = 1;
    if (peer->qp != NULL) {
        uct_xrcinline_verbs_ops_for_each(op, &peer->qp->flushes) {
            if ((op->peer == peer) && (op->comp != NULL)) {
                uct_completion_update_status(op->comp, peer->super.failure);
            }
        }
    }
    uct_xrcinline_verbs_peer_tell_eps(peer);
}

void uct_xrcinline_verbs_peer_fail(uct_xrcinline_verbs_peer_t *peer,
                                   ucs_status_t status, const char *why)
{
    uct_xrcinline_iface_t *iface = peer->sender->iface;

    if (peer->state == UCT_XRCINLINE_VERBS_PEER_FAILED) {
        return;
    }

    ucs_snprintf_safe(peer->reason, sizeof(peer->reason),
                      "%s cannot send to %s port %u: %s", iface->device.device,
                      uct_xrcinline_ip_text(&peer->remote.listener.ip).text,
                      ntohs(peer->remote.listener.service), why);
    peer->super.reason  = peer->reason;
    peer->super.failure = status;
    uct_xrcinline_verbs_peer_set_state(peer, UCT_XRCINLINE_VERBS_PEER_FAILED);
    uct_xrcinline_verbs_peer_activate(peer);

    uct_xrcinline_iface_lock(iface);
    uct_xrcinline_table_remove(&peer->sender->by_name, peer->remote.name, peer);
    uct_xrcinline_iface_unlock(iface);

    if (peer->wants_link) {
        uct_xrcinline_verbs_peer_report_loss(peer);
    } else if (peer->is_watched) {
        uct_xrcinline_verbs_peer_tell_eps(peer);
    }
}

ucs_status_t uct_xrcinline_verbs_peer_attach(uct_xrcinline_verbs_peer_t *peer)
{
    uct_xrcinline_verbs_sender_t  *sender = peer->sender;
    uct_xrcinline_verbs_scratch_t *scratch =
            uct_xrcinline_verbs_pool_get(&sender->scratches);
    uct_xrcinline_verbs_route_t *route;

    ucs_assert(peer->qp == NULL);
    if (scratch == NULL) {
        return UCS_ERR_NO_MEMORY;
    }

    route = uct_xrcinline_verbs_route_get(&sender->routes, &peer->remote,
                                          (peer->remote.domain != 0) &&
                                                  !sender->isolate_peers);
    if (route == NULL) {
        ucs_mpool_put(scratch);
        return UCS_ERR_NO_MEMORY;
    }

    ucs_list_add_tail(&route->peers, &peer->route_list);
    scratch->doorbell = 1;
    peer->controls    = (uct_xrcinline_verbs_controls_t){ .scratch = scratch };
    peer->qp          = &route->qp;
    return UCS_OK;
}

void uct_xrcinline_verbs_peer_close_connect(uct_xrcinline_verbs_peer_t *peer)
{
    if (peer->connect == NULL) {
        return;
    }

    if (uct_xrcinline_verbs_route(peer->qp)->attempt == peer->connect) {
        uct_xrcinline_verbs_route(peer->qp)->attempt = NULL;
        peer->sender->due                            = 0;
    }
    uct_xrcinline_verbs_connect_close(peer->connect);
    peer->connect = NULL;
}

/* Only unsignalled requests may be left, and those have no callbacks. */
void uct_xrcinline_verbs_peer_detach(uct_xrcinline_verbs_peer_t *peer)
{
    uct_xrcinline_verbs_route_t *route;
    uct_xrcinline_verbs_op_t    *op;

    if (peer->qp == NULL) {
        return;
    }

    route = uct_xrcinline_verbs_route(peer->qp);
    if (peer->last_post > route->qp.finished) {
        uct_xrcinline_verbs_ops_for_each(op, &route->qp.ops) {
            op->peer = (op->peer == peer) ? NULL : op->peer;
        }
    }

    uct_xrcinline_verbs_peer_close_connect(peer);
    ucs_mpool_put(peer->controls.scratch);
    peer->qp          = NULL;
    peer->last_post   = 0;
    peer->has_written = 0;
    ucs_list_del(&peer->route_list);
    if (ucs_list_is_empty(&route->peers)) {
        uct_xrcinline_verbs_route_destroy(route);
    }
}

static uct_xrcinline_verbs_peer_t *
uct_xrcinline_verbs_peer_create(uct_xrcinline_verbs_sender_t       *sender,
                                const uct_xrcinline_verbs_remote_t *remote)
{
    uct_xrcinline_verbs_peer_t *peer = uct_xrcinline_table_new(
            &sender->by_name, remote->name, sizeof(*peer), "xrcinline peer");

    if (peer == NULL) {
        uct_xrcinline_verbs_device_failed(sender->tx.device, "calloc", ENOMEM);
        return NULL;
    }

    peer->sender                      = sender;
    peer->remote                      = *remote;
    peer->wake.run                    = uct_xrcinline_verbs_peer_on_wake;
    peer->credits.sent                = UCT_XRCINLINE_VERBS_FIRST_COUNT;
    peer->joining.request.join.stream = ucs_generate_uuid((uintptr_t)peer);
    ucs_queue_head_init(&peer->backlog);
    ucs_list_head_init(&peer->unchecked_list);
    ucs_list_head_init(&peer->eps);
    ucs_list_add_tail(&sender->all, &peer->list);
    return peer;
}

void uct_xrcinline_verbs_peer_destroy(uct_xrcinline_verbs_peer_t *peer)
{
    uct_xrcinline_verbs_sender_t *sender = peer->sender;

    ucs_assert((peer->qp == NULL) && ucs_queue_is_empty(&peer->backlog));
    uct_xrcinline_verbs_inbox_cancel(sender->cm->inbox, &peer->wake);
    uct_xrcinline_verbs_peer_stop_checking(peer);
    if (peer->is_active) {
        ucs_list_del(&peer->active_list);
    }

    uct_xrcinline_iface_lock(sender->iface);
    ucs_list_del(&peer->list);
    uct_xrcinline_iface_unlock(sender->iface);
    ucs_free(peer);
}

ucs_status_t
uct_xrcinline_verbs_peer_add_ep(uct_xrcinline_verbs_sender_t       *sender,
                                const uct_xrcinline_verbs_remote_t *remote,
                                uct_xrcinline_verbs_ep_t           *ep)
{
    uct_xrcinline_verbs_peer_t *peer;

    uct_xrcinline_iface_lock(sender->iface);
    peer = uct_xrcinline_table_get(&sender->by_name, remote->name);
    if (peer == NULL) {
        peer = uct_xrcinline_verbs_peer_create(sender, remote);
    }
    if (peer != NULL) {
        ep->super.sq = &peer->super;
        ucs_list_add_tail(&peer->eps, &ep->list);
    }
    uct_xrcinline_iface_unlock(sender->iface);
    return (peer != NULL) ? UCS_OK : UCS_ERR_NO_MEMORY;
}

void uct_xrcinline_verbs_peer_remove_ep(uct_xrcinline_verbs_peer_t *peer,
                                        uct_xrcinline_verbs_ep_t   *ep)
{
    uct_xrcinline_verbs_sender_t *sender = peer->sender;

    uct_xrcinline_iface_lock(sender->iface);
    ucs_list_del(&ep->list);
    if (ucs_list_is_empty(&peer->eps)) {
        uct_xrcinline_verbs_inbox_post(sender->cm->inbox, &peer->wake);
    }
    uct_xrcinline_iface_unlock(sender->iface);
}

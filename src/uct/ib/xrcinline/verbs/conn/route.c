/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "route.h"

/* How long the last request may go unanswered before we take it that nobody
 * holds the receive QP */
#define UCT_XRCINLINE_VERBS_ROUTE_GRACE_MSEC 200

/* NOLINTBEGIN(clang-analyzer-*): khash's own code */
KHASH_IMPL(uct_xrcinline_verbs_routes, khint64_t, uct_xrcinline_verbs_route_t *,
           1, kh_int64_hash_func, kh_int64_hash_equal)
/* NOLINTEND(clang-analyzer-*) */

static uint64_t
uct_xrcinline_verbs_route_key(const uct_xrcinline_verbs_remote_t *remote)
{
    return remote->domain ^
           ((uint64_t)ucs_crc32(0, &remote->ip, sizeof(remote->ip)) << 32);
}

/* Let no more peers join. */
static void uct_xrcinline_verbs_route_unlist(uct_xrcinline_verbs_route_t *route)
{
    khash_t(uct_xrcinline_verbs_routes) *table = &route->routes->joinable;

    if (route->is_joinable) {
        route->is_joinable = 0;
        kh_del(uct_xrcinline_verbs_routes, table,
               kh_get(uct_xrcinline_verbs_routes, table,
                      uct_xrcinline_verbs_route_key(&route->creator)));
    }
}

static uct_xrcinline_verbs_route_t *
uct_xrcinline_verbs_route_find(uct_xrcinline_verbs_routes_t       *routes,
                               const uct_xrcinline_verbs_remote_t *remote)
{
    khiter_t slot = kh_get(uct_xrcinline_verbs_routes, &routes->joinable,
                           uct_xrcinline_verbs_route_key(remote));
    uct_xrcinline_verbs_route_t *route;

    if (slot == kh_end(&routes->joinable)) {
        return NULL;
    }

    route = kh_value(&routes->joinable, slot);
    if ((route->qp.failure == UCS_OK) &&
        (route->creator.domain == remote->domain) &&
        IN6_ARE_ADDR_EQUAL(&route->creator.ip, &remote->ip)) {
        return route;
    }

    uct_xrcinline_verbs_route_unlist(route);
    return NULL;
}

static int
uct_xrcinline_verbs_route_has_only_creator(uct_xrcinline_verbs_route_t *route)
{
    return route->has_creator &&
           ucs_list_is_only(&route->peers, route->peers.next);
}

static void
uct_xrcinline_verbs_route_on_disconnect(uct_xrcinline_verbs_task_t *task)
{
    uct_xrcinline_verbs_route_t *route =
            ucs_container_of(task, uct_xrcinline_verbs_route_t, on_disconnect);

    uct_xrcinline_verbs_route_unlist(route);
    route->stop_at = ucs_get_time();
    if (!uct_xrcinline_verbs_route_has_only_creator(route)) {
        route->stop_at +=
                ucs_time_from_msec(UCT_XRCINLINE_VERBS_ROUTE_GRACE_MSEC);
    }
    ucs_list_add_tail(&route->routes->ending, &route->list);
}

/*
 * A read that must be refused. If other processes still hold the receive QP,
 * the NAK tells us exactly what has run, and leaves that QP in the error state,
 * by which they know to release it.
 */
static void
uct_xrcinline_verbs_route_post_last_request(uct_xrcinline_verbs_route_t *route)
{
    uct_xrcinline_verbs_tx_t *tx = route->qp.tx;
    uct_xrcinline_verbs_op_t *op = uct_xrcinline_verbs_tx_get_bounce(tx);

    uct_xrcinline_verbs_op_init(op, UCT_XRCINLINE_VERBS_OP_BOUNCE,
                                UCT_XRCINLINE_VERBS_OP_CONTROL_READ, NULL);
    op->peer                = NULL;
    op->length              = 1;
    op->address             = 0;
    op->rkey                = route->creator.control_rkey;
    route->has_last_request = 1;
    uct_xrcinline_verbs_qp_post(tx, &route->qp, op, route->creator.srq_num, 0,
                                IBV_SEND_SIGNALED);
}

/* Stopping would leave it unknown whether that has run, for a live peer too. */
static int
uct_xrcinline_verbs_route_has_shared_write(uct_xrcinline_verbs_route_t *route)
{
    uct_xrcinline_verbs_op_t *op;

    if (!uct_xrcinline_verbs_route_has_only_creator(route)) {
        uct_xrcinline_verbs_ops_for_each(op, &route->qp.ops) {
            if (uct_xrcinline_verbs_op_writes_memory(op)) {
                return 1;
            }
        }
    }
    return 0;
}

/* The adapter takes many seconds to give up on a receive QP that has gone. */
static ucs_time_t
uct_xrcinline_verbs_route_end(uct_xrcinline_verbs_route_t *route)
{
    uct_xrcinline_verbs_qp_t *qp = &route->qp;

    if (!route->has_last_request && (qp->room > 0) && (qp->tx->free_bufs > 0)) {
        uct_xrcinline_verbs_route_post_last_request(route);
    }

    if ((qp->failure != UCS_OK) || qp->is_stopping ||
        (qp->signaled <= qp->acked)) {
        return UCS_TIME_INFINITY;
    }
    if (ucs_get_time() < route->stop_at) {
        return route->stop_at;
    }
    if (!uct_xrcinline_verbs_route_has_shared_write(route)) {
        uct_xrcinline_verbs_qp_stop(qp);
    }
    return UCS_TIME_INFINITY;
}

ucs_time_t uct_xrcinline_verbs_routes_step(uct_xrcinline_verbs_routes_t *routes)
{
    ucs_time_t                   due = UCS_TIME_INFINITY, time;
    uct_xrcinline_verbs_route_t *route;

    ucs_list_for_each(route, &routes->ending, list) {
        time = uct_xrcinline_verbs_route_end(route);
        due  = ucs_min(due, time);
    }
    return due;
}

static uct_xrcinline_verbs_route_t *
uct_xrcinline_verbs_route_create(uct_xrcinline_verbs_routes_t       *routes,
                                 const uct_xrcinline_verbs_remote_t *remote,
                                 int                                 is_shared)
{
    uct_xrcinline_verbs_route_t *route =
            ucs_calloc(1, sizeof(*route), "xrcinline route");
    khiter_t slot;
    int      ret;

    if (route == NULL) {
        uct_xrcinline_verbs_device_failed(routes->tx->device, "calloc", ENOMEM);
        return NULL;
    }
    if (uct_xrcinline_verbs_qp_init(&route->qp, routes->tx) != UCS_OK) {
        ucs_free(route);
        return NULL;
    }

    route->routes            = routes;
    route->creator           = *remote;
    route->is_shared         = is_shared;
    route->on_disconnect.run = uct_xrcinline_verbs_route_on_disconnect;
    ucs_list_head_init(&route->peers);
    uct_xrcinline_gauge_up(routes->gauge);

    if (is_shared) {
        slot = kh_put(uct_xrcinline_verbs_routes, &routes->joinable,
                      uct_xrcinline_verbs_route_key(remote), &ret);
        route->is_joinable = (ret != UCS_KH_PUT_FAILED);
        if (route->is_joinable) {
            kh_value(&routes->joinable, slot) = route;
        }
    }
    return route;
}

uct_xrcinline_verbs_route_t *
uct_xrcinline_verbs_route_get(uct_xrcinline_verbs_routes_t       *routes,
                              const uct_xrcinline_verbs_remote_t *remote,
                              int                                 is_shared)
{
    uct_xrcinline_verbs_route_t *route =
            is_shared ? uct_xrcinline_verbs_route_find(routes, remote) : NULL;

    return (route != NULL) ?
                   route :
                   uct_xrcinline_verbs_route_create(routes, remote, is_shared);
}

ucs_status_t
uct_xrcinline_verbs_route_start(uct_xrcinline_verbs_route_t        *route,
                                uct_xrcinline_verbs_connect_t      *connection,
                                const uct_xrcinline_verbs_remote_t *creator)
{
    /* It may get less than the probe did. Short sends then bounce on it. */
    ucs_status_t status = uct_xrcinline_verbs_device_query_grant(
            route->qp.tx->device, connection->qp, &route->max_inline);

    if (status != UCS_OK) {
        return status;
    }

    uct_xrcinline_verbs_qp_start(&route->qp, connection->qp);
    connection->qp     = NULL;
    route->attempt     = NULL;
    route->connection  = connection;
    route->creator     = *creator;
    route->has_creator = 1;
    route->recv_qp_num = ntohl(connection->reply.recv_qp_num);
    uct_xrcinline_verbs_connect_watch(connection, &route->on_disconnect);
    return UCS_OK;
}

void uct_xrcinline_verbs_route_destroy(uct_xrcinline_verbs_route_t *route)
{
    uct_xrcinline_verbs_route_unlist(route);
    if (route->stop_at != 0) {
        ucs_list_del(&route->list);
    }

    uct_xrcinline_verbs_qp_cleanup(&route->qp);
    if (route->connection != NULL) {
        uct_xrcinline_verbs_connect_close(route->connection);
    }
    uct_xrcinline_gauge_down(route->routes->gauge);
    ucs_free(route);
}

void uct_xrcinline_verbs_routes_init(uct_xrcinline_verbs_routes_t *routes,
                                     uct_xrcinline_verbs_tx_t     *tx,
                                     uct_xrcinline_gauge_t        *gauge)
{
    routes->tx    = tx;
    routes->gauge = gauge;
    ucs_list_head_init(&routes->ending);
}

void uct_xrcinline_verbs_routes_cleanup(uct_xrcinline_verbs_routes_t *routes)
{
    kh_destroy_inplace(uct_xrcinline_verbs_routes, &routes->joinable);
}

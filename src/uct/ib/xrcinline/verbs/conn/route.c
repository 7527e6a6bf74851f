/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "route.h"

static uint32_t
uct_xrcinline_verbs_route_node(const uct_xrcinline_verbs_remote_t *remote)
{
    return ucs_crc32(0, &remote->listener.ip, sizeof(remote->listener.ip));
}

static uint64_t
uct_xrcinline_verbs_route_key(const uct_xrcinline_verbs_remote_t *remote)
{
    return remote->domain ^
           ((uint64_t)uct_xrcinline_verbs_route_node(remote) << 32);
}

/* Let no more peers join. */
static void uct_xrcinline_verbs_route_unlist(uct_xrcinline_verbs_route_t *route)
{
    uct_xrcinline_table_remove(&route->routes->joinable,
                               uct_xrcinline_verbs_route_key(&route->creator),
                               route);
}

static void
uct_xrcinline_verbs_route_on_disconnect(uct_xrcinline_verbs_task_t *task)
{
    uct_xrcinline_verbs_route_t *route =
            ucs_container_of(task, uct_xrcinline_verbs_route_t, on_disconnect);

    ucs_debug("xrcinline: route %p has lost its connection", route);
    uct_xrcinline_verbs_route_unlist(route);
    route->qp.is_stopping = 1;
    route->qp.room        = 0;
    ucs_list_add_tail(&route->routes->ending, &route->list);
}

void uct_xrcinline_verbs_route_read_back(uct_xrcinline_verbs_route_t *route)
{
    uct_xrcinline_verbs_inbox_t *inbox = route->connection->cm->inbox;
    uct_xrcinline_verbs_qp_t    *qp    = &route->qp;
    uct_xrcinline_verbs_op_t    *op;

    /* The async thread answers the creator as it destroys the id. */
    uct_xrcinline_verbs_inbox_lock(inbox);
    if ((route->connection->conn.id != NULL) &&
        ((op = uct_xrcinline_verbs_qp_get_plain(qp->tx, qp)) != NULL)) {
        uct_xrcinline_verbs_op_init(op, UCT_XRCINLINE_VERBS_OP_PLAIN,
                                    UCT_XRCINLINE_VERBS_OP_CONTROL_READ, NULL);
        op->peer                 = NULL;
        op->address              = route->creator.control_address;
        op->rkey                 = route->creator.control_rkey;
        op->sges[op->num_sges++] = route->routes->sink;
        uct_xrcinline_verbs_qp_post(qp->tx, qp, op, route->creator.srq_num, 0,
                                    IBV_SEND_SIGNALED);
    }
    uct_xrcinline_verbs_inbox_unlock(inbox);
}

static uct_xrcinline_verbs_route_t *
uct_xrcinline_verbs_route_create(uct_xrcinline_verbs_routes_t       *routes,
                                 const uct_xrcinline_verbs_remote_t *remote,
                                 int                                 is_shared)
{
    uct_xrcinline_verbs_route_t *route =
            ucs_calloc(1, sizeof(*route), "xrcinline route");

    if (route == NULL) {
        uct_xrcinline_verbs_device_failed(routes->tx->device, "calloc", ENOMEM);
        return NULL;
    }
    if (uct_xrcinline_verbs_qp_init(&route->qp, routes->tx,
                                    uct_xrcinline_verbs_route_node(remote)) !=
        UCS_OK) {
        ucs_free(route);
        return NULL;
    }

    route->routes            = routes;
    route->creator           = *remote;
    route->is_shared         = is_shared;
    route->on_disconnect.run = uct_xrcinline_verbs_route_on_disconnect;
    ucs_list_head_init(&route->peers);
    uct_xrcinline_gauge_up(routes->gauge);

    /* Without memory for that, each peer gets a route of its own. */
    if (is_shared) {
        uct_xrcinline_table_put(&routes->joinable,
                                uct_xrcinline_verbs_route_key(remote), route);
    }
    return route;
}

uct_xrcinline_verbs_route_t *
uct_xrcinline_verbs_route_get(uct_xrcinline_verbs_routes_t       *routes,
                              const uct_xrcinline_verbs_remote_t *remote,
                              int                                 is_shared)
{
    uct_xrcinline_verbs_route_t *route = uct_xrcinline_table_get(
            &routes->joinable, uct_xrcinline_verbs_route_key(remote));

    if (is_shared && (route != NULL) && (route->qp.failure == UCS_OK) &&
        (route->creator.domain == remote->domain) &&
        IN6_ARE_ADDR_EQUAL(&route->creator.listener.ip, &remote->listener.ip)) {
        return route;
    }
    return uct_xrcinline_verbs_route_create(routes, remote, is_shared);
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
    route->recv_qp_num = ntohl(connection->reply.recv_qp_num);
    ucs_debug("xrcinline: route %p has QP %u, to QP %u at %s", route,
              route->qp.ibv->qp_num, route->recv_qp_num,
              uct_xrcinline_ip_text(&creator->listener.ip).text);
    uct_xrcinline_verbs_connect_watch(connection, &route->on_disconnect);
    return UCS_OK;
}

void uct_xrcinline_verbs_route_destroy(uct_xrcinline_verbs_route_t *route)
{
    ucs_assert(ucs_list_is_empty(&route->peers));
    uct_xrcinline_verbs_route_unlist(route);
    if (route->qp.is_stopping) {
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

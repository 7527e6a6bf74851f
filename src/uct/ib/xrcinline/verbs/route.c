/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "route.h"

#include <ucs/algorithm/crc.h>
#include <ucs/debug/memtrack_int.h>

/* NOLINTBEGIN(clang-analyzer-*): khash's own code */
KHASH_IMPL(uct_xrcinline_verbs_routes, khint64_t, uct_xrcinline_verbs_route_t *,
           1, kh_int64_hash_func, kh_int64_hash_equal)
/* NOLINTEND(clang-analyzer-*) */

/* A collision costs only a try: the receiver checks the QP that is joined. */
static uint64_t
uct_xrcinline_verbs_route_key(const uct_xrcinline_verbs_remote_t *remote)
{
    return remote->domain ^
           ((uint64_t)ucs_crc32(0, &remote->ip, sizeof(remote->ip)) << 32);
}

uct_xrcinline_verbs_route_t *
uct_xrcinline_verbs_route_find(uct_xrcinline_verbs_iface_t        *iface,
                               const uct_xrcinline_verbs_remote_t *remote)
{
    khash_t(uct_xrcinline_verbs_routes) *routes = &iface->peers.routes;
    khiter_t slot = kh_get(uct_xrcinline_verbs_routes, routes,
                           uct_xrcinline_verbs_route_key(remote));
    uct_xrcinline_verbs_route_t *route;

    route = (slot == kh_end(routes)) ? NULL : kh_value(routes, slot);
    if ((route != NULL) && (route->qp.failure != UCS_OK)) {
        uct_xrcinline_verbs_route_unlist(iface, route);
        return NULL;
    }
    return route;
}

uct_xrcinline_verbs_route_t *
uct_xrcinline_verbs_route_create(uct_xrcinline_verbs_iface_t        *iface,
                                 const uct_xrcinline_verbs_remote_t *remote,
                                 int                                 is_shared)
{
    uct_xrcinline_verbs_route_t *route =
            ucs_calloc(1, sizeof(*route), "xrcinline route");
    khiter_t slot;
    int      ret;

    if (route == NULL) {
        uct_xrcinline_verbs_device_failed(iface->device, "calloc", ENOMEM);
        return NULL;
    }

    if (uct_xrcinline_verbs_qp_init(&route->qp, &iface->tx) != UCS_OK) {
        ucs_free(route);
        return NULL;
    }

    ucs_list_head_init(&route->peers);
    uct_xrcinline_gauge_up(&iface->super.counters.send_qps);
    if (is_shared) {
        route->key = uct_xrcinline_verbs_route_key(remote);
        slot       = kh_put(uct_xrcinline_verbs_routes, &iface->peers.routes,
                            route->key, &ret);
        route->is_listed = (ret != UCS_KH_PUT_FAILED);
        if (route->is_listed) {
            kh_value(&iface->peers.routes, slot) = route;
        }
    }
    return route;
}

ucs_status_t uct_xrcinline_verbs_route_start(uct_xrcinline_verbs_iface_t *iface,
                                             uct_xrcinline_verbs_route_t *route,
                                             struct ibv_qp               *ibv,
                                             __be32 recv_qp_num)
{
    ucs_status_t status;

    /* It may get less than the probe did. Short sends then bounce on it. */
    status = uct_xrcinline_verbs_device_query_grant(iface->device, ibv,
                                                    &route->max_inline);
    if (status == UCS_OK) {
        route->recv_qp_num = recv_qp_num;
        uct_xrcinline_verbs_qp_start(&route->qp, ibv);
    }
    return status;
}

void uct_xrcinline_verbs_route_unlist(uct_xrcinline_verbs_iface_t *iface,
                                      uct_xrcinline_verbs_route_t *route)
{
    khash_t(uct_xrcinline_verbs_routes) *routes = &iface->peers.routes;

    if (route->is_listed) {
        route->is_listed = 0;
        kh_del(uct_xrcinline_verbs_routes, routes,
               kh_get(uct_xrcinline_verbs_routes, routes, route->key));
    }
}

void uct_xrcinline_verbs_route_destroy(uct_xrcinline_verbs_iface_t *iface,
                                       uct_xrcinline_verbs_route_t *route)
{
    uct_xrcinline_verbs_route_unlist(iface, route);
    uct_xrcinline_verbs_qp_cleanup(&route->qp);
    uct_xrcinline_gauge_down(&iface->super.counters.send_qps);
    ucs_free(route);
}

void uct_xrcinline_verbs_routes_cleanup(uct_xrcinline_verbs_iface_t *iface)
{
    kh_destroy_inplace(uct_xrcinline_verbs_routes, &iface->peers.routes);
}

/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * A send QP, and the peers that use it. Under XRC those are all the peers in
 * one domain of one node; otherwise there is only one.
 */

#ifndef UCT_XRCINLINE_VERBS_ROUTE_H_
#define UCT_XRCINLINE_VERBS_ROUTE_H_

#include "addr.h"

struct uct_xrcinline_verbs_route {
    uct_xrcinline_verbs_qp_t qp;
    ucs_list_link_t          peers;
    uint32_t                 max_inline;  /* as this QP was granted */
    __be32                   recv_qp_num; /* at the other end */
    uint64_t                 key;
    int                      is_listed; /* for more peers to join */
};

static UCS_F_ALWAYS_INLINE uct_xrcinline_verbs_route_t *
uct_xrcinline_verbs_route(uct_xrcinline_verbs_qp_t *qp)
{
    return ucs_container_of(qp, uct_xrcinline_verbs_route_t, qp);
}

/* The shared route to there, connected or not; NULL if there is none. */
uct_xrcinline_verbs_route_t *
uct_xrcinline_verbs_route_find(uct_xrcinline_verbs_iface_t        *iface,
                               const uct_xrcinline_verbs_remote_t *remote);

/* Logs an error if it returns NULL. */
uct_xrcinline_verbs_route_t *
uct_xrcinline_verbs_route_create(uct_xrcinline_verbs_iface_t        *iface,
                                 const uct_xrcinline_verbs_remote_t *remote,
                                 int                                 is_shared);

/* Take over a QP that has been connected, unless it returns an error. */
ucs_status_t uct_xrcinline_verbs_route_start(uct_xrcinline_verbs_iface_t *iface,
                                             uct_xrcinline_verbs_route_t *route,
                                             struct ibv_qp               *ibv,
                                             __be32 recv_qp_num);

/* Let no more peers join. */
void uct_xrcinline_verbs_route_unlist(uct_xrcinline_verbs_iface_t *iface,
                                      uct_xrcinline_verbs_route_t *route);

void uct_xrcinline_verbs_route_destroy(uct_xrcinline_verbs_iface_t *iface,
                                       uct_xrcinline_verbs_route_t *route);

void uct_xrcinline_verbs_routes_cleanup(uct_xrcinline_verbs_iface_t *iface);

#endif

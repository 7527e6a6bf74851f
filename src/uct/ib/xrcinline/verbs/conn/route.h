/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * A send QP, its connection, and the peers that use it. Under XRC those are all
 * the peers in one domain of one node; otherwise there is only one.
 *
 * A route lasts no longer than its connection, whose other end is the process
 * that created the receive QP. That process is the only one to hear at once if
 * we die.
 */

#ifndef UCT_XRCINLINE_VERBS_CONN_ROUTE_H_
#define UCT_XRCINLINE_VERBS_CONN_ROUTE_H_

#include "connect.h"
#include "tx.h"

#include <uct/ib/xrcinline/base/report.h>

/* What a peer's two addresses say */
typedef struct {
    uct_xrcinline_verbs_listener_t listener;
    uint64_t                       name; /* tells it from any other interface */
    uint64_t                       id;
    uint64_t                       domain; /* 0 unless both sides have XRC */
    uint32_t                       srq_num;
    uint32_t                       control_rkey;
    uint64_t                       control_address;
} uct_xrcinline_verbs_remote_t;

typedef struct uct_xrcinline_verbs_route uct_xrcinline_verbs_route_t;

typedef struct {
    uct_xrcinline_table_t     joinable;
    ucs_list_link_t           ending; /* those whose connection has gone */
    uct_xrcinline_verbs_tx_t *tx;
    uct_xrcinline_gauge_t    *gauge;
    struct ibv_sge            sink; /* for reads whose bytes are of no use */
} uct_xrcinline_verbs_routes_t;

struct uct_xrcinline_verbs_route {
    uct_xrcinline_verbs_qp_t qp;
    ucs_list_link_t          peers;
    uint32_t                 max_inline;  /* as this QP was granted */
    uint32_t                 recv_qp_num; /* at the other end */
    int                      is_shared;

    uct_xrcinline_verbs_routes_t *routes;
    uct_xrcinline_verbs_remote_t
            creator; /* until it is connected, any of its peers */
    uct_xrcinline_verbs_connect_t
            *attempt; /* the latest that a peer has under way, or NULL */
    uct_xrcinline_verbs_connect_t *connection; /* or NULL */
    uct_xrcinline_verbs_task_t     on_disconnect;

    /* Once that has gone, and so its QP is stopping */
    ucs_time_t      stopped_by; /* at the latest, or 0 */
    ucs_list_link_t list;
};

static UCS_F_ALWAYS_INLINE uct_xrcinline_verbs_route_t *
uct_xrcinline_verbs_route(uct_xrcinline_verbs_qp_t *qp)
{
    return ucs_container_of(qp, uct_xrcinline_verbs_route_t, qp);
}

/* Give it zeroed memory. */
void uct_xrcinline_verbs_routes_init(uct_xrcinline_verbs_routes_t *routes,
                                     uct_xrcinline_verbs_tx_t     *tx,
                                     uct_xrcinline_gauge_t        *gauge);

/* The shared route to there, connected or not, or else a new one. Logs an error
 * if it returns NULL. */
uct_xrcinline_verbs_route_t *
uct_xrcinline_verbs_route_get(uct_xrcinline_verbs_routes_t       *routes,
                              const uct_xrcinline_verbs_remote_t *remote,
                              int                                 is_shared);

/* Take over a connection and its QP, unless it returns an error. */
ucs_status_t
uct_xrcinline_verbs_route_start(uct_xrcinline_verbs_route_t        *route,
                                uct_xrcinline_verbs_connect_t      *connection,
                                const uct_xrcinline_verbs_remote_t *creator);

/*
 * Post a signalled read behind all its requests, unless its connection has
 * gone. Needs room for a request.
 *
 * Any peer may have closed, and its adapter would log a refused read as an
 * error. But the creator first waits for us to hear of it.
 */
void uct_xrcinline_verbs_route_read_back(uct_xrcinline_verbs_route_t *route);

void uct_xrcinline_verbs_route_destroy(uct_xrcinline_verbs_route_t *route);

#endif

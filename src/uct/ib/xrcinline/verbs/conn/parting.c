/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "parting.h"

#include "credit.h"

/* For a device that does not flush a request which is posted to a stopped QP */
#define UCT_XRCINLINE_VERBS_PARTING_FLUSH_MSEC 200

/* The last put or atomic under way for a peer that may live, or NULL */
static uct_xrcinline_verbs_op_t *
uct_xrcinline_verbs_parting_last_write(uct_xrcinline_verbs_route_t *route)
{
    uct_xrcinline_verbs_op_t         *op, *last = NULL;
    const uct_xrcinline_verbs_peer_t *peer;

    uct_xrcinline_verbs_ops_for_each(op, &route->qp.ops) {
        peer = op->peer;
        if (uct_xrcinline_verbs_op_writes_memory(op) &&
            (op->seq > route->qp.acked) && (peer != NULL) &&
            (peer->state != UCT_XRCINLINE_VERBS_PEER_FAILED) &&
            (peer->remote.name != route->creator.name)) {
            last = op;
        }
    }
    return last;
}

static ucs_time_t
uct_xrcinline_verbs_parting_end(uct_xrcinline_verbs_route_t *route)
{
    uct_xrcinline_verbs_qp_t *qp = &route->qp;
    uct_xrcinline_verbs_op_t *write;

    if ((qp->acked == qp->posted) ||
        ((route->stopped_by != 0) && (ucs_get_time() >= route->stopped_by))) {
        uct_xrcinline_verbs_qp_abort_stopped(qp);
    }
    if (qp->failure != UCS_OK) {
        return UCS_TIME_INFINITY;
    }
    if (route->stopped_by != 0) {
        return route->stopped_by;
    }

    /* Stopping would leave it unknown whether that has run. Its peer holds the
     * receive QP. */
    write = uct_xrcinline_verbs_parting_last_write(route);
    if (write != NULL) {
        if (qp->signaled < write->seq) {
            uct_xrcinline_verbs_credits_read(write->peer);
        }
        return UCS_TIME_INFINITY;
    }

    route->stopped_by =
            ucs_get_time() +
            ucs_time_from_msec(UCT_XRCINLINE_VERBS_PARTING_FLUSH_MSEC);
    uct_xrcinline_verbs_qp_stop(qp);
    return route->stopped_by;
}

ucs_time_t
uct_xrcinline_verbs_parting_step(uct_xrcinline_verbs_routes_t *routes)
{
    ucs_time_t                   due = UCS_TIME_INFINITY, time;
    uct_xrcinline_verbs_route_t *route;

    ucs_list_for_each(route, &routes->ending, list) {
        time = uct_xrcinline_verbs_parting_end(route);
        due  = ucs_min(due, time);
    }
    return due;
}

/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Finding the receive QPs that their senders no longer use.
 *
 * No event tells a process that has joined a QP, and the packet that tells its
 * creator may be lost. So a QP that stays silent has its sender asked, with a
 * connection request that is always rejected. That needs no QP, and no call by
 * the sender's application.
 *
 * On InfiniBand each request is also a query to the subnet manager. So a QP is
 * asked about less and less often, and an interface asks more slowly as it has
 * more QPs. Each QP that is found to be unused pays for two more requests, so
 * those cannot come to outnumber the others.
 */

#ifndef UCT_XRCINLINE_VERBS_CONN_KEEPALIVE_H_
#define UCT_XRCINLINE_VERBS_CONN_KEEPALIVE_H_

#include "link.h"

/* Under the inbox's lock */
typedef struct {
    uct_xrcinline_verbs_recv_qps_t *qps;
    ucs_time_t                      period;
    ucs_time_t                      run_at, ask_at; /* at the earliest */
    unsigned                        num_paid;
    uct_xrcinline_verbs_task_t      task;
} uct_xrcinline_verbs_keepalive_t;

/* Give it zeroed memory, and then set the period. */
void uct_xrcinline_verbs_keepalive_init(
        uct_xrcinline_verbs_keepalive_t *keepalive,
        uct_xrcinline_verbs_recv_qps_t  *qps);

/* For the async thread, which leaves the work to the progress call */
void uct_xrcinline_verbs_keepalive_tick(
        uct_xrcinline_verbs_keepalive_t *keepalive);

#endif

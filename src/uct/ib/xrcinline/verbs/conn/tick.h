/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * One timer in UCX's async thread for all verbs interfaces of a process.
 *
 * An RDMA write raises no event, so this is how a join is answered while the
 * application computes or sleeps.
 */

#ifndef UCT_XRCINLINE_VERBS_CONN_TICK_H_
#define UCT_XRCINLINE_VERBS_CONN_TICK_H_

#include <ucs/datastruct/list.h>
#include <ucs/type/status.h>

#define UCT_XRCINLINE_VERBS_TICK_MSEC 10

typedef struct uct_xrcinline_verbs_tick uct_xrcinline_verbs_tick_t;

/* Zero it, and set the function. */
struct uct_xrcinline_verbs_tick {
    void (*run)(uct_xrcinline_verbs_tick_t *tick);
    ucs_list_link_t list;
};

ucs_status_t uct_xrcinline_verbs_tick_start(uct_xrcinline_verbs_tick_t *tick);

/* Waits for the function if it is running, so hold no lock that it takes. Does
 * nothing to one that was not started. */
void uct_xrcinline_verbs_tick_stop(uct_xrcinline_verbs_tick_t *tick);

#endif

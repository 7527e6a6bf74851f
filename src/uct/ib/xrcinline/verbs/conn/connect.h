/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * One connection request, and then the connection that it made. It runs in
 * UCX's async thread, and tries again after a failure that may pass.
 *
 * A port drops the management packets that it has no room for, so an interface
 * has only a few requests under way. One that is slow to be answered stops
 * counting, and so holds up no other.
 */

#ifndef UCT_XRCINLINE_VERBS_CONN_CONNECT_H_
#define UCT_XRCINLINE_VERBS_CONN_CONNECT_H_

#include "cm.h"

#include <ucs/time/time.h>

#define UCT_XRCINLINE_VERBS_CONNECT_MAX_RETRIES 15

typedef struct {
    uct_xrcinline_verbs_request_t         request;
    uct_xrcinline_verbs_listener_t        target;
    unsigned                              max_retries;
    const uct_xrcinline_verbs_qp_shape_t *shape; /* NULL for a keepalive */
    uct_xrcinline_verbs_task_t           *on_end;
} uct_xrcinline_verbs_connect_params_t;

typedef struct {
    /* The outcome */
    ucs_status_t                status; /* UCS_OK if there is a reply */
    const char                 *why;    /* if there is none */
    uct_xrcinline_verbs_reply_t reply;
    enum rdma_cm_event_type     last_event;
    struct ibv_qp *qp; /* if one was connected; the caller may take it */

    atomic_int                           has_ended;
    atomic_uint_least64_t                sent_at; /* the first attempt, or 0 */
    uct_xrcinline_verbs_connect_params_t params;
    uct_xrcinline_verbs_cm_t            *cm;
    uct_xrcinline_verbs_conn_t           conn;
    uct_xrcinline_verbs_task_t          *on_disconnect;
    int                                  is_closing;
    unsigned                             retries;
    unsigned                             rejections;
    ucs_time_t time; /* when it is due if queued, and else when it last began */
    ucs_list_link_t list;
    struct ibv_qp
            *stale[UCT_XRCINLINE_VERBS_CONNECT_MAX_RETRIES]; /* held, so as to
                                                                get other
                                                                numbers */
} uct_xrcinline_verbs_connect_t;

/* Logs an error if it returns NULL. */
uct_xrcinline_verbs_connect_t *uct_xrcinline_verbs_connect_start(
        uct_xrcinline_verbs_cm_t                   *cm,
        const uct_xrcinline_verbs_connect_params_t *params);

/* Post this task when the other side disconnects, or now if it has. */
void uct_xrcinline_verbs_connect_watch(
        uct_xrcinline_verbs_connect_t *connect,
        uct_xrcinline_verbs_task_t    *on_disconnect);

/* End the request or its connection, and free it. */
void uct_xrcinline_verbs_connect_close(uct_xrcinline_verbs_connect_t *connect);

/* Whether we have the connection that a keepalive asks about. Needs the lock.
 */
int uct_xrcinline_verbs_connects_use(uct_xrcinline_verbs_cm_t         *cm,
                                     const uct_xrcinline_verbs_join_t *join);

/* Wait no longer for those that are disconnecting. Call it after cm_stop(). */
void uct_xrcinline_verbs_connects_cleanup(uct_xrcinline_verbs_cm_t *cm);

/* Begin the requests whose turn has come. Needs the lock. */
void uct_xrcinline_verbs_connects_admit(uct_xrcinline_verbs_cm_t *cm);

/* The acquire pairs with the store that follows the outcome's. */
static inline int
uct_xrcinline_verbs_connect_has_ended(uct_xrcinline_verbs_connect_t *connect)
{
    return atomic_load_explicit(&connect->has_ended, memory_order_acquire);
}

#endif

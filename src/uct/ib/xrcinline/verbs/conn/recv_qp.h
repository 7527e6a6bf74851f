/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The QPs that senders reach an interface through. It has either accepted the
 * connection of one, or has joined one that another process of the domain made.
 *
 * Only the first kind hears when its sender has gone, and it then moves the QP
 * to the error state. A joined QP gives no event, so its state is queried: one
 * QP a second, and two for each new one. All calls need the inbox's lock.
 */

#ifndef UCT_XRCINLINE_VERBS_CONN_RECV_QP_H_
#define UCT_XRCINLINE_VERBS_CONN_RECV_QP_H_

#include "cm.h"

#include <ucs/time/time.h>
#include <uct/ib/xrcinline/verbs/md/shared_qp.h>

typedef struct uct_xrcinline_verbs_recv_qps uct_xrcinline_verbs_recv_qps_t;

typedef struct {
    struct ibv_qp                   *ibv;
    uct_xrcinline_verbs_shared_qp_t *xrc;     /* NULL if it is RC */
    int                              is_ours; /* we have created it */
    int                        is_shared; /* so it outlasts its first link */
    int                        has_ended;
    ucs_list_link_t            links;
    uct_xrcinline_verbs_conn_t conn;
    uct_xrcinline_verbs_recv_qps_t *owner;
    ucs_time_t                      queried_at;
    ucs_list_link_t                 list;
} uct_xrcinline_verbs_recv_qp_t;

KHASH_TYPE(uct_xrcinline_verbs_recv_qps, khint32_t,
           uct_xrcinline_verbs_recv_qp_t *);

struct uct_xrcinline_verbs_recv_qps {
    khash_t(uct_xrcinline_verbs_recv_qps) by_number;
    ucs_list_link_t shared; /* the one that was queried longest ago first */
    ucs_list_link_t ended;  /* whose links are still to be dropped */
    uct_xrcinline_verbs_task_t       *on_end;
    ucs_time_t                        query_at;
    uct_xrcinline_verbs_cm_t         *cm;
    uct_xrcinline_verbs_shared_qps_t *domain; /* NULL without XRC */
};

/* Give it zeroed memory. */
void uct_xrcinline_verbs_recv_qps_init(uct_xrcinline_verbs_recv_qps_t *qps,
                                       uct_xrcinline_verbs_cm_t       *cm,
                                       uct_xrcinline_verbs_task_t     *on_end);

/* Needs their links gone. */
void uct_xrcinline_verbs_recv_qps_cleanup(uct_xrcinline_verbs_recv_qps_t *qps);

void uct_xrcinline_verbs_recv_qps_tick(uct_xrcinline_verbs_recv_qps_t *qps);

/* Returns NULL if no more have ended. */
uct_xrcinline_verbs_recv_qp_t *
uct_xrcinline_verbs_recv_qps_next_ended(uct_xrcinline_verbs_recv_qps_t *qps);

/* These two log an error if they return NULL. rc_shape is NULL for XRC. */
uct_xrcinline_verbs_recv_qp_t *uct_xrcinline_verbs_recv_qp_create(
        uct_xrcinline_verbs_recv_qps_t       *qps,
        const uct_xrcinline_verbs_qp_shape_t *rc_shape, int is_shared);

/* It logs nothing if the QP has ended, since its sender then reads no answer.
 */
uct_xrcinline_verbs_recv_qp_t *
uct_xrcinline_verbs_recv_qp_join(uct_xrcinline_verbs_recv_qps_t   *qps,
                                 const uct_xrcinline_verbs_join_t *join);

/* Take over the id of its connection. */
void uct_xrcinline_verbs_recv_qp_watch(uct_xrcinline_verbs_recv_qp_t *qp,
                                       struct rdma_cm_id             *id);

/* It will bring no more. */
void uct_xrcinline_verbs_recv_qp_end(uct_xrcinline_verbs_recv_qp_t *qp);

/* Destroy it, if it has no link and can get no other. */
void uct_xrcinline_verbs_recv_qp_release(uct_xrcinline_verbs_recv_qp_t *qp);

#endif

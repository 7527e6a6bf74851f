/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The QPs that senders reach an interface through. It has either accepted the
 * connection of one, or has joined one that another process of the domain made.
 *
 * Only the first kind hears when its sender has gone. keepalive.h covers the
 * rest. All calls need the inbox's lock.
 */

#ifndef UCT_XRCINLINE_VERBS_CONN_RECV_QP_H_
#define UCT_XRCINLINE_VERBS_CONN_RECV_QP_H_

#include "connect.h"

#include <uct/ib/xrcinline/verbs/md/shared_qp.h>

typedef struct uct_xrcinline_verbs_recv_qps uct_xrcinline_verbs_recv_qps_t;

typedef enum {
    UCT_XRCINLINE_VERBS_RECV_QP_NEW,
    UCT_XRCINLINE_VERBS_RECV_QP_CONNECTED,
    UCT_XRCINLINE_VERBS_RECV_QP_DRAINING, /* it may still hold a buffer of the
                                             SRQ's */
    UCT_XRCINLINE_VERBS_RECV_QP_ENDED
} uct_xrcinline_verbs_recv_qp_state_t;

typedef struct {
    uint64_t                            key;
    struct ibv_qp                      *ibv;
    uct_xrcinline_verbs_shared_qp_t    *xrc; /* NULL if it is RC */
    uct_xrcinline_verbs_recv_qp_state_t state;
    int                                 is_ours; /* we have created it */
    int                        is_shared;  /* so it outlasts its first link */
    int                        is_drained; /* as the adapter has said */
    ucs_list_link_t            links;
    uct_xrcinline_verbs_conn_t conn;
    uct_xrcinline_verbs_recv_qps_t *owner;
    ucs_time_t                      listed_at;
    ucs_list_link_t                 list;

    /* For keepalives */
    uct_xrcinline_verbs_listener_t sender;
    __be64                         token;
    uint32_t                       traffic; /* a sum that any message changes */
    unsigned num_silences;                  /* periods in a row with none */
    uct_xrcinline_verbs_connect_t *keepalive; /* or NULL */
} uct_xrcinline_verbs_recv_qp_t;

/* In each list, the one that has been there longest comes first. */
struct uct_xrcinline_verbs_recv_qps {
    uct_xrcinline_table_t by_key;
    ucs_list_link_t       connected;
    ucs_list_link_t asked; /* connected too, and with a keepalive under way */
    ucs_list_link_t draining;
    ucs_list_link_t ended; /* whose links are still to be dropped */
    int             is_closing;
    uct_xrcinline_verbs_task_t       *on_end;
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

/* For IBV_EVENT_QP_LAST_WQE_REACHED, of any QP of the device */
void uct_xrcinline_verbs_recv_qps_on_drained(
        uct_xrcinline_verbs_recv_qps_t *qps, uint32_t qp_num);

/* Disconnect the QPs that will outlast us, and return whether a sender has yet
 * to answer. Until then it may read from us: see route.h. */
int uct_xrcinline_verbs_recv_qps_take_leave(
        uct_xrcinline_verbs_recv_qps_t *qps);

/* Returns NULL if no more have ended. */
uct_xrcinline_verbs_recv_qp_t *
uct_xrcinline_verbs_recv_qps_next_ended(uct_xrcinline_verbs_recv_qps_t *qps);

/* These two log an error if they return NULL. rc_shape is NULL for XRC. */
uct_xrcinline_verbs_recv_qp_t *uct_xrcinline_verbs_recv_qp_create(
        uct_xrcinline_verbs_recv_qps_t       *qps,
        const uct_xrcinline_verbs_qp_shape_t *rc_shape, int is_shared,
        const uct_xrcinline_verbs_join_t *join,
        const struct in6_addr            *sender_ip);

/* It logs nothing if the QP has ended, since its sender then reads no answer.
 */
uct_xrcinline_verbs_recv_qp_t *
uct_xrcinline_verbs_recv_qp_join(uct_xrcinline_verbs_recv_qps_t   *qps,
                                 const uct_xrcinline_verbs_join_t *join,
                                 const struct in6_addr            *sender_ip);

/* Take over the id of its connection. */
void uct_xrcinline_verbs_recv_qp_watch(uct_xrcinline_verbs_recv_qp_t *qp,
                                       struct rdma_cm_id             *id);

/* Put it last in one of the lists, or in none. That ends its keepalive. */
void uct_xrcinline_verbs_recv_qp_move(uct_xrcinline_verbs_recv_qp_t *qp,
                                      ucs_list_link_t               *list);

/* It will bring no more, once it has drained. */
void uct_xrcinline_verbs_recv_qp_end(uct_xrcinline_verbs_recv_qp_t *qp);

/* Destroy it, if it has no link and can get no other. */
void uct_xrcinline_verbs_recv_qp_release(uct_xrcinline_verbs_recv_qp_t *qp);

#endif

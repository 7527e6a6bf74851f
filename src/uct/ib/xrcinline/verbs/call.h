/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * One request to another interface, and its reply. It runs in UCX's async
 * thread, and tries again after a failure that may pass.
 *
 * A question connects nothing, but rdma_cm still wants a QP's number in it, and
 * ends any connection that has the same one. So a question holds a small QP of
 * its own while it is under way, and only a few are at once.
 */

#ifndef UCT_XRCINLINE_VERBS_CALL_H_
#define UCT_XRCINLINE_VERBS_CALL_H_

#include "cm.h"

#define UCT_XRCINLINE_VERBS_CALL_MAX_RETRIES 15

typedef struct uct_xrcinline_verbs_call uct_xrcinline_verbs_call_t;

struct uct_xrcinline_verbs_call {
    /* Set these, in zeroed memory. */
    uct_xrcinline_verbs_request_t request;
    struct in6_addr               ip;
    __be16                        service;
    uint8_t                       is_ambiguous; /* that address: see arp.h */

    /* Of the QP to connect, or to stand in */
    const uct_xrcinline_verbs_qp_shape_t *shape;

    uct_xrcinline_verbs_task_t *on_end;
    uct_xrcinline_verbs_task_t *on_hang_up; /* of a connection that was made */

    /* The outcome */
    ucs_status_t                status; /* UCS_OK if there is a reply */
    const char                 *why;    /* if there is none */
    uct_xrcinline_verbs_reply_t reply;
    struct ibv_qp *qp; /* if one was connected; the caller may take it */

    uct_xrcinline_verbs_cm_t  *cm; /* NULL while it is not in use */
    uct_xrcinline_verbs_conn_t conn;
    enum {
        UCT_XRCINLINE_VERBS_CALL_QUEUED,
        UCT_XRCINLINE_VERBS_CALL_RUNNING,
        UCT_XRCINLINE_VERBS_CALL_ENDED
    } state;
    unsigned        retries;
    ucs_list_link_t list;

    /* Held, so as to get others */
    struct ibv_qp *stale[UCT_XRCINLINE_VERBS_CALL_MAX_RETRIES];
};

void uct_xrcinline_verbs_call_start(uct_xrcinline_verbs_call_t *call,
                                    uct_xrcinline_verbs_cm_t   *cm);

/* End the call or its connection, and cancel its tasks. It may start again. */
void uct_xrcinline_verbs_call_close(uct_xrcinline_verbs_call_t *call);

#endif

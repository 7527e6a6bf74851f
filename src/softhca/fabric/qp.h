/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Queue pairs. A QP lives as long as any handle to it: an XRC receive QP may
 * have many, in several processes, and the other types have one.
 */

#ifndef FAB_QP_H_
#define FAB_QP_H_

#include "srq.h"

typedef struct {
    enum ibv_qp_type type;
    uint32_t         number;
    unsigned         node_number;
    fab_node_t      *node;
    TAILQ_HEAD(, fab_qp_handle) handles;
    struct ibv_qp_attr attr; /* its PSNs advance with each message */

    fab_domain_t *domain; /* of an XRC receive QP, which has none of these: */
    fab_object_t *pd;
    fab_cq_t     *send_cq, *recv_cq;
    fab_srq_t    *srq;
    xi_segment_t  segment;
    fab_wq_t      sq, rq;

    int heard; /* has received a message since its reset */
    fab_task_t
            last_receive; /* is set while a failed QP holds one of its SRQ's */

    /* The requester's state */
    fab_task_t sender;
    int        awaits_answer;        /* to the request at the head */
    unsigned   retries, rnr_retries; /* of that request */
    uint64_t   seen, seen_time;      /* requests posted by that time */
} fab_qp_t;

typedef struct fab_qp_handle {
    fab_object_t               object;
    fab_qp_t                  *qp;
    TAILQ_ENTRY(fab_qp_handle) link;
    int                        is_creator;
} fab_qp_handle_t;

extern const fab_class_t fab_qp_class;

/* The QP that an object is a handle to, or NULL */
fab_qp_t *fab_qp_of_object(const fab_object_t *object);

/* The QP of the caller's handle, or NULL */
fab_qp_t *fab_qp_of_call(const fab_call_t *call);

/* The IP addresses at the two ends of its path */
uint32_t fab_qp_local_ip(const fab_qp_t *qp);
uint32_t fab_qp_remote_ip(const fab_qp_t *qp);

/* The QP that this one leads to, if that is ready and leads back, or NULL */
fab_qp_t *fab_qp_peer(const fab_qp_t *qp);

/* Tell its creator. The kernel gives a handle from ibv_open_qp() no events. */
void fab_qp_raise(fab_qp_t *qp, enum ibv_event_type type);

/* Enter a state, with no check, and do what entering it calls for. */
void fab_qp_enter(fab_qp_t *qp, enum ibv_qp_state state);

/* Complete every posted request with a flush error. */
void fab_qp_flush(fab_qp_t *qp);

/* Complete a queue's next request. A CQ that overruns breaks the QP. */
void fab_qp_complete(fab_qp_t *qp, fab_wq_t *wq, fab_cq_t *cq,
                     struct ibv_wc *wc, int solicited);

fab_handler_t fab_op_query_qp, fab_op_modify_qp;

#endif

/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The receiving side of an interface, and its control region.
 *
 * The progress call looks at the doorbells, and so does the async thread's
 * tick. Either answers the joins. Notices are left to the progress call.
 */

#ifndef UCT_XRCINLINE_VERBS_CONN_RECEIVER_H_
#define UCT_XRCINLINE_VERBS_CONN_RECEIVER_H_

#include "keepalive.h"

typedef struct {
    uct_xrcinline_verbs_rx_t       rx;
    uct_xrcinline_verbs_links_t    links;
    uct_xrcinline_verbs_control_t *control;
    struct ibv_mr                 *control_mr;
    uint64_t                       control_address; /* for senders */
    uct_xrcinline_verbs_cm_t      *cm;
    uint64_t                       id;
    const char                    *name; /* of its port */
    int                            xrc_only;
    struct ibv_cq                 *send_cq; /* which an RC QP must have */
    uct_xrcinline_verbs_task_t     read_notices;

    /* Under the lock */
    uint64_t rung; /* doorbells whose links' notices are still to be read */
    int      saw_bad_request;
    uct_xrcinline_verbs_keepalive_t keepalive;
} uct_xrcinline_verbs_receiver_t;

/* Give it zeroed memory. It can then be cleaned up. */
void uct_xrcinline_verbs_receiver_init(uct_xrcinline_verbs_receiver_t *receiver,
                                       uct_xrcinline_verbs_cm_t       *cm,
                                       const char                     *name);

/* Needs the receive queue. */
ucs_status_t
uct_xrcinline_verbs_receiver_open(uct_xrcinline_verbs_receiver_t *receiver);

/* Needs the async thread to have stopped. */
void uct_xrcinline_verbs_receiver_cleanup(
        uct_xrcinline_verbs_receiver_t *receiver);

/* What it registers at the start, beside receive buffers */
size_t uct_xrcinline_verbs_receiver_fixed_bytes(void);

/* For any thread */
void uct_xrcinline_verbs_receiver_answer_doorbells(
        uct_xrcinline_verbs_receiver_t *receiver);

/* For the progress call, now and then, and always while links wait for credits
 */
void uct_xrcinline_verbs_receiver_maintain(
        uct_xrcinline_verbs_receiver_t *receiver, int has_emptied_cq);

static UCS_F_ALWAYS_INLINE int uct_xrcinline_verbs_receiver_has_waiters(
        uct_xrcinline_verbs_receiver_t *receiver)
{
    return !ucs_list_is_empty(&receiver->links.windows.waiting);
}

#endif

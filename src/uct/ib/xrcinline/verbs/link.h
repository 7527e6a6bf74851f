/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The receiving end of a link: a reference to the QP that the sender reaches us
 * through, and its window of credits.
 *
 * The async thread accepts a link, and the progress call adopts it. A window
 * starts small and grows with use, up to a fair share of the receive buffers.
 */

#ifndef UCT_XRCINLINE_VERBS_LINK_H_
#define UCT_XRCINLINE_VERBS_LINK_H_

#include "iface.h"

/* Credits that a link on the SRQ starts with, before any progress call */
#define UCT_XRCINLINE_VERBS_LINK_FIRST_WINDOW 8

struct uct_xrcinline_verbs_link {
    uint32_t                      id;
    uint32_t                      received;
    uint32_t                      top_up_at;
    uint32_t                      limit;
    uct_xrcinline_verbs_ledger_t *ledger;
    int                           window;
    int step; /* messages from the last top-up to the next */
    uct_xrcinline_verbs_word_t *word;
    struct ibv_qp              *qp;
    ucs_queue_head_t            posted; /* on the QP's own queue */

    uct_xrcinline_verbs_iface_t *iface;
    int             is_joined; /* so no hang-up tells of the sender's end */
    int             is_dying;
    ucs_list_link_t list;
    uct_xrcinline_verbs_conn_t conn;
    uct_xrcinline_verbs_call_t call; /* to the sender */
    uct_xrcinline_verbs_task_t on_hang_up;
    uct_xrcinline_verbs_task_t on_answer;
};

static UCS_F_ALWAYS_INLINE int
uct_xrcinline_verbs_link_has_own_queue(const uct_xrcinline_verbs_link_t *link)
{
    return link->ledger == &link->iface->rx.own;
}

/* Needs the receive queue. */
void uct_xrcinline_verbs_links_start(uct_xrcinline_verbs_iface_t *iface);

void uct_xrcinline_verbs_links_init(uct_xrcinline_verbs_iface_t *iface);

/* Needs the connection manager stopped. */
void uct_xrcinline_verbs_links_cleanup(uct_xrcinline_verbs_iface_t *iface);

/* Returns NULL if there is no such link, among the arrivals either. */
uct_xrcinline_verbs_link_t *
uct_xrcinline_verbs_links_find(uct_xrcinline_verbs_iface_t *iface, uint32_t id);

/* Free the dying links. Call when the CQ was found empty. */
void uct_xrcinline_verbs_links_bury(uct_xrcinline_verbs_iface_t *iface);

/* Ask every sender to stop. A link dies when its sender has answered. */
void uct_xrcinline_verbs_links_close(uct_xrcinline_verbs_iface_t *iface);

/* These three need the lock. A new link has its id and its word, and no QP. */
uct_xrcinline_verbs_link_t *
uct_xrcinline_verbs_link_create(uct_xrcinline_verbs_iface_t *iface,
                                int                          has_own_queue);

/* Give a link its first credits, and hand it over to the progress call. */
void uct_xrcinline_verbs_link_publish(uct_xrcinline_verbs_link_t *link);

/* For one that was not published */
void uct_xrcinline_verbs_link_destroy(uct_xrcinline_verbs_link_t *link);

/* Renew the credits, when "received" has reached "top_up_at". */
void uct_xrcinline_verbs_link_top_up(uct_xrcinline_verbs_link_t *link);

/* The link will bring no more. What it has brought is still delivered. */
void uct_xrcinline_verbs_link_drop(uct_xrcinline_verbs_link_t *link);

#endif

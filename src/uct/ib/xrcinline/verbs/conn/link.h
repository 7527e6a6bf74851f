/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The receiving end of a link: a reference to the QP that the sender reaches us
 * through, its place in the stream, and its window of credits.
 *
 * Any thread may make a link, and the progress call adopts it. A link that has
 * ended still delivers what the CQ holds of it.
 */

#ifndef UCT_XRCINLINE_VERBS_CONN_LINK_H_
#define UCT_XRCINLINE_VERBS_CONN_LINK_H_

#include "recv_qp.h"
#include "stream.h"
#include "window.h"

typedef struct {
    uint64_t                       key;
    uct_xrcinline_verbs_stream_t  *stream;
    uct_xrcinline_verbs_window_t   window;
    uct_xrcinline_verbs_recv_qp_t *qp;
    int                            has_ended;
    ucs_list_link_t                list;
    ucs_list_link_t                qp_list; /* under the lock */
} uct_xrcinline_verbs_link_t;

typedef struct {
    uct_xrcinline_verbs_link_t *last;  /* received from lately, or NULL */
    ucs_list_link_t             ended; /* until the CQ has been seen empty */
    uct_xrcinline_table_t       by_key;
    ucs_list_link_t             by_doorbell[UCT_XRCINLINE_VERBS_NUM_DOORBELLS];
    uct_xrcinline_verbs_windows_t windows;
    uct_xrcinline_verbs_inbox_t  *inbox;

    /* Under the lock */
    ucs_list_link_t                arrivals;
    uct_xrcinline_verbs_recv_qps_t qps;
    uct_xrcinline_verbs_streams_t  streams;
    uct_xrcinline_verbs_task_t     update;
    int                            is_closing;
} uct_xrcinline_verbs_links_t;

static UCS_F_ALWAYS_INLINE uint64_t
uct_xrcinline_verbs_link_key(uint32_t qp_num, uint32_t link_id)
{
    return ((uint64_t)qp_num << 32) | link_id;
}

/* Give it zeroed memory. */
void uct_xrcinline_verbs_links_init(uct_xrcinline_verbs_links_t *links,
                                    uct_xrcinline_verbs_rx_t    *rx,
                                    uct_xrcinline_verbs_cm_t    *cm);

/* Needs the async thread to have stopped. */
void uct_xrcinline_verbs_links_cleanup(uct_xrcinline_verbs_links_t *links);

/* Adopt the new links, and end those whose QP has ended. */
void uct_xrcinline_verbs_links_update(uct_xrcinline_verbs_links_t *links);

/* Returns NULL if there is no such link, among the arrivals either. */
uct_xrcinline_verbs_link_t *
uct_xrcinline_verbs_links_find(uct_xrcinline_verbs_links_t *links,
                               uint64_t                     key);

/* Free the links that have ended. Call when the CQ was found empty. */
void uct_xrcinline_verbs_links_free_ended(uct_xrcinline_verbs_links_t *links);

/* Act on the notices of the links that have this doorbell. */
void uct_xrcinline_verbs_links_read_notices(uct_xrcinline_verbs_links_t *links,
                                            unsigned doorbell);

/* Find or make the link that a join asks for. Needs the lock. */
uct_xrcinline_verbs_answer_t
uct_xrcinline_verbs_link_open(uct_xrcinline_verbs_links_t      *links,
                              uct_xrcinline_verbs_recv_qp_t    *qp,
                              const uct_xrcinline_verbs_join_t *join,
                              int                               has_own_queue);

void uct_xrcinline_verbs_link_end(uct_xrcinline_verbs_links_t *links,
                                  uct_xrcinline_verbs_link_t  *link);

/* When its window has reached "top_up_at" */
void uct_xrcinline_verbs_link_top_up(uct_xrcinline_verbs_links_t *links,
                                     uct_xrcinline_verbs_link_t  *link);

#endif

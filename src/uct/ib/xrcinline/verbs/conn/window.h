/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * A receiver's credits: how many buffers each link is promised.
 *
 * A link's window grows with use, up to an equal share among the links that are
 * active. A link that gets none is told to ask, and those that ask are served
 * in turn, before any other. When buffers are short, an idle link's credits are
 * recalled, down to its floor, and are free again once they have expired at its
 * sender. The floors together are at most half of the buffers.
 *
 * All is for the progress call, except where it says otherwise.
 */

#ifndef UCT_XRCINLINE_VERBS_CONN_WINDOW_H_
#define UCT_XRCINLINE_VERBS_CONN_WINDOW_H_

#include "rx.h"
#include "wire.h"

#include <ucs/time/time.h>

/* Credits that a link on the SRQ starts with, before any progress call, and the
 * highest floor */
#define UCT_XRCINLINE_VERBS_FIRST_WINDOW 8

typedef struct {
    uct_xrcinline_verbs_buffer_t     super;
    uct_xrcinline_verbs_link_state_t state;
} uct_xrcinline_verbs_link_words_t;

typedef struct {
    uint32_t received; /* the number of the next message */
    uint32_t top_up_at;
    uint32_t limit;
    int     *promised; /* the receive queue's count that it is part of */
    int      size;
    int      step; /* messages from the last top-up to the next */
    uint8_t  floor;
    uint8_t  is_active;
    uint8_t  is_waiting;
    uint8_t  is_recalled;
    uint8_t  is_shut;
    uint32_t swept; /* "received" at the last sweep */
    unsigned idle_sweeps;
    unsigned patience; /* that many before a recall */
    uct_xrcinline_verbs_link_words_t *words;
    ucs_list_link_t                   list;
    ucs_list_link_t                   waiting_list;

    /* If its QP has a receive queue */
    struct ibv_qp   *own_qp;
    uint64_t         own_key;
    ucs_queue_head_t posted;
} uct_xrcinline_verbs_window_t;

typedef struct {
    ucs_list_link_t           waiting;
    ucs_list_link_t           all;
    unsigned                  num_active;
    int                       max_size;
    ucs_time_t                sweep_at;
    uct_xrcinline_verbs_rx_t *rx;

    /* Under the inbox's lock */
    uct_xrcinline_verbs_pool_t words;
    int      spare; /* promised buffers, for new links to start with */
    int      floors;
    unsigned num_own;
} uct_xrcinline_verbs_windows_t;

void uct_xrcinline_verbs_windows_init(uct_xrcinline_verbs_windows_t *windows,
                                      uct_xrcinline_verbs_rx_t      *rx);

/* Give credits to the links that have asked, as far as buffers are free. */
void uct_xrcinline_verbs_windows_serve(uct_xrcinline_verbs_windows_t *windows);

/* Recall idle credits. Call it from sweep_at on, when the CQ was just emptied.
 */
void uct_xrcinline_verbs_windows_sweep(uct_xrcinline_verbs_windows_t *windows,
                                       ucs_time_t                     now);

/* Needs the lock. */
void uct_xrcinline_verbs_windows_renew_spare(
        uct_xrcinline_verbs_windows_t *windows);

/* For any thread with the lock, on zeroed memory. own_qp is NULL for the SRQ.
 */
ucs_status_t
uct_xrcinline_verbs_window_init(uct_xrcinline_verbs_windows_t    *windows,
                                uct_xrcinline_verbs_window_t     *window,
                                const uct_xrcinline_verbs_join_t *join,
                                struct ibv_qp *own_qp, uint64_t key);

/* Needs the lock. */
void uct_xrcinline_verbs_window_cleanup(uct_xrcinline_verbs_windows_t *windows,
                                        uct_xrcinline_verbs_window_t  *window);

/* Take a new window over. */
void uct_xrcinline_verbs_window_open(uct_xrcinline_verbs_windows_t *windows,
                                     uct_xrcinline_verbs_window_t  *window);

/* Grant no more. */
void uct_xrcinline_verbs_window_shut(uct_xrcinline_verbs_windows_t *windows,
                                     uct_xrcinline_verbs_window_t  *window);

/* Renew the credits, when "received" has reached "top_up_at". Returns 0 if the
 * link can never get one. */
int uct_xrcinline_verbs_window_top_up(uct_xrcinline_verbs_windows_t *windows,
                                      uct_xrcinline_verbs_window_t  *window);

/* Its sender has asked for credits. */
void uct_xrcinline_verbs_window_on_request(
        uct_xrcinline_verbs_windows_t *windows,
        uct_xrcinline_verbs_window_t  *window);

/* What its sender would read now. Any thread may call. */
static inline uct_xrcinline_verbs_credit_t
uct_xrcinline_verbs_window_published(const uct_xrcinline_verbs_window_t *window)
{
    return (uct_xrcinline_verbs_credit_t){
        .whole = __atomic_load_n(&window->words->state.credit.whole,
                                 __ATOMIC_RELAXED)
    };
}

#endif

/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "window.h"

#define UCT_XRCINLINE_VERBS_MAX_SPARE    64
#define UCT_XRCINLINE_VERBS_MAX_STEP     16
#define UCT_XRCINLINE_VERBS_MAX_PATIENCE 1024

/* Floors fall as their half of the buffers runs out, so that many links get
 * one. */
#define UCT_XRCINLINE_VERBS_FLOOR_SHARE 128

static int uct_xrcinline_verbs_windows_max_spare(
        const uct_xrcinline_verbs_windows_t *windows)
{
    return ucs_min(windows->rx->capacity / 4, UCT_XRCINLINE_VERBS_MAX_SPARE);
}

static int
uct_xrcinline_verbs_window_held(const uct_xrcinline_verbs_window_t *window)
{
    return (int32_t)(window->limit - window->received);
}

/* Only the adapter reads the word. The release keeps it behind the posting of
 * the buffers that it promises. */
static void
uct_xrcinline_verbs_window_publish(uct_xrcinline_verbs_window_t *window)
{
    int held  = uct_xrcinline_verbs_window_held(window);
    int shown = window->is_recalled ? ucs_min(held, window->floor) : held;
    int must_ask =
            (shown == 0) && !window->is_waiting && (window->own_qp == NULL);

    window->step = ucs_max(ucs_min(shown / 4, UCT_XRCINLINE_VERBS_MAX_STEP), 1);
    window->top_up_at =
            window->received + (window->is_recalled ? 1 : window->step);
    __atomic_store_n(&window->words->state.credit.whole,
                     uct_xrcinline_verbs_credit_make(window->received + shown,
                                                     window->floor, must_ask)
                             .whole,
                     __ATOMIC_RELEASE);
}

static void
uct_xrcinline_verbs_window_set_active(uct_xrcinline_verbs_windows_t *windows,
                                      uct_xrcinline_verbs_window_t  *window,
                                      int                            is_active)
{
    windows->num_active += is_active - window->is_active;
    window->is_active = is_active;
    ucs_assert((int)windows->num_active >= is_active);
}

static void
uct_xrcinline_verbs_window_stop_waiting(uct_xrcinline_verbs_window_t *window)
{
    if (window->is_waiting) {
        window->is_waiting = 0;
        ucs_list_del(&window->waiting_list);
    }
}

/* Needs it active. */
static void
uct_xrcinline_verbs_window_fill(uct_xrcinline_verbs_windows_t *windows,
                                uct_xrcinline_verbs_window_t  *window)
{
    uct_xrcinline_verbs_rx_t *rx = windows->rx;
    int                       share =
            (rx->capacity - uct_xrcinline_verbs_windows_max_spare(windows)) /
            (int)windows->num_active;
    int held = uct_xrcinline_verbs_window_held(window);
    int wanted;

    window->size = ucs_min(window->size,
                           ucs_min(ucs_max(share, 1), windows->max_size));
    wanted       = ucs_max(window->size - held, 0);
    window->limit += (window->own_qp == NULL) ?
                             uct_xrcinline_verbs_rx_promise(rx, wanted) :
                             uct_xrcinline_verbs_rx_promise_own(
                                     rx, window->own_qp, window->own_key,
                                     &window->posted, wanted, held == 0);
}

int uct_xrcinline_verbs_window_top_up(uct_xrcinline_verbs_windows_t *windows,
                                      uct_xrcinline_verbs_window_t  *window)
{
    /* A sender that was slow to use its last credit may have lost it. */
    if (ucs_unlikely(uct_xrcinline_verbs_window_held(window) < 0)) {
        *window->promised -= uct_xrcinline_verbs_window_held(window);
        window->limit = window->received;
    }
    if (ucs_unlikely(window->is_shut)) {
        return 1;
    }

    uct_xrcinline_verbs_window_set_active(windows, window, 1);
    window->is_recalled = 0;
    window->patience    = 1;
    window->size += window->step;
    if (ucs_list_is_empty(&windows->waiting) || (window->own_qp != NULL)) {
        uct_xrcinline_verbs_window_fill(windows, window);
    }

    uct_xrcinline_verbs_window_publish(window);
    return (window->own_qp == NULL) ||
           (uct_xrcinline_verbs_window_held(window) > 0);
}

void uct_xrcinline_verbs_windows_serve(uct_xrcinline_verbs_windows_t *windows)
{
    uct_xrcinline_verbs_window_t *window;

    while (!ucs_list_is_empty(&windows->waiting)) {
        window = ucs_list_head(&windows->waiting, uct_xrcinline_verbs_window_t,
                               waiting_list);
        uct_xrcinline_verbs_window_fill(windows, window);
        if (uct_xrcinline_verbs_window_held(window) == 0) {
            return;
        }

        uct_xrcinline_verbs_window_stop_waiting(window);
        uct_xrcinline_verbs_window_publish(window);
    }
}

void uct_xrcinline_verbs_window_on_request(
        uct_xrcinline_verbs_windows_t *windows,
        uct_xrcinline_verbs_window_t  *window)
{
    if (window->is_waiting || (window->own_qp != NULL)) {
        return;
    }

    uct_xrcinline_verbs_window_set_active(windows, window, 1);
    window->is_recalled = 0;
    window->idle_sweeps = 0;
    if (uct_xrcinline_verbs_window_held(window) == 0) {
        window->is_waiting = 1;
        ucs_list_add_tail(&windows->waiting, &window->waiting_list);
    }
    uct_xrcinline_verbs_window_publish(window);
}

/* A sender that calls progress seldom gets longer each time to take what it
 * asked for. */
static void
uct_xrcinline_verbs_window_take_back(uct_xrcinline_verbs_window_t *window)
{
    int count = uct_xrcinline_verbs_window_held(window) - window->floor;

    ucs_trace("xrcinline: window %p gives back %d credits", window, count);
    ucs_assert(window->is_recalled && (window->own_qp == NULL));
    *window->promised -= count;
    window->limit -= count;
    window->is_recalled = 0;
    window->idle_sweeps = 0;
    window->patience =
            ucs_min(2 * window->patience, UCT_XRCINLINE_VERBS_MAX_PATIENCE);
    uct_xrcinline_verbs_window_publish(window);
}

void uct_xrcinline_verbs_windows_sweep(uct_xrcinline_verbs_windows_t *windows,
                                       ucs_time_t                     now)
{
    int is_short = !ucs_list_is_empty(&windows->waiting) ||
                   (windows->rx->promised > windows->rx->capacity / 2);
    uct_xrcinline_verbs_window_t *window;

    windows->sweep_at =
            now + ucs_time_from_msec(2 * UCT_XRCINLINE_VERBS_CREDIT_TTL_MSEC);
    ucs_list_for_each(window, &windows->all, list) {
        if ((window->received != window->swept) || window->is_waiting) {
            window->swept       = window->received;
            window->idle_sweeps = 0;
            continue;
        }

        uct_xrcinline_verbs_window_set_active(windows, window, 0);
        if (window->is_recalled) {
            uct_xrcinline_verbs_window_take_back(window);
        } else if (is_short && (window->own_qp == NULL) &&
                   (uct_xrcinline_verbs_window_held(window) > window->floor) &&
                   (++window->idle_sweeps >= window->patience)) {
            window->is_recalled = 1;
            uct_xrcinline_verbs_window_publish(window);
        }
    }
}

void uct_xrcinline_verbs_windows_renew_spare(
        uct_xrcinline_verbs_windows_t *windows)
{
    if ((windows->rx->srq != NULL) && ucs_list_is_empty(&windows->waiting)) {
        windows->spare += uct_xrcinline_verbs_rx_promise(
                windows->rx, uct_xrcinline_verbs_windows_max_spare(windows) -
                                     windows->spare);
    }
}

ucs_status_t
uct_xrcinline_verbs_window_init(uct_xrcinline_verbs_windows_t    *windows,
                                uct_xrcinline_verbs_window_t     *window,
                                const uct_xrcinline_verbs_join_t *join,
                                struct ibv_qp *own_qp, uint64_t key)
{
    int floors_left = (windows->rx->capacity / 2) - windows->floors;
    int first       = 0;

    window->words = uct_xrcinline_verbs_pool_get(&windows->words);
    if (window->words == NULL) {
        return UCS_ERR_NO_MEMORY;
    }

    window->size = ucs_min(
            ucs_max(ntohs(join->backlog), UCT_XRCINLINE_VERBS_FIRST_WINDOW),
            windows->max_size);
    if (own_qp == NULL) {
        first            = ucs_min(window->size, windows->spare);
        window->promised = &windows->rx->promised;
        window->floor =
                ucs_min((int)ucs_div_round_up(floors_left,
                                              UCT_XRCINLINE_VERBS_FLOOR_SHARE),
                        UCT_XRCINLINE_VERBS_FIRST_WINDOW);
        windows->floors += window->floor;
        windows->spare -= first;
    } else {
        window->promised = &windows->rx->promised_own;
        window->floor    = UINT8_MAX;
        ++windows->num_own;
    }

    window->received = window->swept = ntohl(join->first);
    window->limit                    = window->received + first;
    window->own_qp                   = own_qp;
    window->own_key                  = key;
    window->is_shut                  = 1;
    window->words->state             = (uct_xrcinline_verbs_link_state_t){
                    .link_name = uct_xrcinline_verbs_link_name(join)
    };
    ucs_queue_head_init(&window->posted);
    uct_xrcinline_verbs_window_publish(window);
    return UCS_OK;
}

void uct_xrcinline_verbs_window_open(uct_xrcinline_verbs_windows_t *windows,
                                     uct_xrcinline_verbs_window_t  *window)
{
    ucs_assert(window->is_shut);
    window->is_shut = 0;
    ucs_list_add_tail(&windows->all, &window->list);
}

void uct_xrcinline_verbs_window_shut(uct_xrcinline_verbs_windows_t *windows,
                                     uct_xrcinline_verbs_window_t  *window)
{
    if (!window->is_shut) {
        window->is_shut = 1;
        ucs_list_del(&window->list);
        uct_xrcinline_verbs_window_stop_waiting(window);
        uct_xrcinline_verbs_window_set_active(windows, window, 0);
    }
}

void uct_xrcinline_verbs_window_cleanup(uct_xrcinline_verbs_windows_t *windows,
                                        uct_xrcinline_verbs_window_t  *window)
{
    while (!ucs_queue_is_empty(&window->posted)) {
        ucs_mpool_put(ucs_queue_pull_elem_non_empty(
                &window->posted, uct_xrcinline_verbs_rx_buffer_t, queue));
    }

    *window->promised -= uct_xrcinline_verbs_window_held(window);
    if (window->own_qp == NULL) {
        windows->floors -= window->floor;
    } else {
        --windows->num_own;
    }

    window->words->state.link_name = 0;
    ucs_mpool_put(window->words);
}

void uct_xrcinline_verbs_windows_init(uct_xrcinline_verbs_windows_t *windows,
                                      uct_xrcinline_verbs_rx_t      *rx)
{
    windows->rx = rx;
    ucs_list_head_init(&windows->waiting);
    ucs_list_head_init(&windows->all);
}

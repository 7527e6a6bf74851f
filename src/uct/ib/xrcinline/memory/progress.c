/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "progress.h"

#include "peer.h"
#include <uct/ib/xrcinline/memory/rma/serve.h>

/* With no spare to take its place, the buffer is only lent to the handler. */
static UCS_F_ALWAYS_INLINE void
uct_xrcinline_shm_progress_deliver(uct_xrcinline_shm_iface_t *iface,
                                   xi_rxq_lane_t             *lane,
                                   const xi_message_t        *message)
{
    uct_base_iface_t *base = &iface->super.super;
    unsigned flags = (message->bounced && xi_rxq_can_keep(&iface->rxq)) ?
                             UCT_CB_PARAM_FLAG_DESC :
                             0;
    uct_recv_desc_t *release = &iface->release_desc;
    ucs_status_t     status;

    UCS_STATIC_ASSERT(UCT_AM_ID_MAX == XI_RECORD_NUM_IDS);
    uct_iface_trace_am(base, UCT_AM_TRACE_TYPE_RECV, message->id, message->data,
                       message->length, "RX");

    status = uct_iface_invoke_am(base, message->id, message->data,
                                 message->length, flags);
    if (flags && (status == UCS_INPROGRESS)) {
        /* uct_recv_desc(), for a headroom that may be odd */
        memcpy((char *)message->data - iface->rx_headroom - sizeof(void *),
               &release, sizeof(void *));
        xi_rxq_keep(&iface->rxq, lane, message);
    }
}

void uct_xrcinline_shm_progress_log_corrupt(unsigned lane)
{
    ucs_error("xrcinline: corrupt record in lane %u of the receive queue; its "
              "sender's endpoint fails: look for a stray write in this process "
              "or in that one",
              lane);
}

static UCS_F_ALWAYS_INLINE unsigned
uct_xrcinline_shm_progress_drain(uct_xrcinline_shm_iface_t *iface,
                                 unsigned                   index)
{
    xi_rxq_lane_t  *lane  = &iface->rxq.lanes[index];
    unsigned        count = 0;
    xi_rxq_result_t result;
    xi_message_t    message;
    unsigned        budget;

    budget = uct_xrcinline_shm_pace_budget(&iface->pace, index,
                                           iface->super.max_poll);

    /* A lone message is often answered, and to the same peer as last time. The
     * reply's line can be on its way while the handler runs. */
    if ((budget == 1) && (iface->last_peer != NULL)) {
        xi_txq_prefetch(&iface->last_peer->txq);
    }

    do {
        result = xi_rxq_peek(&iface->rxq, lane, &message);
        if (result != XI_RXQ_MESSAGE) {
            break;
        }

        xi_message_prefetch(&message);
        uct_xrcinline_shm_progress_deliver(iface, lane, &message);
        xi_rxq_consume(lane, &message);

        /* A lane has few buffers, and the sender can refill this one while
         * the next is read. */
        if (message.bounced) {
            xi_rxq_credit(lane);
        }
    } while (++count < budget);

    xi_rxq_credit(lane);
    iface->has_news = 1;
    if (result == XI_RXQ_EMPTY) {
        uct_xrcinline_shm_pace_caught_up(&iface->pace, index, count);
    } else if (ucs_unlikely(result == XI_RXQ_CORRUPT)) {
        uct_xrcinline_shm_progress_log_corrupt(index);
        xi_rxq_break(&iface->rxq, lane);
    }
    return count;
}

unsigned uct_xrcinline_shm_progress_drain_all(uct_xrcinline_shm_iface_t *iface)
{
    xi_rxq_t      *rxq   = &iface->rxq;
    unsigned       count = 0;
    xi_rxq_lane_t *lane;
    uint64_t       lanes, end;
    unsigned       index;

    xi_rxq_sweep(rxq);
    for (lanes = xi_rxq_active(rxq); lanes != 0; lanes &= lanes - 1) {
        index = __builtin_ctzll(lanes);
        lane  = &rxq->lanes[index];
        end   = lane->head.bytes + rxq->layout.geometry.ring_size;
        while ((rxq->usable & UCS_BIT(index)) && (lane->head.bytes < end) &&
               xi_rxq_has_record(rxq, lane)) {
            count += uct_xrcinline_shm_progress_drain(iface, index);
        }
    }
    return count;
}

/* A completion may end any job, or start one, so the list goes round. */
static UCS_F_NOINLINE unsigned
uct_xrcinline_shm_progress_jobs(uct_xrcinline_shm_iface_t *iface)
{
    unsigned long             left  = ucs_list_length(&iface->jobs);
    unsigned                  count = 0;
    uct_xrcinline_shm_peer_t *peer;

    for (; (left > 0) && !ucs_list_is_empty(&iface->jobs); --left) {
        peer = ucs_list_extract_head(&iface->jobs, uct_xrcinline_shm_peer_t,
                                     job.list);
        ucs_list_add_tail(&iface->jobs, &peer->job.list);
        count += uct_xrcinline_shm_job_progress(peer);
    }
    return count;
}

unsigned uct_xrcinline_shm_iface_progress(uct_iface_h tl_iface)
{
    uct_xrcinline_shm_iface_t *iface = uct_xrcinline_shm_iface(tl_iface);
    unsigned                   count = 0;
    uint64_t                   lanes;

    lanes = uct_xrcinline_shm_pace_begin(&iface->pace,
                                         xi_rxq_active(&iface->rxq));
    for (lanes = xi_rxq_poll(&iface->rxq, lanes); lanes != 0;
         lanes &= lanes - 1) {
        count +=
                uct_xrcinline_shm_progress_drain(iface, __builtin_ctzll(lanes));
    }

    if (ucs_unlikely(xi_rxq_chores(&iface->rxq) != 0)) {
        count += uct_xrcinline_shm_serve_chores(iface);
    }
    if (ucs_unlikely(!ucs_list_is_empty(&iface->jobs))) {
        count += uct_xrcinline_shm_progress_jobs(iface);
    }
    if (ucs_unlikely(!ucs_arbiter_is_empty(&iface->super.arbiter))) {
        count += uct_xrcinline_pending_dispatch(&iface->super);
    }
    if (ucs_unlikely(--iface->upkeep.polls_left == 0)) {
        count += uct_xrcinline_shm_upkeep_run(iface);
    }
    if (ucs_unlikely(iface->unprepared != NULL) &&
        !xi_txq_prepare(&iface->unprepared->txq)) {
        iface->unprepared = NULL;
    }
    return count;
}

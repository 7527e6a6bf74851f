/* SPDX-License-Identifier: BSD-3-Clause */

/* The progress call of a memory interface, and delivering its messages. */

#include "config.h"

#include "inflight.h"
#include "ops.h"
#include "recv.h"
#include "serve.h"
#include "timers.h"

/* Returns whether the handler has kept the message's buffer. */
static UCS_F_ALWAYS_INLINE int
uct_xrcinline_shm_progress_invoke(uct_xrcinline_shm_iface_t *iface,
                                  const xi_message_t *message, int may_keep)
{
    uct_base_iface_t *base    = &iface->super.super;
    uct_recv_desc_t  *release = &iface->release_desc;
    ucs_status_t      status;

    UCS_STATIC_ASSERT(UCT_AM_ID_MAX == XI_RECORD_NUM_IDS);
    xi_message_prefetch(message);
    uct_iface_trace_am(base, UCT_AM_TRACE_TYPE_RECV, message->id, message->data,
                       message->length, "RX");

    status = uct_iface_invoke_am(base, message->id, message->data,
                                 message->length,
                                 may_keep ? UCT_CB_PARAM_FLAG_DESC : 0);
    if (!may_keep || (status != UCS_INPROGRESS)) {
        return 0;
    }

    /* uct_recv_desc(), for a headroom that may be odd */
    memcpy((char *)message->data - iface->rx_headroom - sizeof(void *),
           &release, sizeof(void *));
    return 1;
}

static UCS_F_NOINLINE void
uct_xrcinline_shm_progress_deliver_duplex(uct_xrcinline_shm_iface_t *iface,
                                          unsigned id, void *ref)
{
    xi_message_t message = { .data = ref, .id = id };
    unsigned     buffer;
    xi_duplex_t *duplex =
            uct_xrcinline_shm_recv_take_duplex(iface, &message, &buffer);

    if (duplex == NULL) {
        return;
    }

    if (uct_xrcinline_shm_progress_invoke(
                iface, &message,
                iface->rxq.layout.geometry.spare_buffers > 0)) {
        ++duplex->num_pins;
    } else {
        xi_duplex_reuse(duplex, buffer);
    }
}

/* With no spare to take its place, a FIFO's buffer is only lent to the handler.
 */
static UCS_F_ALWAYS_INLINE void
uct_xrcinline_shm_progress_deliver(uct_xrcinline_shm_iface_t *iface,
                                   xi_rxq_fifo_t             *fifo,
                                   const xi_message_t        *message)
{
    if (ucs_unlikely(message->is_duplex_ref)) {
        uct_xrcinline_shm_progress_deliver_duplex(iface, message->id,
                                                  message->data);
    } else if (uct_xrcinline_shm_progress_invoke(
                       iface, message,
                       message->bounced && xi_rxq_can_keep(&iface->rxq))) {
        xi_rxq_keep(&iface->rxq, fifo, message);
    }
}

static UCS_F_ALWAYS_INLINE unsigned
uct_xrcinline_shm_progress_drain(uct_xrcinline_shm_iface_t *iface,
                                 unsigned                   index)
{
    xi_rxq_fifo_t    *fifo  = &iface->rxq.fifos[index];
    unsigned          count = 0;
    xi_record_state_t result;
    xi_message_t      message;
    unsigned          budget;

    budget = uct_xrcinline_shm_batching_budget(&iface->batching, index,
                                               iface->super.max_poll);

    iface->peers.tx.is_delivering = 1;
    do {
        result = xi_rxq_peek(&iface->rxq, fifo, &message);
        if (result != XI_RECORD_SOUND) {
            break;
        }

        /* A lone message is often answered in kind, and to the same peer as
         * last time. Having the reply's lines on their way while the handler
         * runs saves up to 7% of 8 bytes' latency, and 20% of 64 bytes'. */
        if ((budget == 1) && (iface->peers.tx.last_peer != NULL)) {
            xi_txq_prefetch(&iface->peers.tx.last_peer->txq,
                            xi_message_ring_size(&message));
        }
        if (ucs_unlikely(message.is_command)) {
            count += uct_xrcinline_shm_serve(iface, fifo);
            result = xi_rxq_has_record(&iface->rxq, fifo) ? result :
                                                            XI_RECORD_NONE;
            break;
        }

        uct_xrcinline_shm_progress_deliver(iface, fifo, &message);
        xi_rxq_consume(fifo, &message);

        /* A FIFO has few buffers, and the sender can refill this one while
         * the next is read. */
        if (message.bounced) {
            xi_rxq_credit(fifo);
            iface->duplexes.is_receiving = 1;
        }

        /* A duplex has traffic both ways. If we followed the partner's next
         * message as it is written, our own would be late, and each side would
         * wait for the other in turn. */
    } while ((++count < budget) && !message.is_duplex_ref);
    iface->peers.tx.is_delivering = 0;

    xi_rxq_credit(fifo);
    iface->owes_wakeup = 1;
    iface->events.has_received |= (count > 0);
    if (result == XI_RECORD_NONE) {
        uct_xrcinline_shm_batching_caught_up(&iface->batching, index, count);
    } else if (ucs_unlikely(result == XI_RECORD_CORRUPT)) {
        uct_xrcinline_shm_recv_log_corrupt(index);
        xi_rxq_break(&iface->rxq, fifo);
    }
    return count;
}

/* Deliver all that is in the queue now. */
static UCS_F_NOINLINE unsigned
uct_xrcinline_shm_progress_drain_all(uct_xrcinline_shm_iface_t *iface)
{
    xi_rxq_t      *rxq   = &iface->rxq;
    unsigned       count = 0;
    xi_rxq_fifo_t *fifo;
    uint64_t       fifos, end;
    unsigned       index, found;

    xi_rxq_open_gates(rxq, &iface->socket);
    xi_rxq_sweep(rxq);
    for (fifos = xi_rxq_active(rxq); fifos != 0; fifos &= fifos - 1) {
        index = __builtin_ctzll(fifos);
        fifo  = &rxq->fifos[index];
        end   = fifo->head.bytes + rxq->layout.geometry.ring_size;
        for (found = 1;
             (found > 0) && (rxq->usable & UCS_BIT(index)) &&
             (fifo->head.bytes < end) && xi_rxq_has_record(rxq, fifo);
             count += found) {
            found = uct_xrcinline_shm_progress_drain(iface, index);
        }
    }
    return count;
}

static UCS_F_NOINLINE unsigned
uct_xrcinline_shm_progress_run_timers(uct_xrcinline_shm_iface_t *iface)
{
    uint32_t ending = uct_xrcinline_shm_timers_run(iface);
    unsigned count  = 0;

    if (ending != 0) {
        count = uct_xrcinline_shm_progress_drain_all(iface);
        xi_duplexes_end(&iface->duplexes, ending);
    }
    return count;
}

/* Handlers may start any number of transfers, so those share a quota. The ones
 * in flight have another, which keeps new ones from starving them. */
unsigned uct_xrcinline_shm_iface_progress(uct_iface_h tl_iface)
{
    uct_xrcinline_shm_iface_t *iface = uct_xrcinline_shm_iface(tl_iface);
    uct_xrcinline_shm_tx_t    *tx    = &iface->peers.tx;
    unsigned                   count = 0, answers;
    uint64_t                   fifos;

    tx->quota = iface->share_quota = UCT_XRCINLINE_SHM_MAX_ROUND;
    fifos = uct_xrcinline_shm_batching_begin(&iface->batching,
                                             xi_rxq_active(&iface->rxq));
    for (fifos = xi_rxq_poll(&iface->rxq, fifos); fifos != 0;
         fifos &= fifos - 1) {
        count +=
                uct_xrcinline_shm_progress_drain(iface, __builtin_ctzll(fifos));
    }

    /* There is no fence before this look, so it may miss a sender that is just
     * falling asleep. The next one will not. */
    if (ucs_unlikely(xi_rxq_waiters(&iface->rxq) != 0) && iface->owes_wakeup) {
        iface->owes_wakeup = 0;
        xi_rxq_wake_waiters(&iface->rxq, &iface->socket);
    }
    if (ucs_unlikely(!ucs_list_is_empty(&iface->clients.owed))) {
        answers = uct_xrcinline_shm_clients_answer(&iface->clients);
        count += answers;
        iface->events.has_received |= (answers > 0);
    }
    if (ucs_unlikely(!ucs_list_is_empty(&tx->busy_peers))) {
        tx->quota = UCT_XRCINLINE_SHM_MAX_ROUND;
        count += uct_xrcinline_shm_inflight_progress(&iface->peers);
    }
    if (ucs_unlikely(!ucs_arbiter_is_empty(&iface->super.arbiter))) {
        count += uct_xrcinline_pending_dispatch(&iface->super);
    }
    if (ucs_unlikely(--iface->timers.polls_left == 0)) {
        count += uct_xrcinline_shm_progress_run_timers(iface);
    }

    /* What a failed peer had sent comes before the news of its failure. */
    if (ucs_unlikely(iface->super.num_unreported > 0)) {
        count += uct_xrcinline_shm_progress_drain_all(iface);
    }

    tx->quota = SIZE_MAX;
    return count;
}

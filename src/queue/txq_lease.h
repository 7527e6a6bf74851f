/* SPDX-License-Identifier: BSD-3-Clause */

/* For the files of the sending side: the FIFO that it owns, and its room. */

#ifndef XI_TXQ_LEASE_H_
#define XI_TXQ_LEASE_H_

#include "txq.h"

static inline unsigned xi_txq_fifo_index(const xi_txq_t *txq)
{
    return txq->fifo - txq->layout.fifos;
}

static inline unsigned xi_txq_num_leasable(const xi_txq_t *txq)
{
    return txq->layout.geometry.num_fifos * 3 / 4;
}

/*
 * Every record needs room for the largest one and for the word after it. That
 * keeps a stream of small messages from starving a large one.
 */
static inline uint64_t xi_txq_limit(const xi_txq_t *txq, xi_cursor_t head)
{
    return head.bytes + txq->layout.geometry.ring_size -
           XI_RECORD_SIZE(txq->max_inline);
}

/* The busy FIFOs share as many slots as one can have. If each of many senders
 * had a long backlog, the whole segment would take memory. */
static inline uint64_t xi_txq_backlog_slots(const xi_txq_t *txq)
{
    int busy = __builtin_popcountll(xi_doorbell_read(txq->layout.doorbell));

    return UINT64_MAX >> (64 - (XI_FIFO_MAX_BUFFERS / xi_max(busy, 1)));
}

/* Our own records in the FIFO start at the given position. */
static inline uint64_t xi_txq_free_slots(const xi_txq_t *txq, xi_cursor_t tail,
                                         xi_cursor_t head, uint64_t start)
{
    uint64_t slots = ~(tail.buffers ^ head.buffers) &
                     (UINT64_MAX >> (64 - txq->layout.geometry.fifo_buffers));

    if (slots & XI_FIFO_FIRST_SLOT_BITS) {
        return slots;
    }
    return (head.bytes >= start) ? (slots & xi_txq_backlog_slots(txq)) : 0;
}

static inline void xi_txq_give_up(xi_txq_t *txq)
{
    if (txq->lease_bit != 0) {
        txq->sent = txq->tail.bytes;
    }

    txq->limit        = 0;
    txq->tiny_limit   = 0;
    txq->lease_bit    = 0;
    txq->is_pinned    = 0;
    txq->optional_end = XI_TXQ_NOWHERE;
    xi_fifo_give_up(txq->fifo, txq->tail);
}

/* Other senders' records must be gone, or the lease would hold those up. */
static inline int xi_txq_may_lease(xi_txq_t *txq)
{
    return (xi_txq_fifo_index(txq) < xi_txq_num_leasable(txq)) &&
           xi_txq_is_consumed(txq, txq->streak_start);
}

#endif

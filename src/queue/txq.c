/* SPDX-License-Identifier: BSD-3-Clause */

/* A sender's state, and what has become of its messages. */

#include "txq.h"

unsigned xi_txq_inline_grant(size_t request)
{
    return (request < XI_RECORD_MAX_INLINE) ? request : XI_RECORD_MAX_INLINE;
}

void xi_txq_init(xi_txq_t *txq, const xi_layout_t *layout, uint64_t id,
                 unsigned max_inline)
{
    *txq = (xi_txq_t){ .ring_mask    = layout->geometry.ring_size - 1,
                       .layout       = *layout,
                       .warm_slots   = XI_FIFO_FIRST_SLOT_BITS,
                       .optional_end = XI_TXQ_NOWHERE,
                       .id           = id,
                       .seed         = id ^ (id >> 32),
                       .max_inline   = max_inline };
}

int xi_txq_is_drained(xi_txq_t *txq)
{
    return (txq->fifo == NULL) ||
           xi_txq_is_consumed(txq, (txq->lease_bit != 0) ? txq->tail.bytes :
                                                           txq->sent);
}

static int xi_txq_is_within_window(const xi_txq_t *txq, size_t ring_bytes)
{
    return (txq->tail.bytes - txq->head.bytes <
            xi_min(ring_bytes, txq->ring_mask / 2)) &&
           (__builtin_popcountll(txq->tail.buffers ^ txq->head.buffers) <
            XI_TXQ_WINDOW);
}

int xi_txq_window_is_open(xi_txq_t *txq, xi_txq_mark_t last, size_t ring_bytes)
{
    return xi_txq_is_within_window(txq, ring_bytes) || xi_txq_is_drained(txq) ||
           xi_txq_is_within_window(txq, ring_bytes) || !xi_txq_is_unread(last);
}

void xi_txq_audit(xi_txq_t *txq)
{
    if ((txq->fifo == NULL) ||
        (xi_fifo_generation(txq->fifo) == txq->generation)) {
        return;
    }

    /* After too many more breaks, there is no telling where ours was. */
    xi_txq_cleanup(txq);
    if ((txq->sent > txq->head.bytes) &&
        ((txq->sent > xi_fifo_break(txq->fifo, txq->generation)) ||
         (xi_fifo_generation(txq->fifo) - txq->generation >=
          UINT64_C(2) * XI_FIFO_NUM_BREAKS))) {
        txq->fault = "messages were lost behind a corrupt record";
    }
    txq->fifo = NULL;
}

void xi_txq_extend_tiny(xi_txq_t *txq)
{
    uint64_t lap  = txq->tail.bytes & ~txq->ring_mask;
    uint64_t last = lap + txq->layout.geometry.ring_size - XI_RECORD_ALIGN;

    if (txq->max_inline >= XI_TXQ_MAX_TINY) {
        txq->tiny_limit = (txq->limit < last) ? txq->limit : last;
    }
}

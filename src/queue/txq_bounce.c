/* SPDX-License-Identifier: BSD-3-Clause */

/* How a sender chooses one of its FIFO's bounce buffers. */

#include "txq_lease.h"

/* The owner's free slots, as far as it takes to know whether a warm one is */
static uint64_t xi_txq_find_slots(xi_txq_t *txq)
{
    if (!(xi_txq_free_slots(txq, txq->tail, txq->head, txq->streak_start) &
          txq->warm_slots)) {
        xi_txq_is_consumed(txq, txq->tail.bytes);
    }
    return xi_txq_free_slots(txq, txq->tail, txq->head, txq->streak_start);
}

static char *xi_txq_take_slot(xi_txq_t *txq, uint64_t slots)
{
    unsigned buffer;

    xi_assert((slots != 0) && xi_txq_has_credit(txq));
    txq->slot = __builtin_ctzll(slots);
    txq->warm_slots |= UINT64_C(1) << txq->slot;
    buffer = xi_fifo_slot(txq->fifo, txq->slot);
    if (xi_unlikely(buffer >= xi_geometry_num_buffers(&txq->layout.geometry))) {
        txq->fault = "a bounce buffer's number is out of range";
        xi_txq_give_up(txq);
        return NULL;
    }
    return xi_layout_payload(&txq->layout, buffer);
}

char *xi_txq_reserve_bounce(xi_txq_t *txq)
{
    uint64_t slots = xi_txq_has_credit(txq) ? xi_txq_find_slots(txq) : 0;

    if ((slots == 0) && xi_txq_acquire(txq, 1)) {
        /* More FIFOs may have become busy, or the head had a stray write. */
        slots = xi_txq_find_slots(txq);
        if (slots == 0) {
            xi_txq_discard(txq);
        }
    }
    return (slots != 0) ? xi_txq_take_slot(txq, slots) : NULL;
}

char *xi_txq_spill(xi_txq_t *txq, char *in_ring)
{
    uint64_t slots;

    xi_txq_is_consumed(txq, txq->tail.bytes);
    txq->limit = xi_max(txq->limit, xi_txq_limit(txq, txq->head));
    slots      = xi_txq_is_short_of_room(txq) ? xi_txq_find_slots(txq) : 0;
    return (slots != 0) ? xi_txq_take_slot(txq, slots) : in_ring;
}

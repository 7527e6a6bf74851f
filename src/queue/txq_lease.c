/* SPDX-License-Identifier: BSD-3-Clause */

/* What follows a message: the doorbell, and keeping or giving up the FIFO. */

#include "txq_lease.h"

void xi_txq_discard(xi_txq_t *txq)
{
    if (txq->lease_bit == 0) {
        xi_txq_give_up(txq);
    }
}

int xi_txq_wake(xi_txq_t *txq)
{
    uint64_t sleep = xi_doorbell_sleeper(txq->layout.doorbell);

    if ((sleep == 0) || (txq->socket == NULL)) {
        return 0;
    }

    xi_socket_wake(txq->socket, txq->receiver_id);
    xi_doorbell_end_sleep(txq->layout.doorbell, sleep);
    return 1;
}

void xi_txq_finish(xi_txq_t *txq)
{
    uint64_t bit = UINT64_C(1) << xi_txq_fifo_index(txq);

    /* Before the bell too: a sleeper that clears it must find the record. */
    xi_doorbell_fence();
    xi_doorbell_set(txq->layout.doorbell, bit);

    /* A lease sends with no fence, which costs a sleeper an extra look. */
    if (xi_txq_wake(txq)) {
        txq->streak = 0;
    } else if (txq->lease_bit != 0) {
        return;
    }

    txq->sent       = txq->tail.bytes;
    txq->is_queuing = 0;
    ++txq->streak;
    if (txq->is_pinned ||
        ((txq->streak >= XI_TXQ_LEASE_STREAK) && xi_txq_may_lease(txq))) {
        txq->lease_bit = bit;
    } else {
        xi_txq_give_up(txq);
    }
}

void xi_txq_cleanup(xi_txq_t *txq)
{
    if (txq->lease_bit != 0) {
        xi_txq_give_up(txq);
    }
}

void xi_txq_sweep(xi_txq_t *txq)
{
    if ((txq->tail.bytes == txq->swept_tail) && !txq->is_pinned) {
        xi_txq_cleanup(txq);
        txq->streak = 0;
    }
    txq->swept_tail = txq->tail.bytes;

    /* The awaited FIFO may have broken, or another may have room by now. */
    txq->awaited    = NULL;
    txq->is_queuing = 0;
}

/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * A FIFO's gate decides who carries out an optional command: the receiver, or
 * the sender, who takes it back. Each works on such commands only while it is
 * inside, and neither waits to get in.
 *
 * Only a leaseholder sends them. All that is in its FIFO is its own, so if it
 * stops inside the gate, it holds up nobody else.
 *
 * The word has a bit for each side, and above them the position below which
 * optional commands are void.
 */

#ifndef XI_GATE_H_
#define XI_GATE_H_

#include "fifo.h"

typedef enum {
    XI_GATE_RECEIVER = 1,
    XI_GATE_SENDER   = 2,
    XI_GATE_SIDES    = 3
} xi_gate_side_t;

/* Relaxed: a hint, unless the caller is inside. */
XI_INLINE uint64_t xi_gate_read(const xi_fifo_t *fifo)
{
    return __atomic_load_n(&fifo->gate, __ATOMIC_RELAXED);
}

XI_INLINE uint64_t xi_gate_voided(const xi_fifo_t *fifo)
{
    return xi_gate_read(fifo) & ~(uint64_t)XI_GATE_SIDES;
}

/* Acquire: pairs with xi_gate_leave(), and makes visible the other side's
 * copies, the head, and the records that were taken back. */
XI_INLINE int xi_gate_enter(xi_fifo_t *fifo, xi_gate_side_t side)
{
    uint64_t gate = xi_gate_read(fifo);

    return !(gate & (XI_GATE_SIDES ^ side)) &&
           __atomic_compare_exchange_n(&fifo->gate, &gate, gate | side, 0,
                                       __ATOMIC_ACQUIRE, __ATOMIC_RELAXED);
}

XI_INLINE void xi_gate_leave(xi_fifo_t *fifo, xi_gate_side_t side)
{
    __atomic_fetch_and(&fifo->gate, ~(uint64_t)side, __ATOMIC_RELEASE);
}

/* Only the leaseholder changes these bits. Relaxed: leaving orders it. */
XI_INLINE void xi_gate_void(xi_fifo_t *fifo, uint64_t position)
{
    __atomic_fetch_xor(&fifo->gate, xi_gate_voided(fifo) ^ position,
                       __ATOMIC_RELAXED);
}

#endif

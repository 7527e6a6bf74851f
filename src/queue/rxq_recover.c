/* SPDX-License-Identifier: BSD-3-Clause */

/* How a receive queue recovers from senders that die or corrupt a FIFO. */

#include "rxq.h"

static uint64_t xi_rxq_fifo_bit(const xi_rxq_t *rxq, const xi_rxq_fifo_t *fifo)
{
    return UINT64_C(1) << (fifo - rxq->fifos);
}

void xi_rxq_break(xi_rxq_t *rxq, xi_rxq_fifo_t *fifo)
{
    rxq->usable &= ~xi_rxq_fifo_bit(rxq, fifo);
    xi_rxq_credit(fifo);
    xi_fifo_set_break(fifo->control, fifo->generation, fifo->head.bytes);
    xi_fifo_set_generation(fifo->control, ++fifo->generation);
}

/* Start afresh a lap further on, where nothing in the ring has a fitting tag.
 * The caller owns the FIFO. */
static void xi_rxq_repair(xi_rxq_t *rxq, xi_rxq_fifo_t *fifo)
{
    unsigned slot;

    for (slot = 0; slot < rxq->layout.geometry.fifo_buffers; ++slot) {
        xi_fifo_set_slot(fifo->control, slot, fifo->slots[slot]);
    }

    fifo->head.bytes += rxq->layout.geometry.ring_size;
    xi_record_clear_stale(xi_rxq_record(rxq, fifo), fifo->head.bytes);
    xi_rxq_credit(fifo);
    xi_fifo_set_generation(fifo->control, ++fifo->generation);
    rxq->usable |= xi_rxq_fifo_bit(rxq, fifo);
}

static int xi_rxq_ends_at_head(const xi_rxq_fifo_t *fifo)
{
    return xi_cursor_equal(xi_fifo_tail(fifo->control), fifo->head);
}

/*
 * A dead owner leaves a tail that is out of date, and perhaps half a message,
 * which is harmless without its header. Once all that it published is consumed,
 * the head is the true tail. Returns whether a live one has left a tail that no
 * records lead to.
 */
static int xi_rxq_reclaim_fifo(xi_rxq_t *rxq, xi_rxq_fifo_t *fifo,
                               const xi_socket_t *socket)
{
    uint64_t owner     = xi_fifo_owner(fifo->control);
    int      is_free   = (owner == XI_FIFO_NO_OWNER);
    int      was_sound = !xi_generation_is_broken(fifo->generation);
    int      is_corrupt;

    if ((is_free ? (was_sound && xi_rxq_ends_at_head(fifo)) :
                   !xi_socket_is_gone(socket, owner)) ||
        !xi_fifo_take(fifo->control, owner, socket->addr.id)) {
        return 0;
    }

    /* Only now, since the owner may have published just before it went */
    if (was_sound && xi_rxq_has_record(rxq, fifo)) {
        xi_fifo_hand_back(fifo->control, owner);
        return 0;
    }

    is_corrupt = is_free && was_sound && !xi_rxq_ends_at_head(fifo);
    if (is_corrupt) {
        xi_rxq_break(rxq, fifo);
    }
    if (is_corrupt || !was_sound) {
        xi_rxq_repair(rxq, fifo);
    }
    xi_fifo_give_up(fifo->control, fifo->head);
    return is_corrupt;
}

/* Owning the FIFO keeps out a sender that could be inside the gate by now. */
void xi_rxq_open_gates(xi_rxq_t *rxq, const xi_socket_t *socket)
{
    xi_fifo_t *fifo;
    uint64_t   owner;

    for (fifo = rxq->layout.fifos;
         fifo < rxq->layout.fifos + rxq->layout.geometry.num_fifos; ++fifo) {
        owner = xi_fifo_owner(fifo);
        if ((xi_gate_read(fifo) & XI_GATE_SENDER) &&
            ((owner == XI_FIFO_NO_OWNER) || xi_socket_is_gone(socket, owner)) &&
            xi_fifo_take(fifo, owner, socket->addr.id)) {
            xi_gate_leave(fifo, XI_GATE_SENDER);
            xi_fifo_hand_back(fifo, owner);
        }
    }
}

uint64_t xi_rxq_reclaim(xi_rxq_t *rxq, const xi_socket_t *socket)
{
    uint64_t       corrupt = 0;
    xi_rxq_fifo_t *fifo;

    xi_rxq_open_gates(rxq, socket);
    for (fifo = rxq->fifos; fifo < rxq->fifos + rxq->layout.geometry.num_fifos;
         ++fifo) {
        if (xi_generation_is_broken(fifo->generation) ||
            (fifo->head.bytes == fifo->reclaimed_head)) {
            corrupt |= xi_rxq_reclaim_fifo(rxq, fifo, socket) ?
                               xi_rxq_fifo_bit(rxq, fifo) :
                               0;
        }
        fifo->reclaimed_head = fifo->head.bytes;
    }

    xi_doorbell_set_heartbeat(rxq->layout.doorbell, ++rxq->heartbeat);
    return corrupt;
}

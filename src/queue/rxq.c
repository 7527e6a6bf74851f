/* SPDX-License-Identifier: BSD-3-Clause */

#include "rxq.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

static void xi_rxq_set_slot(xi_rxq_fifo_t *fifo, unsigned slot, uint16_t buffer)
{
    fifo->slots[slot] = buffer;
    xi_fifo_set_slot(fifo->control, slot, buffer);
}

/* Fill every FIFO's slots, and keep the other buffers as spares. */
static void xi_rxq_deal_buffers(xi_rxq_t *rxq)
{
    const xi_geometry_t *geometry = &rxq->layout.geometry;
    uint16_t             buffer   = 0;
    xi_rxq_fifo_t       *fifo;
    unsigned             i, slot;

    for (i = 0; i < geometry->num_fifos; ++i) {
        fifo          = &rxq->fifos[i];
        fifo->control = &rxq->layout.fifos[i];
        fifo->ring    = xi_layout_ring(&rxq->layout, i);
        for (slot = 0; slot < geometry->fifo_buffers; ++slot) {
            xi_rxq_set_slot(fifo, slot, buffer++);
        }
    }

    while (rxq->num_spares < geometry->spare_buffers) {
        rxq->spares[rxq->num_spares++] = buffer++;
    }
}

int xi_rxq_create(xi_rxq_t *rxq, const xi_geometry_t *geometry, uint64_t id)
{
    int ret;

    *rxq = (xi_rxq_t){ .ring_mask = geometry->ring_size - 1,
                       .usable    = UINT64_MAX >> (64 - geometry->num_fifos) };

    /* One block: the FIFOs, then the stack of spares */
    rxq->fifos =
            calloc(1, (geometry->num_fifos * sizeof(*rxq->fifos)) +
                              (geometry->spare_buffers * sizeof(*rxq->spares)));
    if (rxq->fifos == NULL) {
        return -ENOMEM;
    }
    rxq->spares = (uint16_t *)(rxq->fifos + geometry->num_fifos);

    ret = xi_segment_create(&rxq->segment, "xrcinline", id,
                            xi_geometry_segment_size(geometry), NULL, &rxq->fd);
    if (ret != 0) {
        free(rxq->fifos);
        return ret;
    }

    xi_layout_format(&rxq->layout, &rxq->segment, geometry);
    xi_layout_warm_up(&rxq->layout);
    xi_rxq_deal_buffers(rxq);
    return 0;
}

void xi_rxq_destroy(const xi_rxq_t *rxq)
{
    xi_segment_unmap(&rxq->segment);
    close(rxq->fd);
    free(rxq->fifos);
}

void xi_rxq_keep(xi_rxq_t *rxq, xi_rxq_fifo_t *fifo,
                 const xi_message_t *message)
{
    xi_assert(message->bounced && xi_rxq_can_keep(rxq));
    xi_rxq_set_slot(fifo, message->slot, rxq->spares[--rxq->num_spares]);
}

void xi_rxq_release(xi_rxq_t *rxq, const void *address)
{
    const char *first = rxq->layout.payloads - rxq->layout.geometry.headroom;

    xi_assert(rxq->num_spares < rxq->layout.geometry.spare_buffers);
    rxq->spares[rxq->num_spares++] =
            ((const char *)address - first) / rxq->layout.buffer_stride;
}

void xi_rxq_close(xi_rxq_t *rxq)
{
    xi_doorbell_set_heartbeat(rxq->layout.doorbell, XI_DOORBELL_CLOSED);
}

/* A ring that nobody has used is left alone, so that it takes no memory. Its
 * first sender owns it until it has rung, and one inside the gate rings as it
 * leaves. */
static int xi_rxq_finds_record(const xi_rxq_t *rxq, const xi_rxq_fifo_t *fifo)
{
    int used = (fifo->head.bytes != 0) ||
               (xi_fifo_owner(fifo->control) != XI_FIFO_NO_OWNER) ||
               ((xi_rxq_active(rxq) >> (fifo - rxq->fifos)) & 1);

    return used && xi_rxq_has_record(rxq, fifo) &&
           !(xi_gate_read(fifo->control) & XI_GATE_SENDER);
}

void xi_rxq_sweep(xi_rxq_t *rxq)
{
    uint64_t       busy = 0;
    uint64_t       left;
    xi_rxq_fifo_t *fifo;

    for (left = rxq->usable; left != 0; left &= left - 1) {
        fifo = &rxq->fifos[__builtin_ctzll(left)];
        if ((fifo->head.bytes != fifo->swept_head) ||
            xi_rxq_finds_record(rxq, fifo)) {
            fifo->swept_head = fifo->head.bytes;
            busy |= left & -left;
        }
    }

    /* A sender that sees its bit just before it is cleared does not ring. Poll
     * such FIFOs for one more period, so that its message is not late. */
    rxq->lingering = xi_doorbell_read(rxq->layout.doorbell) & ~busy;
    xi_doorbell_clear(rxq->layout.doorbell, rxq->lingering);
    rxq->cleared |= rxq->lingering;
    xi_doorbell_set(rxq->layout.doorbell, busy);
}

xi_rxq_sleep_t xi_rxq_sleep(xi_rxq_t *rxq)
{
    xi_doorbell_t *bell = rxq->layout.doorbell;
    uint64_t       busy = 0, unsure = 0;
    xi_rxq_fifo_t *fifo;
    uint64_t       left;

    /* A sender that finds its bit cleared must find us asleep. */
    xi_doorbell_set_sleeper(bell, ++rxq->sleeps);
    xi_doorbell_fence();
    rxq->lingering |= xi_doorbell_clear(bell, UINT64_MAX);
    rxq->cleared |= rxq->lingering;

    /* Whoever saw its bit still set has published its record by now. */
    xi_doorbell_fence();
    for (left = rxq->usable; left != 0; left &= left - 1) {
        fifo = &rxq->fifos[__builtin_ctzll(left)];
        if (xi_fifo_owner(fifo->control) != XI_FIFO_NO_OWNER) {
            unsure |= left & -left & rxq->cleared;
        }
        if (xi_rxq_finds_record(rxq, fifo)) {
            busy |= left & -left;
        }
    }

    xi_doorbell_set(bell, busy);
    if (busy != 0) {
        xi_doorbell_set_sleeper(bell, 0);
        return XI_RXQ_AWAKE;
    }

    rxq->lingering = rxq->cleared = 0;
    return (unsure != 0) ? XI_RXQ_DOZING : XI_RXQ_ASLEEP;
}

void xi_rxq_wake_waiters(xi_rxq_t *rxq, const xi_socket_t *socket)
{
    uint64_t left, id;

    for (left = xi_rxq_waiters(rxq); left != 0; left &= left - 1) {
        id = xi_doorbell_take_waiter(rxq->layout.doorbell,
                                     __builtin_ctzll(left));
        if (id != 0) {
            xi_socket_wake(socket, id);
        }
    }
}

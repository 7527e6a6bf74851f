/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The receiving side of the queue that all senders to an interface share.
 *
 * The receiver polls only the FIFOs whose doorbell bit is set, so idle senders
 * cost nothing. It trusts nothing in the segment: positions and buffer numbers
 * come from private copies, and a header is read once and then checked.
 */

#ifndef XI_RXQ_H_
#define XI_RXQ_H_

#include "layout.h"
#include <os/socket.h>

/* The processor follows a longer copy by itself. */
#define XI_RXQ_MAX_PREFETCH 1024

typedef struct {
    char       *ring;
    xi_cursor_t head;
    xi_fifo_t  *control;
    uint64_t    generation;
    uint64_t    swept_head;     /* head.bytes at the last xi_rxq_sweep() */
    uint64_t    reclaimed_head; /* and at the last xi_rxq_reclaim() */
    uint16_t    slots[XI_FIFO_MAX_BUFFERS];
} xi_rxq_fifo_t;

typedef struct {
    xi_layout_t layout;
    uint64_t    ring_mask;
    uint64_t    usable;    /* a bit for each FIFO that is not broken */
    uint64_t    lingering; /* FIFOs still polled after their bit was cleared */
    uint64_t    cleared;   /* all whose bit was cleared since the last sleep */
    xi_rxq_fifo_t *fifos;
    uint16_t      *spares; /* stack of the buffers that are in no FIFO */
    unsigned       num_spares;
    xi_segment_t   segment;
    int            fd; /* of the segment */
    uint64_t       sleeps;
    uint64_t       heartbeat;
} xi_rxq_t;

/* Needs a geometry that xi_geometry_check() passed. The id is that of the
 * receiver's socket. Returns 0 or -errno. */
int xi_rxq_create(xi_rxq_t *rxq, const xi_geometry_t *geometry, uint64_t id);

void xi_rxq_destroy(const xi_rxq_t *rxq);

/* Tell the senders that the end is an orderly one. */
void xi_rxq_close(xi_rxq_t *rxq);

/* For calling every few milliseconds: stop polling the FIFOs that fell idle,
 * and find records whose doorbell was not rung. */
void xi_rxq_sweep(xi_rxq_t *rxq);

/*
 * For calling less often, since it makes system calls: take back the FIFOs of
 * dead senders, and repair broken FIFOs. The socket is the
 * receiver's own. Returns a bit for each FIFO that it found corrupt, and broke.
 */
uint64_t xi_rxq_reclaim(xi_rxq_t *rxq, const xi_socket_t *socket);

/* A part of that: what a dead sender had not yet taken back is ours to do. */
void xi_rxq_open_gates(xi_rxq_t *rxq, const xi_socket_t *socket);

typedef enum {
    XI_RXQ_ASLEEP,
    XI_RXQ_DOZING, /* look again soon: a leaseholder may not have noticed */
    XI_RXQ_AWAKE   /* there is work */
} xi_rxq_sleep_t;

/* Have the next sender wake the socket's wakeup. */
xi_rxq_sleep_t xi_rxq_sleep(xi_rxq_t *rxq);

/* Wake the senders that wait for us. */
void xi_rxq_wake_waiters(xi_rxq_t *rxq, const xi_socket_t *socket);

/* Drop what is in a FIFO, and tell its senders. */
void xi_rxq_break(xi_rxq_t *rxq, xi_rxq_fifo_t *fifo);

/*
 * Take the bounce buffer of the message just peeked out of its FIFO, and put a
 * spare in its place. Needs xi_rxq_can_keep(); comes before xi_rxq_consume().
 */
void xi_rxq_keep(xi_rxq_t *rxq, xi_rxq_fifo_t *fifo,
                 const xi_message_t *message);

/* Give back a kept buffer, by any address in its headroom or its payload. */
void xi_rxq_release(xi_rxq_t *rxq, const void *address);

XI_INLINE int xi_rxq_can_keep(const xi_rxq_t *rxq)
{
    return rxq->num_spares > 0;
}

/* A bit for each FIFO to poll */
XI_INLINE uint64_t xi_rxq_active(const xi_rxq_t *rxq)
{
    return (xi_doorbell_read(rxq->layout.doorbell) | rxq->lingering) &
           rxq->usable;
}

XI_INLINE uint64_t xi_rxq_waiters(const xi_rxq_t *rxq)
{
    return (uint32_t)xi_bits_read(&rxq->layout.doorbell->waiting);
}

XI_INLINE char *xi_rxq_record(const xi_rxq_t *rxq, const xi_rxq_fifo_t *fifo)
{
    return fifo->ring + (fifo->head.bytes & rxq->ring_mask);
}

XI_INLINE int xi_rxq_has_record(const xi_rxq_t *rxq, const xi_rxq_fifo_t *fifo)
{
    return xi_record_is_at(xi_record_poll(xi_rxq_record(rxq, fifo)),
                           fifo->head.bytes);
}

/* Those of the FIFOs that have a record. Their cache misses overlap. */
XI_INLINE uint64_t xi_rxq_poll(const xi_rxq_t *rxq, uint64_t fifos)
{
    uint64_t found = 0;

    for (; fifos != 0; fifos &= fifos - 1) {
        if (xi_rxq_has_record(rxq, &rxq->fifos[__builtin_ctzll(fifos)])) {
            found |= fifos & -fifos;
        }
    }
    return found;
}

/* Look at a FIFO's next message. It stays valid until xi_rxq_credit(). If it is
 * corrupt, call xi_rxq_break(). */
XI_INLINE xi_record_state_t xi_rxq_peek(const xi_rxq_t      *rxq,
                                        const xi_rxq_fifo_t *fifo,
                                        xi_message_t        *message)
{
    xi_record_state_t state =
            xi_record_read(xi_rxq_record(rxq, fifo), fifo->head.bytes,
                           rxq->layout.geometry.fifo_buffers,
                           rxq->layout.geometry.buffer_size, message);

    if ((state == XI_RECORD_SOUND) && xi_unlikely(message->bounced)) {
        message->data =
                xi_layout_payload(&rxq->layout, fifo->slots[message->slot]);
    }
    return state;
}

/* Have its other lines come while the handler looks at the first. */
XI_INLINE void xi_message_prefetch(const xi_message_t *message)
{
    const unsigned first = XI_RECORD_ALIGN - XI_RECORD_HEADER_SIZE;
    unsigned       offset;

    for (offset = first; xi_unlikely(offset < message->length) &&
                         (offset < XI_RXQ_MAX_PREFETCH);
         offset += XI_RECORD_ALIGN) {
        __builtin_prefetch((const char *)message->data + offset);
    }
}

/* Step past a peeked message. Senders learn of it at xi_rxq_credit(). */
XI_INLINE void xi_rxq_consume(xi_rxq_fifo_t *fifo, const xi_message_t *message)
{
    xi_cursor_pass(&fifo->head, message);
}

/* Give the room of all consumed messages back to the senders. */
XI_INLINE void xi_rxq_credit(const xi_rxq_fifo_t *fifo)
{
    xi_fifo_set_head(fifo->control, fifo->head);
}

#endif

/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The sending side of a receive queue: reserve, fill, commit.
 *
 * A sender borrows a FIFO for each message, with one compare-and-swap. One
 * that keeps sending leases it: it stays the owner between messages, and then
 * sends with plain loads and stores. A quarter of the FIFOs are never leased,
 * so idle or stopped leaseholders cannot shut anyone out.
 *
 * A sender changes FIFOs only when the receiver has consumed all that it put
 * in the old one, which keeps its messages in order. No call waits.
 *
 * When senders outnumber the FIFOs and fill them, they take turns. One that has
 * filled a FIFO gives up its lease, and is refused until its records are
 * consumed. One that finds no room watches the head of a single full FIFO.
 */

#ifndef XI_TXQ_H_
#define XI_TXQ_H_

#include "layout.h"
#include <os/socket.h>

/* Messages in a row on one FIFO that earn a lease */
#define XI_TXQ_LEASE_STREAK 16

/* The longest message for xi_txq_commit_tiny() */
#define XI_TXQ_MAX_TINY 56

/* How far ahead of a stream to ask for the ring's lines */
#define XI_TXQ_PREFETCH 256

/* Bounce buffers that a stream of commands or answers may have on their way */
#define XI_TXQ_WINDOW 16

/* Not the position of any record */
#define XI_TXQ_NOWHERE 1

typedef struct {
    /* The fast path */
    xi_cursor_t tail;  /* of the FIFO, when we last owned it */
    uint64_t    limit; /* a record may start below it; 0 if not the owner */
    char       *ring;
    uint64_t    ring_mask;
    uint64_t    tiny_limit; /* like limit, but within this lap */
    uint64_t    lease_bit;  /* the FIFO's doorbell bit if leased, or else 0 */
    xi_layout_t layout;

    xi_fifo_t  *fifo;         /* the one last used, or NULL */
    xi_cursor_t head;         /* its head when we last looked */
    uint64_t    generation;   /* and its generation when we last owned it */
    uint64_t    sent;         /* end of our last record in it, unless leased */
    int         crowded;      /* someone else used it between our turns */
    uint64_t    streak_start; /* all records from here on are ours */
    unsigned    streak;       /* and how many those are */
    uint64_t    swept_tail;   /* tail.bytes at the last xi_txq_sweep() */

    /* Bounce buffers */
    uint64_t warm_slots; /* those that we have needed so far */
    unsigned slot;       /* of the one reserved */

    uint64_t           id;
    const xi_socket_t *socket; /* ours, to wake the receiver from; or NULL */
    uint64_t           receiver_id;
    unsigned           max_inline;
    const char        *fault; /* why nothing can be sent any more, or NULL */

    /* Optional commands */
    int         is_pinned; /* the lease is kept until the user clears this */
    xi_cursor_t optional_start; /* of the last ones in a row */
    uint64_t    optional_end;

    /* Taking turns */
    xi_fifo_t *awaited;      /* if not NULL, we are refused until its head */
    uint64_t   awaited_head; /* has come this far, or until the next sweep */
    int        is_queuing;   /* we have awaited one since our last message */
    unsigned   seed;
} xi_txq_t;

/* The inline bytes that a sender is granted when it asks for this many */
unsigned xi_txq_inline_grant(size_t request);

/* The id is that of the sender's socket. max_inline is a grant. */
void xi_txq_init(xi_txq_t *txq, const xi_layout_t *layout, uint64_t id,
                 unsigned max_inline);

/* Give back the lease, if any. Committed messages still arrive. */
void xi_txq_cleanup(xi_txq_t *txq);

/* Give back a lease that was not used since the last call, and let a refused
 * sender look at every FIFO again. */
void xi_txq_sweep(xi_txq_t *txq);

/* Set the fault if the receiver has dropped any of our messages. */
void xi_txq_audit(xi_txq_t *txq);

/* The end of a record. Zeroed, it stands for none. */
typedef struct {
    xi_fifo_t *fifo;
    uint64_t   position;
} xi_txq_mark_t;

/* That of the one just committed */
XI_INLINE xi_txq_mark_t xi_txq_mark(const xi_txq_t *txq)
{
    return (xi_txq_mark_t){ txq->fifo, txq->tail.bytes };
}

/* The queue must still be mapped. */
XI_INLINE int xi_txq_is_unread(xi_txq_mark_t mark)
{
    return (mark.fifo != NULL) &&
           (xi_fifo_head(mark.fifo).bytes < mark.position);
}

/* Whether the receiver has consumed our FIFO up to this position */
static inline int xi_txq_is_consumed(xi_txq_t *txq, uint64_t position)
{
    xi_cursor_t head;

    if (txq->head.bytes < position) {
        /* Repairing a FIFO moves its head past what was dropped. */
        head = xi_fifo_head(txq->fifo);
        if (xi_fifo_generation(txq->fifo) == txq->generation) {
            txq->head = head;
        }
    }
    return txq->head.bytes >= position;
}

/* Whether the receiver has consumed all that we sent */
int xi_txq_is_drained(xi_txq_t *txq);

/* Whether a stream of records, of which this is the last, may go on. It takes
 * part of the FIFO only, so that messages still find room, and no more than
 * these bytes of the ring. */
int xi_txq_window_is_open(xi_txq_t *txq, xi_txq_mark_t last, size_t ring_bytes);

/* Lease a FIFO at once, if that holds up nobody, and keep it. */
int xi_txq_pin(xi_txq_t *txq);

/* Undo a reservation. */
void xi_txq_discard(xi_txq_t *txq);

/* Whether a message of any kind could be sent now */
int xi_txq_is_ready(xi_txq_t *txq);

/* Become the owner of a FIFO with room, or find more room in the leased one. */
int xi_txq_acquire(xi_txq_t *txq, int need_buffer);

/* Wake the receiver if it sleeps, and return whether it did. Comes after the
 * stores that it is to find, and a fence. */
int xi_txq_wake(xi_txq_t *txq);

/* Ring the doorbell, and then lease the FIFO or give it up. */
void xi_txq_finish(xi_txq_t *txq);

/* Get a bounce buffer, which the caller must commit, or NULL. */
char *xi_txq_reserve_bounce(xi_txq_t *txq);

/*
 * After xi_txq_reserve_inline(), if the ring is short of room. A long record
 * then goes in a bounce buffer, which leaves room for a record for every
 * buffer. Returns that buffer, or the place in the ring, or NULL after a fault.
 */
char *xi_txq_spill(xi_txq_t *txq, char *in_ring);

/* Pass on to tiny messages what credit there is. Call it between messages. */
void xi_txq_extend_tiny(xi_txq_t *txq);

XI_INLINE int xi_txq_has_credit(const xi_txq_t *txq)
{
    return txq->tail.bytes < txq->limit;
}

/* For the owner, who has credit */
XI_INLINE int xi_txq_is_short_of_room(const xi_txq_t *txq)
{
    return txq->limit - txq->tail.bytes <=
           (txq->ring_mask + 1) / 4 + txq->max_inline;
}

XI_INLINE char *xi_txq_record(const xi_txq_t *txq, uint64_t position)
{
    return txq->ring + (position & txq->ring_mask);
}

/* Ask for the lines where a record of this size is likely to go. The receiver
 * polls the first, and would take it back before a longer record was ready. */
XI_INLINE void xi_txq_prefetch(const xi_txq_t *txq, uint64_t size)
{
    uint64_t offset = (size > XI_RECORD_ALIGN) ? XI_RECORD_ALIGN : 0;

    for (; (txq->lease_bit != 0) && (offset < size);
         offset += XI_RECORD_ALIGN) {
        xi_prefetch_for_write(xi_txq_record(txq, txq->tail.bytes) + offset);
    }
}

/* Get room for max_inline bytes, which the caller must commit, or NULL. */
XI_INLINE char *xi_txq_reserve_inline(xi_txq_t *txq)
{
    if (xi_unlikely(!xi_txq_has_credit(txq)) && !xi_txq_acquire(txq, 0)) {
        return NULL;
    }
    return xi_txq_record(txq, txq->tail.bytes) + XI_RECORD_HEADER_SIZE;
}

/* One test for both "not leased" and "not being polled" */
XI_INLINE int xi_txq_needs_finish(const xi_txq_t *txq)
{
    return xi_unlikely(
            !(xi_doorbell_read(txq->layout.doorbell) & txq->lease_bit));
}

XI_INLINE void xi_txq_commit(xi_txq_t *txq, unsigned id, unsigned length,
                             uint64_t flags, uint64_t size)
{
    uint64_t position = txq->tail.bytes;
    char    *record   = xi_txq_record(txq, position);

    xi_assert(xi_txq_has_credit(txq));
    xi_assert((id < XI_RECORD_NUM_IDS) &&
              (size <= XI_RECORD_SIZE(txq->max_inline)));
    xi_record_clear_stale(xi_txq_record(txq, position + size), position + size);
    xi_record_publish(record, xi_record_header(position, id, length, flags));
    txq->tail.bytes = position + size;
    if (xi_txq_needs_finish(txq)) {
        xi_txq_finish(txq);
    }
}

XI_INLINE void xi_txq_commit_inline(xi_txq_t *txq, unsigned id, unsigned length,
                                    uint64_t flags)
{
    xi_txq_commit(txq, id, length, flags, XI_RECORD_SIZE(length));
}

XI_INLINE void xi_txq_commit_bounce(xi_txq_t *txq, unsigned id, unsigned length,
                                    uint64_t flags)
{
    xi_assert(!(((txq->tail.buffers ^ txq->head.buffers) >> txq->slot) & 1));
    xi_record_set_slot(xi_txq_record(txq, txq->tail.bytes), txq->slot);
    txq->tail.buffers ^= UINT64_C(1) << txq->slot;
    xi_txq_commit(txq, id, length, XI_RECORD_BOUNCE | flags, XI_RECORD_SIZE(0));
}

/*
 * A short cut for a message of up to XI_TXQ_MAX_TINY bytes, where the FIFO is
 * leased and the ring does not wrap. None of these three makes a call, so the
 * caller has to follow up with xi_txq_needs_finish().
 */
XI_INLINE int xi_txq_has_tiny_credit(const xi_txq_t *txq)
{
    return txq->tail.bytes < txq->tiny_limit;
}

/* Returns the record: given its payload, gcc spills two more registers. */
XI_INLINE char *xi_txq_reserve_tiny(const xi_txq_t *txq)
{
    return xi_txq_record(txq, txq->tail.bytes);
}

XI_INLINE void
xi_txq_commit_tiny(xi_txq_t *txq, char *record, unsigned id, unsigned length)
{
    uint64_t size     = XI_RECORD_SIZE(XI_TXQ_MAX_TINY);
    uint64_t position = txq->tail.bytes;

    xi_record_clear_stale(record + size, position + size);
    xi_record_publish(record, xi_record_header(position, id, length, 0));
    txq->tail.bytes = position + size;
    xi_prefetch_for_write(record + XI_TXQ_PREFETCH);
}

#endif

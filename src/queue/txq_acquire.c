/* SPDX-License-Identifier: BSD-3-Clause */

/* How a sender chooses a FIFO, and takes turns when there are too few. */

#include "txq_lease.h"

#include <stdlib.h>

static int xi_txq_fits(const xi_txq_t *txq, xi_cursor_t tail, xi_cursor_t head,
                       uint64_t start, int need_buffer)
{
    return (tail.bytes < xi_txq_limit(txq, head)) &&
           (!need_buffer || (xi_txq_free_slots(txq, tail, head, start) != 0));
}

/* The head's line is the receiver's, so look only when the old value fails. */
static int xi_txq_has_room(const xi_txq_t *txq, const xi_fifo_t *fifo,
                           xi_cursor_t tail, xi_cursor_t *head, uint64_t start,
                           int need_buffer)
{
    if (xi_txq_fits(txq, tail, *head, start, need_buffer)) {
        return 1;
    }

    *head = xi_fifo_head(fifo);
    return xi_txq_fits(txq, tail, *head, start, need_buffer);
}

/* Whether sound records lead from this point to the tail */
static int xi_txq_chain_is_sound(const xi_txq_t *txq, char *ring,
                                 xi_cursor_t at, xi_cursor_t tail)
{
    const xi_geometry_t *geometry = &txq->layout.geometry;
    xi_message_t         message;
    xi_record_state_t    state;

    if ((at.bytes % XI_RECORD_ALIGN) ||
        (tail.bytes - at.bytes > txq->ring_mask)) {
        return 0;
    }

    for (;;) {
        state = xi_record_read(ring + (at.bytes & txq->ring_mask), at.bytes,
                               geometry->fifo_buffers, geometry->buffer_size,
                               &message);
        if ((state != XI_RECORD_SOUND) || (at.bytes >= tail.bytes)) {
            return (state == XI_RECORD_NONE) && xi_cursor_equal(at, tail);
        }
        xi_cursor_pass(&at, &message);
    }
}

/* The receiver drops all that follows a corrupt record. So each sender checks
 * the records of the one before it, and only the culprit loses any. */
static int
xi_txq_may_follow(const xi_txq_t *txq, const xi_fifo_t *fifo, xi_cursor_t tail)
{
    char *ring = xi_layout_ring(&txq->layout, fifo - txq->layout.fifos);

    return xi_txq_chain_is_sound(txq, ring, xi_fifo_run(fifo), tail) ||
           xi_txq_chain_is_sound(txq, ring, xi_fifo_head(fifo), tail);
}

/* Whether a record at this tail would come after another sender's */
static int
xi_txq_follows(const xi_txq_t *txq, const xi_fifo_t *fifo, xi_cursor_t tail)
{
    return (fifo != txq->fifo) || !xi_cursor_equal(tail, txq->tail);
}

/* For a FIFO that we do not lease. Gives the head that it went by. */
static int xi_txq_can_append(const xi_txq_t *txq, const xi_fifo_t *fifo,
                             xi_cursor_t tail, xi_cursor_t *head,
                             int need_buffer)
{
    /* A head from before another sender's turn says nothing about the slots. */
    if (xi_txq_follows(txq, fifo, tail)) {
        *head = xi_fifo_head(fifo);
        return xi_txq_fits(txq, tail, *head, tail.bytes, need_buffer);
    }

    *head = txq->head;
    return xi_txq_has_room(txq, fifo, tail, head, txq->streak_start,
                           need_buffer);
}

/* A hint that needs no write, so refused senders can share the FIFO's lines. */
static int
xi_txq_seems_full(const xi_txq_t *txq, const xi_fifo_t *fifo, int need_buffer)
{
    xi_cursor_t head;

    return !xi_txq_can_append(txq, fifo, xi_fifo_tail(fifo), &head,
                              need_buffer);
}

/* Become the owner of a FIFO, if it is free, sound and has room. */
static int xi_txq_try_fifo(xi_txq_t *txq, xi_fifo_t *fifo, int need_buffer)
{
    int         is_last = (txq->fifo != NULL) && (fifo == txq->fifo);
    xi_cursor_t head, tail;
    uint64_t    generation;
    int         follows;

    if ((xi_fifo_owner(fifo) != XI_FIFO_NO_OWNER) ||
        xi_txq_seems_full(txq, fifo, need_buffer) ||
        !xi_fifo_take(fifo, XI_FIFO_NO_OWNER, txq->id)) {
        return 0;
    }

    tail       = xi_fifo_tail(fifo);
    generation = xi_fifo_generation(fifo);
    follows    = xi_txq_follows(txq, fifo, tail);
    if ((is_last ? (generation != txq->generation) :
                   xi_generation_is_broken(generation)) ||
        !xi_txq_can_append(txq, fifo, tail, &head, need_buffer) ||
        (tail.bytes < head.bytes) ||
        (follows && !xi_txq_may_follow(txq, fifo, tail))) {
        xi_fifo_hand_back(fifo, XI_FIFO_NO_OWNER);
        return 0;
    }

    txq->crowded = is_last && follows;
    if (!is_last) {
        txq->sent = 0;
    }
    if (follows) {
        xi_fifo_start_run(fifo, tail);
        txq->streak_start = tail.bytes;
        txq->streak       = 0;
    }

    txq->fifo       = fifo;
    txq->generation = generation;
    txq->ring       = xi_layout_ring(&txq->layout, xi_txq_fifo_index(txq));
    txq->tail       = tail;
    txq->head       = head;
    txq->limit      = xi_txq_limit(txq, head);
    return 1;
}

/* Move to a FIFO that nobody is using. The lowest keeps the fewest pages. */
static int xi_txq_try_quiet_fifo(xi_txq_t *txq, int need_buffer)
{
    uint64_t quiet = ~xi_doorbell_read(txq->layout.doorbell) &
                     ((UINT64_C(1) << xi_txq_num_leasable(txq)) - 1);
    xi_fifo_t *fifo;

    for (; quiet != 0; quiet &= quiet - 1) {
        fifo = &txq->layout.fifos[__builtin_ctzll(quiet)];
        if (xi_fifo_owner(fifo) != XI_FIFO_NO_OWNER) {
            continue;
        }
        if (!xi_txq_is_drained(txq)) {
            return 0;
        }
        if (xi_txq_try_fifo(txq, fifo, need_buffer)) {
            return 1;
        }
    }
    return 0;
}

/* Move to any FIFO. The random id spreads the senders over them. */
static int xi_txq_try_any_fifo(xi_txq_t *txq, int need_buffer)
{
    unsigned num_fifos = txq->layout.geometry.num_fifos;
    unsigned i;

    for (i = 0; i < num_fifos; ++i) {
        if (xi_txq_try_fifo(
                    txq, &txq->layout.fifos[((txq->id >> 1) + i) % num_fifos],
                    need_buffer)) {
            return 1;
        }
    }
    return 0;
}

/* True in a FIFO that we share with others, or that cannot be leased */
static int xi_txq_wants_to_move(const xi_txq_t *txq)
{
    return (txq->fifo == NULL) || txq->crowded ||
           (xi_txq_fifo_index(txq) >= xi_txq_num_leasable(txq));
}

/* Senders use the FIFOs that cannot be leased only for want of others. */
static int xi_txq_queue_is_contended(const xi_txq_t *txq)
{
    unsigned leasable = xi_txq_num_leasable(txq);
    uint64_t rest =
            (UINT64_C(1) << (txq->layout.geometry.num_fifos - leasable)) - 1;

    return (xi_doorbell_read(txq->layout.doorbell) >> leasable) == rest;
}

/* The doorbell lags by two sweeps, so it alone must not slow a lone stream. */
static int xi_txq_others_have_backlog(const xi_txq_t *txq)
{
    const xi_fifo_t *fifo = txq->layout.fifos + xi_txq_num_leasable(txq);

    for (; fifo < txq->layout.fifos + txq->layout.geometry.num_fifos; ++fifo) {
        if ((fifo != txq->fifo) &&
            (xi_fifo_head(fifo).bytes < xi_fifo_tail(fifo).bytes)) {
            return 1;
        }
    }
    return 0;
}

/* The FIFO must have records up to this position. The receiver is then sure to
 * get there, and to wake us if we sleep. */
static void xi_txq_await(xi_txq_t *txq, xi_fifo_t *fifo, uint64_t position)
{
    txq->awaited      = fifo;
    txq->awaited_head = position;
    txq->is_queuing   = 1;
}

/* We have filled our FIFO. The next room in it is for other senders, who could
 * never win it from a leaseholder, and seldom from one with more slots. */
static void xi_txq_end_turn(xi_txq_t *txq)
{
    if (!txq->is_pinned && xi_txq_others_have_backlog(txq)) {
        xi_txq_cleanup(txq);
        xi_txq_await(txq, txq->fifo, txq->sent);
    }
}

/* Find room in the leased FIFO. */
static int xi_txq_renew(xi_txq_t *txq, int need_buffer)
{
    if (!xi_txq_has_room(txq, txq->fifo, txq->tail, &txq->head,
                         txq->streak_start, need_buffer)) {
        if (xi_txq_queue_is_contended(txq)) {
            xi_txq_end_turn(txq);
        }
        return 0;
    }

    txq->limit = xi_txq_limit(txq, txq->head);
    return 1;
}

/* Take a FIFO, or await the first full one. Starting at random gives all who
 * queue the same chance, and parts those whom one credit has let go. */
static int xi_txq_try_or_await(xi_txq_t *txq, int need_buffer)
{
    unsigned   num_fifos = txq->layout.geometry.num_fifos;
    unsigned   first     = rand_r(&txq->seed);
    xi_fifo_t *fifo;
    uint64_t   head;
    unsigned   i;

    for (i = 0; i < num_fifos; ++i) {
        fifo = &txq->layout.fifos[(first + i) % num_fifos];
        if (xi_txq_try_fifo(txq, fifo, need_buffer)) {
            return 1;
        }

        head = xi_fifo_head(fifo).bytes;
        if ((head < xi_fifo_tail(fifo).bytes) &&
            xi_txq_seems_full(txq, fifo, need_buffer)) {
            xi_txq_await(txq, fifo, head + 1);
            break;
        }
    }
    return 0;
}

/* Our first choice has failed, and there are more senders than FIFOs. */
static int xi_txq_contend(xi_txq_t *txq, int need_buffer)
{
    if (!xi_txq_is_drained(txq)) {
        if (xi_txq_seems_full(txq, txq->fifo, need_buffer)) {
            xi_txq_end_turn(txq);
        }
        return 0;
    }

    /* One look at them all, since the receiver may not be running. */
    return (!txq->is_queuing && xi_txq_try_any_fifo(txq, need_buffer)) ||
           xi_txq_try_or_await(txq, need_buffer);
}

static int
xi_txq_try_first_choice(xi_txq_t *txq, xi_fifo_t *awaited, int need_buffer)
{
    /* Only a sender with no records left awaits another FIFO than its own. */
    if ((awaited != NULL) && (awaited != txq->fifo)) {
        return xi_txq_try_fifo(txq, awaited, need_buffer);
    }
    return (xi_txq_wants_to_move(txq) &&
            xi_txq_try_quiet_fifo(txq, need_buffer)) ||
           ((txq->fifo != NULL) &&
            xi_txq_try_fifo(txq, txq->fifo, need_buffer));
}

int xi_txq_acquire(xi_txq_t *txq, int need_buffer)
{
    xi_fifo_t *awaited = txq->awaited;

    /* Before the audit, which would read a second FIFO's line */
    if ((awaited != NULL) &&
        (xi_fifo_head(awaited).bytes < txq->awaited_head)) {
        return 0;
    }

    txq->awaited = NULL;
    xi_txq_audit(txq);
    if (txq->fault != NULL) {
        return 0;
    }
    if (txq->lease_bit != 0) {
        return xi_txq_renew(txq, need_buffer);
    }
    if (xi_txq_try_first_choice(txq, awaited, need_buffer)) {
        return 1;
    }
    if (xi_txq_queue_is_contended(txq)) {
        return xi_txq_contend(txq, need_buffer);
    }
    return xi_txq_is_drained(txq) && xi_txq_try_any_fifo(txq, need_buffer);
}

int xi_txq_is_ready(xi_txq_t *txq)
{
    if (!xi_txq_acquire(txq, 1)) {
        return 0;
    }

    xi_txq_discard(txq);
    return 1;
}

int xi_txq_pin(xi_txq_t *txq)
{
    if ((txq->lease_bit == 0) && xi_txq_acquire(txq, 0)) {
        if (xi_txq_may_lease(txq)) {
            txq->lease_bit = UINT64_C(1) << xi_txq_fifo_index(txq);
        }
        xi_txq_discard(txq);
    }

    txq->is_pinned = (txq->lease_bit != 0);
    return txq->is_pinned;
}

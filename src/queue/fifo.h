/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The shared control words of a FIFO, and every access to them.
 *
 * A FIFO is a ring with one consumer, and one producer at a time: the sender
 * whose id is in the owner word. Nobody waits for that word. A sender that
 * finds it taken uses another FIFO or comes back later, and the receiver takes
 * it from an owner that died.
 */

#ifndef XI_FIFO_H_
#define XI_FIFO_H_

#include "record.h"
#include "share.h"

#define XI_FIFO_MAX_BUFFERS 64
#define XI_FIFO_NO_OWNER    0
#define XI_FIFO_NUM_BREAKS  4 /* that a FIFO remembers */

/* The slots that are used in turn, and the only ones for a sender that queues
 * behind another. The rest take no memory until one sender has a backlog. */
#define XI_FIFO_FIRST_SLOTS     4
#define XI_FIFO_FIRST_SLOT_BITS ((UINT64_C(1) << XI_FIFO_FIRST_SLOTS) - 1)

/*
 * A point in a FIFO's stream. Each bounced message flips the bit of its slot,
 * so the slots in use are those in which the tail and the head differ.
 */
typedef struct {
    uint64_t bytes;   /* of the ring; with 64 bits, it never wraps */
    uint64_t buffers; /* a bit for each slot */
} xi_cursor_t;

XI_INLINE int xi_cursor_equal(xi_cursor_t a, xi_cursor_t b)
{
    return (a.bytes == b.bytes) && (a.buffers == b.buffers);
}

XI_INLINE void xi_cursor_pass(xi_cursor_t *cursor, const xi_message_t *message)
{
    if (xi_unlikely(message->bounced)) {
        cursor->bytes += XI_RECORD_SIZE(0);
        cursor->buffers ^= UINT64_C(1) << message->slot;
    } else {
        cursor->bytes += XI_RECORD_SIZE(message->length);
    }
}

typedef struct {
    /* Written by the owner */
    uint64_t    owner XI_LINE_ALIGNED;
    xi_cursor_t tail; /* out of date while the FIFO has an owner */
    xi_cursor_t run;  /* where the last sender's records start */

    /* Written by the receiver */
    xi_cursor_t head XI_LINE_ALIGNED;
    uint64_t
            generation; /* one more as it breaks, and again as it is repaired */
    uint64_t broke_at[XI_FIFO_NUM_BREAKS];

    /* Written by the receiver when the user keeps a buffer: the bounce buffer
     * that each slot stands for */
    uint16_t slots[XI_FIFO_MAX_BUFFERS] XI_LINE_ALIGNED;

    /* For the leaseholder's optional commands */
    uint64_t   gate XI_LINE_ALIGNED;
    xi_share_t share;
} xi_fifo_t;

static_assert(sizeof(xi_fifo_t) == 512, "bump XI_LAYOUT_VERSION");

/* Relaxed: a hint, which xi_fifo_take() confirms. */
XI_INLINE uint64_t xi_fifo_owner(const xi_fifo_t *fifo)
{
    return __atomic_load_n(&fifo->owner, __ATOMIC_RELAXED);
}

/*
 * Acquire: pairs with xi_fifo_give_up(), and makes visible the tail and what
 * earlier owners wrote to the ring.
 */
XI_INLINE int xi_fifo_take(xi_fifo_t *fifo, uint64_t from, uint64_t to)
{
    return __atomic_compare_exchange_n(&fifo->owner, &from, to, 0,
                                       __ATOMIC_ACQUIRE, __ATOMIC_RELAXED);
}

/* Relaxed: the owner word orders it. To anyone but the owner it is a hint. */
XI_INLINE xi_cursor_t xi_fifo_tail(const xi_fifo_t *fifo)
{
    xi_cursor_t tail;

    tail.bytes   = __atomic_load_n(&fifo->tail.bytes, __ATOMIC_RELAXED);
    tail.buffers = __atomic_load_n(&fifo->tail.buffers, __ATOMIC_RELAXED);
    return tail;
}

/* The caller owns the FIFO, which orders these two plain accesses. */
XI_INLINE xi_cursor_t xi_fifo_run(const xi_fifo_t *fifo)
{
    return fifo->run;
}

XI_INLINE void xi_fifo_start_run(xi_fifo_t *fifo, xi_cursor_t start)
{
    fifo->run = start;
}

/* Release: pairs with xi_fifo_take(). */
XI_INLINE void xi_fifo_hand_back(xi_fifo_t *fifo, uint64_t owner)
{
    __atomic_store_n(&fifo->owner, owner, __ATOMIC_RELEASE);
}

XI_INLINE void xi_fifo_give_up(xi_fifo_t *fifo, xi_cursor_t tail)
{
    __atomic_store_n(&fifo->tail.bytes, tail.bytes, __ATOMIC_RELAXED);
    __atomic_store_n(&fifo->tail.buffers, tail.buffers, __ATOMIC_RELAXED);
    xi_fifo_hand_back(fifo, XI_FIFO_NO_OWNER);
}

/*
 * Release: pairs with xi_fifo_head(). The receiver's reads of what it gives
 * back, and its changes to the slots, come before a sender's next use.
 */
XI_INLINE void xi_fifo_set_head(xi_fifo_t *fifo, xi_cursor_t head)
{
    __atomic_store_n(&fifo->head.buffers, head.buffers, __ATOMIC_RELEASE);
    __atomic_store_n(&fifo->head.bytes, head.bytes, __ATOMIC_RELEASE);
}

/* Acquire: pairs with xi_fifo_set_head(). Either half may be the older. */
XI_INLINE xi_cursor_t xi_fifo_head(const xi_fifo_t *fifo)
{
    xi_cursor_t head;

    head.bytes   = __atomic_load_n(&fifo->head.bytes, __ATOMIC_ACQUIRE);
    head.buffers = __atomic_load_n(&fifo->head.buffers, __ATOMIC_ACQUIRE);
    return head;
}

/* Relaxed: the head orders the slots. */
XI_INLINE void xi_fifo_set_slot(xi_fifo_t *fifo, unsigned slot, uint16_t buffer)
{
    __atomic_store_n(&fifo->slots[slot], buffer, __ATOMIC_RELAXED);
}

XI_INLINE uint16_t xi_fifo_slot(const xi_fifo_t *fifo, unsigned slot)
{
    return __atomic_load_n(&fifo->slots[slot], __ATOMIC_RELAXED);
}

/* Release: pairs with xi_fifo_generation(), which makes visible where it broke.
 */
XI_INLINE void xi_fifo_set_generation(xi_fifo_t *fifo, uint64_t generation)
{
    __atomic_store_n(&fifo->generation, generation, __ATOMIC_RELEASE);
}

XI_INLINE uint64_t xi_fifo_generation(const xi_fifo_t *fifo)
{
    return __atomic_load_n(&fifo->generation, __ATOMIC_ACQUIRE);
}

XI_INLINE int xi_generation_is_broken(uint64_t generation)
{
    return (generation % 2) != 0;
}

/* Where the records of this generation stopped being read. Release and acquire:
 * a sender that reads a later break here then finds the later generation too.
 */
XI_INLINE void
xi_fifo_set_break(xi_fifo_t *fifo, uint64_t generation, uint64_t bytes)
{
    __atomic_store_n(&fifo->broke_at[(generation / 2) % XI_FIFO_NUM_BREAKS],
                     bytes, __ATOMIC_RELEASE);
}

XI_INLINE uint64_t xi_fifo_break(const xi_fifo_t *fifo, uint64_t generation)
{
    return __atomic_load_n(
            &fifo->broke_at[(generation / 2) % XI_FIFO_NUM_BREAKS],
            __ATOMIC_ACQUIRE);
}

#endif

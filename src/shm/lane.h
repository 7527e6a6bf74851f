/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The shared control words of a lane, and every access to them.
 *
 * A lane is a ring with one consumer, and one producer at a time: the sender
 * whose id is in the owner word. Nobody waits for that word. A sender that
 * finds it taken uses another lane or comes back later, and the receiver takes
 * it from an owner that died.
 */

#ifndef XI_LANE_H_
#define XI_LANE_H_

#include "compiler.h"

#include <assert.h>
#include <stdint.h>

#define XI_LANE_MAX_BUFFERS 64
#define XI_LANE_NO_OWNER    0

/* A point in a lane's stream. The counters have 64 bits, so they never wrap. */
typedef struct {
    uint64_t bytes;   /* of the ring */
    uint64_t buffers; /* bounce buffers */
} xi_cursor_t;

typedef struct {
    /* Written by the owner */
    uint64_t    owner XI_LINE_ALIGNED;
    xi_cursor_t tail; /* out of date while the lane has an owner */

    /* Written by the receiver */
    xi_cursor_t head XI_LINE_ALIGNED;
    uint64_t    broken; /* a record was corrupt; nothing more is read */

    /* Written by the receiver when the user keeps a buffer: the bounce buffer
     * that each slot stands for */
    uint16_t slots[XI_LANE_MAX_BUFFERS] XI_LINE_ALIGNED;
} xi_lane_t;

static_assert(sizeof(xi_lane_t) == 384, "bump XI_LAYOUT_VERSION");

/* Relaxed: a hint, which xi_lane_take() confirms. */
XI_INLINE uint64_t xi_lane_owner(const xi_lane_t *lane)
{
    return __atomic_load_n(&lane->owner, __ATOMIC_RELAXED);
}

/*
 * Acquire: pairs with xi_lane_give_up(), and makes visible the tail and what
 * earlier owners wrote to the ring.
 */
XI_INLINE int xi_lane_take(xi_lane_t *lane, uint64_t from, uint64_t to)
{
    return __atomic_compare_exchange_n(&lane->owner, &from, to, 0,
                                       __ATOMIC_ACQUIRE, __ATOMIC_RELAXED);
}

/* The caller owns the lane, which orders this plain read. */
XI_INLINE xi_cursor_t xi_lane_tail(const xi_lane_t *lane)
{
    return lane->tail;
}

/* Release: pairs with xi_lane_take(). */
XI_INLINE void xi_lane_give_up(xi_lane_t *lane, xi_cursor_t tail)
{
    lane->tail = tail;
    __atomic_store_n(&lane->owner, XI_LANE_NO_OWNER, __ATOMIC_RELEASE);
}

/*
 * Release: pairs with xi_lane_head(). The receiver's reads of what it gives
 * back, and its changes to the slots, come before a sender's next use.
 */
XI_INLINE void xi_lane_set_head(xi_lane_t *lane, xi_cursor_t head)
{
    __atomic_store_n(&lane->head.buffers, head.buffers, __ATOMIC_RELEASE);
    __atomic_store_n(&lane->head.bytes, head.bytes, __ATOMIC_RELEASE);
}

/* Acquire: pairs with xi_lane_set_head(). Either half may be the older. */
XI_INLINE xi_cursor_t xi_lane_head(const xi_lane_t *lane)
{
    xi_cursor_t head;

    head.bytes   = __atomic_load_n(&lane->head.bytes, __ATOMIC_ACQUIRE);
    head.buffers = __atomic_load_n(&lane->head.buffers, __ATOMIC_ACQUIRE);
    return head;
}

/* Relaxed: the head orders the slots. */
XI_INLINE void xi_lane_set_slot(xi_lane_t *lane, unsigned slot, uint16_t buffer)
{
    __atomic_store_n(&lane->slots[slot], buffer, __ATOMIC_RELAXED);
}

XI_INLINE uint16_t xi_lane_slot(const xi_lane_t *lane, unsigned slot)
{
    return __atomic_load_n(&lane->slots[slot], __ATOMIC_RELAXED);
}

/* Release: pairs with xi_lane_is_broken(), after which the head is final. */
XI_INLINE void xi_lane_set_broken(xi_lane_t *lane)
{
    __atomic_store_n(&lane->broken, 1, __ATOMIC_RELEASE);
}

XI_INLINE int xi_lane_is_broken(const xi_lane_t *lane)
{
    return __atomic_load_n(&lane->broken, __ATOMIC_ACQUIRE) != 0;
}

#endif

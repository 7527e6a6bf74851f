/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The one line that a receiver always polls, and the words through which either
 * side says that it sleeps.
 *
 * The bits are relaxed hints: headers order the data, and a sweep finds work
 * whose bell was never rung. Sleep is different. Each side stores a word and
 * then loads the other's, so both have xi_doorbell_fence() in between.
 */

#ifndef XI_DOORBELL_H_
#define XI_DOORBELL_H_

#include <os/compiler.h>

#include <assert.h>
#include <stdint.h>

#define XI_DOORBELL_MAX_WAITERS 32

/* The last heartbeat of an orderly end */
#define XI_DOORBELL_CLOSED UINT64_MAX

typedef struct {
    uint64_t fifos XI_LINE_ALIGNED; /* a bit for each FIFO to poll */
    uint64_t waiting;               /* and one for each of the waiters */
    uint64_t sleeper;       /* the number of the receiver's sleep, or 0 */
    uint64_t access_errors; /* of writes, so far; a FIFO's head orders it */

    /* The sockets of senders that sleep until the receiver has done something
     */
    uint64_t waiters[XI_DOORBELL_MAX_WAITERS] XI_LINE_ALIGNED;

    /* Changes while the receiver makes progress, which spares its peers the
     * system call that tests it for life */
    uint64_t heartbeat XI_LINE_ALIGNED;

    /* Hints about the receiver's own large transfers, for its peers' choice of
     * a protocol */
    uint64_t transfers;
    uint64_t rival_kinds;
} xi_doorbell_t;

static_assert(sizeof(xi_doorbell_t) == 512, "bump XI_LAYOUT_VERSION");

XI_INLINE uint64_t xi_bits_read(const uint64_t *word)
{
    return __atomic_load_n(word, __ATOMIC_RELAXED);
}

XI_INLINE void xi_bits_write(uint64_t *word, uint64_t bits)
{
    __atomic_store_n(word, bits, __ATOMIC_RELAXED);
}

/* Testing first leaves the line shared when there is nothing to change. */
XI_INLINE void xi_bits_set(uint64_t *word, uint64_t bits)
{
    if ((xi_bits_read(word) & bits) != bits) {
        __atomic_fetch_or(word, bits, __ATOMIC_RELAXED);
    }
}

/* Returns those of the bits that were set. */
XI_INLINE uint64_t xi_bits_clear(uint64_t *word, uint64_t bits)
{
    return (xi_bits_read(word) & bits) ?
                   (__atomic_fetch_and(word, ~bits, __ATOMIC_RELAXED) & bits) :
                   0;
}

XI_INLINE uint64_t xi_doorbell_read(const xi_doorbell_t *bell)
{
    return xi_bits_read(&bell->fifos);
}

XI_INLINE void xi_doorbell_set(xi_doorbell_t *bell, uint64_t fifos)
{
    xi_bits_set(&bell->fifos, fifos);
}

XI_INLINE uint64_t xi_doorbell_clear(xi_doorbell_t *bell, uint64_t fifos)
{
    return xi_bits_clear(&bell->fifos, fifos);
}

XI_INLINE void xi_doorbell_fence(void)
{
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
}

/* These three are relaxed: the fences around them give the order. */
XI_INLINE void xi_doorbell_set_sleeper(xi_doorbell_t *bell, uint64_t sleep)
{
    __atomic_store_n(&bell->sleeper, sleep, __ATOMIC_RELAXED);
}

XI_INLINE uint64_t xi_doorbell_sleeper(const xi_doorbell_t *bell)
{
    return __atomic_load_n(&bell->sleeper, __ATOMIC_RELAXED);
}

/* Only after the wake-up is sent, so that dying in between loses none */
XI_INLINE void xi_doorbell_end_sleep(xi_doorbell_t *bell, uint64_t sleep)
{
    __atomic_compare_exchange_n(&bell->sleeper, &sleep, 0, 0, __ATOMIC_RELAXED,
                                __ATOMIC_RELAXED);
}

/* Release and acquire: whoever finds it closed sees the FIFOs' final heads. */
XI_INLINE void
xi_doorbell_set_heartbeat(xi_doorbell_t *bell, uint64_t heartbeat)
{
    __atomic_store_n(&bell->heartbeat, heartbeat, __ATOMIC_RELEASE);
}

XI_INLINE uint64_t xi_doorbell_heartbeat(const xi_doorbell_t *bell)
{
    return __atomic_load_n(&bell->heartbeat, __ATOMIC_ACQUIRE);
}

/* Returns 0 if all entries are taken. Needs a fence after it. */
XI_INLINE int xi_doorbell_add_waiter(xi_doorbell_t *bell, uint64_t id)
{
    unsigned i, index;
    uint64_t found;

    for (i = 0; i < XI_DOORBELL_MAX_WAITERS; ++i) {
        index = ((id >> 1) + i) % XI_DOORBELL_MAX_WAITERS;
        found = 0;

        /* Acquire and release: our bit is set after the receiver has cleared
         * the last waiter's, and the receiver finds the id once it sees ours.
         */
        if (__atomic_compare_exchange_n(&bell->waiters[index], &found, id, 0,
                                        __ATOMIC_ACQUIRE, __ATOMIC_RELAXED) ||
            (found == id)) {
            __atomic_fetch_or(&bell->waiting, UINT64_C(1) << index,
                              __ATOMIC_RELEASE);
            return 1;
        }
    }
    return 0;
}

/* Returns the socket that waited at this index, or 0. Pairs with the above. */
XI_INLINE uint64_t xi_doorbell_take_waiter(xi_doorbell_t *bell, unsigned index)
{
    __atomic_fetch_and(&bell->waiting, ~(UINT64_C(1) << index),
                       __ATOMIC_ACQUIRE);
    return __atomic_exchange_n(&bell->waiters[index], 0, __ATOMIC_RELEASE);
}

#endif

/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * An exchange: the target has a large transfer of its own while it is the
 * target of ours. No core is spare then, so the method that takes less
 * processor time wins: one copy in the kernel, or two in user space, by
 * bouncing.
 *
 * A bounce has to wait while its target copies in the kernel, which is slower
 * than either method on both sides. So each process publishes the sizes at
 * which it finds bouncing cheaper, and bounces only where its target does too.
 */

#ifndef UCT_XRCINLINE_SHM_RMA_EXCHANGE_H_
#define UCT_XRCINLINE_SHM_RMA_EXCHANGE_H_

#include "method.h"

#include <queue/doorbell.h>

/* Rounds that a target counts as exchanging for, once it was seen to */
#define UCT_XRCINLINE_SHM_EXCHANGE_MEMORY 2

/* Applications may make few exchanges of a size, so there is an early trial
 * too. The kernel's first few copies of a buffer are slow, and come before it.
 */
#define UCT_XRCINLINE_SHM_EXCHANGE_EARLY_TRIAL 8
#define UCT_XRCINLINE_SHM_EXCHANGE_LATER_TRIAL 128 /* of every 256 rounds */

/* A doorbell's rounds word counts those in flight, and above them those ended.
 */
#define UCT_XRCINLINE_SHM_EXCHANGE_ROUND_ENDED UCS_BIT(32)

/* One for an interface. The kernel's copy is the usual method. All but the
 * doorbell starts as zero. */
typedef struct {
    xi_doorbell_t             *doorbell; /* our own */
    uint64_t                   rounds; /* these two as we have published them */
    uint64_t                   bounce_sizes;
    uct_xrcinline_shm_timing_t timings[UCT_XRCINLINE_SHM_NUM_SIZE_CLASSES];
    uint64_t counts[UCT_XRCINLINE_SHM_NUM_SIZE_CLASSES]; /* of rounds */
} uct_xrcinline_shm_exchange_t;

/* Returns what uct_xrcinline_shm_exchange_end_round() needs. */
static inline uint64_t
uct_xrcinline_shm_exchange_begin_round(uct_xrcinline_shm_exchange_t *exchange,
                                       const xi_doorbell_t          *target)
{
    xi_bits_write(&exchange->doorbell->rounds, ++exchange->rounds);
    return xi_bits_read(&target->rounds);
}

/* Returns whether the target had a round of its own meanwhile. */
static inline int
uct_xrcinline_shm_exchange_end_round(uct_xrcinline_shm_exchange_t *exchange,
                                     const xi_doorbell_t          *target,
                                     uint64_t                      at_begin)
{
    exchange->rounds += UCT_XRCINLINE_SHM_EXCHANGE_ROUND_ENDED - 1;
    xi_bits_write(&exchange->doorbell->rounds, exchange->rounds);
    return ((uint32_t)at_begin != 0) ||
           (xi_bits_read(&target->rounds) != at_begin);
}

/* Rounds that a trial of this size has made, or TRIAL_LENGTH or more if there
 * is none */
static inline unsigned uct_xrcinline_shm_exchange_into_trial(
        const uct_xrcinline_shm_exchange_t *exchange, unsigned size)
{
    uint64_t count = exchange->counts[size];

    return (count < UCT_XRCINLINE_SHM_EXCHANGE_EARLY_TRIAL +
                            UCT_XRCINLINE_SHM_TRIAL_LENGTH) ?
                   (uint8_t)(count - UCT_XRCINLINE_SHM_EXCHANGE_EARLY_TRIAL) :
                   (uint8_t)(count - UCT_XRCINLINE_SHM_EXCHANGE_LATER_TRIAL);
}

static inline int uct_xrcinline_shm_exchange_next_is_bounce(
        const uct_xrcinline_shm_exchange_t *exchange,
        const xi_doorbell_t *target, size_t length)
{
    unsigned size = uct_xrcinline_shm_size_class(length);
    uint64_t agreed =
            exchange->bounce_sizes & xi_bits_read(&target->bounce_sizes);

    return (int)((agreed >> size) & 1) !=
           (uct_xrcinline_shm_exchange_into_trial(exchange, size) <
            UCT_XRCINLINE_SHM_TRIAL_LENGTH);
}

/* The time is what both processes have spent copying. A change of method costs
 * a few slow rounds, so the choice is made only as a trial ends. */
static inline void
uct_xrcinline_shm_exchange_note(uct_xrcinline_shm_exchange_t *exchange,
                                int is_bounce, size_t length, ucs_time_t time)
{
    unsigned                    size   = uct_xrcinline_shm_size_class(length);
    uct_xrcinline_shm_timing_t *timing = &exchange->timings[size];

    uct_xrcinline_shm_timing_note(timing, is_bounce, length, time);
    if (uct_xrcinline_shm_exchange_into_trial(exchange, size) ==
        UCT_XRCINLINE_SHM_TRIAL_LENGTH - 1) {
        exchange->bounce_sizes &= ~UCS_BIT(size);
        exchange->bounce_sizes |=
                (uint64_t)uct_xrcinline_shm_timing_rival_wins(timing) << size;
        xi_bits_write(&exchange->doorbell->bounce_sizes,
                      exchange->bounce_sizes);
    }
    ++exchange->counts[size];
}

/* About what the kernel takes for this length, or 0 if that is not known */
static inline ucs_time_t uct_xrcinline_shm_exchange_kernel_time(
        const uct_xrcinline_shm_exchange_t *exchange, size_t length)
{
    return (ucs_time_t)(exchange->timings[uct_xrcinline_shm_size_class(length)]
                                .cost[0] *
                        (float)length);
}

/* How long a target that is in a round may take to come to our bounce: its own
 * copy may be longer than ours. */
static inline ucs_time_t uct_xrcinline_shm_exchange_patience(
        const uct_xrcinline_shm_exchange_t *exchange,
        const xi_doorbell_t *target, size_t length)
{
    return ((uint32_t)xi_bits_read(&target->rounds) == 0) ?
                   0 :
                   (2 *
                    uct_xrcinline_shm_exchange_kernel_time(exchange, length));
}

#endif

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

/* Applications may make few exchanges of a size, so the first trial is soon. */
#define UCT_XRCINLINE_SHM_EXCHANGE_FIRST_TRIAL 3

/* A doorbell's rounds word counts those in flight, and above them those ended.
 */
#define UCT_XRCINLINE_SHM_EXCHANGE_ROUND_ENDED UCS_BIT(32)

/* One for an interface. The kernel's copy is the usual method. */
typedef struct {
    xi_doorbell_t             *doorbell; /* our own */
    uint64_t                   rounds; /* these two as we have published them */
    uint64_t                   bounce_sizes;
    uct_xrcinline_shm_timing_t timings[UCT_XRCINLINE_SHM_NUM_SIZE_CLASSES];
} uct_xrcinline_shm_exchange_t;

static inline void
uct_xrcinline_shm_exchange_init(uct_xrcinline_shm_exchange_t *exchange,
                                xi_doorbell_t                *doorbell)
{
    unsigned i;

    *exchange = (uct_xrcinline_shm_exchange_t){ .doorbell = doorbell };
    for (i = 0; i < UCT_XRCINLINE_SHM_NUM_SIZE_CLASSES; ++i) {
        exchange->timings[i].count = UCT_XRCINLINE_SHM_TRIAL_START -
                                     UCT_XRCINLINE_SHM_EXCHANGE_FIRST_TRIAL;
    }
}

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

static inline int uct_xrcinline_shm_exchange_next_is_bounce(
        uct_xrcinline_shm_exchange_t *exchange, const xi_doorbell_t *target,
        size_t length)
{
    unsigned size = uct_xrcinline_shm_size_class(length);
    uint64_t agreed =
            exchange->bounce_sizes & xi_bits_read(&target->bounce_sizes);

    return (int)((agreed >> size) & 1) !=
           uct_xrcinline_shm_timing_next_is_trial(&exchange->timings[size]);
}

/* The time is what both processes have spent copying. */
static inline void
uct_xrcinline_shm_exchange_note(uct_xrcinline_shm_exchange_t *exchange,
                                int is_bounce, size_t length, ucs_time_t time)
{
    unsigned size = uct_xrcinline_shm_size_class(length);

    uct_xrcinline_shm_timing_note(&exchange->timings[size], is_bounce, length,
                                  time);
    exchange->bounce_sizes &= ~UCS_BIT(size);
    exchange->bounce_sizes |= (uint64_t)uct_xrcinline_shm_timing_rival_wins(
                                      &exchange->timings[size])
                              << size;
    xi_bits_write(&exchange->doorbell->bounce_sizes, exchange->bounce_sizes);
}

/* How long a target that is in a round may take to come to our bounce: about as
 * long as the kernel takes for ours. */
static inline ucs_time_t uct_xrcinline_shm_exchange_patience(
        const uct_xrcinline_shm_exchange_t *exchange,
        const xi_doorbell_t *target, size_t length)
{
    return ((uint32_t)xi_bits_read(&target->rounds) == 0) ?
                   0 :
                   (ucs_time_t)(2 *
                                exchange->timings[uct_xrcinline_shm_size_class(
                                                          length)]
                                        .cost[0] *
                                (float)length);
}

#endif

/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Whether sharing a large copy with the target beats the other method: bouncing
 * for private memory, and copying alone for mapped memory. That depends on the
 * size, and on whether the two cores share a cache, which changes as processes
 * move. So both are timed in use, and the slower one is tried again now and
 * then.
 */

#ifndef UCT_XRCINLINE_SHM_RMA_METHOD_H_
#define UCT_XRCINLINE_SHM_RMA_METHOD_H_

#include <ucs/arch/bitops.h>
#include <ucs/sys/math.h>
#include <ucs/time/time_def.h>

/* One core is done with less before a second could start. */
#define UCT_XRCINLINE_SHM_MIN_SHARED_SHIFT 15
#define UCT_XRCINLINE_SHM_MIN_SHARED       UCS_BIT(UCT_XRCINLINE_SHM_MIN_SHARED_SHIFT)
#define UCT_XRCINLINE_SHM_NUM_SIZE_CLASSES 8

/* Of every 256 rounds, a few use the slower method. The first after a change
 * finds the caches as the other method left them, and is not counted. */
#define UCT_XRCINLINE_SHM_TRIAL_START  32
#define UCT_XRCINLINE_SHM_TRIAL_LENGTH 3

typedef enum {
    UCT_XRCINLINE_SHM_METHOD_ALONE,
    UCT_XRCINLINE_SHM_METHOD_SHARED, /* each side copies some chunks, straight
                                        across */
    UCT_XRCINLINE_SHM_METHOD_BOUNCE /* both copy every byte, through a mailbox's
                                       buffer */
} uct_xrcinline_shm_method_t;

/* For one size. Zeroed memory knows nothing yet, and favours sharing. */
typedef struct {
    float cost[2]; /* clock ticks a byte: of the other method, and of sharing */
    uint8_t count; /* of rounds, modulo 256 */
    uint8_t was_shared; /* the last one that was timed */
    uint8_t run;        /* rounds in a row like that one, up to 2 */
} uct_xrcinline_shm_timing_t;

static inline uct_xrcinline_shm_timing_t *
uct_xrcinline_shm_timing_for(uct_xrcinline_shm_timing_t *timings, size_t length)
{
    return &timings[ucs_min(ucs_ilog2(length) -
                                    UCT_XRCINLINE_SHM_MIN_SHARED_SHIFT,
                            UCT_XRCINLINE_SHM_NUM_SIZE_CLASSES - 1)];
}

static inline int
uct_xrcinline_shm_timing_next_is_shared(uct_xrcinline_shm_timing_t *timing)
{
    uint8_t into_trial = timing->count++ - UCT_XRCINLINE_SHM_TRIAL_START;
    int     sharing_wins =
            (timing->cost[0] == 0) || (timing->cost[1] <= timing->cost[0]);

    return sharing_wins != (into_trial < UCT_XRCINLINE_SHM_TRIAL_LENGTH);
}

static inline void
uct_xrcinline_shm_timing_note(uct_xrcinline_shm_timing_t *timing, int is_shared,
                              size_t length, ucs_time_t time)
{
    float  cost  = (float)time / (float)length;
    float *known = &timing->cost[is_shared];

    timing->run =
            (is_shared == timing->was_shared) ? ucs_min(timing->run + 1, 2) : 0;
    timing->was_shared = is_shared;
    if (timing->run == 0) {
        return;
    }

    /* An interruption makes a round look slow; nothing makes one fast. */
    if ((timing->run == 1) || (*known == 0) || (cost < *known)) {
        *known = cost;
    } else {
        *known += (ucs_min(cost, 2 * *known) - *known) / 8;
    }
}

#endif

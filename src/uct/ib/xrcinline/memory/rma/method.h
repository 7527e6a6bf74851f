/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Which of two methods copies a large transfer faster. That depends on the CPU,
 * on the size, and on whether the two cores share a cache, which changes as
 * processes move. So both are timed in use, and the slower one is tried again
 * now and then.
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
#define UCT_XRCINLINE_SHM_TRIAL_LENGTH 4

typedef enum {
    UCT_XRCINLINE_SHM_METHOD_ALONE,
    UCT_XRCINLINE_SHM_METHOD_SHARED, /* each side copies some chunks, straight
                                        across */
    UCT_XRCINLINE_SHM_METHOD_BOUNCE /* both copy every byte, through a mailbox's
                                       buffer */
} uct_xrcinline_shm_method_t;

/* For one size. Zeroed memory knows nothing yet, and favours the usual method
 * over its rival. */
typedef struct {
    float   cost[2];   /* clock ticks a byte: the usual method's, the rival's */
    uint8_t count;     /* of rounds, modulo 256 */
    uint8_t was_rival; /* the last one that was timed */
    uint8_t run;       /* rounds in a row like that one, up to 2 */
} uct_xrcinline_shm_timing_t;

static inline unsigned uct_xrcinline_shm_size_class(size_t length)
{
    return ucs_min(ucs_ilog2(length) - UCT_XRCINLINE_SHM_MIN_SHARED_SHIFT,
                   UCT_XRCINLINE_SHM_NUM_SIZE_CLASSES - 1);
}

static inline int
uct_xrcinline_shm_timing_rival_wins(const uct_xrcinline_shm_timing_t *timing)
{
    return (timing->cost[1] != 0) && (timing->cost[1] < timing->cost[0]);
}

/* Count a round, and return whether it is to try the method not in use. */
static inline int
uct_xrcinline_shm_timing_next_is_trial(uct_xrcinline_shm_timing_t *timing)
{
    return (uint8_t)(timing->count++ - UCT_XRCINLINE_SHM_TRIAL_START) <
           UCT_XRCINLINE_SHM_TRIAL_LENGTH;
}

static inline void
uct_xrcinline_shm_timing_note(uct_xrcinline_shm_timing_t *timing, int is_rival,
                              size_t length, ucs_time_t time)
{
    float  cost  = (float)time / (float)length;
    float *known = &timing->cost[is_rival];
    int    is_stale;

    timing->run =
            (is_rival == timing->was_rival) ? ucs_min(timing->run + 1, 2) : 0;
    timing->was_rival = is_rival;
    if (timing->run == 0) {
        return;
    }

    /* An interruption makes a round look slow; nothing makes one fast. */
    is_stale = (timing->run == 1) &&
               (is_rival != uct_xrcinline_shm_timing_rival_wins(timing));
    if (is_stale || (*known == 0) || (cost < *known)) {
        *known = cost;
    } else {
        *known += (ucs_min(cost, 2 * *known) - *known) / 8;
    }
}

#endif

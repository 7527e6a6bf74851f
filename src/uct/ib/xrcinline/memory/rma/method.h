/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Which of two ways moves a large transfer faster. That depends on its size,
 * and on whether the two cores share a cache, which changes as processes move.
 * So both are timed in use, and the slower one is tried again now and then.
 */

#ifndef UCT_XRCINLINE_SHM_CHOICE_H_
#define UCT_XRCINLINE_SHM_CHOICE_H_

#include <ucs/arch/bitops.h>
#include <ucs/sys/math.h>
#include <ucs/time/time_def.h>

/* One core is done with less before a second could start. */
#define UCT_XRCINLINE_SHM_CHOICE_MIN_SHIFT 15
#define UCT_XRCINLINE_SHM_CHOICE_MIN_SIZE \
    UCS_BIT(UCT_XRCINLINE_SHM_CHOICE_MIN_SHIFT)
#define UCT_XRCINLINE_SHM_CHOICE_NUM_SIZES 8

/* Of every so many transfers, a few go the slower way. The first after a change
 * finds the caches as the other way left them, and is not counted. */
#define UCT_XRCINLINE_SHM_CHOICE_PERIOD       256
#define UCT_XRCINLINE_SHM_CHOICE_TRIAL_START  32
#define UCT_XRCINLINE_SHM_CHOICE_TRIAL_LENGTH 3

typedef enum {
    UCT_XRCINLINE_SHM_WAY_SHARED, /* each side copies chunks across processes */
    UCT_XRCINLINE_SHM_WAY_PLAIN,  /* by a mailbox's ring; if mapped, alone */
    UCT_XRCINLINE_SHM_NUM_WAYS
} uct_xrcinline_shm_way_t;

/* Zeroed memory is a choice that knows nothing yet. */
typedef struct {
    float   cost[UCT_XRCINLINE_SHM_NUM_WAYS]; /* clock ticks a byte */
    uint8_t count;                            /* modulo the period */
    uint8_t way;                              /* that was last timed */
    uint8_t best;
    uint8_t run; /* transfers in a row that way, up to 2 */
} uct_xrcinline_shm_choice_t;

static inline uct_xrcinline_shm_choice_t *
uct_xrcinline_shm_choice_for(uct_xrcinline_shm_choice_t *choices, size_t length)
{
    return &choices[ucs_min(ucs_ilog2(length) -
                                    UCT_XRCINLINE_SHM_CHOICE_MIN_SHIFT,
                            UCT_XRCINLINE_SHM_CHOICE_NUM_SIZES - 1)];
}

static inline uct_xrcinline_shm_way_t
uct_xrcinline_shm_choice_next(uct_xrcinline_shm_choice_t *choice)
{
    uint8_t into_trial = choice->count++ - UCT_XRCINLINE_SHM_CHOICE_TRIAL_START;

    UCS_STATIC_ASSERT(UCT_XRCINLINE_SHM_CHOICE_PERIOD == UINT8_MAX + 1);
    if (into_trial < UCT_XRCINLINE_SHM_CHOICE_TRIAL_LENGTH) {
        return (uct_xrcinline_shm_way_t)!choice->best;
    }

    if (choice->cost[!choice->best] > 0) {
        choice->best = choice->cost[UCT_XRCINLINE_SHM_WAY_PLAIN] <
                       choice->cost[UCT_XRCINLINE_SHM_WAY_SHARED];
    }
    return (uct_xrcinline_shm_way_t)choice->best;
}

static inline void
uct_xrcinline_shm_choice_note(uct_xrcinline_shm_choice_t *choice,
                              uct_xrcinline_shm_way_t way, size_t length,
                              ucs_time_t time)
{
    float  cost  = (float)time / (float)length;
    float *known = &choice->cost[way];

    choice->run = (way == choice->way) ? ucs_min(choice->run + 1, 2) : 0;
    choice->way = way;
    if (choice->run == 0) {
        return;
    }

    /* An interruption makes a transfer look slow; nothing makes one fast. */
    if ((choice->run == 1) || (*known == 0) || (cost < *known)) {
        *known = cost;
    } else {
        *known += (ucs_min(cost, 2 * *known) - *known) / 8;
    }
}

#endif

/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * When the receiver looks at a lane, and how much it takes.
 *
 * Looking costs the sender: each poll of the line that it is writing takes that
 * line away from it. So a receiver that has caught up with a fast stream rests
 * the lane for a moment, and then reads a batch of finished lines. Looking past
 * a lone message costs the receiver, which may miss the cache and so delay its
 * reply. So it takes a batch only from a lane that is already flowing.
 */

#ifndef UCT_XRCINLINE_SHM_PACE_H_
#define UCT_XRCINLINE_SHM_PACE_H_

#include <ucs/time/time.h>

/* A batch this long makes a stream. It goes on being one while the sender can
 * send as many during a rest, which is the most that a message is delayed. */
#define UCT_XRCINLINE_SHM_STREAM_BATCH 4
#define UCT_XRCINLINE_SHM_REST_SEC     300e-9

/* Each mask has a bit for each lane. */
typedef struct {
    uint64_t   found;   /* had messages in this progress call */
    uint64_t   flowing; /* had some in the one before, or rested */
    uint64_t   resting;
    ucs_time_t rest_end;
    ucs_time_t rest_time;
} uct_xrcinline_shm_pace_t;

static inline void uct_xrcinline_shm_pace_init(uct_xrcinline_shm_pace_t *pace)
{
    *pace = (uct_xrcinline_shm_pace_t){ .rest_time = ucs_time_from_sec(
                                                UCT_XRCINLINE_SHM_REST_SEC) };
}

/* Start a progress call. Returns those of the active lanes to look at. */
static UCS_F_ALWAYS_INLINE uint64_t
uct_xrcinline_shm_pace_begin(uct_xrcinline_shm_pace_t *pace, uint64_t active)
{
    pace->flowing = pace->found | pace->resting;
    pace->found   = 0;

    if (ucs_unlikely(pace->resting != 0)) {
        /* Unsigned, so that a clock that steps back ends the rest too */
        if (pace->rest_end - ucs_get_time() <= pace->rest_time) {
            return active & ~pace->resting;
        }
        pace->resting = 0;
    }
    return active;
}

/* A lane has a message. Returns how many to take from it. */
static UCS_F_ALWAYS_INLINE unsigned
uct_xrcinline_shm_pace_budget(uct_xrcinline_shm_pace_t *pace, unsigned lane,
                              unsigned max_poll)
{
    pace->found |= UCS_BIT(lane);
    return (pace->flowing & UCS_BIT(lane)) ? max_poll : 1;
}

/* A lane ran empty after this many messages. */
static UCS_F_ALWAYS_INLINE void
uct_xrcinline_shm_pace_caught_up(uct_xrcinline_shm_pace_t *pace, unsigned lane,
                                 unsigned count)
{
    if (count >= UCT_XRCINLINE_SHM_STREAM_BATCH) {
        if (pace->resting == 0) {
            pace->rest_end = ucs_get_time() + pace->rest_time;
        }
        pace->resting |= UCS_BIT(lane);
    }
}

#endif

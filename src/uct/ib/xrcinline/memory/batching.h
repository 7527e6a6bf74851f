/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * When the receiver looks at a FIFO, and how much it takes.
 *
 * Looking costs the sender: each poll of the line that it is writing takes that
 * line away from it. So a receiver that has caught up with a fast stream rests
 * the FIFO for a moment, and then reads a batch of finished lines. Looking past
 * a lone message costs the receiver, which may miss the cache and so delay its
 * reply. So it takes a batch only from a FIFO that is already flowing.
 */

#ifndef UCT_XRCINLINE_SHM_BATCHING_H_
#define UCT_XRCINLINE_SHM_BATCHING_H_

#include <ucs/time/time.h>

/* A batch this long makes a stream. It goes on being one while the sender can
 * send as many during a rest, which is the most that a message is delayed. */
#define UCT_XRCINLINE_SHM_STREAM_BATCH 4
#define UCT_XRCINLINE_SHM_REST_SEC     300e-9

/* Each mask has a bit for each FIFO. */
typedef struct {
    uint64_t   found;   /* had messages in this progress call */
    uint64_t   flowing; /* had some in the one before, or rested */
    uint64_t   resting;
    ucs_time_t rest_end;
    ucs_time_t rest_time;
} uct_xrcinline_shm_batching_t;

static inline void
uct_xrcinline_shm_batching_init(uct_xrcinline_shm_batching_t *batching)
{
    *batching = (uct_xrcinline_shm_batching_t){
        .rest_time = ucs_time_from_sec(UCT_XRCINLINE_SHM_REST_SEC)
    };
}

/* Start a progress call. Returns those of the active FIFOs to look at. */
static UCS_F_ALWAYS_INLINE uint64_t uct_xrcinline_shm_batching_begin(
        uct_xrcinline_shm_batching_t *batching, uint64_t active)
{
    batching->flowing = batching->found | batching->resting;
    batching->found   = 0;

    if (ucs_unlikely(batching->resting != 0)) {
        /* Unsigned, so that a clock that steps back ends the rest too */
        if (batching->rest_end - ucs_get_time() <= batching->rest_time) {
            return active & ~batching->resting;
        }
        batching->resting = 0;
    }
    return active;
}

/* A FIFO has a message. Returns how many to take from it. */
static UCS_F_ALWAYS_INLINE unsigned
uct_xrcinline_shm_batching_budget(uct_xrcinline_shm_batching_t *batching,
                                  unsigned fifo, unsigned max_poll)
{
    batching->found |= UCS_BIT(fifo);
    return (batching->flowing & UCS_BIT(fifo)) ? max_poll : 1;
}

/* A FIFO ran empty after this many messages. */
static UCS_F_ALWAYS_INLINE void
uct_xrcinline_shm_batching_caught_up(uct_xrcinline_shm_batching_t *batching,
                                     unsigned fifo, unsigned count)
{
    if (count >= UCT_XRCINLINE_SHM_STREAM_BATCH) {
        if (batching->resting == 0) {
            batching->rest_end = ucs_get_time() + batching->rest_time;
        }
        batching->resting |= UCS_BIT(fifo);
    }
}

#endif

/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * How much of our large transfers a target has been copying. One that computes,
 * has transfers of its own or waits for a core takes no share. Offering it one
 * then only adds work, and bouncing, which has it copy every byte, doubles the
 * work.
 */

#ifndef UCT_XRCINLINE_SHM_RMA_SHARE_H_
#define UCT_XRCINLINE_SHM_RMA_SHARE_H_

#include <stddef.h>
#include <stdint.h>

/* After this many offers in a row went untaken, one round in so many has one.
 */
#define UCT_XRCINLINE_SHM_SHARE_MAX_MISSES 4
#define UCT_XRCINLINE_SHM_SHARE_RARE_OFFER 8

/* A target that takes a quarter of this many rounds in a row is idle. */
#define UCT_XRCINLINE_SHM_SHARE_IDLE_ROUNDS 4

/* Zeroed memory is a record of nothing. */
typedef struct {
    uint8_t fair_rounds; /* in a row */
    uint8_t misses;      /* in a row */
    uint8_t skipped;     /* rounds since then that had no offer */
} uct_xrcinline_shm_share_t;

static inline void
uct_xrcinline_shm_share_note(uct_xrcinline_shm_share_t *share, size_t served,
                             size_t length)
{
    if (served < length / 4) {
        share->fair_rounds = 0;
    } else {
        share->fair_rounds +=
                (share->fair_rounds < UCT_XRCINLINE_SHM_SHARE_IDLE_ROUNDS);
    }

    if (served > 0) {
        share->misses = 0;
    } else {
        share->misses += (share->misses < UCT_XRCINLINE_SHM_SHARE_MAX_MISSES);
    }
}

/* An offer costs a system call or more, whether or not it is taken. */
static inline int
uct_xrcinline_shm_share_is_worth_offering(uct_xrcinline_shm_share_t *share)
{
    return (share->misses < UCT_XRCINLINE_SHM_SHARE_MAX_MISSES) ||
           (++share->skipped % UCT_XRCINLINE_SHM_SHARE_RARE_OFFER == 0);
}

static inline int
uct_xrcinline_shm_share_target_is_idle(const uct_xrcinline_shm_share_t *share)
{
    return share->fair_rounds == UCT_XRCINLINE_SHM_SHARE_IDLE_ROUNDS;
}

#endif

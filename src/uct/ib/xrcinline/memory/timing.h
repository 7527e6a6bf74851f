/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Finding out which of two ways to copy is faster: the usual one, or its rival.
 *
 * Now and then, a few copies in a row try the way that is not in use. Such
 * trials become rarer for as long as they lose.
 */

#ifndef UCT_XRCINLINE_SHM_TIMING_H_
#define UCT_XRCINLINE_SHM_TIMING_H_

#include <stdint.h>

/* Of one copy or several, with times in clock ticks */
typedef struct {
    float bytes;
    float cost;
    float period; /* since the copy before; 0 if that is of no account */
} uct_xrcinline_shm_sample_t;

/* Zeroed memory knows nothing, and takes the usual way. */
typedef struct {
    float cost[2], period[2]; /* a byte: the usual way's, and the rival's */
    uct_xrcinline_shm_sample_t sum;   /* of the last few in a row by one way */
    uint16_t                   count; /* of copies since the last trial */
    uint8_t                    num_tried, num_losses, run;
    uint8_t                    was_rival, rival_wins;
} uct_xrcinline_shm_timing_t;

/* These two are about the next copy. */
int uct_xrcinline_shm_timing_is_trial(const uct_xrcinline_shm_timing_t *timing);

int uct_xrcinline_shm_timing_next_is_rival(
        const uct_xrcinline_shm_timing_t *timing);

/* That copy has begun. It counts for 1, 2 or 4, which shortens its trials. */
void uct_xrcinline_shm_timing_count(uct_xrcinline_shm_timing_t *timing,
                                    unsigned                    weight);

/* One that was counted has ended. The rival wins by a lower cost, unless its
 * period is longer; or by a clearly shorter period, at under twice the cost. */
void uct_xrcinline_shm_timing_note(uct_xrcinline_shm_timing_t *timing,
                                   int is_rival, int is_trial, unsigned weight,
                                   uct_xrcinline_shm_sample_t sample);

#endif

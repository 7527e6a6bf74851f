/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "timing.h"

#include <ucs/debug/log.h>
#include <ucs/sys/math.h>

/* The gap before a trial is twice its length, and grows fourfold with each
 * loss. So one that a moment's noise has won is soon repeated. */
#define UCT_XRCINLINE_SHM_TRIAL_LENGTH 8
#define UCT_XRCINLINE_SHM_MAX_LOSSES   3

int uct_xrcinline_shm_timing_is_trial(const uct_xrcinline_shm_timing_t *timing)
{
    return timing->count >=
           (2U * UCT_XRCINLINE_SHM_TRIAL_LENGTH << (2 * timing->num_losses));
}

/* A trial has lost unless its timing says otherwise. */
void uct_xrcinline_shm_timing_count(uct_xrcinline_shm_timing_t *timing,
                                    unsigned                    weight)
{
    if (!uct_xrcinline_shm_timing_is_trial(timing)) {
        timing->count += weight;
    } else if ((timing->num_tried += weight) >=
               UCT_XRCINLINE_SHM_TRIAL_LENGTH) {
        timing->count = timing->num_tried = 0;
        timing->num_losses +=
                (timing->num_losses < UCT_XRCINLINE_SHM_MAX_LOSSES);
    }
}

int uct_xrcinline_shm_timing_next_is_rival(
        const uct_xrcinline_shm_timing_t *timing)
{
    return timing->rival_wins != uct_xrcinline_shm_timing_is_trial(timing);
}

/* Up to half of the rival's cost is a guess at the misses that it leaves. Data
 * that outgrows the caches misses either way, which only the period shows. */
static int
uct_xrcinline_shm_timing_rival_wins(const uct_xrcinline_shm_timing_t *timing)
{
    float doubt = (timing->period[1] < 0.95F * timing->period[0]) ? 2 : 1;

    return (timing->cost[1] < doubt * timing->cost[0]) &&
           (timing->period[1] <= timing->period[0]);
}

/* The first half of a trial finds the caches as the other way left them. An
 * interruption makes a run look slow; nothing makes one fast. */
void uct_xrcinline_shm_timing_note(uct_xrcinline_shm_timing_t *timing,
                                   int is_rival, int is_trial, unsigned weight,
                                   uct_xrcinline_shm_sample_t sample)
{
    uct_xrcinline_shm_sample_t *sum   = &timing->sum;
    float                      *known = &timing->cost[is_rival], cost;
    int                         rival_wins;

    timing->run = weight + ((is_rival == timing->was_rival) ? timing->run : 0);
    timing->was_rival = is_rival;
    if (timing->run <= UCT_XRCINLINE_SHM_TRIAL_LENGTH / 2) {
        *sum = (uct_xrcinline_shm_sample_t){ 0 };
        return;
    }

    sum->bytes += sample.bytes;
    sum->cost += sample.cost;
    sum->period += sample.period;
    if (timing->run < UCT_XRCINLINE_SHM_TRIAL_LENGTH) {
        return;
    }

    cost                     = sum->cost / sum->bytes;
    *known                   = (is_trial || (*known == 0) || (cost < *known)) ?
                                       cost :
                                       (*known + ((ucs_min(cost, 2 * *known) - *known) / 4));
    timing->period[is_rival] = sum->period / sum->bytes;
    timing->run              = UCT_XRCINLINE_SHM_TRIAL_LENGTH / 2;
    *sum                     = (uct_xrcinline_shm_sample_t){ 0 };
    if (!is_trial) {
        /* The cores may have moved apart since the rival won. */
        if (is_rival && (timing->period[1] > 1.25F * timing->period[0])) {
            timing->num_losses = 0;
        }
        return;
    }

    rival_wins = uct_xrcinline_shm_timing_rival_wins(timing);
    timing->num_losses =
            (rival_wins == timing->rival_wins) ? timing->num_losses : 0;
    timing->rival_wins = rival_wins;
    ucs_trace_data(
            "xrcinline: for %.0f bytes, the usual way costs %.3f in %.3f, "
            "and its rival %.3f in %.3f",
            sample.bytes, timing->cost[0], timing->period[0], timing->cost[1],
            timing->period[1]);
}

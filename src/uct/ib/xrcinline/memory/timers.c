/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "timers.h"

#include "peers.h"
#include "progress.h"
#include <uct/ib/xrcinline/memory/md/region.h>

/* Progress calls between looks at the clock, if they come thick and fast */
#define UCT_XRCINLINE_SHM_POLLS_PER_LOOK 32

#define UCT_XRCINLINE_SHM_SWEEP_MSEC   5
#define UCT_XRCINLINE_SHM_RECLAIM_MSEC 50

/* A death is noticed within two of these. */
#define UCT_XRCINLINE_SHM_WATCH_MSEC 250

void uct_xrcinline_shm_timers_init(uct_xrcinline_shm_iface_t *iface)
{
    iface->timers = (uct_xrcinline_shm_timers_t){ .polls_left = 1 };
}

static int
uct_xrcinline_shm_timers_is_due(ucs_time_t *next_p, ucs_time_t now, double msec)
{
    if (now < *next_p) {
        return 0;
    }

    *next_p = now + ucs_time_from_msec(msec);
    return 1;
}

static unsigned
uct_xrcinline_shm_timers_sweep(uct_xrcinline_shm_iface_t *iface, ucs_time_t now)
{
    uct_xrcinline_shm_md_t *md = uct_xrcinline_shm_md(iface->super.super.md);
    uct_xrcinline_shm_timers_t *timers = &iface->timers;
    uint64_t                    corrupt;

    xi_rxq_sweep(&iface->rxq);
    uct_xrcinline_shm_peers_sweep(iface);

    if (uct_xrcinline_shm_timers_is_due(&timers->next_reclaim, now,
                                        UCT_XRCINLINE_SHM_RECLAIM_MSEC)) {
        corrupt = xi_rxq_reclaim(&iface->rxq, &iface->socket);
        for (; corrupt != 0; corrupt &= corrupt - 1) {
            uct_xrcinline_shm_progress_log_corrupt(ucs_ffs64(corrupt));
        }
    }

    if (uct_xrcinline_shm_timers_is_due(&timers->next_watch, now,
                                        UCT_XRCINLINE_SHM_WATCH_MSEC)) {
        timers->is_watching = uct_xrcinline_shm_peers_watch(iface);
        uct_xrcinline_shm_regions_reclaim(md);
        uct_xrcinline_shm_mappings_reclaim(&iface->socket);
    }
    return uct_xrcinline_shm_regions_retire(md);
}

unsigned uct_xrcinline_shm_timers_run(uct_xrcinline_shm_iface_t *iface)
{
    uct_xrcinline_shm_timers_t *timers = &iface->timers;
    ucs_time_t                  now    = ucs_get_time();
    unsigned                    count  = 0;

    /* A user who seldom calls gets here every time. */
    timers->polls_left = UCT_XRCINLINE_SHM_POLLS_PER_LOOK;
    if (uct_xrcinline_shm_timers_is_due(&timers->next_sweep, now,
                                        UCT_XRCINLINE_SHM_SWEEP_MSEC)) {
        timers->polls_left = 1;
        count += uct_xrcinline_shm_timers_sweep(iface, now);
    }

    while (timers->is_mourning) {
        timers->is_mourning = 0;
        count += uct_xrcinline_shm_progress_drain_all(iface);
    }
    return count;
}

void uct_xrcinline_shm_timers_mourn(uct_xrcinline_shm_iface_t *iface)
{
    iface->timers.is_mourning = 1;
    iface->timers.polls_left  = 1;
}

void uct_xrcinline_shm_timers_arm(uct_xrcinline_shm_iface_t *iface)
{
    uct_xrcinline_shm_timers_t *timers = &iface->timers;
    ucs_time_t                  due;

    timers->polls_left = 1;
    if (uct_xrcinline_shm_regions_are_retiring(
                uct_xrcinline_shm_md(iface->super.super.md))) {
        due = timers->next_sweep;
    } else if (timers->is_watching) {
        due = ucs_max(timers->next_watch, timers->next_sweep);
    } else {
        return;
    }

    /* Never at once, since some users arm again with no progress call. */
    uct_xrcinline_wakeup_by(
            &iface->super.wakeup,
            ucs_max(due,
                    ucs_get_time() +
                            ucs_time_from_msec(UCT_XRCINLINE_SHM_SWEEP_MSEC)));
}

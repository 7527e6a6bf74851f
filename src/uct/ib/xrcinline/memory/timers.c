/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "timers.h"

#include "recv.h"

/* Progress calls between readings of the clock, if they come thick and fast */
#define UCT_XRCINLINE_SHM_POLLS_PER_CLOCK 32

#define UCT_XRCINLINE_SHM_SWEEP_MSEC   5
#define UCT_XRCINLINE_SHM_RECLAIM_MSEC 50

/* A death is noticed within two of these, or by the first check that does not
 * go by heartbeats. */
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

static uint32_t
uct_xrcinline_shm_timers_sweep(uct_xrcinline_shm_iface_t *iface, ucs_time_t now)
{
    uct_xrcinline_shm_timers_t *timers = &iface->timers;
    uint64_t                    corrupt;

    xi_rxq_sweep(&iface->rxq);
    uct_xrcinline_shm_peers_sweep(&iface->peers);

    /* The async thread answers too, if this process has one. */
    uct_xrcinline_shm_recv_serve_attach(iface);
    uct_xrcinline_shm_exports_serve(
            &uct_xrcinline_shm_iface_md(iface)->exports);

    if (uct_xrcinline_shm_timers_is_due(&timers->next_reclaim, now,
                                        UCT_XRCINLINE_SHM_RECLAIM_MSEC)) {
        corrupt = xi_rxq_reclaim(&iface->rxq, &iface->socket);
        for (; corrupt != 0; corrupt &= corrupt - 1) {
            uct_xrcinline_shm_recv_log_corrupt(ucs_ffs64(corrupt));
        }
    }

    if (uct_xrcinline_shm_timers_is_due(&timers->next_watch, now,
                                        UCT_XRCINLINE_SHM_WATCH_MSEC)) {
        uct_xrcinline_shm_clients_sweep(&iface->clients);
        uct_xrcinline_shm_peers_watch(&iface->peers, !timers->has_slept);
        timers->wake_at =
                timers->has_slept ?
                        (now +
                         ucs_time_from_msec(UCT_XRCINLINE_SHM_MAX_SLEEP_MSEC)) :
                        timers->next_watch;
        timers->has_slept = 0;
        uct_xrcinline_shm_mappings_reclaim(&iface->socket);
        return xi_duplexes_sweep(&iface->duplexes);
    }
    return 0;
}

uint32_t uct_xrcinline_shm_timers_run(uct_xrcinline_shm_iface_t *iface)
{
    uct_xrcinline_shm_timers_t *timers = &iface->timers;
    ucs_time_t                  now    = ucs_get_time();

    /* A user who seldom calls gets here every time. */
    timers->polls_left = UCT_XRCINLINE_SHM_POLLS_PER_CLOCK;
    if (uct_xrcinline_shm_timers_is_due(&timers->next_sweep, now,
                                        UCT_XRCINLINE_SHM_SWEEP_MSEC)) {
        timers->polls_left = 1;
        return uct_xrcinline_shm_timers_sweep(iface, now);
    }
    return 0;
}

void uct_xrcinline_shm_timers_arm(uct_xrcinline_shm_iface_t *iface)
{
    uct_xrcinline_shm_timers_t *timers = &iface->timers;

    /* Never at once, since some users arm again with no progress call. */
    ucs_time_t soonest =
            ucs_get_time() + ucs_time_from_msec(UCT_XRCINLINE_SHM_SWEEP_MSEC);

    timers->polls_left = timers->has_slept = 1;
    if (iface->peers.may_be_remote) {
        uct_xrcinline_wakeup_by(&iface->super.wakeup,
                                ucs_max(timers->wake_at, soonest));
    }
}

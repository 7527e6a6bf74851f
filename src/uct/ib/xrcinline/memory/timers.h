/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * What an interface does by the clock, from its progress calls: sweeping its
 * queue, taking back what the dead have left, and watching its peers for life.
 * None of it is on a message's path, and it needs no thread and no signal.
 */

#ifndef UCT_XRCINLINE_SHM_TIMERS_H_
#define UCT_XRCINLINE_SHM_TIMERS_H_

#include <ucs/time/time_def.h>

typedef struct uct_xrcinline_shm_iface uct_xrcinline_shm_iface_t;

typedef struct {
    unsigned   polls_left;  /* until the clock is read */
    int        is_watching; /* a peer may be in another process */
    int        is_mourning; /* one has failed since the last look */
    ucs_time_t next_sweep;
    ucs_time_t next_reclaim;
    ucs_time_t next_watch;
} uct_xrcinline_shm_timers_t;

void uct_xrcinline_shm_timers_init(uct_xrcinline_shm_iface_t *iface);

/* For when polls_left has run out. Returns a count of what it completed. */
unsigned uct_xrcinline_shm_timers_run(uct_xrcinline_shm_iface_t *iface);

/* Have what a failed peer had sent delivered before its failure is told. */
void uct_xrcinline_shm_timers_mourn(uct_xrcinline_shm_iface_t *iface);

/* The user is going to sleep: see that it wakes for what is due. */
void uct_xrcinline_shm_timers_arm(uct_xrcinline_shm_iface_t *iface);

#endif

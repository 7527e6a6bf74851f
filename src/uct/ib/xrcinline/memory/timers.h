/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * What an interface does by the clock, from its progress calls: sweeping its
 * queue, taking back what the dead have left, and watching its peers for life.
 * None of it is on a message's path, and it needs no thread and no signal.
 */

#ifndef UCT_XRCINLINE_SHM_TIMERS_H_
#define UCT_XRCINLINE_SHM_TIMERS_H_

#include "iface_def.h"

/* Between the wake-ups of a user who has nothing to do */
#define UCT_XRCINLINE_SHM_MAX_SLEEP_MSEC 450

void uct_xrcinline_shm_timers_init(uct_xrcinline_shm_iface_t *iface);

/* For when polls_left has run out. Returns a bit for each of the duplexes that
 * end once the queue is drained. */
uint32_t uct_xrcinline_shm_timers_run(uct_xrcinline_shm_iface_t *iface);

/* The user is going to sleep: see that it wakes for what is due. */
void uct_xrcinline_shm_timers_arm(uct_xrcinline_shm_iface_t *iface);

#endif

/* SPDX-License-Identifier: BSD-3-Clause */

#include "yield.h"

#include <sched.h>
#include <stdint.h>
#include <time.h>

/* A thread is taken to spin if it runs for this long during one yield, and for
 * one part in this many of it. Other processes may have had the rest. */
#define SH_YIELD_SPIN_NSEC  500000
#define SH_YIELD_SPIN_PARTS 4

/* Many time slices, so that some end while the caller holds no lock */
#define SH_YIELD_PAUSE_NSEC 100000000

static uint64_t sh_yield_read(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (now.tv_sec * UINT64_C(1000000000)) + now.tv_nsec;
}

void sh_yield(void)
{
    static _Thread_local uint64_t paused_until;
    uint64_t                      start = sh_yield_read(CLOCK_MONOTONIC);
    uint64_t                      used, away;

    if (start < paused_until) {
        return;
    }

    used = sh_yield_read(CLOCK_PROCESS_CPUTIME_ID);
    sched_yield();
    away = sh_yield_read(CLOCK_MONOTONIC) - start;
    if (away < SH_YIELD_SPIN_NSEC) {
        return;
    }

    used = sh_yield_read(CLOCK_PROCESS_CPUTIME_ID) - used;
    if ((used >= SH_YIELD_SPIN_NSEC) && (used >= away / SH_YIELD_SPIN_PARTS)) {
        paused_until = start + away + SH_YIELD_PAUSE_NSEC;
    }
}

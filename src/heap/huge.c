/* SPDX-License-Identifier: BSD-3-Clause */

#include "huge.h"

#include "arena.h"

#include <os/memory.h>

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* From Linux 6.1 */
#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif

/*
 * An arena's full_scans count the scans in a row that found a huge page full,
 * and a release sets them to 0. Pages that are soon freed are not worth the
 * copy, and those that an adapter has pinned cannot be moved.
 */
#define XI_HUGE_FIRST_TRY 2
#define XI_HUGE_DONE      5

/* Of one call: a tenth of the time on collapsing, which ends, and a thousandth
 * on looking, which does not */
#define XI_HUGE_COLLAPSE_NSEC (XI_HEAP_MAINTAIN_MSEC * 100000L)
#define XI_HUGE_SCAN_NSEC     (XI_HEAP_MAINTAIN_MSEC * 1000L)

static long xi_huge_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (now.tv_sec * 1000000000L) + now.tv_nsec;
}

/* Returns whether it was full. The call is raw, because UCX's memory hooks take
 * locks, and no page's contents change. */
static int xi_huge_visit(const xi_arena_t *arena, size_t index)
{
    char         *start = arena->segment.base + (index * xi_huge_page_size());
    atomic_uchar *scans = &arena->full_scans[index];

    if (!xi_arena_is_full(start)) {
        *scans = 0;
        return 0;
    }

    if ((++*scans >= XI_HUGE_FIRST_TRY) &&
        ((syscall(SYS_madvise, start, xi_huge_page_size(), MADV_COLLAPSE) ==
          0) ||
         (errno == EINVAL))) {
        *scans = XI_HUGE_DONE;
    }
    return 1;
}

/* Returns 0 if the arena has no such page. Adds to the time that was spent on
 * others, or on full ones. */
static int xi_huge_step(const xi_arena_t *arena, size_t index, long spent[2])
{
    int  exists, is_full;
    long start;

    xi_arena_lock_holes();
    exists = xi_arena_is_shared(arena) &&
             (index < arena->top / xi_huge_page_size());
    if (exists && (arena->full_scans[index] < XI_HUGE_DONE)) {
        start   = xi_huge_now();
        is_full = xi_huge_visit(arena, index);
        spent[is_full] += xi_huge_now() - start;
    }
    xi_arena_unlock_holes();
    return exists;
}

/* A call goes on where the last has stopped, and ends with the last arena. */
static void xi_huge_scan(void)
{
    static unsigned next_arena;
    static size_t   next_page;
    long            spent[2] = { 0, 0 };

    while (next_arena < xi_num_arenas) {
        if ((spent[0] > XI_HUGE_SCAN_NSEC) ||
            (spent[1] > XI_HUGE_COLLAPSE_NSEC)) {
            return;
        }
        if (!xi_huge_step(&xi_arenas[next_arena], next_page++, spent)) {
            ++next_arena;
            next_page = 0;
        }
    }
    next_arena = 0;
}

void xi_huge_collapse_some(void)
{
    static atomic_flag is_busy = ATOMIC_FLAG_INIT;
    static int         may_try = -1;

    if (!atomic_flag_test_and_set(&is_busy)) {
        may_try = (may_try < 0) ? xi_huge_pages_are_enabled() : may_try;
        if (may_try) {
            xi_huge_scan();
        }
        atomic_flag_clear(&is_busy);
    }
}

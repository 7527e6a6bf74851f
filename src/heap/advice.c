/* SPDX-License-Identifier: BSD-3-Clause */

/* Calls about pages that would mean something else for shared ones. */

#include "arena.h"
#include "libc.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

/* These two would leave shared pages in memory, with their contents. */
XI_HEAP_EXPORT int madvise(void *start, size_t size, int advice)
{
    if (((advice == MADV_DONTNEED) || (advice == MADV_FREE)) &&
        (xi_arena_sharing(start, size) != NULL)) {
        advice = MADV_REMOVE;
    }
    return xi_libc()->madvise(start, size, advice);
}

/* It would touch the unused parts of our arenas, and of our peers'. */
XI_HEAP_EXPORT int mlockall(int flags)
{
    return (int)syscall(SYS_mlockall,
                        flags | ((xi_num_arenas > 0) ? MCL_ONFAULT : 0));
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

/* SPDX-License-Identifier: BSD-3-Clause */

/* Calls about pages that would mean something else for shared ones. */

#include "arena.h"
#include "libc.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

/* These two would leave shared pages in memory, with their contents. */
XI_HEAP_EXPORT int madvise(void *start, size_t size, int advice)
{
    const xi_arena_t *arena = xi_arena_sharing(start, size);
    int               ret;

    if ((arena == NULL) ||
        ((advice != MADV_DONTNEED) && (advice != MADV_FREE))) {
        return xi_libc()->madvise(start, size, advice);
    }

    /* Before Linux 6.7, that is refused for pages that may not be written. */
    ret = xi_libc()->madvise(start, size, MADV_REMOVE);
    return ((ret != 0) && (errno == EACCES) && xi_arena_has_file(arena)) ?
                   fallocate(arena->segment.fd,
                             FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                             (char *)start - arena->segment.base,
                             (off_t)xi_align_up(size, xi_page_size())) :
                   ret;
}

/* It would touch the unused parts of our arenas, and of our peers'. The heap
 * may also start later. */
XI_HEAP_EXPORT int mlockall(int flags)
{
    if ((xi_num_arenas > 0) || (flags & MCL_FUTURE)) {
        flags |= MCL_ONFAULT;
    }
    return (int)syscall(SYS_mlockall, flags);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

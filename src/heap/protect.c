/* SPDX-License-Identifier: BSD-3-Clause */

#include "protect.h"

#include "libc.h"

#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define XI_PROTECT_USUAL (PROT_READ | PROT_WRITE)

/* Signal handlers call this, so it takes no lock. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
XI_HEAP_EXPORT int mprotect(void *start, size_t size, int protection)
{
    int         ret   = (int)syscall(SYS_mprotect, start, size, protection);
    xi_arena_t *arena = xi_arena_of(start);

    if ((ret == 0) && (arena != NULL)) {
        size = xi_min(size, arena->segment.size -
                                    ((char *)start - arena->segment.base));
        memset(arena->protections + xi_arena_page(arena, start),
               protection ^ XI_PROTECT_USUAL, xi_pages_for(size));
        arena->has_protections = 1;
    }
    return ret;
}

void xi_protect_restore(const xi_arena_t *arena)
{
    size_t pages = arena->has_protections ? xi_pages_for(arena->top) : 0;
    size_t first, end;

    for (first = 0; first < pages; first = end) {
        for (end = first + 1; (end < pages) && (arena->protections[end] ==
                                                arena->protections[first]);
             ++end) {
        }
        syscall(SYS_mprotect, arena->segment.base + (first << xi_page_shift),
                (end - first) << xi_page_shift,
                arena->protections[first] ^ XI_PROTECT_USUAL);
    }
}

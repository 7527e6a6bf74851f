/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The protections that the program has put on its blocks. A freed block loses
 * them, as one that glibc unmaps does, and a child of fork() keeps them.
 */

#ifndef XI_HEAP_PROTECT_H_
#define XI_HEAP_PROTECT_H_

#include "arena.h"

#include <sys/mman.h>

/* Put them on the arena's pages again. */
void xi_protect_restore(const xi_arena_t *arena);

XI_INLINE void
xi_protect_reset(const xi_arena_t *arena, char *start, size_t size)
{
    if (xi_unlikely(arena->has_protections)) {
        mprotect(start, size, PROT_READ | PROT_WRITE);
    }
}

#endif

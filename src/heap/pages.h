/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * What the program has done to the pages of its blocks. It ends with the block,
 * as it does where glibc unmaps one.
 *
 * Each page has a byte of marks. Only a block's owner changes them, so there is
 * no lock, and signal handlers may call.
 */

#ifndef XI_HEAP_PAGES_H_
#define XI_HEAP_PAGES_H_

#include "arena.h"

#include <sys/mman.h>

#define XI_PAGES_USUAL_PROTECTION (PROT_READ | PROT_WRITE)

enum {
    /* How its protection differs from the usual one */
    XI_PAGES_PROTECTION = PROT_READ | PROT_WRITE | PROT_EXEC,
    /* It is locked, or has advice. */
    XI_PAGES_ALTERED = 0x40,
    /* It is not the segment's page, so peers must not take it from there. */
    XI_PAGES_PRIVATE = 0x80
};

/* Change these marks of each page with one of these bytes, if it is ours. */
void xi_pages_mark(const void *start, size_t size, unsigned mask,
                   unsigned marks);

/* Those of the page with this byte. Sets where the pages that have the same
 * end, up to a limit. */
unsigned xi_pages_run(const xi_arena_t *arena, const char *start, char *limit,
                      char **end_p);

/* Make the pages of a block private memory with the same contents, if they are
 * shared. Returns 0, or -1 with errno. */
int xi_pages_make_private(const void *start, size_t size);

/* The program has mapped something else here. */
void xi_pages_replaced(void *start, size_t size);

/* For whole pages that a block gives up. Their contents may be lost. */
void xi_pages_reset(const xi_arena_t *arena, char *start, size_t size);

/* All that any page with one of these bytes has */
XI_INLINE unsigned
xi_pages_marks(const xi_arena_t *arena, const char *start, size_t size)
{
    size_t   end   = xi_pages_for(start - arena->segment.base + size), page;
    unsigned marks = 0;

    if (xi_unlikely(arena->has_marks)) {
        for (page = xi_arena_page(arena, start); page < end; ++page) {
            marks |= arena->marks[page];
        }
    }
    return marks;
}

#endif

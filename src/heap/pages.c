/* SPDX-License-Identifier: BSD-3-Clause */

#include "pages.h"

#include "libc.h"

#include <errno.h>
#include <linux/mempolicy.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define XI_PAGES_ALL_MARKS 0xff

/* glibc may keep a shorter block mapped, with its NUMA policy. */
#define XI_PAGES_MIN_UNMAPPED ((size_t)128 << 10)

/* Widen to whole pages, within the arena that has the first. NULL if none has.
 */
static xi_arena_t *
xi_pages_find(const void *start, size_t size, char **first_p, char **end_p)
{
    xi_arena_t *arena = (size > 0) ? xi_arena_of(start) : NULL;
    size_t      offset;

    if (arena != NULL) {
        offset   = (const char *)start - arena->segment.base;
        size     = xi_min(size, arena->segment.size - offset);
        *first_p = arena->segment.base + (offset & -xi_page_size());
        *end_p   = arena->segment.base +
                 (xi_pages_for(offset + size) << xi_page_shift);
    }
    return arena;
}

void xi_pages_mark(const void *start, size_t size, unsigned mask,
                   unsigned marks)
{
    char       *at, *end;
    xi_arena_t *arena = xi_pages_find(start, size, &at, &end);
    uint8_t    *page;

    if (arena == NULL) {
        return;
    }

    arena->has_marks = 1;
    for (page = &arena->marks[xi_arena_page(arena, at)]; at < end;
         at += xi_page_size(), ++page) {
        *page = (*page & ~mask) | (marks & mask);
    }
}

unsigned xi_pages_run(const xi_arena_t *arena, const char *start, char *limit,
                      char **end_p)
{
    size_t first = xi_arena_page(arena, start), end;
    size_t last  = xi_pages_for(limit - arena->segment.base);

    for (end = arena->has_marks ? (first + 1) : last;
         (end < last) && (arena->marks[end] == arena->marks[first]); ++end) {
    }
    *end_p = xi_min(arena->segment.base + (end << xi_page_shift), limit);
    return arena->marks[first];
}

void xi_pages_replaced(void *start, size_t size)
{
    char             *first, *end;
    const xi_arena_t *arena = xi_pages_find(start, size, &first, &end);
    int               error = errno;

    if (arena != NULL) {
        xi_pages_mark(start, size, XI_PAGES_ALL_MARKS, XI_PAGES_PRIVATE);
        xi_arena_punch(arena, first, end - first);
    }
    errno = error;
}

static int xi_pages_copy_run(const xi_arena_t *arena, char *start, size_t size,
                             unsigned marks)
{
    char *copy = xi_libc()->mmap(NULL, size, XI_PAGES_USUAL_PROTECTION,
                                 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (copy == MAP_FAILED) {
        return -1;
    }

    xi_arena_lock_holes();
    xi_arena_copy_out(arena, copy, start, size);
    xi_arena_unlock_holes();

    mprotect(copy, size,
             (int)(marks & XI_PAGES_PROTECTION) ^ XI_PAGES_USUAL_PROTECTION);
    if (syscall(SYS_mremap, copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED,
                start) == -1) {
        munmap(copy, size);
        return -1;
    }

    xi_pages_replaced(start, size);
    return 0;
}

int xi_pages_make_private(const void *start, size_t size)
{
    char             *at, *next, *end;
    const xi_arena_t *arena = xi_pages_find(start, size, &at, &end);
    unsigned          marks;

    if ((arena == NULL) || !xi_arena_is_shared(arena)) {
        return 0;
    }

    for (; at < end; at = next) {
        marks = xi_pages_run(arena, at, end, &next);
        if (!(marks & XI_PAGES_PRIVATE) &&
            (xi_pages_copy_run(arena, at, next - at, marks) != 0)) {
            return -1;
        }
    }
    return 0;
}

/* A new mapping has no lock, protection or advice. Without the segment's
 * descriptor it can only be a private one. */
static void xi_pages_map_anew(const xi_arena_t *arena, char *start, size_t size)
{
    int has_file = xi_arena_has_file(arena);

    if (xi_libc()->mmap(start, size, XI_PAGES_USUAL_PROTECTION,
                        MAP_FIXED | (has_file ? MAP_SHARED :
                                                (MAP_PRIVATE | MAP_ANONYMOUS)),
                        has_file ? arena->segment.fd : -1,
                        start - arena->segment.base) != MAP_FAILED) {
        xi_pages_mark(start, size, XI_PAGES_ALL_MARKS,
                      (!has_file && xi_arena_is_shared(arena)) ?
                              XI_PAGES_PRIVATE :
                              0);
    }
}

/* No library call stands for mbind(), so we never know whether a block has a
 * policy. The segment keeps one even while it is not mapped. */
void xi_pages_reset(const xi_arena_t *arena, char *start, size_t size)
{
    int is_marked = xi_pages_marks(arena, start, size) != 0;
    int error     = errno;

    if (is_marked || (size >= XI_PAGES_MIN_UNMAPPED)) {
        syscall(SYS_mbind, start, size, MPOL_DEFAULT, NULL, 0, 0);
    }
    if (is_marked) {
        xi_pages_map_anew(arena, start, size);
    }
    errno = error;
}

/* SPDX-License-Identifier: BSD-3-Clause */

#include "block.h"

#include "cache.h"
#include "libc.h"
#include "pages.h"
#include "pool.h"
#include <os/copy.h>

#include <stdlib.h>
#include <string.h>

/* Blocks start at different cache lines of their first page. Arrays that are
 * used side by side would otherwise compete for the same sets of the caches. */
#define XI_BLOCK_LINE        64
#define XI_BLOCK_OFFSET_STEP (9 * XI_BLOCK_LINE)
#define XI_BLOCK_OFFSET_END  4096

/* Within its line, a block starts where a large one of glibc's does. A
 * program's loops can be twice as fast or as slow at another place. */
#define XI_BLOCK_LIBC_OFFSET (2 * sizeof(size_t))

/* A block has whole pages. At most this part of its size may be added for that,
 * and a block that needs more is left to libc. */
#define XI_BLOCK_WASTE_PART 12

/* From this size, glibc maps each block anew, so programs may count on its
 * untouched pages taking no memory. */
#define XI_BLOCK_MIN_SPARSE ((size_t)32 << 20)

/* Beyond any machine, and far from overflow */
#define XI_BLOCK_MAX_SIZE (SIZE_MAX / 4)

atomic_size_t xi_block_min_size = SIZE_MAX;

/* Where in its first page a block starts. Returns 0 if it does not fill its
 * pages well enough. */
static int xi_block_place(size_t size, size_t align, size_t *offset_p)
{
    static XI_THREAD_LOCAL unsigned offset;
    size_t most = (size + (size / XI_BLOCK_WASTE_PART)) & -xi_page_size();

    if (most < size) {
        return 0;
    }

    offset    = (offset + XI_BLOCK_OFFSET_STEP) % XI_BLOCK_OFFSET_END;
    *offset_p = (offset % (most - size + 1)) & -xi_max(align, XI_BLOCK_LINE);
    if ((align <= XI_BLOCK_LIBC_OFFSET) &&
        (*offset_p + XI_BLOCK_LIBC_OFFSET <= most - size)) {
        *offset_p += XI_BLOCK_LIBC_OFFSET;
    }
    return 1;
}

static xi_extent_t *xi_block_create(size_t size, size_t align, int is_zeroed)
{
    size_t       offset, pages;
    xi_extent_t *extent;
    int          is_clean = 0;

    if ((size > XI_BLOCK_MAX_SIZE) || (align > XI_BLOCK_MAX_SIZE) ||
        !xi_block_place(size, align, &offset)) {
        return NULL;
    }

    pages  = xi_pages_for(offset + size);
    extent = (align <= xi_page_size()) ? xi_cache_take(pages) : NULL;
    if ((extent == NULL) && ((extent = xi_pool_take(pages, xi_pages_for(align),
                                                    &is_clean)) == NULL)) {
        return NULL;
    }

    extent->block.start = xi_extent_start(extent) + offset;
    extent->block.size  = size;
    if (is_zeroed && !is_clean && (size < XI_BLOCK_MIN_SPARSE)) {
        memset(extent->block.start, 0, size);
    } else if (is_zeroed && !is_clean) {
        xi_arena_zero(&xi_arenas[extent->arena], extent->block.start, size);
    }
    return extent;
}

void *xi_block_alloc(size_t size, size_t align, int is_zeroed)
{
    xi_extent_t *extent = xi_block_create(size, align, is_zeroed);

    return (extent != NULL) ? extent->block.start : NULL;
}

static xi_extent_t *xi_block_extent(xi_arena_t *arena, void *block)
{
    xi_extent_t *extent = &arena->extents[xi_arena_page(arena, block)];

    if ((extent->state != XI_EXTENT_TAKEN) || (extent->block.start != block)) {
        xi_heap_say("%p is not a block that malloc() gave, or it was freed "
                    "before: check the program with Valgrind",
                    block);
        abort();
    }
    return extent;
}

size_t xi_block_size(xi_arena_t *arena, void *block)
{
    return xi_block_extent(arena, block)->block.size;
}

void xi_block_free(xi_arena_t *arena, void *block)
{
    xi_extent_t *extent = xi_block_extent(arena, block);

    extent->block.start = NULL;
    xi_pages_reset(arena, xi_extent_start(extent), xi_extent_size(extent));
    if (xi_arena_is_shared(arena)) {
        xi_cache_give(extent);
    } else {
        xi_pool_give(extent);
    }
}

/* Releasing as it goes, so that a huge block is never in memory twice. */
static void xi_block_move_sparse(const xi_arena_t  *arena,
                                 const xi_extent_t *extent, char *dest)
{
    char *from = extent->block.start, *end = from + extent->block.size;
    char *page, *step_end;

    for (page = xi_extent_start(extent); from < end; page = step_end) {
        step_end = page + xi_min(XI_BLOCK_MIN_SPARSE, xi_pages_for(end - page)
                                                              << xi_page_shift);

        xi_arena_lock_holes();
        xi_arena_copy_out(arena, dest + (from - extent->block.start), from,
                          xi_min(step_end, end) - from);
        xi_arena_unlock_holes();
        xi_arena_release(arena, page, step_end - page);
        from = step_end;
    }
}

/* A block that grows is given room for half as much again, which takes no
 * memory, so that growing by small steps does not copy it each time. */
static char *xi_block_alloc_to_grow(size_t size, int is_zeroed)
{
    xi_extent_t *extent =
            (xi_block_is_large(size) && (size <= XI_BLOCK_MAX_SIZE)) ?
                    xi_block_create(size + (size / 2), 1, is_zeroed) :
                    NULL;

    if (extent == NULL) {
        return is_zeroed ? calloc(1, size) : malloc(size);
    }

    extent->block.size = size;
    return extent->block.start;
}

static int xi_block_resize(xi_arena_t *arena, xi_extent_t *extent, size_t size)
{
    char  *start = xi_extent_start(extent);
    size_t pages = xi_pages_for(extent->block.start - start + size);

    if (!xi_block_is_large(size) || (size > XI_BLOCK_MAX_SIZE)) {
        return 0;
    }
    if (pages < extent->pages) {
        if (size >= extent->block.size) {
            return 1;
        }
        xi_pages_reset(arena, start + (pages << xi_page_shift),
                       (extent->pages - pages) << xi_page_shift);
    }
    return xi_pool_resize(extent, pages);
}

/* A block with marks moves, and leaves them behind. */
void *xi_block_realloc(xi_arena_t *arena, void *block, size_t size)
{
    xi_extent_t *extent   = xi_block_extent(arena, block);
    size_t       old_size = extent->block.size;
    char        *start    = xi_extent_start(extent), *moved;
    unsigned     marks = xi_pages_marks(arena, start, xi_extent_size(extent));
    int          is_plain = xi_arena_is_shared(arena) && (marks == 0);
    int          is_sparse =
            is_plain && (size > old_size) && (old_size >= XI_BLOCK_MIN_SPARSE);

    if (is_plain && xi_block_resize(arena, extent, size)) {
        extent->block.size = size;
        return block;
    }

    moved = xi_block_alloc_to_grow(size, is_sparse);
    if (moved == NULL) {
        return NULL;
    }

    if (marks & XI_PAGES_PROTECTION) {
        mprotect(start, xi_extent_size(extent), PROT_READ);
    }
    if (is_sparse) {
        xi_block_move_sparse(arena, extent, moved);
    } else {
        xi_copy(moved, block, xi_min(size, old_size));
    }
    xi_block_free(arena, block);
    return moved;
}

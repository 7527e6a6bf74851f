/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * malloc() and its kin. Large blocks come from the heap if it can have them,
 * and all else is passed on, bad arguments too.
 */

#include "block.h"
#include "cache.h"
#include "libc.h"
#include "pool.h"
#include "rebind.h"
#include <os/copy.h>

#include <malloc.h>
#include <stdlib.h>
#include <string.h>

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

static void *xi_malloc_aligned(size_t align, size_t size)
{
    return (xi_block_is_large(size) && (__builtin_popcountl(align) == 1)) ?
                   xi_block_alloc(size, align, 0) :
                   NULL;
}

XI_HEAP_EXPORT void *malloc(size_t size)
{
    void *block = xi_block_is_large(size) ? xi_block_alloc(size, 1, 0) : NULL;

    return (block != NULL) ? block : xi_libc()->malloc(size);
}

XI_HEAP_EXPORT void *calloc(size_t count, size_t size)
{
    size_t total;
    void  *block = (!__builtin_mul_overflow(count, size, &total) &&
                   xi_block_is_large(total)) ?
                           xi_block_alloc(total, 1, 1) :
                           NULL;

    return (block != NULL) ? block : xi_libc()->calloc(count, size);
}

void xi_malloc_free(void *block)
{
    xi_arena_t *arena = xi_arena_of(block);

    if (xi_unlikely(arena != NULL)) {
        xi_block_free(arena, block);
    } else {
        xi_libc()->free(block);
    }
}

/* A block of libc's that is large already stays there, and is not copied. */
static void *xi_malloc_adopt(void *old, size_t size)
{
    size_t old_size = xi_libc()->malloc_usable_size(old);
    void  *block    = (old_size < 2 * (size_t)XI_BLOCK_MIN_SIZE) ?
                              xi_block_alloc(size, 1, 0) :
                              NULL;

    if ((block != NULL) && (old != NULL)) {
        xi_copy(block, old, xi_min(old_size, size));
        xi_libc()->free(old);
    }
    return block;
}

void *xi_malloc_realloc(void *old, size_t size)
{
    xi_arena_t *arena = xi_arena_of(old);
    void       *block;

    if (arena == NULL) {
        block = xi_block_is_large(size) ? xi_malloc_adopt(old, size) : NULL;
        return (block != NULL) ? block : xi_libc()->realloc(old, size);
    }

    if (size == 0) {
        xi_block_free(arena, old);
        return NULL;
    }
    return xi_block_realloc(arena, old, size);
}

XI_HEAP_EXPORT void *memalign(size_t align, size_t size)
{
    void *block = xi_malloc_aligned(align, size);

    return (block != NULL) ? block : xi_libc()->memalign(align, size);
}

XI_HEAP_EXPORT void *aligned_alloc(size_t align, size_t size)
{
    void *block = xi_malloc_aligned(align, size);

    return (block != NULL) ? block : xi_libc()->aligned_alloc(align, size);
}

XI_HEAP_EXPORT int posix_memalign(void **block_p, size_t align, size_t size)
{
    void *block =
            (align >= sizeof(void *)) ? xi_malloc_aligned(align, size) : NULL;

    if (block == NULL) {
        return xi_libc()->posix_memalign(block_p, align, size);
    }

    *block_p = block;
    return 0;
}

XI_HEAP_EXPORT void *valloc(size_t size)
{
    void *block = xi_malloc_aligned(xi_page_size(), size);

    return (block != NULL) ? block : xi_libc()->valloc(size);
}

XI_HEAP_EXPORT void *pvalloc(size_t size)
{
    void *block = xi_malloc_aligned(xi_page_size(), xi_pages_for(size)
                                                            << xi_page_shift);

    return (block != NULL) ? block : xi_libc()->pvalloc(size);
}

size_t xi_malloc_usable_size(void *block)
{
    xi_arena_t *arena = xi_arena_of(block);

    return (arena != NULL) ? xi_block_size(arena, block) :
                             xi_libc()->malloc_usable_size(block);
}

XI_HEAP_EXPORT __typeof__(free) free __attribute__((alias("xi_malloc_free")));

XI_HEAP_EXPORT __typeof__(realloc) realloc
        __attribute__((alias("xi_malloc_realloc")));

XI_HEAP_EXPORT __typeof__(malloc_usable_size) malloc_usable_size
        __attribute__((alias("xi_malloc_usable_size")));

XI_HEAP_EXPORT int malloc_trim(size_t pad)
{
    xi_cache_flush();
    return xi_pool_trim() | xi_libc()->malloc_trim(pad);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

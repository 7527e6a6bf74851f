/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * An arena: one sparse segment of the heap, and private tables about its pages.
 *
 * A page takes memory from its first touch until it is released. Only an empty
 * arena is destroyed, so finding a block's takes no lock. In a child of fork(),
 * those of the parent have become private memory.
 */

#ifndef XI_HEAP_ARENA_H_
#define XI_HEAP_ARENA_H_

#include "extent.h"
#include "heap.h"

#include <os/compiler.h>

#include <pthread.h>
#include <stdatomic.h>
#include <sys/types.h>

#define XI_ARENA_MAX_COUNT 64

#define XI_ARENA_DATA_IS_LIMITED "'ulimit -d' is set"

typedef struct {
    xi_heap_segment_t segment; /* no fd once private; no size once gone */
    ino_t             inode;
    atomic_size_t     top;     /* no byte from here on has been given out */
    xi_extent_t      *extents; /* by the page that each starts at */
    uint8_t          *marks;   /* by page: see pages.h */
    atomic_int        has_marks;
    size_t            used_pages; /* of blocks; under the pool's lock */
    atomic_uchar     *full_scans; /* by huge page: see huge.c */
} xi_arena_t;

extern xi_arena_t  xi_arenas[XI_ARENA_MAX_COUNT];
extern atomic_uint xi_num_arenas; /* with those that are gone */

/* Where each is, in one word, since its place in the table may be reused while
 * a thread is looking: its base in units of 4 KiB, and then its MiB. */
#define XI_ARENA_SPAN_SIZE_BITS 28
extern _Atomic uint64_t xi_arena_spans[XI_ARENA_MAX_COUNT];

/* None has ever been below this. libc's main heap is. */
extern _Atomic uintptr_t xi_arenas_start;

/* Set before the first arena is made */
extern unsigned xi_page_shift;

/* While the kernel makes a huge page, it may show data as a hole. So that is
 * done under this lock, and so is the search for holes. No arena goes while it
 * is held. It comes before the pool's lock. */
void xi_arena_lock_holes(void);
void xi_arena_unlock_holes(void);

#define xi_arena_for_each_shared(_arena) \
    for ((_arena) = xi_arenas; (_arena) < xi_arenas + xi_num_arenas; \
         ++(_arena)) \
        if (xi_arena_is_shared(_arena))

/* Make one of this size or more. Returns NULL, or why it cannot. */
const char *xi_arena_create(xi_arena_t *arena, size_t size);

/* Let xi_arena_of() see one of xi_arenas as it now is. Needs the pool's lock.
 */
void xi_arena_publish(const xi_arena_t *arena);

/* For one that is not in xi_arenas */
void xi_arena_destroy(const xi_arena_t *arena);

/* Give these whole pages back to the system. They then read as zero. */
void xi_arena_release(const xi_arena_t *arena, char *start, size_t size);

/* The same for the segment's pages, whatever is mapped in their place. Returns
 * 0, or -1. */
int xi_arena_punch(const xi_arena_t *arena, const char *start, size_t size);

/* Make these bytes zero, without touching pages that take no memory yet. */
void xi_arena_zero(const xi_arena_t *arena, char *start, size_t size);

/* Copy to zeroed memory, and leave out the pages that nobody has touched. It
 * needs the holes lock, and returns the bytes copied. */
size_t xi_arena_copy_out(const xi_arena_t *arena, char *dest, const char *start,
                         size_t size);

/* Whether its descriptor is still its own. The program may have closed it, and
 * opened another file in its place. */
int xi_arena_has_file(const xi_arena_t *arena);

/* Its pages below the top have become private, and the others are unmapped. */
void xi_arena_close(xi_arena_t *arena);

/* The bytes that its pages take */
size_t xi_arena_resident(const xi_arena_t *arena);

/* Whether every page of this huge page is in memory */
int xi_arena_is_full(char *huge_page);

XI_INLINE int xi_arena_is_shared(const xi_arena_t *arena)
{
    return arena->segment.fd >= 0;
}

XI_INLINE size_t xi_page_size(void)
{
    return (size_t)1 << xi_page_shift;
}

XI_INLINE size_t xi_pages_for(size_t size)
{
    return (size + xi_page_size() - 1) >> xi_page_shift;
}

/* The one that has this byte, or NULL. The acquire pairs with
 * xi_arena_publish(). */
XI_INLINE xi_arena_t *xi_arena_of(const void *address)
{
    const uint64_t size_mask = (UINT64_C(1) << XI_ARENA_SPAN_SIZE_BITS) - 1;
    uint64_t       span;
    unsigned       i;

    if ((uintptr_t)address < xi_arenas_start) {
        return NULL;
    }

    for (i = xi_num_arenas; i-- > 0;) {
        span = atomic_load_explicit(&xi_arena_spans[i], memory_order_acquire);
        if ((uintptr_t)address - ((span >> XI_ARENA_SPAN_SIZE_BITS) << 12) <
            ((span & size_mask) << 20)) {
            return &xi_arenas[i];
        }
    }
    return NULL;
}

/* The shared one that has all these bytes, or NULL */
XI_INLINE xi_arena_t *xi_arena_sharing(const char *start, size_t size)
{
    xi_arena_t *arena = xi_arena_of(start);

    return ((arena != NULL) && xi_arena_is_shared(arena) &&
            (size <= arena->segment.size - (start - arena->segment.base))) ?
                   arena :
                   NULL;
}

XI_INLINE size_t xi_arena_page(const xi_arena_t *arena, const char *address)
{
    return (size_t)(address - arena->segment.base) >> xi_page_shift;
}

XI_INLINE char *xi_extent_start(const xi_extent_t *extent)
{
    const xi_arena_t *arena = &xi_arenas[extent->arena];

    return arena->segment.base + ((extent - arena->extents) << xi_page_shift);
}

XI_INLINE size_t xi_extent_size(const xi_extent_t *extent)
{
    return (size_t)extent->pages << xi_page_shift;
}

#endif

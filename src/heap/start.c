/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * When the heap serves, and what it offers the transport.
 *
 * It is preloaded into mpirun and shells too, where it has to stay idle. So it
 * starts with a program that is linked with MPI or UCX, and in any other when
 * the transport opens.
 */

#include "heap.h"

#include "block.h"
#include "cache.h"
#include "fork.h"
#include "huge.h"
#include "libc.h"
#include "pool.h"

#include <os/process.h>

#include <stdlib.h>
#include <unistd.h>

extern const char PMPI_Init[] __attribute__((weak));
extern const char uct_query_components[] __attribute__((weak));

/* Whether the program's calls come to us. It may have an allocator of its own.
 */
static int xi_heap_is_called(void)
{
    void *block   = malloc(xi_block_min_size);
    int   is_ours = (xi_arena_of(block) != NULL);

    free(block);
    return is_ours;
}

/* Another allocator may have more functions that take its blocks, and a checker
 * would not see ours. Returns NULL, or why the heap cannot serve. */
static const char *xi_heap_open(void)
{
    static const char other_allocator[] =
            "the program has another allocator, a sanitizer or Valgrind";
    const char *obstacle;

    if (xi_process_is_under_valgrind() || !xi_libc_is_the_allocator()) {
        return other_allocator;
    }

    xi_fork_watch();
    xi_page_shift = __builtin_ctzl(sysconf(_SC_PAGESIZE));
    obstacle      = xi_pool_open();
    if (obstacle != NULL) {
        return obstacle;
    }

    xi_block_min_size = xi_max(XI_BLOCK_MIN_SIZE, xi_page_size());
    if (!xi_heap_is_called()) {
        xi_block_min_size = SIZE_MAX;
        return other_allocator;
    }
    return NULL;
}

static int xi_heap_start(void)
{
    static atomic_int has_stepped_aside;
    const char       *obstacle;

    if (!has_stepped_aside && (xi_block_min_size == SIZE_MAX) &&
        ((obstacle = xi_heap_open()) != NULL) &&
        !atomic_exchange(&has_stepped_aside, 1)) {
        xi_heap_say("the shared heap steps aside, since %s: memory stays "
                    "private",
                    obstacle);
    }
    return !has_stepped_aside;
}

static __attribute__((constructor)) void xi_heap_start_early(void)
{
    if ((PMPI_Init != NULL) || (uct_query_components != NULL)) {
        xi_heap_start();
    }
}

static const xi_heap_segment_t *xi_heap_find(uintptr_t address, size_t length)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): keys have integers */
    const xi_arena_t *arena = xi_arena_sharing((char *)address, length);

    return (arena != NULL) ? &arena->segment : NULL;
}

static int xi_heap_owns(int fd, uint64_t id)
{
    const xi_arena_t *arena;

    xi_arena_for_each_shared(arena) {
        if ((arena->segment.fd == fd) && (arena->segment.id == id)) {
            return xi_arena_has_file(arena);
        }
    }
    return 0;
}

static void xi_heap_maintain(void)
{
    xi_cache_flush();
    xi_pool_decay();
    xi_huge_collapse_some();
}

XI_HEAP_EXPORT const xi_heap_t xi_heap __asm__(XI_HEAP_SYMBOL) = {
    .start           = xi_heap_start,
    .find            = xi_heap_find,
    .owns            = xi_heap_owns,
    .maintain        = xi_heap_maintain,
    .end_maintenance = xi_pool_end_decay
};

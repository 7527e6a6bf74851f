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
#include "pages.h"
#include "pool.h"
#include "rebind.h"

#include <os/process.h>

#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

extern const char PMPI_Init[] __attribute__((weak));
extern const char uct_query_components[] __attribute__((weak));

static atomic_int xi_heap_has_stepped_aside;

static void (*_Atomic xi_heap_on_limit)(void);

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
 * would not see ours. */
static int xi_heap_is_alone(void)
{
    return !xi_process_is_under_valgrind() && xi_libc_is_the_allocator();
}

/* Returns NULL, or why the heap cannot serve. */
static const char *xi_heap_open(void)
{
    static const char other_allocator[] =
            "the program has another allocator, a sanitizer or Valgrind";
    const char *obstacle;

    if (!xi_heap_is_alone()) {
        return other_allocator;
    }
    if (!xi_rebind()) {
        return "the sandbox protects libc's symbols";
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

static void xi_heap_step_aside(const char *obstacle)
{
    xi_block_min_size = SIZE_MAX;
    if (!atomic_exchange(&xi_heap_has_stepped_aside, 1)) {
        xi_heap_say("the shared heap steps aside, since %s: memory stays "
                    "private",
                    obstacle);
    }
}

static int xi_heap_start(void (*on_limit)(void))
{
    const char *obstacle;

    xi_heap_on_limit = on_limit;
    if (!xi_heap_has_stepped_aside && (xi_block_min_size == SIZE_MAX) &&
        ((obstacle = xi_heap_open()) != NULL)) {
        xi_heap_step_aside(obstacle);
    }
    return !xi_heap_has_stepped_aside;
}

/* If it starts later, libraries will have been bound by then. */
static __attribute__((constructor)) void xi_heap_start_early(void)
{
    if ((PMPI_Init != NULL) || (uct_query_components != NULL)) {
        xi_heap_start(NULL);
    } else if (xi_heap_is_alone()) {
        xi_rebind();
    }
}

/* A limit that comes later finds only the address space that is in use. */
static void xi_heap_obey(int resource)
{
    if (resource == RLIMIT_DATA) {
        xi_heap_step_aside(XI_ARENA_DATA_IS_LIMITED);
    } else if (resource == RLIMIT_AS) {
        xi_cache_flush();
        xi_pool_trim();
        if (xi_heap_on_limit != NULL) {
            xi_heap_on_limit();
        }
    }
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

XI_HEAP_EXPORT int prlimit64(pid_t pid, enum __rlimit_resource resource,
                             const struct rlimit64 *limit, struct rlimit64 *old)
{
    int ret = (int)syscall(SYS_prlimit64, pid, resource, limit, old);

    if ((ret == 0) && (limit != NULL) && (limit->rlim_cur != RLIM64_INFINITY) &&
        ((pid == 0) || (pid == getpid())) && (xi_block_min_size != SIZE_MAX)) {
        xi_heap_obey(resource);
    }
    return ret;
}

XI_HEAP_EXPORT int
setrlimit64(__rlimit_resource_t resource, const struct rlimit64 *limit)
{
    return prlimit64(0, resource, limit, NULL);
}

_Static_assert(sizeof(struct rlimit) == sizeof(struct rlimit64),
               "the two forms are the same");

XI_HEAP_EXPORT int prlimit(pid_t pid, enum __rlimit_resource resource,
                           const struct rlimit *limit, struct rlimit *old)
{
    return prlimit64(pid, resource, (const void *)limit, (void *)old);
}

XI_HEAP_EXPORT int
setrlimit(__rlimit_resource_t resource, const struct rlimit *limit)
{
    return prlimit(0, resource, limit, NULL);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

static const xi_heap_segment_t *xi_heap_find(uintptr_t address, size_t length)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): keys have integers */
    const char       *start = (char *)address;
    const xi_arena_t *arena = xi_arena_sharing(start, length);

    return ((arena != NULL) &&
            !(xi_pages_marks(arena, start, length) & XI_PAGES_PRIVATE)) ?
                   &arena->segment :
                   NULL;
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

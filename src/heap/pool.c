/* SPDX-License-Identifier: BSD-3-Clause */

#include "pool.h"

#include "libc.h"

#include <os/memory.h>

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>

#define XI_MIB ((size_t)1 << 20)

/* A new arena adds half to the heap, so that there are few, and yet little of
 * their address space is unused. */
#define XI_POOL_MIN_ARENA (256 * XI_MIB)

/* Extents count their pages in 32 bits. */
#define XI_POOL_MAX_PAGES (UINT32_MAX / 2)

/* Requests that get private memory after an arena could not be made */
#define XI_POOL_GROWTH_PAUSE 256

/* Dirty pages that are always kept, and the most beyond those while nobody
 * calls xi_pool_decay(). glibc keeps as much. */
#define XI_POOL_KEPT              (8 * XI_MIB)
#define XI_POOL_MAX_WITH_NO_DECAY (64 * XI_MIB)

/* Calls of xi_pool_decay() that make a period */
#define XI_POOL_DECAY_CALLS (1000 / XI_HEAP_MAINTAIN_MSEC)

/* All amounts are in pages. */
typedef struct {
    xi_bins_t         dirty;
    xi_bins_t         clean[XI_ARENA_MAX_COUNT]; /* by arena */
    size_t            allowance; /* for dirty pages, beyond those always kept */
    size_t            released;  /* in this period, and not asked for again */
    size_t            unneeded;  /* the fewest that were dirty in this period */
    size_t            total;     /* in all arenas */
    const xi_arena_t *first;     /* which stays, even if it is empty */
    unsigned          decay_calls; /* 0 while nobody makes them */
    unsigned          growth_pause;
} xi_pool_t;

static xi_pool_t       xi_pool;
static pthread_mutex_t xi_pool_mutex = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;

void xi_pool_lock(void)
{
    xi_signals_hold();
    pthread_mutex_lock(&xi_pool_mutex);
}

void xi_pool_unlock(void)
{
    pthread_mutex_unlock(&xi_pool_mutex);
    xi_signals_release();
}

/* For a system call in the middle of our work, so signals stay held */
static void xi_pool_pause(void)
{
    pthread_mutex_unlock(&xi_pool_mutex);
}

static void xi_pool_resume(void)
{
    pthread_mutex_lock(&xi_pool_mutex);
}

void xi_pool_forget(void)
{
    memset(&xi_pool, 0, sizeof(xi_pool));
}

static size_t xi_pool_kept(void)
{
    return xi_pages_for(XI_POOL_KEPT);
}

/* These static functions need the lock. */
static xi_bins_t *xi_pool_clean(const xi_extent_t *extent)
{
    return &xi_pool.clean[extent->arena];
}

/* In the first arena that has room. A short block that lives long should not
 * hold on to one that was made for a peak. */
static xi_extent_t *xi_pool_find_clean(size_t pages)
{
    xi_extent_t *extent = NULL;
    unsigned     i;

    for (i = 0; (extent == NULL) && (i < xi_num_arenas); ++i) {
        extent = xi_bins_find(&xi_pool.clean[i], pages);
    }
    return extent;
}

static int xi_pool_can_destroy(const xi_arena_t *arena)
{
    return (arena != xi_pool.first) && xi_arena_is_shared(arena) &&
           (arena->extents->state == XI_EXTENT_CLEAN) &&
           (xi_extent_size(arena->extents) == arena->segment.size);
}

/* Drops the lock for a while. */
static void xi_pool_destroy(xi_arena_t *arena)
{
    xi_arena_t old = { .segment.size = 0 };

    xi_pool_pause();
    xi_arena_lock_holes();
    xi_pool_resume();
    if (xi_pool_can_destroy(arena)) {
        xi_pool.total -= arena->extents->pages;
        xi_bins_take(xi_pool_clean(arena->extents), arena->extents, 0,
                     arena->extents->pages);
        old    = *arena;
        *arena = (xi_arena_t){ .segment.fd = -1 };
        xi_arena_publish(arena);
    }
    xi_pool_pause();
    xi_arena_unlock_holes();

    if (old.segment.size > 0) {
        xi_arena_destroy(&old);
    }
    xi_pool_resume();
}

/* Drops the lock for a while. A few pages are not worth the address space of an
 * arena that has no block. */
static void xi_pool_release_down_to(size_t most)
{
    xi_extent_t *extent;
    xi_arena_t  *arena;
    size_t       pages, excess;

    for (excess = xi_pool.dirty.pages - xi_min(most, xi_pool.dirty.pages);
         (excess > 0) && (xi_pool.dirty.pages > 0);
         excess -= xi_min(pages, excess)) {
        extent = xi_bins_largest(&xi_pool.dirty);
        arena  = &xi_arenas[extent->arena];
        pages  = xi_min(excess, extent->pages);
        if ((arena != xi_pool.first) && (arena->used_pages == 0) &&
            (extent->pages - pages <= xi_pool_kept())) {
            pages = extent->pages;
        }
        extent = xi_bins_take(&xi_pool.dirty, extent, extent->pages - pages,
                              pages);

        xi_pool_pause();
        xi_arena_release(arena, xi_extent_start(extent),
                         xi_extent_size(extent));
        xi_pool_resume();

        xi_bins_add(xi_pool_clean(extent), extent);
        xi_pool.released += pages;
        xi_pool.unneeded = xi_min(xi_pool.unneeded, xi_pool.dirty.pages);
        if (xi_pool_can_destroy(arena)) {
            xi_pool_destroy(arena);
        }
    }
}

/* XI_ARENA_MAX_COUNT if there is none */
static unsigned xi_pool_free_place(void)
{
    unsigned index = 0;

    while ((index < xi_num_arenas) && (xi_arenas[index].segment.size > 0)) {
        ++index;
    }
    return index;
}

static void xi_pool_add_arena(const xi_arena_t *arena, unsigned index)
{
    xi_arenas[index] = *arena;
    arena->extents[0] =
            (xi_extent_t){ .pages = xi_pages_for(arena->segment.size),
                           .state = XI_EXTENT_TAKEN,
                           .arena = index };
    xi_pool.total += arena->extents->pages;
    xi_pool.first = (xi_pool.first != NULL) ? xi_pool.first : &xi_arenas[index];
    xi_pool.dirty.state        = XI_EXTENT_DIRTY;
    xi_pool.clean[index].state = XI_EXTENT_CLEAN;
    xi_bins_add(&xi_pool.clean[index], arena->extents);
    xi_arena_publish(&xi_arenas[index]);
    xi_num_arenas = xi_max(xi_num_arenas, index + 1);
}

/* Drops the lock for a while. Returns as xi_arena_create() does. */
static const char *xi_pool_grow(size_t pages, size_t max_pages)
{
    size_t   usual = xi_max(xi_pages_for(XI_POOL_MIN_ARENA), xi_pool.total / 2);
    unsigned index = xi_pool_free_place();
    const char *obstacle;
    xi_arena_t  arena;

    if (index == XI_ARENA_MAX_COUNT) {
        return "it has as many segments as it can";
    }

    xi_pool_pause();
    obstacle = xi_arena_create(&arena, xi_max(pages, xi_min(usual, max_pages))
                                               << xi_page_shift);
    xi_pool_resume();

    if ((obstacle == NULL) && (index == xi_pool_free_place())) {
        xi_pool_add_arena(&arena, index);
    } else if (obstacle == NULL) {
        /* Another thread was first. */
        xi_pool_pause();
        xi_arena_destroy(&arena);
        xi_pool_resume();
    }
    return obstacle;
}

/* Whether a block beyond the machine's memory is refused is libc's to say. */
static int xi_pool_make_room(size_t pages)
{
    static int     has_said;
    int            error = errno, state;
    const char    *obstacle;
    struct sysinfo machine;
    size_t         max_pages;

    if (xi_pool.growth_pause > 0) {
        --xi_pool.growth_pause;
        return 0;
    }

    sysinfo(&machine);
    max_pages = xi_min(xi_pages_for(machine.totalram * machine.mem_unit),
                       XI_POOL_MAX_PAGES);
    if (pages > max_pages) {
        return 0;
    }

    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    obstacle = xi_pool_grow(pages, max_pages);
    if (obstacle != NULL) {
        xi_pool.growth_pause = XI_POOL_GROWTH_PAUSE;
        if (!has_said) {
            has_said = 1;
            xi_heap_say("the shared heap cannot grow, since %s: blocks that "
                        "do not fit will be private",
                        obstacle);
        }
    }
    pthread_setcancelstate(state, NULL);
    errno = error;
    return obstacle == NULL;
}

const char *xi_pool_open(void)
{
    const char *obstacle = NULL;

    xi_pool_lock();
    if (xi_pool.first == NULL) {
        obstacle = xi_pool_grow(0, XI_POOL_MAX_PAGES);
    }
    xi_pool_unlock();
    return obstacle;
}

/* The top moves by huge pages, and a core dump has what is below it. */
static void xi_pool_raise_top(const xi_extent_t *extent)
{
    xi_arena_t *arena = &xi_arenas[extent->arena];
    size_t      top   = arena->top;
    size_t end = xi_align_up(xi_extent_start(extent) + xi_extent_size(extent) -
                                     arena->segment.base,
                             xi_huge_page_size());

    if (end > top) {
        arena->top = end;
        xi_pool_pause();
        madvise(arena->segment.base + top, end - top, MADV_DODUMP);
        xi_pool_resume();
    }
}

/* These pages will be faulted in. If they were just released, that was a waste;
 * and dirty ones that could not serve make way for them. */
static void xi_pool_note_clean(const xi_extent_t *extent)
{
    size_t again = xi_min(extent->pages, xi_pool.released);

    xi_pool.released -= again;
    xi_pool.allowance += again;
    if (xi_pool.decay_calls == 0) {
        xi_pool.allowance = xi_min(xi_pool.allowance,
                                   xi_pages_for(XI_POOL_MAX_WITH_NO_DECAY));
    }

    xi_pool_raise_top(extent);
    xi_pool_release_down_to(
            xi_max(xi_pool.dirty.pages, xi_pool_kept() + extent->pages) -
            extent->pages);
}

static xi_extent_t *xi_pool_cut(xi_extent_t *extent, size_t skip, size_t pages)
{
    xi_arenas[extent->arena].used_pages += pages;
    if (extent->state == XI_EXTENT_CLEAN) {
        extent = xi_bins_take(xi_pool_clean(extent), extent, skip, pages);
        xi_pool_note_clean(extent);
    } else {
        extent           = xi_bins_take(&xi_pool.dirty, extent, skip, pages);
        xi_pool.unneeded = xi_min(xi_pool.unneeded, xi_pool.dirty.pages);
    }
    return extent;
}

xi_extent_t *xi_pool_take(size_t pages, size_t align, int *is_clean_p)
{
    size_t       room = pages + align - 1;
    xi_extent_t *extent;

    xi_pool_lock();
    while (((extent = xi_bins_find(&xi_pool.dirty, room)) == NULL) &&
           ((extent = xi_pool_find_clean(room)) == NULL) &&
           xi_pool_make_room(room)) {
    }

    if (extent != NULL) {
        *is_clean_p = (extent->state == XI_EXTENT_CLEAN);
        extent      = xi_pool_cut(
                     extent,
                     -((uintptr_t)xi_extent_start(extent) >> xi_page_shift) &
                             (align - 1),
                     pages);
    }
    xi_pool_unlock();
    return extent;
}

/* Going well below the limit lets the next few blocks be freed with no call. */
static void xi_pool_add_dirty(xi_extent_t *extent)
{
    xi_arenas[extent->arena].used_pages -= extent->pages;
    xi_bins_add(&xi_pool.dirty, extent);
    if (xi_pool.dirty.pages > xi_pool_kept() + xi_pool.allowance) {
        xi_pool_release_down_to((xi_pool_kept() / 2) + xi_pool.allowance);
    }
}

void xi_pool_give(xi_extent_t *extent)
{
    const xi_arena_t *arena = &xi_arenas[extent->arena];
    int               is_shared;

    xi_pool_lock();
    is_shared = xi_arena_is_shared(arena);
    if (is_shared) {
        xi_pool_add_dirty(extent);
    }
    xi_pool_unlock();

    if (!is_shared) {
        xi_arena_release(arena, xi_extent_start(extent),
                         xi_extent_size(extent));
    }
}

int xi_pool_resize(xi_extent_t *extent, size_t pages)
{
    xi_extent_t *next    = xi_extent_next(extent);
    int          is_done = 1;

    xi_pool_lock();
    if (!xi_arena_is_shared(&xi_arenas[extent->arena])) {
        is_done = 0;
    } else if (pages < extent->pages) {
        xi_pool_add_dirty(xi_extent_split(extent, pages));
    } else if (pages > extent->pages) {
        is_done = (next->state >= XI_EXTENT_DIRTY) &&
                  (next->pages >= pages - extent->pages);
        if (is_done) {
            xi_pool_cut(next, 0, pages - extent->pages);
            xi_extent_join(extent);
        }
    }
    xi_pool_unlock();
    return is_done;
}

int xi_pool_trim(void)
{
    int had_any;

    xi_pool_lock();
    had_any = (xi_pool.dirty.pages > 0);
    xi_pool_release_down_to(0);
    xi_pool_unlock();
    return had_any;
}

void xi_pool_decay(void)
{
    size_t unneeded;

    xi_pool_lock();
    xi_pool.decay_calls = (xi_pool.decay_calls % XI_POOL_DECAY_CALLS) + 1;
    if (xi_pool.decay_calls == XI_POOL_DECAY_CALLS) {
        unneeded = xi_pool.unneeded - xi_min(xi_pool.unneeded, xi_pool_kept());
        xi_pool.allowance -= xi_min(xi_pool.allowance, unneeded);
        xi_pool_release_down_to(xi_pool.dirty.pages - unneeded);
        xi_pool.released = 0;
        xi_pool.unneeded = xi_pool.dirty.pages;
    }
    xi_pool_unlock();
}

void xi_pool_end_decay(void)
{
    xi_pool_lock();
    xi_pool.decay_calls = 0;
    xi_pool.allowance   = 0;
    xi_pool_release_down_to(xi_pool_kept());
    xi_pool_unlock();
}

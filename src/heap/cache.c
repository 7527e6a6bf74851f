/* SPDX-License-Identifier: BSD-3-Clause */

#include "cache.h"

#include "pool.h"

#include <string.h>

/* More threads than this share rows. */
#define XI_CACHE_NUM_ROWS  64
#define XI_CACHE_NUM_SLOTS 4

/* Beside the work on a longer block, the lock does not show. */
#define XI_CACHE_MAX_SIZE ((size_t)1 << 20)

/* An extent may be longer than was asked by this part, which is then wasted. */
#define XI_CACHE_SLACK 64

/* Whoever exchanges an extent out of a slot owns it. */
typedef struct {
    _Atomic(xi_extent_t *) slots[XI_CACHE_NUM_SLOTS] XI_LINE_ALIGNED;
    atomic_size_t          pages[XI_CACHE_NUM_SLOTS]; /* a hint; 0 if empty */
    atomic_uint            last_evicted;
} xi_cache_row_t;

static xi_cache_row_t xi_cache_rows[XI_CACHE_NUM_ROWS];

static xi_cache_row_t *xi_cache_own_row(void)
{
    static atomic_uint                     num_threads;
    static XI_THREAD_LOCAL xi_cache_row_t *row;

    if (xi_unlikely(row == NULL)) {
        row = &xi_cache_rows[num_threads++ % XI_CACHE_NUM_ROWS];
    }
    return row;
}

static xi_extent_t *
xi_cache_exchange(xi_cache_row_t *row, unsigned slot, xi_extent_t *extent)
{
    atomic_store_explicit(&row->pages[slot],
                          (extent != NULL) ? extent->pages : 0,
                          memory_order_relaxed);
    return atomic_exchange(&row->slots[slot], extent);
}

static void xi_cache_evict(xi_extent_t *extent)
{
    if (extent != NULL) {
        xi_pool_give(extent);
    }
}

xi_extent_t *xi_cache_take(size_t pages)
{
    xi_cache_row_t *row = xi_cache_own_row();
    xi_extent_t    *extent;
    unsigned        slot;

    for (slot = 0; slot < XI_CACHE_NUM_SLOTS; ++slot) {
        if (row->pages[slot] - pages <= pages / XI_CACHE_SLACK) {
            extent = xi_cache_exchange(row, slot, NULL);
            if ((extent != NULL) && (extent->pages >= pages)) {
                return extent;
            }
            xi_cache_evict(extent);
        }
    }
    return NULL;
}

void xi_cache_give(xi_extent_t *extent)
{
    xi_cache_row_t *row = xi_cache_own_row();
    unsigned        slot;

    if (xi_extent_size(extent) <= XI_CACHE_MAX_SIZE) {
        for (slot = 0; (slot < XI_CACHE_NUM_SLOTS) && (row->pages[slot] > 0);
             ++slot) {
        }
        if (slot == XI_CACHE_NUM_SLOTS) {
            slot = ++row->last_evicted % XI_CACHE_NUM_SLOTS;
        }
        extent = xi_cache_exchange(row, slot, extent);
    }
    xi_cache_evict(extent);
}

void xi_cache_flush(void)
{
    xi_cache_row_t *row;
    unsigned        slot;

    for (row = xi_cache_rows; row < xi_cache_rows + XI_CACHE_NUM_ROWS; ++row) {
        for (slot = 0; slot < XI_CACHE_NUM_SLOTS; ++slot) {
            if (row->slots[slot] != NULL) {
                xi_cache_evict(xi_cache_exchange(row, slot, NULL));
            }
        }
    }
}

void xi_cache_forget(void)
{
    memset(xi_cache_rows, 0, sizeof(xi_cache_rows));
}

/* SPDX-License-Identifier: BSD-3-Clause */

#include "extent.h"

#include <os/compiler.h>

/* Extents that are tried in the bin which may have both smaller and larger */
#define XI_BINS_MAX_TRIES 8

/* Four for each power of 2. The last has all that are larger. */
static unsigned xi_bins_index(size_t pages)
{
    unsigned shift = 61 - __builtin_clzll(pages | 4);

    return xi_min(((size_t)shift * 4) + (pages >> shift),
                  XI_EXTENT_NUM_BINS - 1);
}

static void xi_bins_link(xi_bins_t *bins, xi_extent_t *extent)
{
    unsigned index = xi_bins_index(extent->pages);

    extent->state = bins->state;
    LIST_INSERT_HEAD(&bins->lists[index], extent, link);
    bins->in_use |= UINT64_C(1) << index;
    bins->pages += extent->pages;
}

static void xi_bins_unlink(xi_bins_t *bins, xi_extent_t *extent)
{
    unsigned index = xi_bins_index(extent->pages);

    LIST_REMOVE(extent, link);
    bins->in_use &= ~((uint64_t)LIST_EMPTY(&bins->lists[index]) << index);
    bins->pages -= extent->pages;
    extent->state       = XI_EXTENT_TAKEN;
    extent->block.start = NULL;
}

xi_extent_t *xi_extent_split(xi_extent_t *extent, size_t pages)
{
    xi_extent_t *rest = extent + pages;

    *rest         = (xi_extent_t){ .pages        = extent->pages - pages,
                                   .pages_before = pages,
                                   .state        = XI_EXTENT_TAKEN,
                                   .arena        = extent->arena };
    extent->pages = pages;
    xi_extent_next(rest)->pages_before = rest->pages;
    return rest;
}

void xi_extent_join(xi_extent_t *extent)
{
    xi_extent_t *next = xi_extent_next(extent);

    next->state = XI_EXTENT_NONE;
    extent->pages += next->pages;
    xi_extent_next(extent)->pages_before = extent->pages;
}

/* The first extent of an arena is its own neighbour below, and is taken. */
void xi_bins_add(xi_bins_t *bins, xi_extent_t *extent)
{
    xi_extent_t *before = extent - extent->pages_before;

    if (xi_extent_next(extent)->state == bins->state) {
        xi_bins_unlink(bins, xi_extent_next(extent));
        xi_extent_join(extent);
    }
    if (before->state == bins->state) {
        xi_bins_unlink(bins, before);
        xi_extent_join(before);
        extent = before;
    }
    xi_bins_link(bins, extent);
}

xi_extent_t *xi_bins_find(const xi_bins_t *bins, size_t pages)
{
    unsigned     index  = xi_bins_index(pages);
    uint64_t     larger = bins->in_use & (~UINT64_C(1) << index);
    unsigned     tries  = 0;
    xi_extent_t *extent;

    LIST_FOREACH(extent, &bins->lists[index], link) {
        if (extent->pages >= pages) {
            return extent;
        }
        if ((++tries == XI_BINS_MAX_TRIES) &&
            (index < XI_EXTENT_NUM_BINS - 1)) {
            break;
        }
    }
    return (larger != 0) ? LIST_FIRST(&bins->lists[__builtin_ctzll(larger)]) :
                           NULL;
}

xi_extent_t *xi_bins_largest(const xi_bins_t *bins)
{
    return LIST_FIRST(&bins->lists[63 - __builtin_clzll(bins->in_use)]);
}

xi_extent_t *
xi_bins_take(xi_bins_t *bins, xi_extent_t *extent, size_t skip, size_t pages)
{
    xi_extent_t *skipped = extent;

    xi_bins_unlink(bins, extent);
    if (skip > 0) {
        extent = xi_extent_split(skipped, skip);
        xi_bins_link(bins, skipped);
    }
    if (extent->pages > pages) {
        xi_bins_link(bins, xi_extent_split(extent, pages));
    }
    return extent;
}

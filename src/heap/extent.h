/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * An extent: a run of an arena's pages in one state, and the bins in which free
 * ones wait. It is described outside the arena, so a free page is never
 * touched, and no peer can spoil the description.
 */

#ifndef XI_HEAP_EXTENT_H_
#define XI_HEAP_EXTENT_H_

#include <stddef.h>
#include <stdint.h>
#include <sys/queue.h>

#define XI_EXTENT_NUM_BINS 64

typedef enum {
    XI_EXTENT_NONE,  /* no extent starts at this page */
    XI_EXTENT_TAKEN, /* for a block, or to be released */
    XI_EXTENT_DIRTY, /* free, and may still take memory */
    XI_EXTENT_CLEAN  /* free, and reads as zero */
} xi_extent_state_t;

typedef struct xi_extent {
    union {
        LIST_ENTRY(xi_extent) link; /* if it is free */
        struct {
            char  *start;
            size_t size;
        } block;
    };
    uint32_t pages;
    uint32_t pages_before; /* of its neighbour below, or 0 */
    uint8_t  state;
    uint8_t  arena;
} xi_extent_t;

/* The free extents of one state, by size. No two of them are neighbours. */
typedef struct {
    xi_extent_state_t state;
    size_t            pages;
    uint64_t          in_use; /* a bit for each bin that is not empty */
    LIST_HEAD(, xi_extent) lists[XI_EXTENT_NUM_BINS];
} xi_bins_t;

/* Add a taken extent, and join it to its neighbours there. */
void xi_bins_add(xi_bins_t *bins, xi_extent_t *extent);

/* One of about the least size that has this many pages, or NULL */
xi_extent_t *xi_bins_find(const xi_bins_t *bins, size_t pages);

/* One of about the greatest size. There must be one. */
xi_extent_t *xi_bins_largest(const xi_bins_t *bins);

/* Take this many pages out of a free extent, after its first "skip". */
xi_extent_t *
xi_bins_take(xi_bins_t *bins, xi_extent_t *extent, size_t skip, size_t pages);

/* Leave a taken extent with this many pages, and return the rest as another. */
xi_extent_t *xi_extent_split(xi_extent_t *extent, size_t pages);

/* Add the next extent to this one. Both are taken. */
void xi_extent_join(xi_extent_t *extent);

static inline xi_extent_t *xi_extent_next(xi_extent_t *extent)
{
    return extent + extent->pages;
}

#endif

/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The last few short extents that each thread has freed. Threads that work with
 * temporary arrays then do not meet at the pool's lock, and get pages that are
 * in their own caches and on their own NUMA node.
 */

#ifndef XI_HEAP_CACHE_H_
#define XI_HEAP_CACHE_H_

#include "extent.h"

/* A dirty one with this many pages, or hardly more, or NULL */
xi_extent_t *xi_cache_take(size_t pages);

/* Keep it, or pass it to the pool. */
void xi_cache_give(xi_extent_t *extent);

/* Pass those of all threads to the pool. */
void xi_cache_flush(void);

/* For a child of fork() */
void xi_cache_forget(void);

#endif

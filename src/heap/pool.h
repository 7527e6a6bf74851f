/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The free pages of all shared arenas, and when they go back to the system.
 *
 * A fresh shared page costs more than a private one, so freed pages are kept
 * for reuse: a few always, and more while the program keeps asking again for
 * what it has just freed. They never raise its peak by more than those few. An
 * arena whose pages have all gone back is destroyed.
 *
 * Any thread may call. No system call is made under the lock, since UCX's
 * memory hooks take locks whose holders allocate.
 */

#ifndef XI_HEAP_POOL_H_
#define XI_HEAP_POOL_H_

#include "arena.h"

/* Make the first arena, if there is none. Returns NULL, or why it cannot. */
const char *xi_pool_open(void);

/* The alignment is in pages. Returns NULL if the heap cannot have them. */
xi_extent_t *xi_pool_take(size_t pages, size_t align, int *is_clean_p);

/* That of a private arena is released. */
void xi_pool_give(xi_extent_t *extent);

/* Make it this long where it is, and return whether that could be done. */
int xi_pool_resize(xi_extent_t *extent, size_t pages);

/* Release all free pages, and return whether there were any. */
int xi_pool_trim(void);

/* Release the pages that nobody has needed for a while. */
void xi_pool_decay(void);

/* No more calls of that will come, so keep few. */
void xi_pool_end_decay(void);

/* Around fork(). The child's pool is empty. */
void xi_pool_lock(void);
void xi_pool_unlock(void);
void xi_pool_forget(void);

#endif

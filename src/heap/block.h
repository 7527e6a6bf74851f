/* SPDX-License-Identifier: BSD-3-Clause */

/* A block: what the program gets. It has an extent to itself. */

#ifndef XI_HEAP_BLOCK_H_
#define XI_HEAP_BLOCK_H_

#include "arena.h"

/* Shorter messages gain little from a mapping. */
#define XI_BLOCK_MIN_SIZE 16384

/* The least size that the heap serves, or SIZE_MAX while it serves none */
extern atomic_size_t xi_block_min_size;

XI_INLINE int xi_block_is_large(size_t size)
{
    return xi_unlikely(size >= atomic_load_explicit(&xi_block_min_size,
                                                    memory_order_relaxed));
}

/* The alignment is a power of 2. Returns NULL if libc has to serve it. */
void *xi_block_alloc(size_t size, size_t align, int is_zeroed);

/* These three take a block in that arena, and end the process if it is none. */
void   xi_block_free(xi_arena_t *arena, void *block);
size_t xi_block_size(xi_arena_t *arena, void *block);
void  *xi_block_realloc(xi_arena_t *arena, void *block, size_t size);

#endif

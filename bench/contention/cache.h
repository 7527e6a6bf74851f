/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Which cores hold each line of the shared memory, as in MESI with caches that
 * never evict: any number may read a line, and a writer takes it from them all.
 *
 * Call these just before the access. They return its address when the line has
 * come, and other cores run meanwhile. A line serves one request at a time, so
 * one that many want is slow.
 */

#ifndef CONTENTION_CACHE_H_
#define CONTENTION_CACHE_H_

#include <stddef.h>
#include <stdint.h>

#define CACHE_LINE 64

typedef struct {
    uint64_t atomics; /* read-modify-writes, failed ones too */
    uint64_t takes;   /* writes that took a line from other cores */
    uint64_t fetches; /* reads of a line that only other cores held */
} cache_counts_t;

extern cache_counts_t cache_counts;

/* Start with this memory in no cache. Returns 0 if out of memory. */
int cache_open(const void *base, size_t size);

void cache_close(void);

void *cache_read(const void *address);

void *cache_write(const void *address);

void *cache_atomic(const void *address);

/* For a payload, whose misses overlap */
void cache_copy(const void *address, size_t length, int is_write);

/* Moves the line, and costs this core no time. */
void cache_prefetch(const void *address, int is_write);

#endif

/* SPDX-License-Identifier: BSD-3-Clause */

#include "cache.h"

#include "cores.h"

#include <stdlib.h>
#include <string.h>

/* Only the interleaving depends on these: they are not what is counted. */
#define HIT_TICKS    1
#define ATOMIC_TICKS 6
#define MISS_TICKS   80
#define OVERLAP      8 /* misses in flight: of a copy, or of a line's readers */
#define MAX_STRIDE   2 /* lines */

typedef struct {
    uint64_t holders[CORES_MAX / 64];
    unsigned num_holders;
    uint64_t busy_until;
} line_t;

cache_counts_t cache_counts;

static const char *memory;
static line_t     *lines;
static ptrdiff_t   last_fetched[CORES_MAX];

int cache_open(const void *base, size_t size)
{
    memset(last_fetched, 0, sizeof(last_fetched));
    memory = base;
    lines  = calloc((size / CACHE_LINE) + 1, sizeof(*lines));
    return lines != NULL;
}

void cache_close(void)
{
    free(lines);
}

static line_t *line_of(const void *address)
{
    return &lines[((const char *)address - memory) / CACHE_LINE];
}

static int is_hit(const line_t *line, int is_write)
{
    unsigned core = cores_self();

    return ((line->holders[core / 64] >> (core % 64)) & 1) &&
           (!is_write || (line->num_holders == 1));
}

static void obtain(line_t *line, int is_write)
{
    unsigned core = cores_self();

    if (is_hit(line, is_write)) {
        return;
    }

    if (is_write) {
        cache_counts.takes += (line->num_holders > 0);
        memset(line->holders, 0, sizeof(line->holders));
        line->num_holders = 0;
    } else {
        cache_counts.fetches += (line->num_holders > 0);
    }
    line->holders[core / 64] |= UINT64_C(1) << (core % 64);
    ++line->num_holders;
}

/* The processor fetches ahead of a reader that goes through memory in order. */
static uint64_t read_ticks(const line_t *line)
{
    ptrdiff_t stride = (line - lines) - last_fetched[cores_self()];

    last_fetched[cores_self()] = line - lines;
    return ((stride > 0) && (stride <= MAX_STRIDE)) ? (MISS_TICKS / OVERLAP) :
                                                      MISS_TICKS;
}

/* Queue behind the line's other requests. */
static void miss(line_t *line, int is_write)
{
    uint64_t now     = cores_now();
    uint64_t start   = (line->busy_until > now) ? line->busy_until : now;
    uint64_t latency = cores_around(is_write ? MISS_TICKS : read_ticks(line));

    line->busy_until = start + (is_write ? latency : (MISS_TICKS / OVERLAP));
    cores_wait(start + latency - now);
    obtain(line, is_write);
}

/* A read that hits is invisible to the other cores, so it needs no switch. */
static void *touch(const void *address, int is_write, uint64_t ticks)
{
    if (cores_self() == CORES_NONE) {
        return (void *)address;
    }

    if (is_write) {
        cores_wait(ticks);
    } else {
        cores_spend(ticks);
    }
    if (!is_hit(line_of(address), is_write)) {
        miss(line_of(address), is_write);
    }
    return (void *)address;
}

void *cache_read(const void *address)
{
    return touch(address, 0, HIT_TICKS);
}

void *cache_write(const void *address)
{
    return touch(address, 1, HIT_TICKS);
}

void *cache_atomic(const void *address)
{
    ++cache_counts.atomics;
    return touch(address, 1, ATOMIC_TICKS);
}

void cache_copy(const void *address, size_t length, int is_write)
{
    line_t  *last  = line_of((const char *)address + length - 1);
    uint64_t ticks = 0;
    line_t  *line;

    touch(address, is_write, HIT_TICKS);
    for (line = line_of(address) + 1; line <= last; ++line) {
        ticks += is_hit(line, is_write) ? HIT_TICKS : (MISS_TICKS / OVERLAP);
        obtain(line, is_write);
    }
    if (ticks > 0) {
        cores_wait(ticks);
    }
}

void cache_prefetch(const void *address, int is_write)
{
    obtain(line_of(address), is_write);
}

/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Include this before any header of src/queue. It sends each access that the
 * queue makes to shared memory through the cache model, with no change to the
 * queue's source. A macro is not expanded within itself, so each of these ends
 * in the real thing.
 */

#ifndef CONTENTION_HOOKS_H_
#define CONTENTION_HOOKS_H_

#include "cache.h"
#include <os/compiler.h>

#define HOOK(access, pointer) ((__typeof__(pointer))cache_##access(pointer))

#define __atomic_load_n(p, ...)  __atomic_load_n(HOOK(read, p), __VA_ARGS__)
#define __atomic_store_n(p, ...) __atomic_store_n(HOOK(write, p), __VA_ARGS__)
#define __atomic_fetch_or(p, ...) \
    __atomic_fetch_or(HOOK(atomic, p), __VA_ARGS__)
#define __atomic_fetch_and(p, ...) \
    __atomic_fetch_and(HOOK(atomic, p), __VA_ARGS__)
#define __atomic_fetch_add(p, ...) \
    __atomic_fetch_add(HOOK(atomic, p), __VA_ARGS__)
#define __atomic_exchange_n(p, ...) \
    __atomic_exchange_n(HOOK(atomic, p), __VA_ARGS__)
#define __atomic_compare_exchange_n(p, ...) \
    __atomic_compare_exchange_n(HOOK(atomic, p), __VA_ARGS__)

#define __builtin_prefetch(p)    cache_prefetch(p, 0)
#define xi_prefetch_for_write(p) cache_prefetch(p, 1)

#include <queue/fifo.h>

/* The only plain accesses to a control word, which is in the FIFO's first line
 */
#define xi_fifo_run(fifo)           xi_fifo_run(HOOK(read, fifo))
#define xi_fifo_start_run(fifo, at) xi_fifo_start_run(HOOK(write, fifo), at)

#endif

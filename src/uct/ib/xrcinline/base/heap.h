/* SPDX-License-Identifier: BSD-3-Clause */

/* This process's shared heap, which 'xrcinline-run --shared-heap' preloads. */

#ifndef UCT_XRCINLINE_HEAP_H_
#define UCT_XRCINLINE_HEAP_H_

#include <heap/heap.h>

#include <dlfcn.h>

/* Start it, unless it has started. NULL if there is none, or it steps aside. */
static inline const xi_heap_t *uct_xrcinline_heap_start(void)
{
    const xi_heap_t *heap =
            (const xi_heap_t *)dlsym(RTLD_DEFAULT, XI_HEAP_SYMBOL);

    return ((heap != NULL) && heap->start()) ? heap : NULL;
}

#endif

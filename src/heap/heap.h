/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The shared heap, as the transport sees it.
 *
 * The heap is a preloaded library that serves large malloc() blocks from
 * segments which peers can map. It links no part of UCX, so the transport finds
 * it by one symbol. Any thread may call.
 */

#ifndef XI_HEAP_H_
#define XI_HEAP_H_

#include <stddef.h>
#include <stdint.h>

/* A release that changes the types below changes this name. */
#define XI_HEAP_SYMBOL "xrcinline_heap_v2"

#define XI_HEAP_MAINTAIN_MSEC 250

/* It stays for as long as it has a block. */
typedef struct {
    char    *base;
    size_t   size;
    uint64_t id;
    int      fd;
} xi_heap_segment_t;

typedef struct {
    /* Begin to serve blocks, and return whether it does. It calls the function
     * when the program has limited its address space. */
    int (*start)(void (*on_limit)(void));

    /* The segment that has all these bytes, or NULL. It takes no lock. */
    const xi_heap_segment_t *(*find)(uintptr_t address, size_t length);

    /* Whether this descriptor is the segment with this id */
    int (*owns)(int fd, uint64_t id);

    /* Give back unused pages, and make huge ones. The heap has no thread, so
     * the transport calls this every XI_HEAP_MAINTAIN_MSEC while it is open. */
    void (*maintain)(void);
    void (*end_maintenance)(void);
} xi_heap_t;

#endif

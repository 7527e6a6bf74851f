/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The memory domain of the memory device.
 *
 * What it allocates is a segment, which peers map and use as their own. What it
 * only registers stays private: peers copy across processes, or ask for our
 * help. Neither pins anything. Any thread may use a domain.
 */

#ifndef UCT_XRCINLINE_SHM_MD_H_
#define UCT_XRCINLINE_SHM_MD_H_

#include <os/segment.h>
#include <os/socket.h>
#include <queue/mailbox.h>
#include <ucs/datastruct/pgtable.h>
#include <ucs/datastruct/ptr_array.h>
#include <uct/ib/xrcinline/base/component.h>
#include <uct/ib/xrcinline/memory/md/table.h>

#include <pthread.h>

/* The name of the gate's segment, which no allocation can have */
#define UCT_XRCINLINE_SHM_GATE_SEGMENT 1

typedef struct {
    uct_xrcinline_md_t super;
    pthread_mutex_t    lock; /* of all the rest */
    ucs_ptr_array_t    regions;
    ucs_pgtable_t      allocations; /* those that have a segment, by address */
    uint64_t           next_token;
    xi_socket_t
            socket; /* where peers ask for segments; opened with the first */
    int     has_socket;
    xi_segment_t    gate; /* made for the first key that can be revoked */
    int             gate_fd;
    ucs_list_link_t retired; /* regions that a peer may still be in */
} uct_xrcinline_shm_md_t;

/* What a uct_mem_h points to */
typedef struct {
    ucs_pgt_region_t pages; /* of an allocation */
    uint64_t         address;
    uint64_t         length;
    uint64_t token; /* tells it from earlier regions that had its index */
    unsigned index;
    int      fd;      /* of its own segment, or -1 */
    uint64_t segment; /* the name of the one that it lies in, or 0 */
    uint64_t segment_address;
    int      is_gated;
    unsigned num_servers; /* threads that are serving a job in it */

    /* Once it is retired */
    uct_completion_t *comp; /* or NULL */
    pthread_t         thread;
    ucs_time_t        time;
    ucs_list_link_t   list;
} uct_xrcinline_shm_region_t;

static inline uct_xrcinline_shm_md_t *uct_xrcinline_shm_md(uct_md_h tl_md)
{
    return ucs_derived_of(tl_md, uct_xrcinline_shm_md_t);
}

/* Whether [address, address + length) lies within [base, base + size) */
static UCS_F_ALWAYS_INLINE int
uct_xrcinline_shm_is_within(uint64_t address, uint64_t length, uint64_t base,
                            uint64_t size)
{
    return (address - base <= size) && (length <= size - (address - base));
}

#endif

/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The registered regions of a domain, against which it checks what peers ask it
 * to do. Nothing is pinned. Any thread may call.
 */

#ifndef UCT_XRCINLINE_SHM_MD_REGION_H_
#define UCT_XRCINLINE_SHM_MD_REGION_H_

#include <os/lock.h>
#include <os/socket.h>
#include <ucs/datastruct/list.h>
#include <ucs/datastruct/ptr_array.h>
#include <uct/api/uct.h>

#include <stdatomic.h>

/* What a uct_mem_h points to */
typedef struct {
    uint64_t    address;
    uint64_t    length;
    uint64_t    token; /* tells it from earlier regions that had its index */
    unsigned    index;
    atomic_uint num_holders; /* threads that are serving a command in it */
    /* Once it has a key that can be revoked */
    atomic_int         is_revocable;
    pthread_t          packer;
    uct_completion_t **waiters; /* invalidations that end with it */
    unsigned           num_waiters;
} uct_xrcinline_shm_region_t;

/* An interface that is to be woken when there is a region */
typedef struct {
    const xi_socket_t *socket;
    ucs_list_link_t    list; /* points to itself unless it waits */
} uct_xrcinline_shm_sleeper_t;

typedef struct {
    xi_lock_t       lock;
    ucs_ptr_array_t by_index;
    ucs_list_link_t sleepers;
    uint64_t        last_token;
    uint64_t        process_id; /* of its creator */
} uct_xrcinline_shm_regions_t;

void uct_xrcinline_shm_regions_init(uct_xrcinline_shm_regions_t *regions);

void uct_xrcinline_shm_regions_cleanup(uct_xrcinline_shm_regions_t *regions);

void uct_xrcinline_shm_regions_add(uct_xrcinline_shm_regions_t *regions,
                                   uct_xrcinline_shm_region_t  *region,
                                   void *address, size_t length);

/* Waits for the threads that hold it, each of which does one bounded copy. */
void uct_xrcinline_shm_regions_remove(uct_xrcinline_shm_regions_t *regions,
                                      uct_xrcinline_shm_region_t  *region);

/* If this thread has given out a revocable key for another region with the same
 * bytes, add the completion to that one's waiters, and return 1. */
int uct_xrcinline_shm_regions_defer(uct_xrcinline_shm_regions_t      *regions,
                                    const uct_xrcinline_shm_region_t *region,
                                    uct_completion_t                 *comp);

/* If there are none, the next one wakes the sleeper, which may be NULL. */
int uct_xrcinline_shm_regions_exist(uct_xrcinline_shm_regions_t *regions,
                                    uct_xrcinline_shm_sleeper_t *sleeper);

void uct_xrcinline_shm_regions_forget(uct_xrcinline_shm_regions_t *regions,
                                      uct_xrcinline_shm_sleeper_t *sleeper);

/* The region with this index and token, or NULL */
uct_xrcinline_shm_region_t *
uct_xrcinline_shm_regions_hold(uct_xrcinline_shm_regions_t *regions,
                               unsigned index, uint64_t token);

/* Does nothing with NULL. */
void uct_xrcinline_shm_region_release(uct_xrcinline_shm_region_t *region);

/* Whether [address, address + length) lies within [base, base + size) */
static UCS_F_ALWAYS_INLINE int
uct_xrcinline_shm_is_within(uint64_t address, uint64_t length, uint64_t base,
                            uint64_t size)
{
    return (address - base <= size) && (length <= size - (address - base));
}

#endif

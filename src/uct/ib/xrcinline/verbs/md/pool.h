/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * A ucs memory pool of registered buffers. Each begins with the key that the
 * adapter reads it through. A pool that once fails to grow stays as it is.
 */

#ifndef UCT_XRCINLINE_VERBS_MD_POOL_H_
#define UCT_XRCINLINE_VERBS_MD_POOL_H_

#include "device.h"

#include <uct/ib/xrcinline/base/compat.h>

#include <ucs/datastruct/mpool.inl>

typedef struct {
    uint32_t lkey;
    uint32_t rkey;
} uct_xrcinline_verbs_buffer_t;

typedef struct {
    const char *name;
    size_t      size; /* of a buffer, with its uct_xrcinline_verbs_buffer_t */
    size_t      align_offset; /* of the byte to align */
    size_t      align;
    unsigned    per_chunk;
    unsigned    max;
    unsigned    access;
    uint64_t    offset; /* see device.h */
    size_t also_needed; /* bytes to be pinned next, for the error message */
} uct_xrcinline_verbs_pool_params_t;

typedef struct {
    ucs_mpool_t                   super;
    uct_xrcinline_verbs_device_t *device; /* NULL until it is initialized */
    unsigned                      access;
    uint64_t                      offset;
    size_t                        also_needed;
    int                           cannot_grow;
} uct_xrcinline_verbs_pool_t;

/* Also allocates the first chunk. */
ucs_status_t
uct_xrcinline_verbs_pool_init(uct_xrcinline_verbs_pool_t              *pool,
                              uct_xrcinline_verbs_device_t            *device,
                              const uct_xrcinline_verbs_pool_params_t *params);

/* Frees buffers in use too. Does nothing to a zeroed pool. */
void uct_xrcinline_verbs_pool_cleanup(uct_xrcinline_verbs_pool_t *pool);

/* Returns NULL if there is none. Give it back with ucs_mpool_put(). */
static UCS_F_ALWAYS_INLINE void *
uct_xrcinline_verbs_pool_get(uct_xrcinline_verbs_pool_t *pool)
{
    if (ucs_unlikely((pool->super.freelist == NULL) && pool->cannot_grow)) {
        return NULL;
    }
    return ucs_mpool_get_inline(&pool->super);
}

#endif

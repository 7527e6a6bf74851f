/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "pool.h"

#include <sys/mman.h>

typedef struct {
    struct ibv_mr *mr;
} uct_xrcinline_verbs_chunk_t;

static ucs_status_t uct_xrcinline_verbs_pool_alloc_chunk(ucs_mpool_t *mp,
                                                         size_t      *size_p,
                                                         void       **chunk_p)
{
    uct_xrcinline_verbs_pool_t *pool =
            ucs_derived_of(mp, uct_xrcinline_verbs_pool_t);
    size_t       size = sizeof(uct_xrcinline_verbs_chunk_t) + *size_p;
    ucs_status_t status;
    uct_xrcinline_verbs_chunk_t *chunk;

    chunk = mmap(NULL, size, PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (chunk == MAP_FAILED) {
        pool->cannot_grow = 1;
        return uct_xrcinline_verbs_device_failed(pool->device, "mmap", errno);
    }

    /* Before Linux 5.12, a fork would part us from the pages that we pinned. */
    madvise(chunk, size, MADV_DONTFORK);

    chunk->mr = uct_xrcinline_verbs_device_register(pool->device, chunk, size,
                                                    pool->access, pool->offset);
    if (chunk->mr == NULL) {
        pool->cannot_grow = 1;
        status            = uct_xrcinline_verbs_device_pin_failed(
                           pool->device, UCS_LOG_LEVEL_ERROR, "ibv_reg_mr", errno,
                           size + pool->also_needed);
        munmap(chunk, size);
        return status;
    }

    *chunk_p = chunk + 1;
    return UCS_OK;
}

static void
uct_xrcinline_verbs_pool_release_chunk(ucs_mpool_t *mp, void *memory)
{
    uct_xrcinline_verbs_chunk_t *chunk =
            (uct_xrcinline_verbs_chunk_t *)memory - 1;
    size_t size = chunk->mr->length;

    uct_xrcinline_verbs_device_deregister(
            ucs_derived_of(mp, uct_xrcinline_verbs_pool_t)->device, chunk->mr);
    munmap(chunk, size);
}

static void uct_xrcinline_verbs_pool_init_buffer(ucs_mpool_t *mp UCS_V_UNUSED,
                                                 void *object, void *memory)
{
    const struct ibv_mr *mr = ((uct_xrcinline_verbs_chunk_t *)memory - 1)->mr;

    *(uct_xrcinline_verbs_buffer_t *)object =
            (uct_xrcinline_verbs_buffer_t){ mr->lkey, mr->rkey };
}

ucs_status_t
uct_xrcinline_verbs_pool_init(uct_xrcinline_verbs_pool_t              *pool,
                              uct_xrcinline_verbs_device_t            *device,
                              const uct_xrcinline_verbs_pool_params_t *params)
{
    static ucs_mpool_ops_t ops = {
        .chunk_alloc   = uct_xrcinline_verbs_pool_alloc_chunk,
        .chunk_release = uct_xrcinline_verbs_pool_release_chunk,
        .obj_init      = uct_xrcinline_verbs_pool_init_buffer
    };
    ucs_status_t status;

    status = uct_xrcinline_compat_mpool_init(
            &pool->super, params->size, params->align_offset, params->align,
            params->per_chunk, params->max, &ops, params->name);
    if (status != UCS_OK) {
        return status;
    }

    pool->device      = device;
    pool->access      = params->access;
    pool->offset      = params->offset;
    pool->also_needed = params->also_needed;
    pool->cannot_grow = 0;

    ucs_mpool_grow(&pool->super, params->per_chunk);
    pool->also_needed = 0;
    return pool->cannot_grow ? UCS_ERR_NO_MEMORY : UCS_OK;
}

void uct_xrcinline_verbs_pool_cleanup(uct_xrcinline_verbs_pool_t *pool)
{
    if (pool->device != NULL) {
        ucs_mpool_cleanup(&pool->super, 0);
    }
}

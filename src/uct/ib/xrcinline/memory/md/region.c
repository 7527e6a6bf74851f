/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "region.h"

#include <os/process.h>
#include <ucs/debug/memtrack_int.h>
#include <ucs/sys/sys.h>

#include <unistd.h>

#define UCT_XRCINLINE_SHM_REGION_NAP_USEC 20

void uct_xrcinline_shm_regions_init(uct_xrcinline_shm_regions_t *regions)
{
    xi_lock_init(&regions->lock);
    ucs_ptr_array_init(&regions->by_index, "xrcinline regions");
    ucs_list_head_init(&regions->sleepers);
    regions->last_token = ucs_generate_uuid((uintptr_t)regions) / 2;
    regions->process_id = *xi_process_id();
}

void uct_xrcinline_shm_regions_cleanup(uct_xrcinline_shm_regions_t *regions)
{
    ucs_ptr_array_cleanup(&regions->by_index, 0);
    xi_lock_cleanup(&regions->lock);
}

static void
uct_xrcinline_shm_sleeper_unlist(uct_xrcinline_shm_sleeper_t *sleeper)
{
    ucs_list_del(&sleeper->list);
    ucs_list_head_init(&sleeper->list);
}

void uct_xrcinline_shm_regions_add(uct_xrcinline_shm_regions_t *regions,
                                   uct_xrcinline_shm_region_t  *region,
                                   void *address, size_t length)
{
    uct_xrcinline_shm_sleeper_t *sleeper, *next;

    *region = (uct_xrcinline_shm_region_t){ .address = (uintptr_t)address,
                                            .length  = length };

    xi_lock(&regions->lock);
    region->token = ++regions->last_token;
    region->index = ucs_ptr_array_insert(&regions->by_index, region);
    ucs_list_for_each_safe(sleeper, next, &regions->sleepers, list) {
        uct_xrcinline_shm_sleeper_unlist(sleeper);
        xi_socket_wake(sleeper->socket, sleeper->socket->addr.id);
    }
    xi_unlock(&regions->lock);
}

/* A child of fork() has none of the threads that held it. */
void uct_xrcinline_shm_regions_remove(uct_xrcinline_shm_regions_t *regions,
                                      uct_xrcinline_shm_region_t  *region)
{
    xi_lock(&regions->lock);
    ucs_ptr_array_remove(&regions->by_index, region->index);
    while ((region->num_holders > 0) &&
           (regions->process_id == *xi_process_id())) {
        xi_unlock(&regions->lock);
        usleep(UCT_XRCINLINE_SHM_REGION_NAP_USEC);
        xi_lock(&regions->lock);
    }
    xi_unlock(&regions->lock);
}

int uct_xrcinline_shm_regions_defer(uct_xrcinline_shm_regions_t      *regions,
                                    const uct_xrcinline_shm_region_t *region,
                                    uct_completion_t                 *comp)
{
    uct_completion_t          **waiters = NULL;
    uct_xrcinline_shm_region_t *other;
    unsigned                    index;

    xi_lock(&regions->lock);
    ucs_ptr_array_for_each(other, index, &regions->by_index) {
        if (other->is_revocable &&
            pthread_equal(other->packer, pthread_self()) &&
            (other->address == region->address) &&
            (other->length == region->length)) {
            waiters = ucs_realloc(other->waiters,
                                  (other->num_waiters + 1) *
                                          sizeof(uct_completion_t *),
                                  "xrcinline invalidations");
            break;
        }
    }
    if (waiters != NULL) {
        other->waiters                       = waiters;
        other->waiters[other->num_waiters++] = comp;
    }
    xi_unlock(&regions->lock);
    return waiters != NULL;
}

int uct_xrcinline_shm_regions_exist(uct_xrcinline_shm_regions_t *regions,
                                    uct_xrcinline_shm_sleeper_t *sleeper)
{
    int exist;

    xi_lock(&regions->lock);
    exist = !ucs_ptr_array_is_empty(&regions->by_index);
    if (!exist && (sleeper != NULL) && ucs_list_is_empty(&sleeper->list)) {
        ucs_list_add_tail(&regions->sleepers, &sleeper->list);
    }
    xi_unlock(&regions->lock);
    return exist;
}

void uct_xrcinline_shm_regions_forget(uct_xrcinline_shm_regions_t *regions,
                                      uct_xrcinline_shm_sleeper_t *sleeper)
{
    xi_lock(&regions->lock);
    uct_xrcinline_shm_sleeper_unlist(sleeper);
    xi_unlock(&regions->lock);
}

uct_xrcinline_shm_region_t *
uct_xrcinline_shm_regions_hold(uct_xrcinline_shm_regions_t *regions,
                               unsigned index, uint64_t token)
{
    uct_xrcinline_shm_region_t *region;
    void                       *found;

    xi_lock(&regions->lock);
    region = ucs_ptr_array_lookup(&regions->by_index, index, found) ? found :
                                                                      NULL;
    if ((region != NULL) && (region->token == token)) {
        ++region->num_holders;
    } else {
        region = NULL;
    }
    xi_unlock(&regions->lock);
    return region;
}

void uct_xrcinline_shm_region_release(uct_xrcinline_shm_region_t *region)
{
    if (region != NULL) {
        --region->num_holders;
    }
}

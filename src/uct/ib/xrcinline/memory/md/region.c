/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "region.h"

#include <os/attach.h>
#include <ucs/async/async.h>
#include <ucs/debug/memtrack_int.h>
#include <ucs/sys/sys.h>
#include <ucs/time/time.h>

/* A completion waits this long for the thread that asked for it. */
#define UCT_XRCINLINE_SHM_REGION_THREAD_MSEC 100

#define UCT_XRCINLINE_SHM_REGION_NAP_USEC     200
#define UCT_XRCINLINE_SHM_REGION_NAPS_TO_WARN 20000

static ucs_pgt_dir_t *
uct_xrcinline_shm_pgt_dir_alloc(const ucs_pgtable_t *table UCS_V_UNUSED)
{
    void *dir;

    return (ucs_posix_memalign(
                    &dir, ucs_max(sizeof(void *), UCS_PGT_ENTRY_MIN_ALIGN),
                    sizeof(ucs_pgt_dir_t), "xrcinline page table") == 0) ?
                   dir :
                   NULL;
}

static void
uct_xrcinline_shm_pgt_dir_release(const ucs_pgtable_t *table UCS_V_UNUSED,
                                  ucs_pgt_dir_t       *dir)
{
    ucs_free(dir);
}

ucs_status_t uct_xrcinline_shm_regions_init(uct_xrcinline_shm_md_t *md)
{
    pthread_mutex_init(&md->lock, NULL);
    ucs_ptr_array_init(&md->regions, "xrcinline regions");
    md->next_token = ucs_generate_uuid((uintptr_t)md);
    md->has_socket = 0;
    md->gate.base  = NULL;
    ucs_list_head_init(&md->retired);
    return ucs_pgtable_init(&md->allocations, uct_xrcinline_shm_pgt_dir_alloc,
                            uct_xrcinline_shm_pgt_dir_release);
}

static void uct_xrcinline_shm_region_free(uct_xrcinline_shm_region_t *region,
                                          ucs_status_t                status)
{
    uct_completion_t *comp = region->comp;

    ucs_free(region);
    if (comp != NULL) {
        uct_invoke_completion(comp, status);
    }
}

void uct_xrcinline_shm_regions_cleanup(uct_xrcinline_shm_md_t *md)
{
    uct_xrcinline_shm_regions_reclaim(md);
    uct_xrcinline_shm_regions_retire(md);
    while (!ucs_list_is_empty(&md->retired)) {
        ucs_warn("xrcinline: a memory domain is closed while a peer is stopped "
                 "in a copy, which it may yet finish: wait for each "
                 "invalidation to complete");
        uct_xrcinline_shm_region_free(
                ucs_list_extract_head(&md->retired, uct_xrcinline_shm_region_t,
                                      list),
                UCS_ERR_CANCELED);
    }

    if (md->has_socket) {
        if (!xi_socket_is_inherited(&md->socket)) {
            ucs_async_remove_handler(md->socket.listen_fd, 1);
        }
        xi_socket_close(&md->socket);
    }
    if (md->gate.base != NULL) {
        xi_segment_unmap(&md->gate);
        close(md->gate_fd);
    }
    ucs_pgtable_cleanup(&md->allocations);
    ucs_ptr_array_cleanup(&md->regions, 0);
    pthread_mutex_destroy(&md->lock);
}

/* Needs the lock. */
static uct_xrcinline_shm_region_t *
uct_xrcinline_shm_regions_find(uct_xrcinline_shm_md_t *md, unsigned index)
{
    void *region;

    return ucs_ptr_array_lookup(&md->regions, index, region) ? region : NULL;
}

int uct_xrcinline_shm_regions_exist(uct_xrcinline_shm_md_t *md)
{
    int exist;

    pthread_mutex_lock(&md->lock);
    exist = !ucs_ptr_array_is_empty(&md->regions);
    pthread_mutex_unlock(&md->lock);
    return exist;
}

uct_xrcinline_shm_region_t *
uct_xrcinline_shm_region_begin_service(uct_xrcinline_shm_md_t *md,
                                       const xi_command_t     *job)
{
    uct_xrcinline_shm_region_t *region;

    pthread_mutex_lock(&md->lock);
    region = uct_xrcinline_shm_regions_find(md, job->region_index);
    if ((region != NULL) && (region->token == job->region_token) &&
        uct_xrcinline_shm_is_within(job->address, job->length, region->address,
                                    region->length)) {
        ++region->num_servers;
    } else {
        region = NULL;
    }
    pthread_mutex_unlock(&md->lock);
    return region;
}

void uct_xrcinline_shm_region_end_service(uct_xrcinline_shm_md_t     *md,
                                          uct_xrcinline_shm_region_t *region)
{
    pthread_mutex_lock(&md->lock);
    --region->num_servers;
    pthread_mutex_unlock(&md->lock);
}

/* Memory within an allocation can be mapped too. */
uct_xrcinline_shm_region_t *
uct_xrcinline_shm_region_create(uct_xrcinline_shm_md_t *md, void *address,
                                size_t length)
{
    uct_xrcinline_shm_region_t *region =
            ucs_malloc(sizeof(*region), "xrcinline region");
    const uct_xrcinline_shm_region_t *outer;

    if (region == NULL) {
        ucs_error("xrcinline: no memory for a memory handle");
        return NULL;
    }

    *region = (uct_xrcinline_shm_region_t){ .address = (uintptr_t)address,
                                            .length  = length,
                                            .fd      = -1 };

    pthread_mutex_lock(&md->lock);
    region->token = ++md->next_token;
    region->index = ucs_ptr_array_insert(&md->regions, region);
    outer         = (const uct_xrcinline_shm_region_t *)ucs_pgtable_lookup(
                    &md->allocations, region->address);
    if ((outer != NULL) &&
        uct_xrcinline_shm_is_within(region->address, length, outer->address,
                                    outer->length)) {
        region->segment         = outer->segment;
        region->segment_address = outer->address;
    }
    pthread_mutex_unlock(&md->lock);
    return region;
}

/* Needs the lock. */
static int
uct_xrcinline_shm_region_is_in_use(const uct_xrcinline_shm_md_t     *md,
                                   const uct_xrcinline_shm_region_t *region)
{
    const xi_gate_t *gate = md->gate.base;
    unsigned         i;

    for (i = 0;
         region->is_gated && (region->comp != NULL) && (i < XI_GATE_NUM_PASSES);
         ++i) {
        if (xi_pass_is_for(&gate->passes[i], region->token)) {
            return 1;
        }
    }
    return region->num_servers > 0;
}

void uct_xrcinline_shm_region_destroy(uct_xrcinline_shm_md_t     *md,
                                      uct_xrcinline_shm_region_t *region,
                                      uct_completion_t           *comp)
{
    int is_in_use;

    pthread_mutex_lock(&md->lock);
    ucs_ptr_array_remove(&md->regions, region->index);
    if (region->fd >= 0) {
        ucs_pgtable_remove(&md->allocations, &region->pages);
    }
    if (region->is_gated && !xi_socket_is_inherited(&md->socket)) {
        xi_gate_close(md->gate.base, region->index);
    }

    region->comp = comp;
    is_in_use    = uct_xrcinline_shm_region_is_in_use(md, region);
    if (is_in_use) {
        region->thread = pthread_self();
        region->time   = ucs_get_time();
        ucs_list_add_tail(&md->retired, &region->list);
    }
    pthread_mutex_unlock(&md->lock);

    if (!is_in_use) {
        uct_xrcinline_shm_region_free(region, UCS_OK);
    }
}

int uct_xrcinline_shm_regions_are_retiring(uct_xrcinline_shm_md_t *md)
{
    int are_retiring;

    pthread_mutex_lock(&md->lock);
    are_retiring = !ucs_list_is_empty(&md->retired);
    pthread_mutex_unlock(&md->lock);
    return are_retiring;
}

/* Workers in several threads may share the domain, and the completion belongs
 * to one of them. */
static int uct_xrcinline_shm_region_is_ours_to_complete(
        const uct_xrcinline_shm_region_t *region)
{
    return pthread_equal(region->thread, pthread_self()) ||
           (((region->comp == NULL) || !UCT_XRCINLINE_MD_REVOKES_AT_ONCE) &&
            (ucs_get_time() - region->time >
             ucs_time_from_msec(UCT_XRCINLINE_SHM_REGION_THREAD_MSEC)));
}

unsigned uct_xrcinline_shm_regions_retire(uct_xrcinline_shm_md_t *md)
{
    unsigned                    count = 0;
    uct_xrcinline_shm_region_t *region, *next;
    UCS_LIST_HEAD(done);

    pthread_mutex_lock(&md->lock);
    ucs_list_for_each_safe(region, next, &md->retired, list) {
        if (uct_xrcinline_shm_region_is_ours_to_complete(region) &&
            !uct_xrcinline_shm_region_is_in_use(md, region)) {
            ucs_list_del(&region->list);
            ucs_list_add_tail(&done, &region->list);
        }
    }
    pthread_mutex_unlock(&md->lock);

    ucs_list_for_each_safe(region, next, &done, list) {
        uct_xrcinline_shm_region_free(region, UCS_OK);
        ++count;
    }
    return count;
}

void uct_xrcinline_shm_regions_reclaim(uct_xrcinline_shm_md_t *md)
{
    xi_gate_t *gate;
    uint64_t   holder;
    unsigned   i;

    pthread_mutex_lock(&md->lock);
    gate = md->gate.base;
    for (i = 0; (gate != NULL) && (i < XI_GATE_NUM_PASSES); ++i) {
        holder = xi_pass_holder(&gate->passes[i]);
        if ((holder != 0) && xi_socket_is_gone(&md->socket, holder) &&
            xi_pass_hand_over(&gate->passes[i], holder, md->socket.addr.id)) {
            xi_pass_return(&gate->passes[i]);
        }
    }
    pthread_mutex_unlock(&md->lock);
}

ucs_status_t
uct_xrcinline_shm_mem_reg(uct_md_h tl_md, void *address, size_t length,
                          unsigned flags UCS_V_UNUSED, uct_mem_h *memh_p)
{
    *memh_p = uct_xrcinline_shm_region_create(uct_xrcinline_shm_md(tl_md),
                                              address, length);
    return (*memh_p != NULL) ? UCS_OK : UCS_ERR_NO_MEMORY;
}

/* This is one copy's time, unless the peer is stopped in it. */
static void
uct_xrcinline_shm_region_revoke_at_once(uct_xrcinline_shm_md_t     *md,
                                        uct_xrcinline_shm_region_t *region)
{
    uct_completion_t comp = { .func = UCT_XRCINLINE_NOTHING, .count = 1 };
    unsigned         naps;

    uct_xrcinline_shm_region_destroy(md, region, &comp);
    for (naps = 1; comp.count > 0; ++naps) {
        if (naps == UCT_XRCINLINE_SHM_REGION_NAPS_TO_WARN) {
            ucs_warn("xrcinline: revoking a key waits for a peer that is "
                     "stopped in a copy: continue or kill that process");
        }
        usleep(UCT_XRCINLINE_SHM_REGION_NAP_USEC);
        uct_xrcinline_shm_regions_reclaim(md);
        uct_xrcinline_shm_regions_retire(md);
    }
}

void uct_xrcinline_shm_mem_dereg(uct_md_h tl_md, uct_mem_h memh,
                                 uct_completion_t *comp)
{
    if ((comp != NULL) && UCT_XRCINLINE_MD_REVOKES_AT_ONCE) {
        uct_xrcinline_shm_region_revoke_at_once(uct_xrcinline_shm_md(tl_md),
                                                memh);
        uct_invoke_completion(comp, UCS_OK);
    } else {
        uct_xrcinline_shm_region_destroy(uct_xrcinline_shm_md(tl_md), memh,
                                         comp);
    }
}

static int uct_xrcinline_shm_segment_find(void *arg, uint64_t segment)
{
    uct_xrcinline_shm_md_t           *md = arg;
    const uct_xrcinline_shm_region_t *region =
            uct_xrcinline_shm_regions_find(md, (uint32_t)segment);

    if (segment == UCT_XRCINLINE_SHM_GATE_SEGMENT) {
        return (md->gate.base != NULL) ? md->gate_fd : -1;
    }
    return ((region != NULL) && (region->segment == segment)) ? region->fd : -1;
}

/* Runs in UCX's async thread. The lock keeps a descriptor open until it is
 * sent. */
static void
uct_xrcinline_shm_segments_serve(int                   fd UCS_V_UNUSED,
                                 ucs_event_set_types_t events UCS_V_UNUSED,
                                 void                 *arg)
{
    uct_xrcinline_shm_md_t *md = arg;

    pthread_mutex_lock(&md->lock);
    xi_attach_serve(&md->socket, uct_xrcinline_shm_segment_find, md);
    pthread_mutex_unlock(&md->lock);
}

int uct_xrcinline_shm_segments_listen(uct_xrcinline_shm_md_t *md)
{
    if (!md->has_socket && (xi_socket_open(&md->socket) == 0)) {
        md->has_socket =
                ucs_async_set_event_handler(
                        UCS_ASYNC_MODE_THREAD_SPINLOCK, md->socket.listen_fd,
                        UCS_EVENT_SET_EVREAD, uct_xrcinline_shm_segments_serve,
                        md, NULL) == UCS_OK;
        if (!md->has_socket) {
            xi_socket_close(&md->socket);
        }
    }
    return md->has_socket;
}

int uct_xrcinline_shm_region_open_gate(uct_xrcinline_shm_md_t     *md,
                                       uct_xrcinline_shm_region_t *region)
{
    int is_gated;

    pthread_mutex_lock(&md->lock);
    if ((region->index < XI_GATE_NUM_REGIONS) &&
        ((md->gate.base != NULL) ||
         (uct_xrcinline_shm_segments_listen(md) &&
          (xi_segment_create(&md->gate, "xrcinline gate", sizeof(xi_gate_t),
                             NULL, &md->gate_fd) == 0)))) {
        xi_gate_open(md->gate.base, region->index, region->token);
        region->is_gated = 1;
    }
    is_gated = region->is_gated;
    pthread_mutex_unlock(&md->lock);
    return is_gated;
}

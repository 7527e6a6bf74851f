/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "region.h"

#include <shm/attach.h>
#include <ucs/async/async.h>
#include <ucs/debug/memtrack_int.h>
#include <ucs/sys/sys.h>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>

/* A segment's name is its region's index, and above it some of the token. */
#define UCT_XRCINLINE_SHM_SEGMENT_INDEX_BITS 32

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
    md->has_port   = 0;
    return ucs_pgtable_init(&md->allocations, uct_xrcinline_shm_pgt_dir_alloc,
                            uct_xrcinline_shm_pgt_dir_release);
}

void uct_xrcinline_shm_regions_cleanup(uct_xrcinline_shm_md_t *md)
{
    if (md->has_port) {
        ucs_async_remove_handler(md->port.listen_fd, 1);
        xi_port_close(&md->port);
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

int uct_xrcinline_shm_regions_allow(uct_xrcinline_shm_md_t *md,
                                    const xi_job_t         *job)
{
    const uct_xrcinline_shm_region_t *region;
    int                               allowed;

    pthread_mutex_lock(&md->lock);
    region  = uct_xrcinline_shm_regions_find(md, job->region_index);
    allowed = (region != NULL) && (region->token == job->region_token) &&
              uct_xrcinline_shm_is_within(job->address, job->length,
                                          region->address, region->length);
    pthread_mutex_unlock(&md->lock);
    return allowed;
}

/* Memory within an allocation can be mapped too. */
static uct_xrcinline_shm_region_t *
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

static void uct_xrcinline_shm_region_destroy(uct_xrcinline_shm_md_t     *md,
                                             uct_xrcinline_shm_region_t *region)
{
    pthread_mutex_lock(&md->lock);
    ucs_ptr_array_remove(&md->regions, region->index);
    if (region->fd >= 0) {
        ucs_pgtable_remove(&md->allocations, &region->pages);
    }
    pthread_mutex_unlock(&md->lock);
    ucs_free(region);
}

ucs_status_t
uct_xrcinline_shm_mem_reg(uct_md_h tl_md, void *address, size_t length,
                          unsigned flags UCS_V_UNUSED, uct_mem_h *memh_p)
{
    *memh_p = uct_xrcinline_shm_region_create(uct_xrcinline_shm_md(tl_md),
                                              address, length);
    return (*memh_p != NULL) ? UCS_OK : UCS_ERR_NO_MEMORY;
}

ucs_status_t
uct_xrcinline_shm_mem_dereg(uct_md_h                         tl_md,
                            const uct_md_mem_dereg_params_t *params)
{
    UCT_MD_MEM_DEREG_CHECK_PARAMS(params, 0);
    uct_xrcinline_shm_region_destroy(uct_xrcinline_shm_md(tl_md), params->memh);
    return UCS_OK;
}

static int uct_xrcinline_shm_segment_find(void *md, uint64_t segment)
{
    const uct_xrcinline_shm_region_t *region =
            uct_xrcinline_shm_regions_find(md, (uint32_t)segment);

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
    xi_attach_serve(&md->port, uct_xrcinline_shm_segment_find, md);
    pthread_mutex_unlock(&md->lock);
}

/* Needs the lock. */
static int uct_xrcinline_shm_segments_listen(uct_xrcinline_shm_md_t *md)
{
    if (!md->has_port && (xi_port_open(&md->port) == 0)) {
        md->has_port =
                ucs_async_set_event_handler(
                        UCS_ASYNC_MODE_THREAD_SPINLOCK, md->port.listen_fd,
                        UCS_EVENT_SET_EVREAD, uct_xrcinline_shm_segments_serve,
                        md, NULL) == UCS_OK;
        if (!md->has_port) {
            xi_port_close(&md->port);
        }
    }
    return md->has_port;
}

/* Each segment holds a descriptor, and the application needs some too. */
static int uct_xrcinline_shm_segment_may_keep(int fd)
{
    struct rlimit limit;

    return (getrlimit(RLIMIT_NOFILE, &limit) != 0) ||
           ((rlim_t)fd < limit.rlim_cur / 2);
}

/* Returns whether the region has taken the descriptor. */
static int uct_xrcinline_shm_region_share(uct_xrcinline_shm_md_t     *md,
                                          uct_xrcinline_shm_region_t *region,
                                          int                         fd)
{
    region->pages.start = region->address;
    region->pages.end   = region->address + region->length;

    pthread_mutex_lock(&md->lock);
    if (uct_xrcinline_shm_segment_may_keep(fd) &&
        uct_xrcinline_shm_segments_listen(md) &&
        (ucs_pgtable_insert(&md->allocations, &region->pages) == UCS_OK)) {
        region->fd      = fd;
        region->segment = ((region->token | UCS_BIT(31))
                           << UCT_XRCINLINE_SHM_SEGMENT_INDEX_BITS) |
                          region->index;
        region->segment_address = region->address;
    }
    pthread_mutex_unlock(&md->lock);
    return region->fd >= 0;
}

/* Returns the memory or NULL, and a descriptor or -1. */
static void *uct_xrcinline_shm_mem_map(size_t length, void *fixed, int *fd_p)
{
    xi_segment_t segment;
    void        *address;

    *fd_p = -1;

    /* A segment is never refused for its size. It would end the process later.
     */
    if ((length <= ucs_get_phys_mem_size()) &&
        (xi_segment_create(&segment, "xrcinline memory", length, fixed, fd_p) ==
         0)) {
        return segment.base;
    }

    address = mmap(fixed, length, PROT_READ | PROT_WRITE,
                   MAP_PRIVATE | MAP_ANONYMOUS |
                           ((fixed != NULL) ? MAP_FIXED : 0),
                   -1, 0);
    return (address == MAP_FAILED) ? NULL : address;
}

/* Memory that cannot be shared still works, as registered memory does. */
ucs_status_t
uct_xrcinline_shm_mem_alloc(uct_md_h tl_md, size_t *length_p, void **address_p,
                            ucs_memory_type_t mem_type, unsigned flags,
                            const char *name, uct_mem_h *memh_p)
{
    size_t length = ucs_align_up(*length_p, ucs_get_page_size());
    uct_xrcinline_shm_region_t *region;
    void                       *address;
    int                         fd;

    if (mem_type != UCS_MEMORY_TYPE_HOST) {
        return UCS_ERR_UNSUPPORTED;
    }

    address = uct_xrcinline_shm_mem_map(
            length, (flags & UCT_MD_MEM_FLAG_FIXED) ? *address_p : NULL, &fd);
    if (address == NULL) {
        ucs_log(uct_md_reg_log_lvl(flags),
                "xrcinline: cannot allocate %zu bytes for %s: %m; ask for "
                "less, or check 'ulimit -v'",
                *length_p, name);
        return UCS_ERR_NO_MEMORY;
    }

    region = uct_xrcinline_shm_region_create(uct_xrcinline_shm_md(tl_md),
                                             address, length);
    if ((fd >= 0) && ((region == NULL) ||
                      !uct_xrcinline_shm_region_share(
                              uct_xrcinline_shm_md(tl_md), region, fd))) {
        close(fd);
    }
    if (region == NULL) {
        munmap(address, length);
        return UCS_ERR_NO_MEMORY;
    }
    if (region->fd < 0) {
        ucs_diag("xrcinline: peers cannot map the %zu bytes for %s, and will "
                 "copy instead: check 'ulimit -n -f'",
                 length, name);
    }

    *length_p  = length;
    *address_p = address;
    *memh_p    = region;
    return UCS_OK;
}

ucs_status_t uct_xrcinline_shm_mem_free(uct_md_h tl_md, uct_mem_h memh)
{
    uct_xrcinline_shm_region_t region = *(uct_xrcinline_shm_region_t *)memh;

    uct_xrcinline_shm_region_destroy(uct_xrcinline_shm_md(tl_md), memh);

    /* NOLINTNEXTLINE(performance-no-int-to-ptr): keys have integers */
    munmap((void *)region.address, region.length);
    if (region.fd >= 0) {
        /* Peers keep their mappings, but not the pages. */
        fallocate(region.fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
                  (off_t)region.length);
        close(region.fd);
    }
    return UCS_OK;
}

/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "alloc.h"

#include "region.h"

#include <ucs/sys/sys.h>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>

/* A segment's name is its region's index, and above it some of the token. */
#define UCT_XRCINLINE_SHM_SEGMENT_INDEX_BITS 32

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

    /* The kernel refuses no segment for its size, but kills us later. */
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
ucs_status_t uct_xrcinline_shm_mem_alloc(uct_md_h tl_md, size_t *length_p,
                                         void **address_p, unsigned flags,
                                         const char *name, uct_mem_h *memh_p)
{
    size_t length = xi_align_up(*length_p, ucs_get_page_size());
    uct_xrcinline_shm_region_t *region;
    void                       *address;
    int                         fd;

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

    uct_xrcinline_shm_region_destroy(uct_xrcinline_shm_md(tl_md), memh, NULL);

    /* NOLINTNEXTLINE(performance-no-int-to-ptr): keys have integers */
    munmap((void *)region.address, region.length);
    if (region.fd >= 0) {
        /* Peers keep their mappings, but not the pages. */
        if (!xi_socket_is_inherited(&uct_xrcinline_shm_md(tl_md)->socket)) {
            fallocate(region.fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
                      (off_t)region.length);
        }
        close(region.fd);
    }
    return UCS_OK;
}

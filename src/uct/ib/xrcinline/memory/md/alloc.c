/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "alloc.h"

#include "mapping.h"

#include <os/compiler.h>
#include <ucs/debug/memtrack_int.h>
#include <ucs/sys/sys.h>

#include <sys/mman.h>

typedef struct {
    uct_xrcinline_shm_region_t super;
    uct_xrcinline_shm_export_t segment;
} uct_xrcinline_shm_allocation_t;

/* Memory that cannot be shared still works, as registered memory does. */
static void *
uct_xrcinline_shm_allocation_map(uct_xrcinline_shm_md_t     *md,
                                 uct_xrcinline_shm_export_t *segment,
                                 size_t length, void *fixed)
{
    /* The kernel refuses no segment for its size, but kills us later. */
    void *address = (length <= ucs_get_phys_mem_size()) ?
                            uct_xrcinline_shm_export_create(
                                    &md->exports, segment, "xrcinline memory",
                                    length, fixed) :
                            NULL;

    if (address != NULL) {
        return address;
    }

    address  = mmap(fixed, length, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS |
                            ((fixed != NULL) ? MAP_FIXED : 0),
                    -1, 0);
    *segment = (uct_xrcinline_shm_export_t){
        .pages = { (uintptr_t)address, (uintptr_t)address + length }
    };
    return (address == MAP_FAILED) ? NULL : address;
}

ucs_status_t uct_xrcinline_shm_mem_alloc(uct_md_h tl_md, size_t *length_p,
                                         void **address_p, unsigned flags,
                                         const char *name, uct_mem_h *memh_p)
{
    uct_xrcinline_shm_md_t *md = uct_xrcinline_shm_md(tl_md);
    size_t length              = xi_align_up(*length_p, ucs_get_page_size());
    void  *fixed = (flags & UCT_MD_MEM_FLAG_FIXED) ? *address_p : NULL;
    uct_xrcinline_shm_allocation_t *allocation =
            ucs_malloc(sizeof(*allocation), "xrcinline allocation");
    void *address = NULL;

    if (allocation != NULL) {
        do {
            address = uct_xrcinline_shm_allocation_map(md, &allocation->segment,
                                                       length, fixed);
        } while ((address == NULL) && uct_xrcinline_shm_mappings_purge());
    }
    if (address == NULL) {
        ucs_log(uct_md_reg_log_lvl(flags),
                "xrcinline: cannot allocate %zu bytes for %s: %m; ask for "
                "less, or check 'ulimit -v'",
                *length_p, name);
        ucs_free(allocation);
        return UCS_ERR_NO_MEMORY;
    }

    if (allocation->segment.name.id == 0) {
        ucs_diag("xrcinline: peers cannot map the %zu bytes for %s, and will "
                 "copy instead: check 'ulimit -n -f'",
                 length, name);
    }

    uct_xrcinline_shm_regions_add(&md->regions, &allocation->super, address,
                                  length);
    *length_p  = length;
    *address_p = address;
    *memh_p    = &allocation->super;
    return UCS_OK;
}

ucs_status_t uct_xrcinline_shm_mem_free(uct_md_h tl_md, uct_mem_h memh)
{
    uct_xrcinline_shm_allocation_t *allocation =
            ucs_derived_of(memh, uct_xrcinline_shm_allocation_t);

    uct_xrcinline_shm_md_remove_region(uct_xrcinline_shm_md(tl_md),
                                       &allocation->super);
    uct_xrcinline_shm_export_destroy(&uct_xrcinline_shm_md(tl_md)->exports,
                                     &allocation->segment);
    ucs_free(allocation);
    return UCS_OK;
}

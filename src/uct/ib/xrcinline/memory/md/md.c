/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "md.h"

#include "mapping.h"

#include <os/name.h>
#include <os/process.h>
#include <ucs/debug/memtrack_int.h>
#include <uct/ib/xrcinline/base/settings.h>

/* Of registering, and then packing and unpacking the key */
#define UCT_XRCINLINE_SHM_REG_OVERHEAD 60e-9

static ucs_status_t uct_xrcinline_shm_md_enter_folder(const char *path)
{
    int ret = xi_name_enter_folder(path);

    if (ret == -EBUSY) {
        ucs_error("xrcinline: UCX_XRCINLINE_SHM_DIR is '%s' here, and "
                  "something else in another of this process's contexts: give "
                  "them all the same",
                  path);
    } else if (ret != 0) {
        ucs_error("xrcinline: cannot use UCX_XRCINLINE_SHM_DIR=%s: %s; name a "
                  "writable folder whose full path has at most %d bytes",
                  path, strerror(-ret), XI_NAME_MAX_FOLDER);
    }
    return (ret == 0) ? UCS_OK : UCS_ERR_INVALID_PARAM;
}

ucs_status_t uct_xrcinline_shm_md_open(const char            *name,
                                       const uct_md_config_t *config,
                                       uct_md_h              *md_p)
{
    ucs_status_t            status;
    uct_xrcinline_shm_md_t *md;

    if (strcmp(name, UCT_XRCINLINE_NAME) != 0) {
        return UCS_ERR_NO_ELEM;
    }

    md = ucs_malloc(sizeof(*md), "xrcinline md");
    if (md == NULL) {
        ucs_error("xrcinline: no memory for a memory domain");
        return UCS_ERR_NO_MEMORY;
    }

    status = uct_xrcinline_shm_md_enter_folder(
            ucs_derived_of(config, uct_xrcinline_md_config_t)->shm_dir);
    if (status != UCS_OK) {
        goto err_free;
    }

    status = uct_xrcinline_shm_exports_init(&md->exports);
    if (status != UCS_OK) {
        goto err_leave_folder;
    }

    uct_xrcinline_shm_regions_init(&md->regions);
    uct_xrcinline_shm_token_table_init(&md->token_table);
    md->last_revocable_key = 0;
    md->is_under_valgrind  = xi_process_is_under_valgrind();
    *md_p                  = &md->super.super;
    return UCS_OK;

err_leave_folder:
    xi_name_leave_folder();
err_free:
    ucs_free(md);
    return status;
}

void uct_xrcinline_shm_md_close(uct_md_h tl_md)
{
    uct_xrcinline_shm_md_t *md = uct_xrcinline_shm_md(tl_md);

    uct_xrcinline_shm_token_table_cleanup(&md->token_table, &md->exports);
    uct_xrcinline_shm_regions_cleanup(&md->regions);
    uct_xrcinline_shm_exports_cleanup(&md->exports);
    uct_xrcinline_shm_mappings_purge();
    xi_name_leave_folder();
    ucs_free(md);
}

/* Not UCT_MD_FLAG_RKEY_PTR: UCP would then want a pointer for every large
 * message, and registered memory has none. ucp_rkey_ptr() works without it. */
void uct_xrcinline_shm_md_query(uct_md_h                 tl_md UCS_V_UNUSED,
                                uct_xrcinline_md_attr_t *attr)
{
    attr->flags = UCT_MD_FLAG_ALLOC | UCT_MD_FLAG_FIXED |
                  UCT_XRCINLINE_MD_FLAGS_REVOKE;
    attr->max_reg  = SIZE_MAX;
    attr->reg_cost = ucs_linear_func_make(UCT_XRCINLINE_SHM_REG_OVERHEAD, 0);
}

ucs_status_t
uct_xrcinline_shm_mem_reg(uct_md_h tl_md, void *address, size_t length,
                          unsigned flags UCS_V_UNUSED, uct_mem_h *memh_p)
{
    uct_xrcinline_shm_region_t *region =
            ucs_malloc(sizeof(*region), "xrcinline region");

    if (region == NULL) {
        ucs_error("xrcinline: no memory for a memory handle");
        return UCS_ERR_NO_MEMORY;
    }

    uct_xrcinline_shm_regions_add(&uct_xrcinline_shm_md(tl_md)->regions, region,
                                  address, length);
    *memh_p = region;
    return UCS_OK;
}

/* The token goes first, while no other region can have its index. */
void uct_xrcinline_shm_md_remove_region(uct_xrcinline_shm_md_t     *md,
                                        uct_xrcinline_shm_region_t *region)
{
    uct_xrcinline_shm_token_table_remove(&md->token_table, &md->exports,
                                         region);
    uct_xrcinline_shm_regions_remove(&md->regions, region);
    while (region->num_waiters > 0) {
        uct_invoke_completion(region->waiters[--region->num_waiters], UCS_OK);
    }
    ucs_free(region->waiters);
}

/* Before UCX 1.16, users take handles of the same bytes for one cached region,
 * and may invalidate it by a handle that has packed no key. */
void uct_xrcinline_shm_mem_dereg(uct_md_h tl_md, uct_mem_h memh,
                                 uct_completion_t *comp)
{
    uct_xrcinline_shm_md_t     *md     = uct_xrcinline_shm_md(tl_md);
    uct_xrcinline_shm_region_t *region = memh;
    int                         is_done =
            (comp != NULL) &&
            !(UCT_XRCINLINE_MD_CACHES && !region->is_revocable &&
              uct_xrcinline_shm_regions_defer(&md->regions, region, comp));

    uct_xrcinline_shm_md_remove_region(md, region);
    ucs_free(region);
    if (is_done) {
        uct_invoke_completion(comp, UCS_OK);
    }
}

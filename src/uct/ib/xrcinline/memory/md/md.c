/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "md.h"

#include "alloc.h"
#include "key.h"
#include "region.h"
#include <uct/ib/xrcinline/memory/iface.h>

#include <os/name.h>
#include <ucs/debug/memtrack_int.h>
#include <ucs/sys/string.h>
#include <uct/ib/xrcinline/base/settings.h>

/* Of registering, and then packing and unpacking the key */
#define UCT_XRCINLINE_SHM_REG_OVERHEAD 60e-9

/* Not UCT_MD_FLAG_RKEY_PTR: UCP would then want a pointer for every large
 * message, and registered memory has none. ucp_rkey_ptr() works without it. */
static void uct_xrcinline_shm_md_query(uct_md_h                 md UCS_V_UNUSED,
                                       uct_xrcinline_md_attr_t *attr)
{
    attr->flags    = UCT_MD_FLAG_ALLOC | UCT_MD_FLAG_FIXED;
    attr->max_reg  = SIZE_MAX;
    attr->reg_cost = ucs_linear_func_make(UCT_XRCINLINE_SHM_REG_OVERHEAD, 0);
}

static void uct_xrcinline_shm_md_close(uct_md_h md)
{
    uct_xrcinline_shm_regions_cleanup(uct_xrcinline_shm_md(md));
    uct_xrcinline_shm_mappings_purge();
    xi_name_leave_folder();
    ucs_free(md);
}

static unsigned
uct_xrcinline_shm_list_mds(uct_md_resource_desc_t *resources, unsigned max)
{
    if (max == 0) {
        return 0;
    }

    ucs_strncpy_zero(resources->md_name, UCT_XRCINLINE_NAME, UCT_MD_NAME_MAX);
    return 1;
}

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

static ucs_status_t uct_xrcinline_shm_md_open(const char            *md_name,
                                              const uct_md_config_t *config,
                                              uct_md_h              *md_p)
{
    ucs_status_t            status;
    uct_xrcinline_shm_md_t *md;

    if (strcmp(md_name, UCT_XRCINLINE_NAME) != 0) {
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

    status = uct_xrcinline_shm_regions_init(md);
    if (status != UCS_OK) {
        goto err_leave_folder;
    }

    *md_p = &md->super.super;
    return UCS_OK;

err_leave_folder:
    xi_name_leave_folder();
err_free:
    ucs_free(md);
    return status;
}

static ucs_status_t
uct_xrcinline_shm_query_devices(uct_md_h                   md,
                                uct_tl_device_resource_t **devices_p,
                                unsigned                  *num_devices_p)
{
    return uct_single_device_resource(
            md, UCT_XRCINLINE_SHM_DEVICE, UCT_DEVICE_TYPE_SHM,
            UCS_SYS_DEVICE_ID_UNKNOWN, devices_p, num_devices_p);
}

static uct_xrcinline_backend_t uct_xrcinline_shm_backend = {
    .list_mds      = uct_xrcinline_shm_list_mds,
    .md_open       = uct_xrcinline_shm_md_open,
    .md_close      = uct_xrcinline_shm_md_close,
    .md_query      = uct_xrcinline_shm_md_query,
    .mem_alloc     = uct_xrcinline_shm_mem_alloc,
    .mem_free      = uct_xrcinline_shm_mem_free,
    .mem_reg       = uct_xrcinline_shm_mem_reg,
    .mem_dereg     = uct_xrcinline_shm_mem_dereg,
    .key_kind      = UCT_XRCINLINE_ADDR_SHM_KEY,
    .mkey_pack     = uct_xrcinline_shm_mkey_pack,
    .rkey_compare  = uct_xrcinline_shm_rkey_compare,
    .rkey_unpack   = uct_xrcinline_shm_rkey_unpack,
    .query_devices = uct_xrcinline_shm_query_devices,
    .iface_open    = UCS_CLASS_NEW_FUNC_NAME(uct_xrcinline_shm_iface_t)
};

UCS_STATIC_INIT
{
    uct_xrcinline_backend_register(&uct_xrcinline_shm_backend);
}

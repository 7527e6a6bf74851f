/* SPDX-License-Identifier: BSD-3-Clause */

/* The memory device, as the component sees it. */

#include "config.h"

#include "ops.h"

#include <ucs/sys/string.h>
#include <uct/ib/xrcinline/memory/md/alloc.h>
#include <uct/ib/xrcinline/memory/md/key.h>

static unsigned
uct_xrcinline_shm_list_mds(uct_md_resource_desc_t *resources, unsigned max)
{
    if (max == 0) {
        return 0;
    }

    ucs_strncpy_zero(resources->md_name, UCT_XRCINLINE_NAME, UCT_MD_NAME_MAX);
    return 1;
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

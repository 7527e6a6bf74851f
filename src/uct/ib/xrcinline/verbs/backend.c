/* SPDX-License-Identifier: BSD-3-Clause */

/* The verbs devices, as the component sees them. */

#include "config.h"

#include "ops.h"

#include <uct/ib/xrcinline/verbs/md/mem.h>
#include <uct/ib/xrcinline/verbs/md/open.h>

static uct_xrcinline_backend_t uct_xrcinline_verbs_backend = {
    .is_verbs      = 1,
    .list_mds      = uct_xrcinline_verbs_list_mds,
    .md_open       = uct_xrcinline_verbs_md_open,
    .md_close      = uct_xrcinline_verbs_md_close,
    .md_query      = uct_xrcinline_verbs_md_query,
    .mem_reg       = uct_xrcinline_verbs_mem_reg,
    .mem_dereg     = uct_xrcinline_verbs_mem_dereg,
    .key_kind      = UCT_XRCINLINE_ADDR_VERBS_KEY,
    .mkey_pack     = uct_xrcinline_verbs_mkey_pack,
    .rkey_unpack   = uct_xrcinline_verbs_rkey_unpack,
    .query_devices = uct_xrcinline_verbs_query_devices,
    .iface_open    = UCS_CLASS_NEW_FUNC_NAME(uct_xrcinline_verbs_iface_t)
};

UCS_STATIC_INIT
{
    uct_xrcinline_backend_register(&uct_xrcinline_verbs_backend);
}

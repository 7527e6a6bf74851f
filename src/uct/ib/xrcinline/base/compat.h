/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * How releases of UCX differ, as configure has found. This file has the names
 * that the rest of the module uses, and compat.c has the tables that UCX calls.
 */

#ifndef UCT_XRCINLINE_COMPAT_H_
#define UCT_XRCINLINE_COMPAT_H_

#include "xrcinline_config.h"

#include <uct/api/v2/uct_v2.h>

#if XI_UCX_HAS_INVALIDATE_RMA
#define UCT_XRCINLINE_MD_FLAGS_REVOKE \
    (UCT_MD_FLAG_INVALIDATE | UCT_MD_FLAG_INVALIDATE_RMA | \
     UCT_MD_FLAG_INVALIDATE_AMO)
#define UCT_XRCINLINE_PACK_FLAGS_REVOKE \
    (UCT_MD_MKEY_PACK_FLAG_INVALIDATE_RMA | \
     UCT_MD_MKEY_PACK_FLAG_INVALIDATE_AMO)
#else
#define UCT_XRCINLINE_MD_FLAGS_REVOKE   UCT_MD_FLAG_INVALIDATE
#define UCT_XRCINLINE_PACK_FLAGS_REVOKE UCT_MD_MKEY_PACK_FLAG_INVALIDATE
#endif

#if XI_UCX_HAS_INTER_NODE
#define X_IFACE_FLAGS_NETWORK UCT_IFACE_FLAG_INTER_NODE
#else
#define X_IFACE_FLAGS_NETWORK 0
#endif

/* Where domains keep no registration cache, UCP does. It then gives each
 * invalidation a completion on its stack, which must be over when the call
 * returns. */
#define UCT_XRCINLINE_MD_CACHES          XI_UCX_HAS_MD_RCACHE
#define UCT_XRCINLINE_MD_REVOKES_AT_ONCE (!XI_UCX_HAS_MD_RCACHE)

/* uct_md_mkey_pack_v2() for a whole region, as programs call it */
static inline ucs_status_t
uct_xrcinline_compat_pack_key(uct_md_h md, uct_mem_h memh, int is_revocable,
                              void *buffer)
{
    uct_md_mkey_pack_params_t params = {
        UCT_MD_MKEY_PACK_FIELD_FLAGS,
        is_revocable ? (unsigned)UCT_XRCINLINE_PACK_FLAGS_REVOKE : 0
    };

#if XI_UCX_HAS_PACK_RANGE
    return uct_md_mkey_pack_v2(md, memh, NULL, SIZE_MAX, &params, buffer);
#else
    return uct_md_mkey_pack_v2(md, memh, &params, buffer);
#endif
}

#endif

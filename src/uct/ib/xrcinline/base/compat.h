/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * How releases of UCX differ, as configure has found. This file has the names
 * that the rest of the module uses, and compat.c has the tables that UCX calls.
 */

#ifndef UCT_XRCINLINE_COMPAT_H_
#define UCT_XRCINLINE_COMPAT_H_

#include "xrcinline_config.h"

#include <ucs/datastruct/mpool.h>
#include <ucs/sys/topo/base/topo.h>
#include <uct/api/v2/uct_v2.h>

/* Declares a function with the signature that a table's entry has */
#define UCT_XRCINLINE_FUNC(_table, _entry) __typeof__(*((_table *)NULL)->_entry)
#define UCT_XRCINLINE_IFACE_OP(_entry) \
    UCT_XRCINLINE_FUNC(uct_iface_ops_t, _entry)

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
#define UCT_XRCINLINE_IFACE_FLAGS_NETWORK UCT_IFACE_FLAG_INTER_NODE
#else
#define UCT_XRCINLINE_IFACE_FLAGS_NETWORK 0
#endif

/* Part of the initializer of a setting's parser */
#if XI_UCX_HAS_PARSER_DOC
#define UCT_XRCINLINE_CONFIG_PARSER_DOC .doc = ucs_config_doc_nop,
#else
#define UCT_XRCINLINE_CONFIG_PARSER_DOC
#endif

/* Where domains keep no registration cache, UCP does. It then gives each
 * invalidation a completion on its stack, which must be over when the call
 * returns. */
#define UCT_XRCINLINE_MD_CACHES XI_UCX_HAS_MD_RCACHE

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

/* A pool with no private data, that grows by chunks of one size */
static inline ucs_status_t
uct_xrcinline_compat_mpool_init(ucs_mpool_t *pool, size_t size,
                                size_t align_offset, size_t align,
                                unsigned per_chunk, unsigned max,
                                ucs_mpool_ops_t *ops, const char *name)
{
#if XI_UCX_HAS_MPOOL_PARAMS
    ucs_mpool_params_t params;

    ucs_mpool_params_reset(&params);
    params.elem_size       = size;
    params.align_offset    = align_offset;
    params.alignment       = align;
    params.elems_per_chunk = per_chunk;
    params.max_chunk_size  = SIZE_MAX;
    params.max_elems       = max;
    params.ops             = ops;
    params.name            = name;
    return ucs_mpool_init(&params, pool);
#else
    return ucs_mpool_init(pool, 0, size, align_offset, align, per_chunk, max,
                          ops, name);
#endif
}

static inline void
uct_xrcinline_compat_name_device(ucs_sys_device_t device, const char *name)
{
#if XI_UCX_HAS_NAME_PRIORITY
    ucs_topo_sys_device_set_name(device, name, 1);
#else
    ucs_topo_sys_device_set_name(device, name);
#endif
}

/* The bandwidth of one path, where UCX asks for that too */
static inline void
uct_xrcinline_compat_set_path_bandwidth(uct_perf_attr_t *attr UCS_V_UNUSED,
                                        double           value UCS_V_UNUSED)
{
#if XI_UCX_HAS_PATH_BANDWIDTH
    if (attr->field_mask & UCT_PERF_ATTR_FIELD_PATH_BANDWIDTH) {
        attr->path_bandwidth.dedicated = value;
        attr->path_bandwidth.shared    = 0;
    }
#endif
}

#endif

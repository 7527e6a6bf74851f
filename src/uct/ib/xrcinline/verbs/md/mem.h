/* SPDX-License-Identifier: BSD-3-Clause */

/* Registration of the user's memory, and its keys. */

#ifndef UCT_XRCINLINE_VERBS_MD_MEM_H_
#define UCT_XRCINLINE_VERBS_MD_MEM_H_

#include "md.h"

#include <uct/ib/xrcinline/base/address.h>

typedef struct {
    uct_xrcinline_addr_hdr_t hdr;
    __be32                   rkey;
    __be32                   offset; /* its upper half */
    uint8_t                  padding[81];
} UCS_S_PACKED uct_xrcinline_verbs_key_t;

UCT_XRCINLINE_ADDR_ASSERT_SIZE(uct_xrcinline_verbs_key_t,
                               UCT_XRCINLINE_ADDR_KEY_SIZE);

/* What a uct_mem_h points to */
typedef struct {
    ucs_rcache_region_t super;
    struct ibv_mr      *mr;
    uint64_t            offset; /* see device.h */
    uint32_t            lkey;
    int                 is_cached;
    atomic_int          is_read_only;
    struct ibv_mr      *old_mr; /* from when it was, or NULL */
} uct_xrcinline_verbs_region_t;

/* Create md->rcache, if the settings want one. */
ucs_status_t
uct_xrcinline_verbs_mem_init(uct_xrcinline_verbs_md_t        *md,
                             const uct_xrcinline_md_config_t *config);

void uct_xrcinline_verbs_mem_cleanup(uct_xrcinline_verbs_md_t *md);

UCT_XRCINLINE_BACKEND_OP(mem_reg) uct_xrcinline_verbs_mem_reg;

/* UCP caches a region as writable, even if its memory was not. So call this
 * before a read-only one may be written. */
void uct_xrcinline_verbs_region_try_writable(
        uct_xrcinline_verbs_md_t *md, uct_xrcinline_verbs_region_t *region);

UCT_XRCINLINE_BACKEND_OP(mem_dereg)   uct_xrcinline_verbs_mem_dereg;
UCT_XRCINLINE_BACKEND_OP(mkey_pack)   uct_xrcinline_verbs_mkey_pack;
UCT_XRCINLINE_BACKEND_OP(rkey_unpack) uct_xrcinline_verbs_rkey_unpack;

#endif

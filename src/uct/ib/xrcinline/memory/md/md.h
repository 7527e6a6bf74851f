/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The memory domain of the memory device.
 *
 * What it allocates is a segment, which peers map and use as their own, and so
 * is the shared heap. Other memory that it registers stays private: peers copy
 * across processes, or ask us to. Any thread may use a domain.
 */

#ifndef UCT_XRCINLINE_SHM_MD_H_
#define UCT_XRCINLINE_SHM_MD_H_

#include "revoke.h"

#include <uct/ib/xrcinline/base/md.h>

typedef struct {
    uct_xrcinline_md_t              super;
    uct_xrcinline_shm_regions_t     regions;
    uct_xrcinline_shm_exports_t     exports;
    uct_xrcinline_shm_token_table_t token_table;
    int                             is_under_valgrind;
    _Atomic uintptr_t last_revocable_key; /* where it was packed, or 0 */
} uct_xrcinline_shm_md_t;

UCT_XRCINLINE_BACKEND_OP(md_open)  uct_xrcinline_shm_md_open;
UCT_XRCINLINE_BACKEND_OP(md_close) uct_xrcinline_shm_md_close;
UCT_XRCINLINE_BACKEND_OP(md_query) uct_xrcinline_shm_md_query;
UCT_XRCINLINE_BACKEND_OP(mem_reg)  uct_xrcinline_shm_mem_reg;

/* A region's keys are revoked within the call. */
UCT_XRCINLINE_BACKEND_OP(mem_dereg) uct_xrcinline_shm_mem_dereg;

/* No command and no key that can be revoked reaches it after this. */
void uct_xrcinline_shm_md_remove_region(uct_xrcinline_shm_md_t     *md,
                                        uct_xrcinline_shm_region_t *region);

static inline uct_xrcinline_shm_md_t *uct_xrcinline_shm_md(uct_md_h tl_md)
{
    return ucs_derived_of(tl_md, uct_xrcinline_shm_md_t);
}

#endif

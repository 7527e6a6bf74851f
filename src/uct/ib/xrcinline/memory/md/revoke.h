/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Keys that can be revoked, without waiting for any peer.
 *
 * Only the owner writes to a region through such a key. A peer may read it by
 * itself, but then looks in the owner's token table, and fails the read if the
 * region has left it.
 */

#ifndef UCT_XRCINLINE_SHM_MD_REVOKE_H_
#define UCT_XRCINLINE_SHM_MD_REVOKE_H_

#include "export.h"
#include "region.h"

#define UCT_XRCINLINE_SHM_NUM_TOKENS 65536

/* Shared: by index, the token of a region that has such a key, or 0 */
typedef uint64_t uct_xrcinline_shm_tokens_t[UCT_XRCINLINE_SHM_NUM_TOKENS];

typedef struct {
    xi_lock_t                  lock;
    uint64_t                  *tokens; /* made for the first such key */
    uct_xrcinline_shm_export_t segment;
} uct_xrcinline_shm_token_table_t;

/* Comes after the exports are initialized. */
void uct_xrcinline_shm_token_table_init(uct_xrcinline_shm_token_table_t *table);

void uct_xrcinline_shm_token_table_cleanup(
        uct_xrcinline_shm_token_table_t *table,
        uct_xrcinline_shm_exports_t     *exports);

/* Returns the table's name, or none if it cannot list the region. */
uct_xrcinline_shm_export_name_t
uct_xrcinline_shm_token_table_add(uct_xrcinline_shm_token_table_t *table,
                                  uct_xrcinline_shm_exports_t     *exports,
                                  uct_xrcinline_shm_region_t      *region);

void uct_xrcinline_shm_token_table_remove(
        uct_xrcinline_shm_token_table_t   *table,
        const uct_xrcinline_shm_exports_t *exports,
        const uct_xrcinline_shm_region_t  *region);

/* For a reader. The fence keeps its reads of the region before this one, and
 * pairs with the fence in the removal: if it has read any byte that the owner
 * wrote afterwards, it finds the token gone. */
static inline int uct_xrcinline_shm_tokens_have(const uint64_t *tokens,
                                                unsigned index, uint64_t token)
{
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    return __atomic_load_n(&tokens[index], __ATOMIC_RELAXED) == token;
}

#endif

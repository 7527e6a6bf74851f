/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "revoke.h"

void uct_xrcinline_shm_token_table_init(uct_xrcinline_shm_token_table_t *table)
{
    *table = (uct_xrcinline_shm_token_table_t){ .tokens = NULL };
    xi_lock_init(&table->lock);
}

void uct_xrcinline_shm_token_table_cleanup(
        uct_xrcinline_shm_token_table_t *table,
        uct_xrcinline_shm_exports_t     *exports)
{
    if (table->tokens != NULL) {
        uct_xrcinline_shm_export_destroy(exports, &table->segment);
    }
    xi_lock_cleanup(&table->lock);
}

uct_xrcinline_shm_export_name_t
uct_xrcinline_shm_token_table_add(uct_xrcinline_shm_token_table_t *table,
                                  uct_xrcinline_shm_exports_t     *exports,
                                  uct_xrcinline_shm_region_t      *region)
{
    uct_xrcinline_shm_export_name_t name = { .id = 0 };

    xi_lock(&table->lock);
    if (table->tokens == NULL) {
        table->tokens = uct_xrcinline_shm_export_create(
                exports, &table->segment, "xrcinline tokens",
                sizeof(uct_xrcinline_shm_tokens_t), NULL);
    }
    if ((table->tokens != NULL) &&
        (region->index < UCT_XRCINLINE_SHM_NUM_TOKENS)) {
        /* Relaxed: the key that a peer needs is sent afterwards. */
        __atomic_store_n(&table->tokens[region->index], region->token,
                         __ATOMIC_RELAXED);
        region->packer       = pthread_self();
        region->is_revocable = 1;
        name                 = table->segment.name;
    }
    xi_unlock(&table->lock);
    return name;
}

void uct_xrcinline_shm_token_table_remove(
        uct_xrcinline_shm_token_table_t   *table,
        const uct_xrcinline_shm_exports_t *exports,
        const uct_xrcinline_shm_region_t  *region)
{
    if (region->is_revocable && !xi_socket_is_inherited(&exports->socket)) {
        __atomic_store_n(&table->tokens[region->index], 0, __ATOMIC_RELAXED);

        /* Before the memory is reused: pairs with
         * uct_xrcinline_shm_tokens_have(). */
        __atomic_thread_fence(__ATOMIC_SEQ_CST);
    }
}

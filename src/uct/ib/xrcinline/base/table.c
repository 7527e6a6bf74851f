/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "table.h"

#include <ucs/debug/memtrack_int.h>

int uct_xrcinline_table_put(uct_xrcinline_table_t *table, uint64_t key,
                            void *value)
{
    int      ret;
    khiter_t slot = kh_put(uct_xrcinline_table, table, key, &ret);

    if (ret != UCS_KH_PUT_FAILED) {
        kh_value(table, slot) = value;
    }
    return ret != UCS_KH_PUT_FAILED;
}

void *uct_xrcinline_table_new(uct_xrcinline_table_t *table, uint64_t key,
                              size_t size, const char *name)
{
    void *value = ucs_calloc(1, size, name);

    if ((value != NULL) && !uct_xrcinline_table_put(table, key, value)) {
        ucs_free(value);
        return NULL;
    }
    return value;
}

void uct_xrcinline_table_remove(uct_xrcinline_table_t *table, uint64_t key,
                                const void *value)
{
    if (uct_xrcinline_table_get(table, key) == value) {
        kh_del(uct_xrcinline_table, table,
               kh_get(uct_xrcinline_table, table, key));
    }
}

void uct_xrcinline_table_cleanup(uct_xrcinline_table_t *table)
{
    kh_destroy_inplace(uct_xrcinline_table, table);
    kh_init_inplace(uct_xrcinline_table, table);
}

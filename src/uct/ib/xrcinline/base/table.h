/* SPDX-License-Identifier: BSD-3-Clause */

/* A hash table from numbers to pointers. Zeroed memory is an empty one. */

#ifndef UCT_XRCINLINE_TABLE_H_
#define UCT_XRCINLINE_TABLE_H_

#include <ucs/datastruct/khash.h>

#include <stdint.h>

KHASH_MAP_INIT_INT64(uct_xrcinline_table, void *)

typedef khash_t(uct_xrcinline_table) uct_xrcinline_table_t;

/* The body may remove entries. */
#define uct_xrcinline_table_for_each(_value, _table) \
    for (khiter_t _slot = 0; _slot < kh_end(_table); ++_slot) \
        if (kh_exist(_table, _slot) && ((_value) = kh_value(_table, _slot)))

/* In place of any other for this key. Returns 0 if memory has run out. */
int uct_xrcinline_table_put(uct_xrcinline_table_t *table, uint64_t key,
                            void *value);

/* Put a new zeroed object there, for the caller to free. Returns NULL if memory
 * has run out. */
void *uct_xrcinline_table_new(uct_xrcinline_table_t *table, uint64_t key,
                              size_t size, const char *name);

/* Does nothing unless the key has this value. */
void uct_xrcinline_table_remove(uct_xrcinline_table_t *table, uint64_t key,
                                const void *value);

/* Leaves it empty, and frees no value. */
void uct_xrcinline_table_cleanup(uct_xrcinline_table_t *table);

/* NULL if there is none */
static inline void *
uct_xrcinline_table_get(const uct_xrcinline_table_t *table, uint64_t key)
{
    khiter_t slot = kh_get(uct_xrcinline_table, table, key);

    return (slot == kh_end(table)) ? NULL : kh_value(table, slot);
}

#endif

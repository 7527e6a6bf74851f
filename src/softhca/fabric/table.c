/* SPDX-License-Identifier: BSD-3-Clause */

#include "table.h"

#include <stdlib.h>

uint32_t fab_table_add(fab_table_t *table, void *item, uint32_t max)
{
    uint32_t index;

    /* Pages of this take memory only as the numbers reach them. */
    if (table->slots == NULL) {
        table->size  = max;
        table->last  = max - 1;
        table->slots = calloc(max, sizeof(void *) + sizeof(*table->freed));
    }
    if ((table->slots == NULL) || (table->count == table->size)) {
        return 0;
    }

    table->freed = (uint32_t *)(table->slots + table->size);
    if (table->num_freed > 0) {
        index = table->freed[--table->num_freed];
    } else {
        do {
            index = table->last = (table->last + 1) % table->size;
        } while (table->slots[index] != NULL);
    }

    table->slots[index] = item;
    ++table->count;
    return index + FAB_TABLE_FIRST;
}

void fab_table_remove(fab_table_t *table, uint32_t number)
{
    if (fab_table_find(table, number) != NULL) {
        table->slots[number - FAB_TABLE_FIRST] = NULL;
        --table->count;
        if (table->reuses_at_once) {
            table->freed[table->num_freed++] = number - FAB_TABLE_FIRST;
        }
    }
}

void *fab_table_find(const fab_table_t *table, uint32_t number)
{
    uint32_t index = number - FAB_TABLE_FIRST;

    return ((table->slots != NULL) && (index < table->size)) ?
                   table->slots[index] :
                   NULL;
}

/* SPDX-License-Identifier: BSD-3-Clause */

#include "table.h"

#include <stdlib.h>

uint32_t fab_table_add(fab_table_t *table, void *item, uint32_t max)
{
    /* Pages of this take memory only as the numbers reach them. */
    if (table->slots == NULL) {
        table->size  = max;
        table->last  = max - 1;
        table->slots = calloc(max, sizeof(*table->slots));
    }
    if ((table->slots == NULL) || (table->count == table->size)) {
        return 0;
    }

    do {
        table->last = (table->last + 1) % table->size;
    } while (table->slots[table->last] != NULL);

    table->slots[table->last] = item;
    ++table->count;
    return table->last + FAB_TABLE_FIRST;
}

void fab_table_remove(fab_table_t *table, uint32_t number)
{
    if (fab_table_find(table, number) != NULL) {
        table->slots[number - FAB_TABLE_FIRST] = NULL;
        --table->count;
    }
}

void *fab_table_find(const fab_table_t *table, uint32_t number)
{
    uint32_t index = number - FAB_TABLE_FIRST;

    return ((table->slots != NULL) && (index < table->size)) ?
                   table->slots[index] :
                   NULL;
}

void fab_table_rewind(fab_table_t *table)
{
    table->last = table->size - 1;
}

/* SPDX-License-Identifier: BSD-3-Clause */

/* Gives numbers to things, and finds them by number. All zeroes is empty. */

#ifndef FAB_TABLE_H_
#define FAB_TABLE_H_

#include <stdint.h>

/* Numbers start here: 0 means none, and QPs 0 and 1 are special. */
#define FAB_TABLE_FIRST 2

typedef struct {
    void   **slots;
    uint32_t size;
    uint32_t count;
    uint32_t last; /* the search for a free number starts after it */

    /* Whether the number that was freed last goes first. Otherwise they go in
     * turn. */
    int       reuses_at_once;
    uint32_t *freed, num_freed;
} fab_table_t;

/* Returns the number, or 0 if there are max items already. */
uint32_t fab_table_add(fab_table_t *table, void *item, uint32_t max);

void fab_table_remove(fab_table_t *table, uint32_t number);

/* NULL if there is none */
void *fab_table_find(const fab_table_t *table, uint32_t number);

#endif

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
} fab_table_t;

/* Returns the number, or 0 if there are max items already. */
uint32_t fab_table_add(fab_table_t *table, void *item, uint32_t max);

void fab_table_remove(fab_table_t *table, uint32_t number);

/* Make the next number the lowest free one. Otherwise they go in turn. */
void fab_table_rewind(fab_table_t *table);

/* NULL if there is none */
void *fab_table_find(const fab_table_t *table, uint32_t number);

#endif

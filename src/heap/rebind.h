/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Making our free() the only one.
 *
 * A library that is loaded with RTLD_DEEPBIND, or a program that asks libc
 * itself with dlsym(), passes over a preloaded function. It can still be given
 * our blocks, even by libc, and libc's free() would abort on them. So libc's
 * own symbol table is made to name our functions.
 */

#ifndef XI_HEAP_REBIND_H_
#define XI_HEAP_REBIND_H_

#include <stddef.h>

/* The functions that take a block, by names that nothing else can replace */
void   xi_malloc_free(void *block);
void  *xi_malloc_realloc(void *old, size_t size);
size_t xi_malloc_usable_size(void *block);

/* Returns whether that has been done. libc must be the next allocator. */
int xi_rebind(void);

#endif

/* SPDX-License-Identifier: BSD-3-Clause */

/* Failing where the kernel's pinning of pages would. Nothing is really pinned.
 */

#ifndef SH_PIN_H_
#define SH_PIN_H_

#include <stddef.h>

/* Returns 0 or an errno. On success, it adds what it has charged to *charged_p.
 */
int sh_pin(void *address, size_t length, int is_written, size_t *charged_p);

void sh_unpin(size_t charged);

/* At any time so far */
size_t sh_most_pinned(void);

#endif

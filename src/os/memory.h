/* SPDX-License-Identifier: BSD-3-Clause */

/* What the kernel says about the machine's memory. Nothing here allocates. */

#ifndef XI_MEMORY_H_
#define XI_MEMORY_H_

#include <stddef.h>

int xi_overcommit_is_strict(void);

/* Unless the administrator has turned transparent huge pages off */
int xi_huge_pages_are_enabled(void);

/* What one page of the page table maps */
size_t xi_huge_page_size(void);

/* The bytes that this process can take before the kernel kills one: on the
 * machine, and in each of its control groups. SIZE_MAX if that is not known. */
size_t xi_memory_available(void);

#endif

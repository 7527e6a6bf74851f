/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Huge pages for the heap. Most systems give shared memory none at first touch,
 * and asking for them then would take memory that the program never uses. So
 * the kernel is asked afterwards, where every small page has been touched.
 */

#ifndef XI_HEAP_HUGE_H_
#define XI_HEAP_HUGE_H_

/* Do a bounded part of that work. */
void xi_huge_collapse_some(void);

#endif

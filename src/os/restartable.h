/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * A copy in user space that another process can call off while this one is
 * stopped, just as it can a system call that has not begun.
 *
 * The copy is a restartable sequence (rseq), which starts by reading a permit.
 * Whenever the thread loses its core within it, the kernel sends it back to
 * that start. So a thread that is off its core after the permit became 0 copies
 * nothing more.
 */

#ifndef XI_RESTARTABLE_H_
#define XI_RESTARTABLE_H_

#include <stddef.h>

/* It needs x86-64, glibc 2.35, and a kernel that has registered this thread. */
int xi_restartable_copy_works(void);

/* Returns whether it has copied all. */
int xi_restartable_copy(void *dest, const void *src, size_t size,
                        const size_t *permit);

#endif

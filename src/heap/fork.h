/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Giving a child of fork() its own heap.
 *
 * The parent copies its arenas to private memory just before the fork, and the
 * child puts the copies in their place first thing. So no other fork handler
 * writes after the copy, or to the parent's pages. That needs our handlers to
 * be the first that are registered.
 */

#ifndef XI_HEAP_FORK_H_
#define XI_HEAP_FORK_H_

void xi_fork_watch(void);

#endif

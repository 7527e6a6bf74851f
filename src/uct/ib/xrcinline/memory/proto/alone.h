/* SPDX-License-Identifier: BSD-3-Clause */

/* The initiator does a piece by itself: through its mapping of the memory, or
 * else by a copy across processes, which takes many pieces in one call. */

#ifndef UCT_XRCINLINE_SHM_PROTO_ALONE_H_
#define UCT_XRCINLINE_SHM_PROTO_ALONE_H_

#include "list.h"

/* Ranges in one system call. Twice as many would save 2%. */
#define UCT_XRCINLINE_SHM_MAX_RANGES 64

/* Do the list's next piece, and those after it that can share its system call,
 * up to this many bytes. Returns as a protocol's push does. */
size_t
uct_xrcinline_shm_alone_push(uct_xrcinline_shm_list_t *list, size_t limit);

/* Move the first bytes of one piece. If that fails, it has a status, or else
 * its path leads through the target. */
int uct_xrcinline_shm_alone_copy(uct_xrcinline_shm_list_t  *list,
                                 uct_xrcinline_shm_piece_t *piece,
                                 size_t                     length);

/* Returns how many of the ranges the kernel has copied whole. */
unsigned
uct_xrcinline_shm_alone_copy_ranges(uct_xrcinline_shm_list_t *list,
                                    int is_write, const struct iovec *local,
                                    const struct iovec *remote, unsigned count);

#endif

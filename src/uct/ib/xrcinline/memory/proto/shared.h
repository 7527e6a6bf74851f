/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Both sides copy chunks of one piece, straight across. The target may be
 * stopped at any moment, and must then touch nothing after we have finished
 * without it. So its copy reads the chunk's length from the FIFO, where we can
 * set that to 0, and /proc shows us when the thread is outside the copy.
 */

#ifndef UCT_XRCINLINE_SHM_PROTO_SHARED_H_
#define UCT_XRCINLINE_SHM_PROTO_SHARED_H_

#include "list.h"

/* Share up to this many bytes of the list's next piece, or end such a round.
 * A piece that has a status ends as soon as it safely can. Returns as a
 * protocol's push does. */
size_t
uct_xrcinline_shm_shared_push(uct_xrcinline_shm_list_t *list, size_t limit);

/* The target's side, for a range that it holds. The list is its own, to that
 * initiator. It copies no more than *quota, which it lowers. */
void uct_xrcinline_shm_shared_serve(uct_xrcinline_shm_list_t *list,
                                    xi_share_t *share, int is_get,
                                    struct iovec               range,
                                    const xi_command_shared_t *command,
                                    size_t                    *quota);

#endif

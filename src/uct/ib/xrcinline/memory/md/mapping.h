/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Other processes' allocated segments, as this one has mapped them. A key is
 * unpacked for every large message, so a mapping outlives its keys for a while.
 * Keys have no worker, so these belong to the process, and any thread may call.
 */

#ifndef UCT_XRCINLINE_SHM_MAPPING_H_
#define UCT_XRCINLINE_SHM_MAPPING_H_

#include <os/segment.h>
#include <os/socket.h>

typedef struct uct_xrcinline_shm_mapping uct_xrcinline_shm_mapping_t;

typedef enum {
    UCT_XRCINLINE_SHM_MAPPING_WAITING, /* for the owner's answer */
    UCT_XRCINLINE_SHM_MAPPING_MAPPED,
    UCT_XRCINLINE_SHM_MAPPING_FAILED,
    UCT_XRCINLINE_SHM_MAPPING_GONE /* the owner has freed it */
} uct_xrcinline_shm_mapping_state_t;

/* Counts a reference, and asks for nothing yet. NULL if memory has run out. */
uct_xrcinline_shm_mapping_t *
uct_xrcinline_shm_mapping_get(const xi_socket_addr_t *owner, uint64_t segment);

/* Make *held_p a reference to this one instead. Either may be NULL. */
void uct_xrcinline_shm_mapping_replace(uct_xrcinline_shm_mapping_t **held_p,
                                       uct_xrcinline_shm_mapping_t  *mapping);

void uct_xrcinline_shm_mapping_put(uct_xrcinline_shm_mapping_t *mapping);

/* Take the next step, waiting this long at most. Sets *segment_p if mapped. */
uct_xrcinline_shm_mapping_state_t
uct_xrcinline_shm_mapping_advance(uct_xrcinline_shm_mapping_t *mapping,
                                  int msec, xi_segment_t *segment_p);

/* Unmap a few that no key uses and whose owner has gone, which frees the
 * memory that it left. The socket is any of ours. */
void uct_xrcinline_shm_mappings_reclaim(const xi_socket_t *socket);

/* Unmap all that no key uses. */
void uct_xrcinline_shm_mappings_purge(void);

#endif

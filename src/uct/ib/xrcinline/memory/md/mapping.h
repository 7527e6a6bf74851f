/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Other processes' segments, as this one has mapped them. A key is unpacked for
 * every large message, so a mapping outlives its keys for a while. Keys have no
 * worker, so these belong to the process. Any thread may call, and none waits
 * for a peer.
 */

#ifndef UCT_XRCINLINE_SHM_MD_MAPPING_H_
#define UCT_XRCINLINE_SHM_MD_MAPPING_H_

#include <os/attach.h>

typedef struct uct_xrcinline_shm_mapping uct_xrcinline_shm_mapping_t;

/* Counts a reference, and asks for nothing yet. NULL if memory has run out. */
uct_xrcinline_shm_mapping_t *
uct_xrcinline_shm_mapping_get(const xi_segment_addr_t *addr);

/* Does nothing with NULL. */
void uct_xrcinline_shm_mapping_put(uct_xrcinline_shm_mapping_t *mapping);

/* Returns as xi_attach_step() does, and sets *segment_p if it is mapped. */
int uct_xrcinline_shm_mapping_attach(uct_xrcinline_shm_mapping_t *mapping,
                                     xi_attach_need_t             need,
                                     xi_segment_t                *segment_p);

/* Unmap a few that no key uses, and whose owner has freed them or gone. The
 * socket is any of ours. */
void uct_xrcinline_shm_mappings_reclaim(const xi_socket_t *sock);

/* Unmap all that no key uses, and return whether there were any. */
int uct_xrcinline_shm_mappings_purge(void);

#endif

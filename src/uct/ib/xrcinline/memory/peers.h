/* SPDX-License-Identifier: BSD-3-Clause */

/* An interface's table of peers. Each call takes the interface's lock. */

#ifndef UCT_XRCINLINE_SHM_PEERS_H_
#define UCT_XRCINLINE_SHM_PEERS_H_

#include "peer.h"

#include <uct/ib/xrcinline/base/table.h>

typedef struct {
    uct_xrcinline_shm_tx_t tx;
    uct_xrcinline_table_t  by_id; /* the latest for each remote interface */
    atomic_int             may_be_remote; /* one of them, in another process */
} uct_xrcinline_shm_peers_t;

void uct_xrcinline_shm_peers_init(uct_xrcinline_shm_peers_t    *peers,
                                  const uct_xrcinline_shm_tx_t *tx);

/* The latest for the interface with this id, or NULL */
uct_xrcinline_shm_peer_t *
uct_xrcinline_shm_peers_find(const uct_xrcinline_shm_peers_t *peers,
                             uint64_t                         id);

/* Find a peer for this queue that has not failed, or make one, and count a
 * reference to it. */
ucs_status_t uct_xrcinline_shm_peers_get(uct_xrcinline_shm_peers_t *peers,
                                         const xi_segment_addr_t   *queue,
                                         uct_xrcinline_shm_peer_t **peer_p);

void uct_xrcinline_shm_peers_put(uct_xrcinline_shm_peers_t *peers,
                                 uct_xrcinline_shm_peer_t  *peer);

void uct_xrcinline_shm_peers_sweep(uct_xrcinline_shm_peers_t *peers);

void uct_xrcinline_shm_peers_watch(uct_xrcinline_shm_peers_t *peers,
                                   int trusts_heartbeats);

#endif

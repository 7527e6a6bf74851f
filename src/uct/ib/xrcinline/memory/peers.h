/* SPDX-License-Identifier: BSD-3-Clause */

/* An interface's table of working peers. */

#ifndef UCT_XRCINLINE_SHM_PEERS_H_
#define UCT_XRCINLINE_SHM_PEERS_H_

#include "peer.h"

void uct_xrcinline_shm_peers_init(uct_xrcinline_shm_iface_t *iface);

void uct_xrcinline_shm_peers_cleanup(uct_xrcinline_shm_iface_t *iface);

/* Find or make the peer at a socket, and count a reference to it. */
ucs_status_t uct_xrcinline_shm_peers_get(uct_xrcinline_shm_iface_t *iface,
                                         const xi_socket_addr_t    *socket,
                                         uct_xrcinline_shm_peer_t **peer_p);

void uct_xrcinline_shm_peers_put(uct_xrcinline_shm_peer_t *peer);

/* A new endpoint to its socket will get a new peer. */
void uct_xrcinline_shm_peers_forget(const uct_xrcinline_shm_peer_t *peer);

void uct_xrcinline_shm_peers_sweep(uct_xrcinline_shm_iface_t *iface);

/* Returns whether any peer in another process is left. */
int uct_xrcinline_shm_peers_watch(uct_xrcinline_shm_iface_t *iface);

#endif

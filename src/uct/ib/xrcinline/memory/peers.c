/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "peers.h"

void uct_xrcinline_shm_peers_init(uct_xrcinline_shm_peers_t    *peers,
                                  const uct_xrcinline_shm_tx_t *tx)
{
    *peers = (uct_xrcinline_shm_peers_t){ .tx = *tx };
    ucs_list_head_init(&peers->tx.busy_peers);
}

uct_xrcinline_shm_peer_t *
uct_xrcinline_shm_peers_find(const uct_xrcinline_shm_peers_t *peers,
                             uint64_t                         id)
{
    uct_xrcinline_shm_peer_t *peer;

    uct_xrcinline_iface_lock(peers->tx.iface);
    peer = uct_xrcinline_table_get(&peers->by_id, id);
    uct_xrcinline_iface_unlock(peers->tx.iface);
    return peer;
}

ucs_status_t uct_xrcinline_shm_peers_get(uct_xrcinline_shm_peers_t *peers,
                                         const xi_segment_addr_t   *queue,
                                         uct_xrcinline_shm_peer_t **peer_p)
{
    uct_xrcinline_shm_peer_t *peer;

    uct_xrcinline_iface_lock(peers->tx.iface);
    peer = uct_xrcinline_shm_peers_find(peers, queue->id);
    if ((peer == NULL) || (peer->super.failure != UCS_OK)) {
        peer = uct_xrcinline_table_new(&peers->by_id, queue->id, sizeof(*peer),
                                       "xrcinline peer");
        if (peer != NULL) {
            uct_xrcinline_shm_peer_init(peer, &peers->tx, queue);
            peers->may_be_remote = 1;
        }
    }
    if (peer != NULL) {
        ++peer->refcount;
    }
    uct_xrcinline_iface_unlock(peers->tx.iface);

    if (peer == NULL) {
        ucs_error("xrcinline: no memory for a new peer");
        return UCS_ERR_NO_MEMORY;
    }

    *peer_p = peer;
    return UCS_OK;
}

void uct_xrcinline_shm_peers_put(uct_xrcinline_shm_peers_t *peers,
                                 uct_xrcinline_shm_peer_t  *peer)
{
    uct_xrcinline_iface_lock(peers->tx.iface);
    if ((--peer->refcount == 0) && (peer != peers->tx.completing)) {
        uct_xrcinline_table_remove(&peers->by_id, peer->attach.addr.id, peer);
        uct_xrcinline_shm_peer_destroy(peer);
    }
    uct_xrcinline_iface_unlock(peers->tx.iface);
}

void uct_xrcinline_shm_peers_sweep(uct_xrcinline_shm_peers_t *peers)
{
    uct_xrcinline_shm_peer_t *peer;

    uct_xrcinline_iface_lock(peers->tx.iface);
    uct_xrcinline_table_for_each(peer, &peers->by_id) {
        uct_xrcinline_shm_peer_sweep(peer);
    }
    uct_xrcinline_iface_unlock(peers->tx.iface);
}

void uct_xrcinline_shm_peers_watch(uct_xrcinline_shm_peers_t *peers,
                                   int                        trusts_heartbeats)
{
    int                       may_be_remote = 0;
    uct_xrcinline_shm_peer_t *peer;

    uct_xrcinline_iface_lock(peers->tx.iface);
    uct_xrcinline_table_for_each(peer, &peers->by_id) {
        uct_xrcinline_shm_peer_watch(peer, trusts_heartbeats);
        may_be_remote |= (peer->super.failure == UCS_OK) &&
                         (peer->list.process.id != *xi_process_id());
    }
    peers->may_be_remote = may_be_remote;
    uct_xrcinline_iface_unlock(peers->tx.iface);
}

/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "peers.h"

__KHASH_IMPL(uct_xrcinline_shm_peers, static UCS_F_MAYBE_UNUSED inline,
             khint64_t, uct_xrcinline_shm_peer_t *, 1, kh_int64_hash_func,
             kh_int64_hash_equal);

void uct_xrcinline_shm_peers_init(uct_xrcinline_shm_peers_t    *peers,
                                  const uct_xrcinline_shm_tx_t *tx)
{
    *peers = (uct_xrcinline_shm_peers_t){ .tx = *tx };
    ucs_list_head_init(&peers->tx.busy_peers);
    kh_init_inplace(uct_xrcinline_shm_peers, &peers->by_id);
}

void uct_xrcinline_shm_peers_cleanup(uct_xrcinline_shm_peers_t *peers)
{
    kh_destroy_inplace(uct_xrcinline_shm_peers, &peers->by_id);
}

uct_xrcinline_shm_peer_t *
uct_xrcinline_shm_peers_find(const uct_xrcinline_shm_peers_t *peers,
                             uint64_t                         id)
{
    uct_xrcinline_shm_peer_t *peer;
    khiter_t                  slot;

    uct_xrcinline_iface_lock(peers->tx.iface);
    slot = kh_get(uct_xrcinline_shm_peers, &peers->by_id, id);
    peer = (slot != kh_end(&peers->by_id)) ? kh_value(&peers->by_id, slot) :
                                             NULL;
    uct_xrcinline_iface_unlock(peers->tx.iface);
    return peer;
}

static uct_xrcinline_shm_peer_t *
uct_xrcinline_shm_peers_add(uct_xrcinline_shm_peers_t *peers,
                            const xi_segment_addr_t   *queue)
{
    uct_xrcinline_shm_peer_t *peer =
            uct_xrcinline_shm_peer_create(&peers->tx, queue);
    khiter_t slot;
    int      ret;

    if (peer == NULL) {
        return NULL;
    }

    slot = kh_put(uct_xrcinline_shm_peers, &peers->by_id, queue->id, &ret);
    if (ret == UCS_KH_PUT_FAILED) {
        uct_xrcinline_shm_peer_destroy(peer);
        return NULL;
    }

    kh_value(&peers->by_id, slot) = peer;
    peers->may_be_remote          = 1;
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
        peer = uct_xrcinline_shm_peers_add(peers, queue);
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
    uint64_t id = peer->attach.addr.id;

    uct_xrcinline_iface_lock(peers->tx.iface);
    if ((--peer->refcount == 0) && (peer != peers->tx.completing)) {
        if (uct_xrcinline_shm_peers_find(peers, id) == peer) {
            kh_del(uct_xrcinline_shm_peers, &peers->by_id,
                   kh_get(uct_xrcinline_shm_peers, &peers->by_id, id));
        }
        uct_xrcinline_shm_peer_destroy(peer);
    }
    uct_xrcinline_iface_unlock(peers->tx.iface);
}

void uct_xrcinline_shm_peers_sweep(uct_xrcinline_shm_peers_t *peers)
{
    uct_xrcinline_shm_peer_t *peer;

    uct_xrcinline_iface_lock(peers->tx.iface);
    kh_foreach_value(&peers->by_id, peer, uct_xrcinline_shm_peer_sweep(peer));
    uct_xrcinline_iface_unlock(peers->tx.iface);
}

void uct_xrcinline_shm_peers_watch(uct_xrcinline_shm_peers_t *peers,
                                   int                        trusts_heartbeats)
{
    int                       may_be_remote = 0;
    uct_xrcinline_shm_peer_t *peer;

    uct_xrcinline_iface_lock(peers->tx.iface);
    kh_foreach_value(&peers->by_id, peer, {
        uct_xrcinline_shm_peer_watch(peer, trusts_heartbeats);
        may_be_remote |= (peer->super.failure == UCS_OK) &&
                         (peer->list.process.id != *xi_process_id());
    });
    peers->may_be_remote = may_be_remote;
    uct_xrcinline_iface_unlock(peers->tx.iface);
}

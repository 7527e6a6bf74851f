/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "peers.h"

__KHASH_IMPL(uct_xrcinline_shm_peers, static UCS_F_MAYBE_UNUSED inline,
             khint64_t, uct_xrcinline_shm_peer_t *, 1, kh_int64_hash_func,
             kh_int64_hash_equal);

void uct_xrcinline_shm_peers_init(uct_xrcinline_shm_iface_t *iface)
{
    kh_init_inplace(uct_xrcinline_shm_peers, &iface->peers);
    iface->num_requests = 0;
    iface->last_peer    = NULL;
    iface->unprepared   = NULL;
}

void uct_xrcinline_shm_peers_cleanup(uct_xrcinline_shm_iface_t *iface)
{
    kh_destroy_inplace(uct_xrcinline_shm_peers, &iface->peers);
}

/* One that fails at once is not listed, like one that fails later. */
static uct_xrcinline_shm_peer_t *
uct_xrcinline_shm_peers_add(uct_xrcinline_shm_iface_t *iface,
                            const xi_socket_addr_t    *socket)
{
    uct_xrcinline_shm_peer_t *peer =
            uct_xrcinline_shm_peer_create(iface, socket);
    khiter_t iter;
    int      ret;

    if ((peer == NULL) || (peer->super.failure != UCS_OK)) {
        return peer;
    }

    iter = kh_put(uct_xrcinline_shm_peers, &iface->peers, socket->id, &ret);
    if (ret == UCS_KH_PUT_FAILED) {
        uct_xrcinline_shm_peer_destroy(peer);
        return NULL;
    }

    kh_value(&iface->peers, iter) = peer;
    iface->timers.is_watching     = 1;
    return peer;
}

ucs_status_t uct_xrcinline_shm_peers_get(uct_xrcinline_shm_iface_t *iface,
                                         const xi_socket_addr_t    *socket,
                                         uct_xrcinline_shm_peer_t **peer_p)
{
    khiter_t iter = kh_get(uct_xrcinline_shm_peers, &iface->peers, socket->id);
    uct_xrcinline_shm_peer_t *peer;

    peer = (iter != kh_end(&iface->peers)) ?
                   kh_value(&iface->peers, iter) :
                   uct_xrcinline_shm_peers_add(iface, socket);
    if (peer == NULL) {
        ucs_error("xrcinline: no memory for a new peer");
        return UCS_ERR_NO_MEMORY;
    }

    ++peer->refcount;
    *peer_p = peer;
    return UCS_OK;
}

void uct_xrcinline_shm_peers_put(uct_xrcinline_shm_peer_t *peer)
{
    if (--peer->refcount == 0) {
        uct_xrcinline_shm_peer_destroy(peer);
    }
}

void uct_xrcinline_shm_peers_forget(const uct_xrcinline_shm_peer_t *peer)
{
    uct_xrcinline_shm_iface_t *iface = peer->iface;
    khiter_t                   iter =
            kh_get(uct_xrcinline_shm_peers, &iface->peers, peer->socket.id);

    if ((iter != kh_end(&iface->peers)) &&
        (kh_value(&iface->peers, iter) == peer)) {
        kh_del(uct_xrcinline_shm_peers, &iface->peers, iter);
    }
    iface->last_peer  = NULL;
    iface->unprepared = NULL;
}

/* khash lets a failing peer delete itself on the way through these two. */
void uct_xrcinline_shm_peers_sweep(uct_xrcinline_shm_iface_t *iface)
{
    uct_xrcinline_shm_peer_t *peer;

    kh_foreach_value(&iface->peers, peer, uct_xrcinline_shm_peer_sweep(peer));
}

int uct_xrcinline_shm_peers_watch(uct_xrcinline_shm_iface_t *iface)
{
    int                       is_any_left = 0;
    uct_xrcinline_shm_peer_t *peer;

    kh_foreach_value(&iface->peers, peer, {
        uct_xrcinline_shm_peer_watch(peer);
        is_any_left |= (peer->super.failure == UCS_OK) &&
                       (peer->process.id != *xi_process_id());
    });
    return is_any_left;
}

/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "access.h"

#include "inflight.h"

#include <inttypes.h>

static ucs_status_t
uct_xrcinline_shm_access_check(const uct_xrcinline_shm_key_t *key,
                               uint64_t address, size_t length)
{
    if (!uct_xrcinline_shm_key_is_given(key)) {
        ucs_error("xrcinline: a remote access has no key: unpack one with "
                  "uct_rkey_unpack()");
        return UCS_ERR_INVALID_PARAM;
    }

    if (!uct_xrcinline_shm_is_within(address, length, key->address,
                                     key->length)) {
        ucs_error("xrcinline: %zu bytes at 0x%" PRIx64
                  " are outside the remote key's %" PRIu64
                  " bytes at 0x%" PRIx64
                  ": check the address, the length and the key",
                  length, address, key->length, key->address);
        return UCS_ERR_INVALID_ADDR;
    }
    return UCS_OK;
}

ucs_status_t uct_xrcinline_shm_access_begin(uct_xrcinline_shm_ep_t     *ep,
                                            uct_xrcinline_shm_access_t *access)
{
    uct_xrcinline_shm_peer_t *peer   = uct_xrcinline_shm_ep_peer(ep);
    ucs_status_t              status = uct_xrcinline_shm_access_check(
                         access->key, access->address, access->length);

    if (status != UCS_OK) {
        return status;
    }

    if ((peer->super.failure != UCS_OK) || (peer->inflight.ep != NULL) ||
        !uct_xrcinline_ep_take_turn(&ep->super)) {
        return uct_xrcinline_shm_ep_refuse(ep, UCT_XRCINLINE_SHM_NEED_TURN);
    }

    access->path =
            uct_xrcinline_shm_key_find_path(access->key, access->is_write);
    if (access->path == UCT_XRCINLINE_SHM_PATH_MAPPED) {
        return UCS_OK;
    }
    if (access->path == UCT_XRCINLINE_SHM_PATH_UNKNOWN) {
        return uct_xrcinline_shm_ep_await_mapping(ep, access);
    }

    if (!uct_xrcinline_shm_peer_try_attach(peer)) {
        return uct_xrcinline_shm_ep_refuse(ep, UCT_XRCINLINE_SHM_NEED_PEER);
    }
    if (access->key->process_id != peer->target.process.id) {
        ucs_error("xrcinline: the remote key is of another process than the "
                  "endpoint leads to: use each peer's own keys");
        return UCS_ERR_INVALID_PARAM;
    }

    /* It is memory to map, and that has failed. */
    uct_xrcinline_ep_iface(&ep->super)->counters.fallbacks +=
            (access->path == UCT_XRCINLINE_SHM_PATH_KERNEL) &&
            (access->key->segment != NULL);
    return UCS_OK;
}

/* The burst itself counts as one pending request. */
static int
uct_xrcinline_shm_access_joins_burst(uct_xrcinline_shm_ep_t           *ep,
                                     const uct_xrcinline_shm_access_t *access)
{
    uct_xrcinline_shm_peer_t *peer = uct_xrcinline_shm_ep_peer(ep);

    return (peer->inflight.ep == &ep->super) &&
           (peer->super.failure == UCS_OK) &&
           uct_xrcinline_shm_burst_fits(&peer->op, access) &&
           ((peer->super.num_pending == 1) ||
            uct_xrcinline_ep_take_turn(&ep->super));
}

ucs_status_t
uct_xrcinline_shm_access_begin_block(uct_xrcinline_shm_ep_t          *ep,
                                     uct_xrcinline_shm_access_t      *access,
                                     const uct_xrcinline_shm_block_t *block)
{
    uct_xrcinline_shm_peer_t *peer = uct_xrcinline_shm_ep_peer(ep);
    uct_completion_t         *comp;
    ucs_status_t              status;

    if (!access->is_write && (block->comp == NULL)) {
        return uct_xrcinline_shm_access_begin(ep, access);
    }

    if (uct_xrcinline_shm_access_joins_burst(ep, access)) {
        uct_xrcinline_shm_burst_add(&peer->op, access->address, block);
    } else {
        status = uct_xrcinline_shm_access_begin(ep, access);
        if ((status != UCS_OK) ||
            !uct_xrcinline_shm_burst_begin(&peer->op, access, block, &comp)) {
            return status;
        }

        uct_xrcinline_shm_inflight_add(peer, &ep->super, comp);
        uct_xrcinline_shm_ep_block(ep);
    }

    ++uct_xrcinline_ep_iface(&ep->super)->counters.bounced.ops;
    return UCS_INPROGRESS;
}

ucs_status_t
uct_xrcinline_shm_access_end(uct_xrcinline_shm_ep_t           *ep,
                             const uct_xrcinline_shm_access_t *access,
                             ucs_status_t status, uct_xrcinline_shm_need_t lack,
                             uct_completion_t *comp)
{
    uct_xrcinline_counters_t *counters =
            &uct_xrcinline_ep_iface(&ep->super)->counters;

    if (status == UCS_ERR_NO_RESOURCE) {
        ++counters->refused;
        uct_xrcinline_shm_peer_stalled(uct_xrcinline_shm_ep_peer(ep));
        return uct_xrcinline_shm_ep_refuse(ep, lack);
    }

    if (status == UCS_INPROGRESS) {
        uct_xrcinline_shm_inflight_add(uct_xrcinline_shm_ep_peer(ep),
                                       &ep->super, comp);
        uct_xrcinline_shm_ep_block(ep);
    }
    if (!UCS_STATUS_IS_ERR(status)) {
        ++*((access->path == UCT_XRCINLINE_SHM_PATH_TARGET) ?
                    &counters->bounced.ops :
                    &counters->zcopy_ops);
    }
    return status;
}

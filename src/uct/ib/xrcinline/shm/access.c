/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "access.h"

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

static uct_xrcinline_shm_reach_t
uct_xrcinline_shm_access_refuse(uct_xrcinline_shm_ep_t  *ep,
                                uct_xrcinline_shm_need_t need,
                                ucs_status_t            *status_p)
{
    *status_p = uct_xrcinline_shm_ep_refuse(ep, need);
    return UCT_XRCINLINE_SHM_REACH_NONE;
}

static uct_xrcinline_shm_reach_t
uct_xrcinline_shm_access_private(uct_xrcinline_shm_ep_t        *ep,
                                 const uct_xrcinline_shm_key_t *key,
                                 uint64_t address, size_t length,
                                 ucs_status_t *status_p)
{
    uct_xrcinline_shm_peer_t *peer = uct_xrcinline_shm_ep_peer(ep);

    if (!uct_xrcinline_shm_peer_try_attach(peer)) {
        return uct_xrcinline_shm_access_refuse(ep, UCT_XRCINLINE_SHM_NEED_PEER,
                                               status_p);
    }

    if (key->process_id != peer->process.id) {
        ucs_error("xrcinline: the remote key is of another process than the "
                  "endpoint leads to: use each peer's own keys");
        *status_p = UCS_ERR_INVALID_PARAM;
        return UCT_XRCINLINE_SHM_REACH_NONE;
    }

    peer->job.posted = (xi_job_t){ .region_index = key->index,
                                   .region_token = key->token,
                                   .address      = address,
                                   .length       = length };
    return UCT_XRCINLINE_SHM_REACH_PRIVATE;
}

uct_xrcinline_shm_reach_t
uct_xrcinline_shm_access_begin(uct_xrcinline_shm_ep_t  *ep,
                               uct_xrcinline_shm_key_t *key, uint64_t address,
                               size_t length, ucs_status_t *status_p)
{
    uct_xrcinline_shm_peer_t *peer = uct_xrcinline_shm_ep_peer(ep);

    *status_p = uct_xrcinline_shm_access_check(key, address, length);
    if (*status_p != UCS_OK) {
        return UCT_XRCINLINE_SHM_REACH_NONE;
    }

    if ((peer->super.failure != UCS_OK) || (peer->job.ep != NULL) ||
        !uct_xrcinline_ep_take_turn(&ep->super)) {
        return uct_xrcinline_shm_access_refuse(ep, UCT_XRCINLINE_SHM_NEED_TURN,
                                               status_p);
    }

    switch (uct_xrcinline_shm_key_map(key, 0)) {
    case UCT_XRCINLINE_SHM_MAPPING_MAPPED:
        return UCT_XRCINLINE_SHM_REACH_DIRECT;
    case UCT_XRCINLINE_SHM_MAPPING_WAITING:
        uct_xrcinline_shm_ep_await(ep, key->mapping);
        return uct_xrcinline_shm_access_refuse(
                ep, UCT_XRCINLINE_SHM_NEED_MAPPING, status_p);
    default:
        return uct_xrcinline_shm_access_private(ep, key, address, length,
                                                status_p);
    }
}

ucs_status_t uct_xrcinline_shm_access_take_desk(uct_xrcinline_shm_ep_t *ep,
                                                xi_job_kind_t           kind)
{
    uct_xrcinline_shm_peer_t *peer = uct_xrcinline_shm_ep_peer(ep);

    if (!uct_xrcinline_shm_job_take_desk(peer, kind)) {
        ep->wanted_job = kind;
        uct_xrcinline_shm_peer_stalled(peer);
        return uct_xrcinline_shm_ep_refuse(ep, UCT_XRCINLINE_SHM_NEED_DESK);
    }
    return UCS_OK;
}

void uct_xrcinline_shm_access_unpack(void *dest, const void *data,
                                     size_t length)
{
    memcpy(dest, data, length);
}

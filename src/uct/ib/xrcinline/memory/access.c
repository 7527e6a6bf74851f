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
                                 ucs_status_t                  *status_p)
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
    return UCT_XRCINLINE_SHM_REACH_PRIVATE;
}

/* The permit keeps the last gate mapped, so it is seldom looked up. Returns 0
 * while that is awaited. */
static int
uct_xrcinline_shm_access_find_gate(uct_xrcinline_shm_permit_t    *permit,
                                   const uct_xrcinline_shm_key_t *key)
{
    uct_xrcinline_shm_mapping_state_t state;
    xi_segment_t                      segment;

    permit->guard = (key->guard == UCT_XRCINLINE_SHM_GUARD_NONE) ?
                            UCT_XRCINLINE_SHM_GUARD_NONE :
                            UCT_XRCINLINE_SHM_GUARD_TARGET;
    if (key->gate == NULL) {
        return 1;
    }

    if (key->gate != permit->mapping) {
        state = uct_xrcinline_shm_mapping_advance(key->gate, 0, &segment);
        if ((state != UCT_XRCINLINE_SHM_MAPPING_MAPPED) ||
            (segment.size < sizeof(xi_gate_t))) {
            return state != UCT_XRCINLINE_SHM_MAPPING_WAITING;
        }

        uct_xrcinline_shm_mapping_replace(&permit->mapping, key->gate);
        permit->gate = segment.base;
    }

    permit->guard = UCT_XRCINLINE_SHM_GUARD_GATE;
    return 1;
}

static uct_xrcinline_shm_reach_t
uct_xrcinline_shm_access_await(uct_xrcinline_shm_ep_t      *ep,
                               uct_xrcinline_shm_mapping_t *mapping,
                               ucs_status_t                *status_p)
{
    uct_xrcinline_shm_mapping_replace(&ep->awaited, mapping);
    return uct_xrcinline_shm_access_refuse(ep, UCT_XRCINLINE_SHM_NEED_MAPPING,
                                           status_p);
}

uct_xrcinline_shm_reach_t
uct_xrcinline_shm_access_begin(uct_xrcinline_shm_ep_t  *ep,
                               uct_xrcinline_shm_key_t *key, uint64_t address,
                               size_t length, ucs_status_t *status_p)
{
    uct_xrcinline_shm_peer_t         *peer = uct_xrcinline_shm_ep_peer(ep);
    uct_xrcinline_shm_mapping_state_t state;

    *status_p = uct_xrcinline_shm_access_check(key, address, length);
    if (*status_p != UCS_OK) {
        return UCT_XRCINLINE_SHM_REACH_NONE;
    }

    if ((peer->super.failure != UCS_OK) || (peer->job.ep != NULL) ||
        !uct_xrcinline_ep_take_turn(&ep->super)) {
        return uct_xrcinline_shm_access_refuse(ep, UCT_XRCINLINE_SHM_NEED_TURN,
                                               status_p);
    }

    state = uct_xrcinline_shm_key_map(key, 0);
    if (state == UCT_XRCINLINE_SHM_MAPPING_WAITING) {
        return uct_xrcinline_shm_access_await(ep, key->mapping, status_p);
    }
    if (!uct_xrcinline_shm_access_find_gate(&peer->job.permit, key)) {
        return uct_xrcinline_shm_access_await(ep, key->gate, status_p);
    }

    /* Something else may be at that address now, and only the target knows. */
    if (state == UCT_XRCINLINE_SHM_MAPPING_GONE) {
        peer->job.permit.guard = UCT_XRCINLINE_SHM_GUARD_TARGET;
    }

    peer->job.posted = (xi_command_t){ .region_index = key->index,
                                       .region_token = key->token,
                                       .address      = address,
                                       .length       = length };
    switch ((state == UCT_XRCINLINE_SHM_MAPPING_MAPPED) ?
                    uct_xrcinline_shm_job_enter(peer) :
                    UCT_XRCINLINE_SHM_PERMIT_ASK) {
    case UCT_XRCINLINE_SHM_PERMIT_IN:
        return UCT_XRCINLINE_SHM_REACH_DIRECT;
    case UCT_XRCINLINE_SHM_PERMIT_ASK:
        return uct_xrcinline_shm_access_private(ep, key, status_p);
    default:
        *status_p = uct_xrcinline_shm_job_refused(peer);
        return UCT_XRCINLINE_SHM_REACH_NONE;
    }
}

ucs_status_t uct_xrcinline_shm_access_take_mailbox(uct_xrcinline_shm_ep_t *ep,
                                                   xi_command_kind_t       kind)
{
    uct_xrcinline_shm_peer_t *peer = uct_xrcinline_shm_ep_peer(ep);

    if (!uct_xrcinline_shm_job_take_mailbox(peer, kind)) {
        ep->wanted_job = kind;
        uct_xrcinline_shm_peer_stalled(peer);
        return uct_xrcinline_shm_ep_refuse(ep, UCT_XRCINLINE_SHM_NEED_MAILBOX);
    }
    return UCS_OK;
}

void uct_xrcinline_shm_access_unpack(void *dest, const void *data,
                                     size_t length)
{
    memcpy(dest, data, length);
}

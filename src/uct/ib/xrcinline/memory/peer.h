/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * A peer is the send queue to one remote interface, shared by all endpoints to
 * it. It has no room until it has attached to the remote receive queue, which
 * it can usually do at once. Once attached, it holds no descriptor.
 */

#ifndef UCT_XRCINLINE_SHM_PEER_H_
#define UCT_XRCINLINE_SHM_PEER_H_

#include "policy.h"
#include "traffic.h"

#include <queue/duplexes.h>

/* How often a peer that holds us up is tested for life */
#define UCT_XRCINLINE_SHM_PROBE_MSEC 100

typedef struct uct_xrcinline_shm_peer uct_xrcinline_shm_peer_t;

/*
 * Whether an idle endpoint is told that its peer has ended.
 *
 * UCP drops what a failed endpoint had received, and does not say which ones
 * handle errors. So most hear of it only when an operation has to wait. One is
 * watched once it has been checked, or has sent a key that can be revoked: UCP
 * does those in peer error mode alone. And one whose signaled message is still
 * unread waits for the answer, since that is UCP's request to connect.
 */
typedef struct {
    uct_xrcinline_ep_t *ep;
    int                 is_on;
    xi_txq_mark_t       last_signaled;
    ucs_list_link_t     list; /* under the interface's lock */
} uct_xrcinline_shm_watch_t;

/* A bcopy's length is known only once it is packed. UCP cuts a message into
 * full buffers and a rest, and the next message is likely to be as the last. */
typedef struct {
    unsigned num_full; /* in a row, so far */
    unsigned last_num_full, last_rest;
} uct_xrcinline_shm_guess_t;

/* What the peers of one interface have in common */
typedef struct {
    uct_xrcinline_shm_peer_t *last_peer;  /* sent to lately, or NULL */
    uct_xrcinline_shm_peer_t *completing; /* outlives its last reference */
    ucs_list_link_t           busy_peers; /* whose lists are not empty */
    size_t   quota; /* a piece starts or goes on only while this is not 0 */
    int      is_delivering; /* messages to their handlers */
    uint64_t traffic;       /* with peers that had no duplex */
    xi_duplexes_t                *duplexes;
    int                           is_under_valgrind;
    uct_xrcinline_shm_policies_t  policies;
    uct_xrcinline_shm_initiator_t initiator;
    uct_xrcinline_iface_t        *iface;
    const xi_socket_t            *socket;
} uct_xrcinline_shm_tx_t;

struct uct_xrcinline_shm_peer {
    uct_xrcinline_sq_t      super;
    xi_txq_t                txq; /* never has credit unless attached */
    uct_xrcinline_shm_tx_t *tx;

    unsigned        is_busy; /* 1 while its list is not empty */
    ucs_list_link_t busy_list;

    xi_attach_t     attach;
    atomic_uint     refcount; /* it falls only under the lock */
    ucs_list_link_t watches;  /* one for each of its endpoints */
    ucs_time_t      next_probe, next_nudge;
    uint64_t        heartbeat; /* of its queue, when we last looked */
    uct_xrcinline_shm_traffic_t traffic;
    uct_xrcinline_shm_guess_t   guess;
    uct_xrcinline_shm_list_t    list;
    uct_xrcinline_shm_policy_t  policy;
};

/* Give it zeroed memory, which its destruction frees. It may fail at once. */
void uct_xrcinline_shm_peer_init(uct_xrcinline_shm_peer_t *peer,
                                 uct_xrcinline_shm_tx_t   *tx,
                                 const xi_segment_addr_t  *queue);

void uct_xrcinline_shm_peer_destroy(uct_xrcinline_shm_peer_t *peer);

/* Attach it though nobody waits for that, or give back an idle lease. */
void uct_xrcinline_shm_peer_sweep(uct_xrcinline_shm_peer_t *peer);

/* Fail it if it has lost our messages, or is watched and has ended. */
void uct_xrcinline_shm_peer_watch(uct_xrcinline_shm_peer_t *peer,
                                  int                       trusts_heartbeat);

/* Take the next step towards being attached. Never waits. */
void uct_xrcinline_shm_peer_attach(uct_xrcinline_shm_peer_t *peer,
                                   xi_attach_need_t          need);

/* It held us up: fail it if it always will. */
void uct_xrcinline_shm_peer_stalled(uct_xrcinline_shm_peer_t *peer);

/* Fail the peer if it has ended. */
void uct_xrcinline_shm_peer_check(uct_xrcinline_shm_peer_t *peer);

/* Fail it for a cause that has been logged. */
void uct_xrcinline_shm_peer_fail(uct_xrcinline_shm_peer_t *peer,
                                 ucs_status_t              status);

/* Let go of the remote queue. Needs an empty list. */
void uct_xrcinline_shm_peer_detach(uct_xrcinline_shm_peer_t *peer);

/* Whether a message would overtake a write, or a get before a fence */
static inline int
uct_xrcinline_shm_peer_holds_sends(const uct_xrcinline_shm_peer_t *peer)
{
    return peer->list.is_fenced ||
           uct_xrcinline_shm_list_has_write(&peer->list, peer->list.tail,
                                            UCT_XRCINLINE_SHM_POSTED);
}

static inline void uct_xrcinline_shm_peer_fence(uct_xrcinline_shm_peer_t *peer)
{
    peer->policy.last_end = 0;
    peer->list.is_fenced |=
            peer->is_busy &&
            uct_xrcinline_shm_list_will_read(&peer->list, 0, UINT64_MAX);
}

/* We may have written to its memory. If it sleeps, wake it now and then: it
 * looks up again within that time. */
void uct_xrcinline_shm_peer_nudge(uct_xrcinline_shm_peer_t *peer);

/* Whether the txq may be used */
static UCS_F_ALWAYS_INLINE int
uct_xrcinline_shm_peer_is_attached(const uct_xrcinline_shm_peer_t *peer)
{
    return peer->txq.socket != NULL;
}

static UCS_F_ALWAYS_INLINE int
uct_xrcinline_shm_peer_has_closed(const uct_xrcinline_shm_peer_t *peer)
{
    return uct_xrcinline_shm_peer_is_attached(peer) &&
           (xi_doorbell_heartbeat(peer->txq.layout.doorbell) ==
            XI_DOORBELL_CLOSED);
}

/* Whether it is attached, after attaching if that can be done now */
static UCS_F_ALWAYS_INLINE int
uct_xrcinline_shm_peer_try_attach(uct_xrcinline_shm_peer_t *peer)
{
    if (ucs_unlikely(!uct_xrcinline_shm_peer_is_attached(peer))) {
        uct_xrcinline_shm_peer_attach(peer, XI_ATTACH_NEEDED);
    }
    return uct_xrcinline_shm_peer_is_attached(peer);
}

#endif

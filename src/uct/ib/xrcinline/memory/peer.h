/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * A peer is the send queue to one remote interface, shared by all endpoints to
 * it. It attaches to the remote receive queue in the background, and has no
 * room until then. Once attached, it holds no descriptor.
 */

#ifndef UCT_XRCINLINE_SHM_PEER_H_
#define UCT_XRCINLINE_SHM_PEER_H_

#include "iface.h"
#include <uct/ib/xrcinline/memory/rma/help.h>

#include <queue/txq.h>
#include <uct/ib/xrcinline/base/ep.h>

/* How often a peer that holds us up is tested for life */
#define UCT_XRCINLINE_SHM_PROBE_MSEC 100

struct uct_xrcinline_shm_peer {
    uct_xrcinline_sq_t         super;
    xi_txq_t                   txq; /* never has credit unless attached */
    uct_xrcinline_shm_iface_t *iface;
    xi_socket_addr_t           socket;
    xi_segment_t               segment;  /* base is NULL until attached */
    int                        reply_fd; /* of the request under way, or -1 */
    ucs_time_t                 next_try; /* of a request, or a test of life */
    unsigned                   setbacks; /* requests that were dropped */
    ucs_time_t                 first_setback;
    unsigned                   refcount;
    uint64_t heartbeat; /* of its queue, when we last looked */

    /* For its private memory */
    xi_process_t             process;
    pid_t                    own_pid;  /* as it knows us */
    int                      may_copy; /* across processes */
    uct_xrcinline_shm_help_t help;
    uint64_t                 num_jobs;
    uct_xrcinline_shm_job_t  job;

    /* For private memory, and for mapped */
    uct_xrcinline_shm_choice_t choices[2][UCT_XRCINLINE_SHM_CHOICE_NUM_SIZES];
};

/* Returns NULL with no memory. It may have failed already. */
uct_xrcinline_shm_peer_t *
uct_xrcinline_shm_peer_create(uct_xrcinline_shm_iface_t *iface,
                              const xi_socket_addr_t    *socket);

void uct_xrcinline_shm_peer_destroy(uct_xrcinline_shm_peer_t *peer);

/* Attach it though nobody waits for that, or give back an idle lease. */
void uct_xrcinline_shm_peer_sweep(uct_xrcinline_shm_peer_t *peer);

/* Fail it if it has lost our messages, or has fallen silent and ended. */
void uct_xrcinline_shm_peer_watch(uct_xrcinline_shm_peer_t *peer);

/* Take the next step towards being attached. Never waits. */
void uct_xrcinline_shm_peer_attach(uct_xrcinline_shm_peer_t *peer);

/* The queue had no room: fail the peer if there will never be any. */
void uct_xrcinline_shm_peer_stalled(uct_xrcinline_shm_peer_t *peer);

/* Fail the peer if it has ended. */
void uct_xrcinline_shm_peer_check(uct_xrcinline_shm_peer_t *peer);

/* Fail it for a cause that has been logged. */
void uct_xrcinline_shm_peer_break(uct_xrcinline_shm_peer_t *peer,
                                  ucs_status_t              status);

/* Whether the txq may be used */
static UCS_F_ALWAYS_INLINE int
uct_xrcinline_shm_peer_is_attached(const uct_xrcinline_shm_peer_t *peer)
{
    return peer->segment.base != NULL;
}

/* The same, after attaching if that can be done now */
static UCS_F_ALWAYS_INLINE int
uct_xrcinline_shm_peer_try_attach(uct_xrcinline_shm_peer_t *peer)
{
    if (ucs_unlikely(!uct_xrcinline_shm_peer_is_attached(peer))) {
        uct_xrcinline_shm_peer_attach(peer);
    }
    return uct_xrcinline_shm_peer_is_attached(peer);
}

#endif

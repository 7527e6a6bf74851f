/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * An interface of the memory device: one receive queue for all senders, a
 * socket that names it, and a peer for each interface that it sends to.
 */

#ifndef UCT_XRCINLINE_SHM_IFACE_DEF_H_
#define UCT_XRCINLINE_SHM_IFACE_DEF_H_

#include "batching.h"
#include "clients.h"

#include <queue/rxq.h>
#include <uct/ib/xrcinline/base/neighbours.h>

typedef struct {
    unsigned   polls_left; /* until the clock is read */
    ucs_time_t next_sweep;
    ucs_time_t next_reclaim;
    ucs_time_t next_watch;
    ucs_time_t wake_at;   /* for that */
    int        has_slept; /* since the last */
} uct_xrcinline_shm_timers_t;

typedef struct {
    ucs_list_link_t blocked; /* endpoints that a sleeper is to be woken for */
    ucs_time_t      nap;     /* how long, when nobody can wake us for them */
    ucs_time_t memory_nap; /* and when a peer may have written to our memory */
    uint64_t   accesses_at_nap;
    int        has_received; /* or answered, since we last tried to sleep */
    unsigned   skips, skips_left;
    ucs_time_t woken_at; /* by a peer, last */
    uct_xrcinline_shm_sleeper_t sleeper;
} uct_xrcinline_shm_events_t;

typedef struct {
    uct_xrcinline_iface_t        super;
    uct_xrcinline_shm_timers_t   timers;
    uct_xrcinline_shm_batching_t batching;
    uct_xrcinline_shm_peers_t    peers;
    uct_xrcinline_shm_clients_t  clients;
    size_t share_quota;   /* what we may yet copy for them in this progress call
                           */
    int      owes_wakeup; /* to senders that wait for us to consume or serve */
    xi_rxq_t rxq;
    xi_duplexes_t   duplexes;
    uct_recv_desc_t release_desc;
    size_t          rx_headroom;

    xi_socket_t                socket;
    uct_xrcinline_shm_events_t events;
    uint64_t                   system_id; /* of the machine and the SHM_GROUP */
    int                        saw_unreachable;
    uct_xrcinline_neighbours_t neighbours;
    char                       scratch[UCT_XRCINLINE_SHM_MAX_COPY];
} uct_xrcinline_shm_iface_t;

static UCS_F_ALWAYS_INLINE uct_xrcinline_shm_iface_t *
uct_xrcinline_shm_iface(uct_iface_h tl_iface)
{
    return ucs_derived_of(tl_iface, uct_xrcinline_shm_iface_t);
}

static inline uct_xrcinline_shm_md_t *
uct_xrcinline_shm_iface_md(const uct_xrcinline_shm_iface_t *iface)
{
    return uct_xrcinline_shm_md(iface->super.super.md);
}

#endif

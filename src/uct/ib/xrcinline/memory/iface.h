/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * An interface of the memory device: one receive queue for all senders, a
 * socket at which they ask for it, and a peer for each interface that it sends
 * to.
 */

#ifndef UCT_XRCINLINE_SHM_IFACE_H_
#define UCT_XRCINLINE_SHM_IFACE_H_

#include "batching.h"
#include "timers.h"
#include <uct/ib/xrcinline/memory/rma/op.h>

#include <queue/rxq.h>
#include <ucs/datastruct/khash.h>
#include <ucs/time/time.h>
#include <uct/ib/xrcinline/base/iface.h>
#include <uct/ib/xrcinline/base/neighbours.h>

/* Processes whose shared copies we help with, by the hash of their id */
#define UCT_XRCINLINE_SHM_NUM_INITIATORS 16

typedef struct {
    xi_process_t process;
    int          may_copy;
} uct_xrcinline_shm_initiator_t;

KHASH_TYPE(uct_xrcinline_shm_peers, khint64_t, uct_xrcinline_shm_peer_t *);

struct uct_xrcinline_shm_iface {
    uct_xrcinline_iface_t        super;
    uct_xrcinline_shm_timers_t   timers;
    uct_xrcinline_shm_batching_t batching;
    uct_xrcinline_shm_peer_t    *last_peer;  /* sent to lately, or NULL */
    uct_xrcinline_shm_peer_t    *unprepared; /* bounced to lately, or NULL */
    ucs_list_link_t              jobs;
    int                          has_news;   /* for senders that wait for us */
    unsigned                     num_served; /* steps of jobs for others */
    xi_rxq_t                     rxq;
    uct_recv_desc_t              release_desc;
    size_t                       rx_headroom;

    xi_socket_t                      socket;
    khash_t(uct_xrcinline_shm_peers) peers; /* working ones, by socket id */
    unsigned        num_requests;           /* for a peer's queue, under way */
    ucs_list_link_t blocked; /* endpoints that a sleeper is to be woken for */
    ucs_time_t      nap;     /* how long, when nobody can wake us for them */
    ucs_time_t memory_nap; /* and when a peer may have written to our memory */
    uint64_t   accesses_at_nap;

    uct_xrcinline_copy_t          copy;
    int                           saw_denial;
    int                           saw_distance;
    uct_xrcinline_shm_initiator_t initiators[UCT_XRCINLINE_SHM_NUM_INITIATORS];
    uint64_t                   system_id; /* of the machine and the SHM_GROUP */
    uct_xrcinline_neighbours_t neighbours;
    char                       scratch[UCT_XRCINLINE_SHM_MAX_COPY];
};

UCS_CLASS_DECLARE_NEW_FUNC(uct_xrcinline_shm_iface_t, uct_iface_t, uct_md_h,
                           uct_worker_h, const uct_iface_params_t *,
                           const uct_iface_config_t *);

static UCS_F_ALWAYS_INLINE uct_xrcinline_shm_iface_t *
uct_xrcinline_shm_iface(uct_iface_h tl_iface)
{
    return ucs_derived_of(tl_iface, uct_xrcinline_shm_iface_t);
}

#endif

/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * An interface on a port of an RDMA device. It has a peer for each interface
 * that it sends to, and a link for each that sends to it.
 */

#ifndef UCT_XRCINLINE_VERBS_IFACE_H_
#define UCT_XRCINLINE_VERBS_IFACE_H_

#include "call.h"
#include "md.h"
#include "rx.h"
#include "tx.h"

#include <uct/ib/xrcinline/base/iface.h>

typedef struct uct_xrcinline_verbs_peer  uct_xrcinline_verbs_peer_t;
typedef struct uct_xrcinline_verbs_route uct_xrcinline_verbs_route_t;
typedef struct uct_xrcinline_verbs_link  uct_xrcinline_verbs_link_t;

KHASH_TYPE(uct_xrcinline_verbs_peers, khint64_t, uct_xrcinline_verbs_peer_t *);
KHASH_TYPE(uct_xrcinline_verbs_routes, khint64_t,
           uct_xrcinline_verbs_route_t *);
KHASH_TYPE(uct_xrcinline_verbs_links, khint32_t, uct_xrcinline_verbs_link_t *);

/* A registered credit word */
typedef struct {
    uct_xrcinline_verbs_buffer_t super;
    atomic_uint_least64_t        value;
} uct_xrcinline_verbs_word_t;

typedef struct {
    khash_t(uct_xrcinline_verbs_peers)
            by_id; /* those that a new endpoint may use */
    khash_t(uct_xrcinline_verbs_peers)
            by_token; /* those with a link; under the lock */
    khash_t(uct_xrcinline_verbs_routes) routes; /* those that a peer may join */
    ucs_list_link_t                     all;
    uint32_t                            last_token;
} uct_xrcinline_verbs_peers_t;

typedef struct {
    uct_xrcinline_verbs_link_t        *last; /* received from lately, or NULL */
    khash_t(uct_xrcinline_verbs_links) by_id; /* changed under the lock */
    ucs_list_link_t                    live;
    ucs_list_link_t            dying; /* until the CQ has been seen empty */
    int                        max_window;
    unsigned                   audit_size; /* of by_id, for the next audit */
    ucs_time_t                 audit_time; /* the earliest */
    uct_xrcinline_verbs_task_t adopt;
    uct_xrcinline_verbs_task_t sweep;
    /* Under the lock */
    ucs_list_link_t arrivals;
    int             spare;   /* promised buffers, for new links to start with */
    unsigned        num_own; /* links whose QP has a receive queue */
    uint32_t        last_id;
    int             is_closing;
} uct_xrcinline_verbs_links_t;

typedef struct {
    uct_xrcinline_iface_t               super;
    uct_xrcinline_verbs_tx_t            tx;
    uct_xrcinline_verbs_rx_t            rx;
    uct_xrcinline_verbs_links_t         links;
    uct_xrcinline_verbs_inbox_t         inbox;
    unsigned                            polls;
    size_t                              max_put_short;
    uct_xrcinline_verbs_peers_t         peers;
    uct_xrcinline_verbs_cm_t            cm;
    struct ibv_comp_channel            *channel; /* of both CQs */
    uct_xrcinline_verbs_pool_t          words;   /* under the lock */
    uct_xrcinline_verbs_device_t       *device;
    const uct_xrcinline_verbs_port_t   *port;
    const uct_xrcinline_verbs_domain_t *domain; /* NULL without XRC */
    uct_xrcinline_verbs_subnet_t   subnet; /* of the peers that it reaches */
    uint64_t                       id;
    int                            xrc_only;
    int                            isolate_peers;
    uct_xrcinline_verbs_qp_shape_t rc_shape; /* of send QPs */
    uct_xrcinline_verbs_qp_shape_t xrc_shape;
    uct_xrcinline_verbs_qp_shape_t question_shape;
    struct ibv_wc                  peeked;
    uct_xrcinline_verbs_task_t     deliver_peeked;
    uct_xrcinline_verbs_watcher_t  watcher;
    uct_xrcinline_verbs_task_t     fail;
    ucs_status_t failure; /* of the device, or of its queues */
    int          saw_bad_message;
    int          saw_bad_request; /* under the lock */
} uct_xrcinline_verbs_iface_t;

UCS_CLASS_DECLARE_NEW_FUNC(uct_xrcinline_verbs_iface_t, uct_iface_t, uct_md_h,
                           uct_worker_h, const uct_iface_params_t *,
                           const uct_iface_config_t *);

static UCS_F_ALWAYS_INLINE uct_xrcinline_verbs_iface_t *
uct_xrcinline_verbs_iface(uct_iface_h tl_iface)
{
    return ucs_derived_of(tl_iface, uct_xrcinline_verbs_iface_t);
}

#endif

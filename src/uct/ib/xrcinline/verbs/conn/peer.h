/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The sending end of a stream: all that the endpoints to one interface share.
 *
 *           first use       QP is up       answered         backlog is posted
 *     IDLE ---------> CONNECTING ---> JOINING ---> REPLAYING ---> CONNECTED
 *      ^                  |                           ^             ^ |
 *      |                  '-- its own request --------'     in use  | | unused
 *      |                                                            | v
 *      '---- the QP breaks, in any state with one ---------- DISCONNECTING
 *                                                                    |
 *     FAILED, from any state ---------------------------------> CLOSED
 *
 * state.c makes the steps. Only a progress call frees a peer, so a callback may
 * destroy any endpoint.
 */

#ifndef UCT_XRCINLINE_VERBS_CONN_PEER_H_
#define UCT_XRCINLINE_VERBS_CONN_PEER_H_

#include "route.h"

#include <uct/ib/xrcinline/base/ep.h>

typedef enum {
    UCT_XRCINLINE_VERBS_PEER_IDLE,       /* with no route */
    UCT_XRCINLINE_VERBS_PEER_CONNECTING, /* its route has no QP yet */
    UCT_XRCINLINE_VERBS_PEER_JOINING,    /* it asks for a link on that QP */
    UCT_XRCINLINE_VERBS_PEER_REPLAYING,  /* it posts again what a broken QP left
                                          */
    UCT_XRCINLINE_VERBS_PEER_CONNECTED,
    UCT_XRCINLINE_VERBS_PEER_DISCONNECTING,
    UCT_XRCINLINE_VERBS_PEER_FAILED,
    UCT_XRCINLINE_VERBS_PEER_CLOSED
} uct_xrcinline_verbs_peer_state_t;

typedef struct uct_xrcinline_verbs_peer uct_xrcinline_verbs_peer_t;

/* The sending side of an interface */
typedef struct {
    uct_xrcinline_verbs_tx_t tx;
    ucs_list_link_t          active; /* peers that have a step to make */
    ucs_time_t due; /* of their next step, unless a completion comes first */
    uct_xrcinline_verbs_routes_t routes;
    uct_xrcinline_verbs_pool_t   scratches;
    uct_xrcinline_verbs_task_t   wake;
    uint32_t                     last_link_id;
    unsigned seed; /* for rand_r(), so that the application's rand() is its own
                    */
    ucs_status_t failure; /* for good */
    const char  *why;

    /* Peers that we check, until the user does */
    ucs_list_link_t    unchecked;
    _Atomic ucs_time_t check_at; /* for the tick, which then posts the task */
    uct_xrcinline_verbs_task_t check;

    /* Under the interface's lock */
    uct_xrcinline_table_t by_name; /* all that have neither failed nor closed */
    ucs_list_link_t       all;

    /* From the interface */
    uct_xrcinline_iface_t         *iface;
    uct_xrcinline_verbs_cm_t      *cm;
    int                            isolate_peers;
    uct_xrcinline_verbs_qp_shape_t rc_shape;
    uct_xrcinline_verbs_qp_shape_t xrc_shape;
} uct_xrcinline_verbs_sender_t;

/* Registered memory that a peer's control requests go from and to */
typedef struct {
    uct_xrcinline_verbs_buffer_t super;
    union {
        uct_xrcinline_verbs_slot_t       slot;
        uct_xrcinline_verbs_link_state_t state;
    };
    uint8_t doorbell;
} uct_xrcinline_verbs_scratch_t;

typedef struct {
    uint32_t sent;  /* the number of the next message to post */
    uint32_t watch; /* sends may go on without a look at the rest until here */
    ucs_time_t expiry;
    uint32_t   limit;
    uint8_t    floor;
    uint8_t    must_ask;
    ucs_time_t read_at;
    uint32_t   checked; /* the last read shows who got the messages before this
                           one */
} uct_xrcinline_verbs_credits_t;

/* The control requests of a peer */
typedef struct {
    uct_xrcinline_verbs_scratch_t *scratch; /* while it has a route */
    unsigned                       num_posted;
    int                            owes_doorbell; /* which one, plus 1 */
    ucs_time_t                     waiting_since; /* for the receiver, or 0 */
    ucs_time_t                     retry_at;
} uct_xrcinline_verbs_controls_t;

typedef struct {
    int      has_written; /* to its slot */
    int      has_read;    /* and not yet looked at the result */
    unsigned slot;
    unsigned collisions;
    uct_xrcinline_verbs_slot_join_t request;
} uct_xrcinline_verbs_joining_t;

struct uct_xrcinline_verbs_peer {
    uct_xrcinline_sq_t               super;
    uct_xrcinline_verbs_qp_t        *qp; /* of its route, or NULL */
    uct_xrcinline_verbs_peer_state_t state;
    uint32_t                         max_inline;
    uint32_t                         imm;       /* the link's id, in place */
    uint64_t                         last_post; /* that a flush waits for */
    int has_written; /* a put or an atomic, since the last flush */
    uct_xrcinline_verbs_credits_t credits;
    uct_xrcinline_verbs_remote_t  remote;
    uct_xrcinline_verbs_sender_t *sender;

    uint32_t                       state_rkey; /* of the link's words */
    uint64_t                       state_address;
    uct_xrcinline_verbs_controls_t controls;
    uct_xrcinline_verbs_joining_t  joining;
    uct_xrcinline_verbs_connect_t *connect; /* its own request, or NULL */

    ucs_queue_head_t backlog; /* ops to post again */
    unsigned         backlog_messages;
    int is_in_doubt; /* whether the messages before doubt_end have arrived */
    uint32_t doubt_end;
    uint64_t replay_end; /* the last request that was a repeat */
    unsigned timeouts;   /* since all its requests were last done */

    int             wants_link;
    int             is_watched; /* the user has asked whether it is alive */
    int             has_lost;   /* it failed with something undone */
    int             is_active;
    ucs_time_t      watched_since, check_at; /* while it is unchecked */
    ucs_list_link_t unchecked_list;
    ucs_list_link_t eps;
    ucs_list_link_t route_list;
    ucs_list_link_t active_list;
    ucs_list_link_t list;
    uct_xrcinline_verbs_task_t wake;
    char                       reason[UCT_XRCINLINE_REASON_MAX];
};

typedef struct {
    uct_xrcinline_ep_t super;
    int wants_credit; /* its last message was refused for lack of one */
    ucs_list_link_t list;
} uct_xrcinline_verbs_ep_t;

/* Give an endpoint its peer, which may be a new one. Any thread may call. */
ucs_status_t
uct_xrcinline_verbs_peer_add_ep(uct_xrcinline_verbs_sender_t       *sender,
                                const uct_xrcinline_verbs_remote_t *remote,
                                uct_xrcinline_verbs_ep_t           *ep);

void uct_xrcinline_verbs_peer_remove_ep(uct_xrcinline_verbs_peer_t *peer,
                                        uct_xrcinline_verbs_ep_t   *ep);

/* Whether it has no endpoint and no backlog. Another thread may add an endpoint
 * at any time. */
int uct_xrcinline_verbs_peer_is_unused(uct_xrcinline_verbs_peer_t *peer);

/* Does nothing unless it is unused. */
void uct_xrcinline_verbs_peer_close(uct_xrcinline_verbs_peer_t *peer);

void uct_xrcinline_verbs_peer_destroy(uct_xrcinline_verbs_peer_t *peer);

void uct_xrcinline_verbs_peer_set_state(uct_xrcinline_verbs_peer_t      *peer,
                                        uct_xrcinline_verbs_peer_state_t state);

/* Have the next progress call make its step. */
void uct_xrcinline_verbs_peer_activate(uct_xrcinline_verbs_peer_t *peer);

/* It runs no callback. If nothing was lost, the user hears of it only on using
 * an endpoint. */
void uct_xrcinline_verbs_peer_fail(uct_xrcinline_verbs_peer_t *peer,
                                   ucs_status_t status, const char *why);

/* For a failed peer: something was lost. */
void uct_xrcinline_verbs_peer_report_loss(uct_xrcinline_verbs_peer_t *peer);

ucs_status_t uct_xrcinline_verbs_peer_attach(uct_xrcinline_verbs_peer_t *peer);

/* Give up the route, which its last peer destroys. */
void uct_xrcinline_verbs_peer_detach(uct_xrcinline_verbs_peer_t *peer);

void uct_xrcinline_verbs_peer_close_connect(uct_xrcinline_verbs_peer_t *peer);

static inline uint32_t
uct_xrcinline_verbs_peer_link_id(const uct_xrcinline_verbs_peer_t *peer)
{
    return peer->imm >> UCT_XRCINLINE_VERBS_IMM_LINK_SHIFT;
}

static inline void
uct_xrcinline_verbs_peer_stop_checking(uct_xrcinline_verbs_peer_t *peer)
{
    ucs_list_del(&peer->unchecked_list);
    ucs_list_head_init(&peer->unchecked_list);
}

/* Its last request that gives a completion, or 0 if that has finished */
static inline uint64_t
uct_xrcinline_verbs_peer_last_signaled(const uct_xrcinline_verbs_peer_t *peer)
{
    uint64_t seq = ucs_min(peer->last_post, peer->qp->signaled);

    return (seq > peer->qp->finished) ? seq : 0;
}

static UCS_F_ALWAYS_INLINE void
uct_xrcinline_verbs_peer_post(uct_xrcinline_verbs_tx_t   *tx,
                              uct_xrcinline_verbs_peer_t *peer,
                              uct_xrcinline_verbs_op_t *op, unsigned flags)
{
    int is_message = (op->kind == UCT_XRCINLINE_VERBS_OP_MESSAGE);
    int is_write   = uct_xrcinline_verbs_op_writes_memory(op);

    op->peer        = peer;
    peer->last_post = uct_xrcinline_verbs_qp_post(
            tx, peer->qp, op, peer->remote.srq_num, peer->imm, flags);
    peer->credits.sent += is_message;
    if (is_write) {
        peer->has_written = 1;
    }
}

#endif

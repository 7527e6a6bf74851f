/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The sending end of a link: all that the endpoints to one interface share.
 *
 * A peer connects at its first send. It is taken apart only by tasks, so a
 * callback may destroy any endpoint. Its requests are first let complete: one
 * that found its receiver gone would break a shared QP for everyone.
 */

#ifndef UCT_XRCINLINE_VERBS_PEER_H_
#define UCT_XRCINLINE_VERBS_PEER_H_

#include "route.h"

#include <uct/ib/xrcinline/base/ep.h>

typedef enum {
    UCT_XRCINLINE_VERBS_PEER_IDLE,
    UCT_XRCINLINE_VERBS_PEER_CALLING,
    UCT_XRCINLINE_VERBS_PEER_READY,
    UCT_XRCINLINE_VERBS_PEER_FAILED
} uct_xrcinline_verbs_peer_state_t;

typedef struct {
    uint32_t sent;
    uint32_t watch; /* sends may go on without a look at the rest until here */
    uint32_t limit;
    uint32_t rkey;
    uint64_t address;
    uct_xrcinline_verbs_word_t *word; /* where reads land */
    uint64_t   read_seq; /* of a read whose result has not been taken, or 0 */
    ucs_time_t starved_since; /* or 0 */
    ucs_time_t retry_at;
} uct_xrcinline_verbs_credits_t;

struct uct_xrcinline_verbs_peer {
    uct_xrcinline_sq_t super;

    /* Of its route, or NULL. Changed under the lock. */
    uct_xrcinline_verbs_qp_t *qp;

    uct_xrcinline_verbs_peer_state_t state;
    uint32_t                         max_inline; /* 0 unless it is ready */
    uint32_t                         imm;        /* the link's id, in place */
    uint32_t                         srq_num;
    atomic_int                       is_posting;
    atomic_int                       is_closed; /* by the receiver */
    uint64_t                         last_post;
    uint64_t last_access; /* the last request that was not a message */
    uct_xrcinline_verbs_credits_t credits;

    uct_xrcinline_verbs_iface_t *iface;
    uct_xrcinline_verbs_remote_t remote;
    uint32_t                     token;
    atomic_int is_settled; /* the receiver says that it has had everything */
    int        is_gone;    /* it has hung up */
    int        has_lost;   /* it failed with something undone */
    int        is_watched; /* the user has asked whether it is alive */
    int        owes_goodbye;
    int        is_draining;
    struct rdma_cm_id *question; /* to answer when drained; under the lock */
    ucs_list_link_t    eps;
    ucs_list_link_t    route_list;
    ucs_list_link_t    list;
    uct_xrcinline_verbs_call_t call;
    uct_xrcinline_verbs_task_t on_reply;
    uct_xrcinline_verbs_task_t on_hang_up;
    uct_xrcinline_verbs_task_t tidy;
    uct_xrcinline_verbs_op_t   drain_op;
    uct_completion_t           drained;
    char                       reason[UCT_XRCINLINE_REASON_MAX];
};

typedef struct {
    uct_xrcinline_ep_t super;
    uint64_t           last_zcopy;
    int wants_credit; /* its last message was refused for lack of one */
    ucs_list_link_t list;
} uct_xrcinline_verbs_ep_t;

void uct_xrcinline_verbs_peers_init(uct_xrcinline_verbs_iface_t *iface);

/* Needs all peers gone. */
void uct_xrcinline_verbs_peers_cleanup(uct_xrcinline_verbs_iface_t *iface);

/* Make every peer fail. */
void uct_xrcinline_verbs_peers_abort(uct_xrcinline_verbs_iface_t *iface,
                                     ucs_status_t status, const char *why);

/* Fail the peers and the ops of a QP that was aborted. */
void uct_xrcinline_verbs_peers_lose_qp(uct_xrcinline_verbs_qp_t *qp);

/* Give an endpoint its peer, which may be a new one. */
ucs_status_t
uct_xrcinline_verbs_peer_add_ep(uct_xrcinline_verbs_iface_t        *iface,
                                const uct_xrcinline_verbs_remote_t *remote,
                                uct_xrcinline_verbs_ep_t           *ep);

void uct_xrcinline_verbs_peer_remove_ep(uct_xrcinline_verbs_peer_t *peer,
                                        uct_xrcinline_verbs_ep_t   *ep);

/* For an idle peer. It stays idle while another connects the QP to share. */
void uct_xrcinline_verbs_peer_connect(uct_xrcinline_verbs_peer_t *peer);

/* Needs the lock. Returns NULL if no link has this token. */
uct_xrcinline_verbs_peer_t *
uct_xrcinline_verbs_peer_find(uct_xrcinline_verbs_iface_t *iface,
                              uint32_t                     token);

static UCS_F_ALWAYS_INLINE int
uct_xrcinline_verbs_peer_is_closed(uct_xrcinline_verbs_peer_t *peer)
{
    return atomic_load_explicit(&peer->is_closed, memory_order_relaxed);
}

/* The release pairs with the acquire in uct_xrcinline_verbs_peer_is_quiet(). */
static UCS_F_ALWAYS_INLINE void
uct_xrcinline_verbs_peer_leave(uct_xrcinline_verbs_peer_t *peer)
{
    atomic_store_explicit(&peer->is_posting, 0, memory_order_release);
}

/*
 * Whether a request may be posted; if so, leave after it. The async thread sets
 * is_closed and then reads is_posting. Its membarrier() between the two stands
 * in for a fence here, so one of us sees the other.
 */
static UCS_F_ALWAYS_INLINE int
uct_xrcinline_verbs_peer_enter(uct_xrcinline_verbs_peer_t *peer)
{
    atomic_store_explicit(&peer->is_posting, 1, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst);
    if (ucs_unlikely(uct_xrcinline_verbs_peer_is_closed(peer))) {
        uct_xrcinline_verbs_peer_leave(peer);
        return 0;
    }
    return 1;
}

/* These two post a request whose gather list is set, and leave. */
static UCS_F_ALWAYS_INLINE void
uct_xrcinline_verbs_peer_post_message(uct_xrcinline_verbs_tx_t   *tx,
                                      uct_xrcinline_verbs_peer_t *peer,
                                      struct ibv_send_wr *wr, uint32_t id,
                                      unsigned flags)
{
    wr->opcode                  = IBV_WR_SEND_WITH_IMM;
    wr->imm_data                = htonl(peer->imm | id);
    wr->qp_type.xrc.remote_srqn = peer->srq_num;
    ++peer->credits.sent;
    peer->last_post = uct_xrcinline_verbs_qp_post(tx, peer->qp, wr, flags);
    uct_xrcinline_verbs_peer_leave(peer);
}

static UCS_F_ALWAYS_INLINE void
uct_xrcinline_verbs_peer_post_access(uct_xrcinline_verbs_tx_t   *tx,
                                     uct_xrcinline_verbs_peer_t *peer,
                                     struct ibv_send_wr *wr, unsigned flags)
{
    wr->qp_type.xrc.remote_srqn = peer->srq_num;
    peer->last_access           = peer->last_post =
            uct_xrcinline_verbs_qp_post(tx, peer->qp, wr, flags);
    uct_xrcinline_verbs_peer_leave(peer);
}

#endif

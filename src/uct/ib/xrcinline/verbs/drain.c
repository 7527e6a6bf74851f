/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "drain.h"

#include "credit.h"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

int uct_xrcinline_verbs_peer_is_in_doubt(uct_xrcinline_verbs_peer_t *peer)
{
    return (peer->last_post > uct_xrcinline_verbs_qp_acked(peer->qp)) &&
           !atomic_load(&peer->is_settled);
}

uint64_t
uct_xrcinline_verbs_peer_last_signaled(const uct_xrcinline_verbs_peer_t *peer)
{
    uint64_t seq = ucs_min(peer->last_post, peer->qp->signaled);

    return (seq > peer->qp->finished) ? seq : 0;
}

/* Returns another peer on the QP that may be posted to, entered, or NULL. */
static uct_xrcinline_verbs_peer_t *
uct_xrcinline_verbs_peer_enter_neighbour(const uct_xrcinline_verbs_peer_t *peer)
{
    uct_xrcinline_verbs_peer_t *other;

    ucs_list_for_each(other, &uct_xrcinline_verbs_route(peer->qp)->peers,
                      route_list) {
        if ((other->state == UCT_XRCINLINE_VERBS_PEER_READY) &&
            uct_xrcinline_verbs_peer_enter(other)) {
            return other;
        }
    }
    return NULL;
}

/* A completion proves all requests before it, whichever receiver they had. */
static void
uct_xrcinline_verbs_peer_signal_closed(uct_xrcinline_verbs_peer_t *peer)
{
    uct_xrcinline_verbs_peer_t *neighbour;

    /* The async thread may be deciding this very thing. */
    uct_xrcinline_verbs_inbox_lock(&peer->iface->inbox);
    if (uct_xrcinline_verbs_peer_is_in_doubt(peer)) {
        /* With no neighbour, a failure of the QP harms nobody else. */
        neighbour = uct_xrcinline_verbs_peer_enter_neighbour(peer);
        uct_xrcinline_verbs_credits_read((neighbour != NULL) ? neighbour :
                                                               peer);
    }
    uct_xrcinline_verbs_inbox_unlock(&peer->iface->inbox);
}

uint64_t uct_xrcinline_verbs_peer_start_flush(uct_xrcinline_verbs_peer_t *peer)
{
    if (peer->last_post <= peer->qp->signaled) {
        return uct_xrcinline_verbs_peer_last_signaled(peer);
    }

    if (peer->qp->failure != UCS_OK) {
        return peer->last_post;
    }

    if (uct_xrcinline_verbs_peer_enter(peer)) {
        uct_xrcinline_verbs_credits_read(peer);
    } else {
        uct_xrcinline_verbs_peer_signal_closed(peer);
    }
    return uct_xrcinline_verbs_peer_last_signaled(peer);
}

static void uct_xrcinline_verbs_peer_on_drained(uct_completion_t *comp)
{
    uct_xrcinline_verbs_peer_t *peer =
            ucs_container_of(comp, uct_xrcinline_verbs_peer_t, drained);

    peer->is_draining = 0;
    uct_xrcinline_verbs_inbox_post(&peer->iface->inbox, &peer->tidy);
}

/* Waiting for the adapter to give up on a receiver that is gone takes long. */
static void uct_xrcinline_verbs_peer_give_up(uct_xrcinline_verbs_peer_t *peer)
{
    uct_xrcinline_verbs_peer_t *neighbour =
            uct_xrcinline_verbs_peer_enter_neighbour(peer);

    if (neighbour != NULL) {
        uct_xrcinline_verbs_peer_leave(neighbour);
        return;
    }

    uct_xrcinline_verbs_tx_reap(&peer->iface->tx);
    if (uct_xrcinline_verbs_peer_is_in_doubt(peer)) {
        uct_xrcinline_verbs_qp_abort(
                peer->qp, UCS_ERR_CONNECTION_RESET,
                "it hung up with operations under way: check why it ended");
    }
}

int uct_xrcinline_verbs_peer_drain(uct_xrcinline_verbs_peer_t *peer)
{
    uint64_t seq;

    if (peer->is_gone) {
        uct_xrcinline_verbs_peer_give_up(peer);
    }
    if (peer->is_draining) {
        return 0;
    }

    seq = uct_xrcinline_verbs_peer_start_flush(peer);
    if (seq == 0) {
        return 1;
    }

    peer->is_draining = 1;
    peer->drained = (uct_completion_t){ uct_xrcinline_verbs_peer_on_drained, 1,
                                        UCS_OK };
    peer->drain_op =
            (uct_xrcinline_verbs_op_t){ .kind = UCT_XRCINLINE_VERBS_OP_EMBEDDED,
                                        .comp = &peer->drained };
    uct_xrcinline_verbs_qp_await(peer->qp, &peer->drain_op, seq);
    return 0;
}

/* Have every thread of the process pass a full fence, if the kernel can. */
static int uct_xrcinline_verbs_fence_all_threads(void)
{
    return (syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED,
                    0, 0) == 0) &&
           (syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) ==
            0);
}

/* Whether a closed peer has nothing on its way, as far as can be told without
 * the application's thread, which may be busy for long. */
static int uct_xrcinline_verbs_peer_is_quiet(uct_xrcinline_verbs_peer_t *peer,
                                             uint32_t received)
{
    if (!uct_xrcinline_verbs_fence_all_threads() ||
        atomic_load_explicit(&peer->is_posting, memory_order_acquire)) {
        return 0;
    }

    /* A message that has arrived proves the requests before it. */
    if ((received == peer->credits.sent) &&
        (peer->last_access < peer->last_post)) {
        atomic_store(&peer->is_settled, 1);
    }
    return !uct_xrcinline_verbs_peer_is_in_doubt(peer);
}

void uct_xrcinline_verbs_peer_on_question(
        uct_xrcinline_verbs_iface_t          *iface,
        const uct_xrcinline_verbs_cm_event_t *event)
{
    uct_xrcinline_verbs_peer_t *peer =
            uct_xrcinline_verbs_peer_find(iface, ntohl(event->request.token));
    struct rdma_cm_id *id = event->id;

    if ((peer == NULL) || (event->request.op == UCT_XRCINLINE_VERBS_OP_CHECK)) {
        uct_xrcinline_verbs_cm_answer(
                &iface->cm, &id,
                (uct_xrcinline_verbs_reply_t){
                        .verdict =
                                (peer != NULL) ?
                                        UCT_XRCINLINE_VERBS_VERDICT_OK :
                                        UCT_XRCINLINE_VERBS_VERDICT_UNKNOWN });
        return;
    }

    uct_xrcinline_verbs_peer_answer(peer);
    peer->question = id;
    atomic_store(&peer->is_closed, 1);
    if (uct_xrcinline_verbs_peer_is_quiet(peer,
                                          ntohl(event->request.received))) {
        uct_xrcinline_verbs_peer_answer(peer);
    }
    uct_xrcinline_verbs_inbox_post(&iface->inbox, &peer->tidy);
}

void uct_xrcinline_verbs_peer_answer(uct_xrcinline_verbs_peer_t *peer)
{
    uct_xrcinline_verbs_iface_t *iface = peer->iface;

    uct_xrcinline_verbs_inbox_lock(&iface->inbox);
    if (peer->question != NULL) {
        uct_xrcinline_verbs_cm_answer(
                &iface->cm, &peer->question,
                (uct_xrcinline_verbs_reply_t){
                        .verdict = UCT_XRCINLINE_VERBS_VERDICT_OK });
    }
    uct_xrcinline_verbs_inbox_unlock(&iface->inbox);
}

/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "credit.h"

#include <ucs/time/time.h>

#include <endian.h>

/* A starved sender asks again after this part of the time that it has waited,
 * which bounds both the traffic and the delay that the waiting adds. */
#define UCT_XRCINLINE_VERBS_CREDITS_BACKOFF_SHARE    8
#define UCT_XRCINLINE_VERBS_CREDITS_MAX_BACKOFF_MSEC 20

/* Look again when half of what is left has gone. */
static void
uct_xrcinline_verbs_credits_set_watch(uct_xrcinline_verbs_credits_t *credits)
{
    credits->watch = credits->sent + ((credits->limit - credits->sent + 1) / 2);
}

void uct_xrcinline_verbs_credits_start(uct_xrcinline_verbs_credits_t *credits,
                                       const uct_xrcinline_verbs_reply_t *reply)
{
    credits->rkey    = ntohl(reply->credit_rkey);
    credits->address = be64toh(reply->credit_address);
    if (UCS_CIRCULAR_COMPARE32(ntohl(reply->limit), >, credits->limit)) {
        credits->limit = ntohl(reply->limit);
    }
    uct_xrcinline_verbs_credits_set_watch(credits);
}

void uct_xrcinline_verbs_credits_read(uct_xrcinline_verbs_peer_t *peer)
{
    uct_xrcinline_verbs_credits_t *credits = &peer->credits;
    struct ibv_sge                 sge     = { (uintptr_t)&credits->word->value,
                                               sizeof(uct_xrcinline_verbs_credit_t),
                                               credits->word->super.lkey };
    struct ibv_send_wr             wr      = { .sg_list = &sge,
                                               .num_sge = 1,
                                               .opcode  = IBV_WR_RDMA_READ,
                                               .wr.rdma = { credits->address, credits->rkey } };

    uct_xrcinline_verbs_peer_post_access(&peer->iface->tx, peer, &wr,
                                         IBV_SEND_SIGNALED);
    credits->read_seq = peer->last_post;
}

/* Returns whether the read brought more. */
static int uct_xrcinline_verbs_credits_take(uct_xrcinline_verbs_peer_t *peer)
{
    uct_xrcinline_verbs_credits_t *credits = &peer->credits;
    uct_xrcinline_verbs_credit_t   word    = { .whole = atomic_load_explicit(
                                                       &credits->word->value,
                                                       memory_order_relaxed) };
    uint32_t                       limit   = ntohl(word.limit);
    ucs_time_t                     now;

    credits->read_seq = 0;
    if ((word.whole ==
         uct_xrcinline_verbs_credit_make(
                 peer->imm >> UCT_XRCINLINE_VERBS_IMM_LINK_SHIFT, limit)
                 .whole) &&
        UCS_CIRCULAR_COMPARE32(limit, >, credits->limit)) {
        credits->limit         = limit;
        credits->starved_since = 0;
        return 1;
    }

    if (credits->sent == credits->limit) {
        now = ucs_get_time();
        if (credits->starved_since == 0) {
            credits->starved_since = now;
        }
        credits->retry_at =
                now +
                ucs_min((now - credits->starved_since) /
                                UCT_XRCINLINE_VERBS_CREDITS_BACKOFF_SHARE,
                        ucs_time_from_msec(
                                UCT_XRCINLINE_VERBS_CREDITS_MAX_BACKOFF_MSEC));
    }
    return 0;
}

static void uct_xrcinline_verbs_credits_ask(uct_xrcinline_verbs_peer_t *peer)
{
    uct_xrcinline_verbs_credits_t *credits = &peer->credits;

    if ((credits->starved_since != 0) && (ucs_get_time() < credits->retry_at)) {
        uct_xrcinline_wakeup_by(&peer->iface->super.wakeup, credits->retry_at);
    } else if (uct_xrcinline_verbs_qp_has_room(&peer->iface->tx, peer->qp) &&
               uct_xrcinline_verbs_peer_enter(peer)) {
        uct_xrcinline_verbs_credits_read(peer);
    }
}

int uct_xrcinline_verbs_credits_seek(uct_xrcinline_verbs_peer_t *peer)
{
    uct_xrcinline_verbs_credits_t *credits = &peer->credits;

    if ((credits->read_seq == 0) ||
        ((credits->read_seq <= uct_xrcinline_verbs_qp_acked(peer->qp)) &&
         !uct_xrcinline_verbs_credits_take(peer))) {
        uct_xrcinline_verbs_credits_ask(peer);
    }

    uct_xrcinline_verbs_credits_set_watch(credits);
    return uct_xrcinline_verbs_credits_at_hand(peer);
}

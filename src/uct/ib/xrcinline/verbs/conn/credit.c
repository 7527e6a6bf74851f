/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "credit.h"

#include "control.h"

static uint32_t
uct_xrcinline_verbs_credits_left(const uct_xrcinline_verbs_credits_t *credits)
{
    return credits->limit - credits->sent;
}

/* Look again when half of what is left has gone. */
static void
uct_xrcinline_verbs_credits_set_watch(uct_xrcinline_verbs_credits_t *credits)
{
    credits->watch = credits->sent +
                     ((uct_xrcinline_verbs_credits_left(credits) + 1) / 2);
}

static void
uct_xrcinline_verbs_credits_expire(uct_xrcinline_verbs_credits_t *credits,
                                   uint32_t                       keep)
{
    if (ucs_get_time() >= credits->expiry) {
        credits->limit =
                credits->sent +
                ucs_min(uct_xrcinline_verbs_credits_left(credits), keep);
        credits->expiry = UCS_TIME_INFINITY;
    }
}

static void uct_xrcinline_verbs_credits_set(uct_xrcinline_verbs_peer_t *peer,
                                            uint32_t limit, uint8_t floor)
{
    uct_xrcinline_verbs_credits_t *credits = &peer->credits;
    int was_starved = (uct_xrcinline_verbs_credits_left(credits) == 0);

    credits->limit  = UCS_CIRCULAR_COMPARE32(limit, >, credits->sent) ?
                              limit :
                              credits->sent;
    credits->floor  = floor;
    credits->expiry = credits->read_at +
                      ucs_time_from_msec(UCT_XRCINLINE_VERBS_CREDIT_TTL_MSEC);

    /* Or a sender that seldom calls progress would never get to use one. */
    uct_xrcinline_verbs_credits_expire(credits,
                                       ucs_max(floor, (uint32_t)was_starved));
    uct_xrcinline_verbs_credits_set_watch(credits);
    ucs_trace("xrcinline: peer %p has %u credits", peer,
              uct_xrcinline_verbs_credits_left(credits));

    if (uct_xrcinline_verbs_credits_left(credits) == 0) {
        uct_xrcinline_verbs_control_back_off(peer);
    } else {
        peer->controls.waiting_since = peer->controls.retry_at = 0;
    }
}

void uct_xrcinline_verbs_credits_start(
        uct_xrcinline_verbs_peer_t         *peer,
        const uct_xrcinline_verbs_answer_t *answer)
{
    peer->credits.limit          = peer->credits.sent;
    peer->credits.checked        = peer->credits.sent;
    peer->credits.must_ask       = 0;
    peer->controls.waiting_since = 0;
    uct_xrcinline_verbs_credits_set(peer, ntohl(answer->limit), answer->floor);
}

static void uct_xrcinline_verbs_credits_on_read(void       *arg,
                                                const void *data UCS_V_UNUSED,
                                                size_t      length UCS_V_UNUSED)
{
    uct_xrcinline_verbs_peer_t      *peer  = arg;
    uct_xrcinline_verbs_link_state_t state = peer->controls.scratch->state;
    uint32_t                         limit = ntohl(state.credit.limit);

    uct_xrcinline_verbs_control_done(peer);
    if (state.link_name !=
        uct_xrcinline_verbs_link_name(&peer->joining.request.join)) {
        /* The receiver has ended the link. */
        uct_xrcinline_verbs_peer_fail(peer, UCS_ERR_CONNECTION_RESET,
                                      UCT_XRCINLINE_VERBS_HAS_CLOSED);
        uct_xrcinline_verbs_peer_report_loss(peer);
        return;
    }

    if ((peer->state == UCT_XRCINLINE_VERBS_PEER_CONNECTED) &&
        (peer->qp->acked >= peer->replay_end)) {
        peer->timeouts    = 0;
        peer->is_in_doubt = 0;
    }
    if (state.credit.whole ==
        uct_xrcinline_verbs_credit_make(limit, state.credit.floor,
                                        state.credit.must_ask)
                .whole) {
        peer->credits.must_ask = state.credit.must_ask;
        uct_xrcinline_verbs_credits_set(peer, limit, state.credit.floor);
    }
}

void uct_xrcinline_verbs_credits_read(uct_xrcinline_verbs_peer_t *peer)
{
    if (peer->controls.num_posted == 0) {
        peer->credits.read_at = ucs_get_time();
    }
    peer->credits.checked = peer->credits.sent;
    uct_xrcinline_verbs_control_read(
            peer, &peer->controls.scratch->state,
            offsetof(uct_xrcinline_verbs_link_state_t, notice),
            peer->state_address, peer->state_rkey,
            uct_xrcinline_verbs_credits_on_read);
}

int uct_xrcinline_verbs_credits_let_write(uct_xrcinline_verbs_peer_t *peer)
{
    if (!uct_xrcinline_verbs_qp_may_write(peer->qp) &&
        uct_xrcinline_verbs_qp_has_room(&peer->sender->tx, peer->qp)) {
        uct_xrcinline_verbs_credits_read(peer);
    }
    return uct_xrcinline_verbs_qp_may_write(peer->qp);
}

int uct_xrcinline_verbs_credits_seek(uct_xrcinline_verbs_peer_t *peer)
{
    uct_xrcinline_verbs_credits_t *credits = &peer->credits;

    uct_xrcinline_verbs_credits_expire(credits, credits->floor);
    if (uct_xrcinline_verbs_control_may_post(peer) &&
        (peer->controls.num_posted == 0) &&
        (ucs_get_time() >= peer->controls.retry_at)) {
        if (credits->must_ask &&
            (uct_xrcinline_verbs_credits_left(credits) == 0)) {
            credits->must_ask = 0;
            uct_xrcinline_verbs_control_ask_for_credits(peer);
        } else {
            uct_xrcinline_verbs_credits_read(peer);
        }
    }

    uct_xrcinline_verbs_credits_set_watch(credits);
    return uct_xrcinline_verbs_credits_left(credits) > 0;
}

ucs_time_t
uct_xrcinline_verbs_credits_due(const uct_xrcinline_verbs_peer_t *peer)
{
    return ((peer->controls.num_posted > 0) ||
            !uct_xrcinline_verbs_qp_has_room(&peer->sender->tx, peer->qp)) ?
                   UCS_TIME_INFINITY :
                   peer->controls.retry_at;
}

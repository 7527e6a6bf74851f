/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "join.h"

#include "control.h"
#include "credit.h"

/* After a collision, a sender waits for a random part of this, doubled each
 * time. */
#define UCT_XRCINLINE_VERBS_JOIN_WAIT_USEC      100
#define UCT_XRCINLINE_VERBS_JOIN_MAX_WAIT_SHIFT 12

void uct_xrcinline_verbs_join_prepare(uct_xrcinline_verbs_peer_t *peer)
{
    uct_xrcinline_verbs_sender_t *sender = peer->sender;
    uint32_t                      link_id =
            ++sender->last_link_id & UCT_XRCINLINE_VERBS_LINK_ID_MASK;
    uct_xrcinline_verbs_route_t    *route = uct_xrcinline_verbs_route(peer->qp);
    uct_xrcinline_verbs_slot_join_t request = {
        .join = { .stream       = peer->joining.request.join.stream,
                  .link_id      = htonl(link_id),
                  .first        = htonl(peer->credits.sent),
                  .backlog      = htons(peer->backlog_messages),
                  .service      = sender->cm->service,
                  .must_resume  = peer->is_in_doubt,
                  .is_ambiguous = sender->cm->port->is_ambiguous },
        .ip   = sender->cm->port->ip
    };

    if (route->connection != NULL) {
        request.join.token       = route->connection->params.request.join.token;
        request.join.recv_qp_num = htonl(route->recv_qp_num);
    }
    request.check = UCT_XRCINLINE_VERBS_SLOT_CHECK(peer->remote.id, &request);

    peer->imm             = link_id << UCT_XRCINLINE_VERBS_IMM_LINK_SHIFT;
    peer->credits.read_at = ucs_get_time();
    peer->joining         = (uct_xrcinline_verbs_joining_t){
                .slot    = rand_r(&sender->seed) % UCT_XRCINLINE_VERBS_NUM_SLOTS,
                .request = request
    };
}

/* Two processes cannot have one SRQ number, so an older peer with it has gone.
 */
static void
uct_xrcinline_verbs_join_fail_predecessor(uct_xrcinline_verbs_peer_t *peer)
{
    uct_xrcinline_verbs_peer_t *other;

    ucs_list_for_each(other, &uct_xrcinline_verbs_route(peer->qp)->peers,
                      route_list) {
        if ((other->remote.srq_num == peer->remote.srq_num) &&
            (other->remote.id != peer->remote.id) &&
            (other->state >= UCT_XRCINLINE_VERBS_PEER_REPLAYING)) {
            uct_xrcinline_verbs_peer_fail(other, UCS_ERR_CONNECTION_RESET,
                                          UCT_XRCINLINE_VERBS_HAS_CLOSED);
            if (other->credits.checked != other->credits.sent) {
                uct_xrcinline_verbs_peer_report_loss(other);
            }
        }
    }
}

void uct_xrcinline_verbs_join_finish(uct_xrcinline_verbs_peer_t         *peer,
                                     const uct_xrcinline_verbs_answer_t *answer)
{
    ucs_debug("xrcinline: peer %p: verdict %u for link 0x%x", peer,
              answer->verdict, uct_xrcinline_verbs_peer_link_id(peer));
    switch (answer->verdict) {
    case UCT_XRCINLINE_VERBS_VERDICT_OK:
        peer->wants_link    = 0;
        peer->replay_end    = 0;
        peer->state_rkey    = ntohl(answer->state_rkey);
        peer->state_address = be64toh(answer->state_address);
        peer->max_inline =
                ucs_min(uct_xrcinline_verbs_route(peer->qp)->max_inline,
                        peer->sender->iface->max_am_short);
        uct_xrcinline_verbs_credits_start(peer, answer);
        uct_xrcinline_verbs_join_fail_predecessor(peer);
        uct_xrcinline_verbs_peer_set_state(peer,
                                           UCT_XRCINLINE_VERBS_PEER_REPLAYING);
        break;
    case UCT_XRCINLINE_VERBS_VERDICT_CLOSED:
        uct_xrcinline_verbs_peer_fail(peer, UCS_ERR_CONNECTION_RESET,
                                      UCT_XRCINLINE_VERBS_HAS_CLOSED);
        break;
    case UCT_XRCINLINE_VERBS_VERDICT_FORGOTTEN:
        uct_xrcinline_verbs_peer_fail(
                peer, UCS_ERR_ENDPOINT_TIMEOUT,
                "its QP broke, and it no longer knows which messages had "
                "arrived: check the network");
        break;
    default:
        uct_xrcinline_verbs_peer_fail(peer, UCS_ERR_REJECTED,
                                      "it could not accept the connection: see "
                                      "its log for the cause");
        break;
    }
}

static uint64_t
uct_xrcinline_verbs_join_slot_address(const uct_xrcinline_verbs_peer_t *peer)
{
    return peer->remote.control_address +
           offsetof(uct_xrcinline_verbs_control_t, slots) +
           (peer->joining.slot * sizeof(uct_xrcinline_verbs_slot_t));
}

static void uct_xrcinline_verbs_join_on_read(void       *arg,
                                             const void *data UCS_V_UNUSED,
                                             size_t      length UCS_V_UNUSED)
{
    uct_xrcinline_verbs_peer_t *peer = arg;

    uct_xrcinline_verbs_control_done(peer);
    peer->joining.has_read = 1;
}

static void
uct_xrcinline_verbs_join_on_collision(uct_xrcinline_verbs_peer_t *peer)
{
    uct_xrcinline_verbs_joining_t *joining = &peer->joining;
    ucs_time_t wait = ucs_time_from_usec(UCT_XRCINLINE_VERBS_JOIN_WAIT_USEC)
                      << joining->collisions;

    ucs_trace("xrcinline: peer %p has lost slot %u", peer, joining->slot);
    joining->collisions +=
            (joining->collisions < UCT_XRCINLINE_VERBS_JOIN_MAX_WAIT_SHIFT);
    joining->slot = rand_r(&peer->sender->seed) % UCT_XRCINLINE_VERBS_NUM_SLOTS;
    joining->has_written         = 0;
    peer->controls.waiting_since = 0;
    peer->controls.retry_at =
            ucs_get_time() + (rand_r(&peer->sender->seed) % wait);
}

static void uct_xrcinline_verbs_join_examine(uct_xrcinline_verbs_peer_t *peer)
{
    const uct_xrcinline_verbs_slot_t slot    = peer->controls.scratch->slot;
    uct_xrcinline_verbs_joining_t   *joining = &peer->joining;

    joining->has_read = 0;
    if ((slot.answer.link_name ==
         uct_xrcinline_verbs_link_name(&joining->request.join)) &&
        (slot.answer.check ==
         UCT_XRCINLINE_VERBS_SLOT_CHECK(peer->remote.id, &slot.answer))) {
        uct_xrcinline_verbs_join_finish(peer, &slot.answer);
    } else if (memcmp(&slot.request, &joining->request, sizeof(slot.request)) ==
               0) {
        uct_xrcinline_verbs_control_ring(peer, joining->slot);
        uct_xrcinline_verbs_control_back_off(peer);
    } else {
        uct_xrcinline_verbs_join_on_collision(peer);
    }
}

ucs_time_t uct_xrcinline_verbs_join_step(uct_xrcinline_verbs_peer_t *peer)
{
    uct_xrcinline_verbs_slot_t    *slot    = &peer->controls.scratch->slot;
    uct_xrcinline_verbs_joining_t *joining = &peer->joining;

    if (joining->has_read) {
        uct_xrcinline_verbs_join_examine(peer);
    }
    if ((peer->state != UCT_XRCINLINE_VERBS_PEER_JOINING) ||
        !uct_xrcinline_verbs_control_may_post(peer) ||
        (peer->controls.num_posted > 0)) {
        return UCS_TIME_INFINITY;
    }
    if (ucs_get_time() < peer->controls.retry_at) {
        return peer->controls.retry_at;
    }

    if (!joining->has_written) {
        joining->has_written = 1;
        slot->request        = joining->request;
        uct_xrcinline_verbs_control_write(
                peer, &slot->request, sizeof(slot->request),
                uct_xrcinline_verbs_join_slot_address(peer) +
                        offsetof(uct_xrcinline_verbs_slot_t, request),
                peer->remote.control_rkey, joining->slot);
    } else {
        uct_xrcinline_verbs_control_read(
                peer, slot, sizeof(*slot),
                uct_xrcinline_verbs_join_slot_address(peer),
                peer->remote.control_rkey, uct_xrcinline_verbs_join_on_read);
    }
    return UCS_TIME_INFINITY;
}

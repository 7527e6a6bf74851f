/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "control.h"

/* A sender looks again after this part of the time that it has waited, which
 * bounds both the traffic and the delay that the waiting adds. */
#define UCT_XRCINLINE_VERBS_BACKOFF_SHARE    8
#define UCT_XRCINLINE_VERBS_MAX_BACKOFF_MSEC 20

static void uct_xrcinline_verbs_control_post(uct_xrcinline_verbs_peer_t   *peer,
                                             uct_xrcinline_verbs_op_kind_t kind,
                                             struct ibv_sge local,
                                             uint64_t address, uint32_t rkey,
                                             uct_unpack_callback_t on_done)
{
    uct_xrcinline_verbs_tx_t *tx = &peer->sender->tx;
    uct_xrcinline_verbs_op_t *op =
            uct_xrcinline_verbs_qp_get_plain(tx, peer->qp);

    if (op == NULL) {
        return;
    }

    uct_xrcinline_verbs_op_init(op, UCT_XRCINLINE_VERBS_OP_PLAIN, kind, NULL);
    op->unpack               = on_done;
    op->arg                  = peer;
    op->address              = address;
    op->rkey                 = rkey;
    op->sges[op->num_sges++] = local;
    ++peer->controls.num_posted;
    uct_xrcinline_verbs_peer_post(tx, peer, op, IBV_SEND_SIGNALED);
}

static struct ibv_sge
uct_xrcinline_verbs_control_sge(const uct_xrcinline_verbs_peer_t *peer,
                                void *local, size_t length)
{
    return (struct ibv_sge){ (uintptr_t)local, length,
                             peer->controls.scratch->super.lkey };
}

static void
uct_xrcinline_verbs_control_on_written(void       *peer,
                                       const void *data UCS_V_UNUSED,
                                       size_t      length UCS_V_UNUSED)
{
    uct_xrcinline_verbs_control_done(peer);
}

void uct_xrcinline_verbs_control_read(uct_xrcinline_verbs_peer_t *peer,
                                      void *local, size_t length,
                                      uint64_t address, uint32_t rkey,
                                      uct_unpack_callback_t on_read)
{
    uct_xrcinline_verbs_control_post(
            peer, UCT_XRCINLINE_VERBS_OP_CONTROL_READ,
            uct_xrcinline_verbs_control_sge(peer, local, length), address, rkey,
            on_read);
}

void uct_xrcinline_verbs_control_write(uct_xrcinline_verbs_peer_t *peer,
                                       void *local, size_t length,
                                       uint64_t address, uint32_t rkey,
                                       uint32_t doorbell)
{
    uct_xrcinline_verbs_control_post(
            peer, UCT_XRCINLINE_VERBS_OP_CONTROL_WRITE,
            uct_xrcinline_verbs_control_sge(peer, local, length), address, rkey,
            uct_xrcinline_verbs_control_on_written);
    uct_xrcinline_verbs_control_ring(peer, doorbell);
}

void uct_xrcinline_verbs_control_ring(uct_xrcinline_verbs_peer_t *peer,
                                      uint32_t                    doorbell)
{
    peer->controls.owes_doorbell =
            1 + (int)(doorbell % UCT_XRCINLINE_VERBS_NUM_DOORBELLS);
    uct_xrcinline_verbs_control_may_post(peer);
}

/* Until the receiver has seen it, the link's words go on saying that we must
 * ask. */
void uct_xrcinline_verbs_control_ask_for_credits(
        uct_xrcinline_verbs_peer_t *peer)
{
    __be32  *notice  = &peer->controls.scratch->state.notice;
    uint32_t link_id = uct_xrcinline_verbs_peer_link_id(peer);

    *notice = uct_xrcinline_verbs_notice(link_id);
    uct_xrcinline_verbs_control_write(
            peer, notice, sizeof(*notice),
            peer->state_address +
                    offsetof(uct_xrcinline_verbs_link_state_t, notice),
            peer->state_rkey, link_id);
}

int uct_xrcinline_verbs_control_may_post(uct_xrcinline_verbs_peer_t *peer)
{
    uct_xrcinline_verbs_controls_t *controls = &peer->controls;
    uct_xrcinline_verbs_tx_t       *tx       = &peer->sender->tx;

    if ((controls->owes_doorbell != 0) &&
        uct_xrcinline_verbs_qp_has_room(tx, peer->qp)) {
        uct_xrcinline_verbs_control_post(
                peer, UCT_XRCINLINE_VERBS_OP_CONTROL_WRITE,
                uct_xrcinline_verbs_control_sge(
                        peer, &controls->scratch->doorbell, 1),
                peer->remote.control_address + controls->owes_doorbell - 1,
                peer->remote.control_rkey,
                uct_xrcinline_verbs_control_on_written);
        controls->owes_doorbell = 0;
    }
    return uct_xrcinline_verbs_qp_has_room(tx, peer->qp);
}

void uct_xrcinline_verbs_control_back_off(uct_xrcinline_verbs_peer_t *peer)
{
    uct_xrcinline_verbs_controls_t *controls = &peer->controls;
    ucs_time_t                      now      = ucs_get_time();

    if (controls->waiting_since == 0) {
        controls->waiting_since = now;
    }
    controls->retry_at =
            now +
            ucs_min((now - controls->waiting_since) /
                            UCT_XRCINLINE_VERBS_BACKOFF_SHARE,
                    ucs_time_from_msec(UCT_XRCINLINE_VERBS_MAX_BACKOFF_MSEC));
}

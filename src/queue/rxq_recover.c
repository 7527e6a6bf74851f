/* SPDX-License-Identifier: BSD-3-Clause */

/* How a receive queue recovers from senders that die or corrupt a lane. */

#include "rxq.h"

static uint64_t xi_rxq_lane_bit(const xi_rxq_t *rxq, const xi_rxq_lane_t *lane)
{
    return UINT64_C(1) << (lane - rxq->lanes);
}

void xi_rxq_break(xi_rxq_t *rxq, xi_rxq_lane_t *lane)
{
    rxq->usable &= ~xi_rxq_lane_bit(rxq, lane);
    xi_rxq_credit(lane);
    xi_lane_set_break(lane->shared, lane->era, lane->head.bytes);
    xi_lane_set_era(lane->shared, ++lane->era);
}

/* Start afresh a lap further on, where nothing in the ring has a fitting tag.
 * The caller owns the lane. */
static void xi_rxq_mend(xi_rxq_t *rxq, xi_rxq_lane_t *lane)
{
    unsigned slot;

    for (slot = 0; slot < rxq->layout.geometry.lane_buffers; ++slot) {
        xi_lane_set_slot(lane->shared, slot, lane->slots[slot]);
    }

    lane->head.bytes += rxq->layout.geometry.ring_size;
    xi_record_vet(xi_rxq_record(rxq, lane), lane->head.bytes);
    xi_rxq_credit(lane);
    xi_lane_set_era(lane->shared, ++lane->era);
    rxq->usable |= xi_rxq_lane_bit(rxq, lane);
}

static int xi_rxq_ends_at_head(const xi_rxq_lane_t *lane)
{
    return xi_cursor_equal(xi_lane_tail(lane->shared), lane->head);
}

/*
 * A dead owner leaves a tail that is out of date, and perhaps half a message,
 * which is harmless without its header. Once all that it published is consumed,
 * the head is the true tail. Returns whether a live one has left a tail that no
 * records lead to.
 */
static int
xi_rxq_reclaim_lane(xi_rxq_t *rxq, xi_rxq_lane_t *lane, const xi_port_t *port)
{
    uint64_t owner     = xi_lane_owner(lane->shared);
    int      is_free   = (owner == XI_LANE_NO_OWNER);
    int      was_sound = !xi_era_is_broken(lane->era);
    int      is_corrupt;

    if ((is_free ? (was_sound && xi_rxq_ends_at_head(lane)) :
                   !xi_port_is_gone(port, owner)) ||
        !xi_lane_take(lane->shared, owner, port->addr.id)) {
        return 0;
    }

    /* Only now, since the owner may have published just before it went */
    if (was_sound && xi_rxq_has_record(rxq, lane)) {
        xi_lane_hand_back(lane->shared, owner);
        return 0;
    }

    is_corrupt = is_free && was_sound && !xi_rxq_ends_at_head(lane);
    if (is_corrupt) {
        xi_rxq_break(rxq, lane);
    }
    if (is_corrupt || !was_sound) {
        xi_rxq_mend(rxq, lane);
    }
    xi_lane_give_up(lane->shared, lane->head);
    return is_corrupt;
}

/* A job that its owner has left is still served. */
static void xi_rxq_reclaim_desks(xi_rxq_t *rxq, const xi_port_t *port)
{
    xi_desk_t *desk;
    uint64_t   owner;
    unsigned   i;

    for (i = 0; i < XI_LAYOUT_NUM_DESKS; ++i) {
        desk  = &rxq->layout.desks[i];
        owner = xi_desk_owner(desk);
        if ((owner == XI_DESK_NO_OWNER) ||
            ((owner != XI_DESK_ORPHAN) && !xi_port_is_gone(port, owner)) ||
            !xi_desk_hand_over(desk, owner, XI_DESK_ORPHAN)) {
            continue;
        }

        if (xi_desk_has_work(desk, xi_desk_status(desk))) {
            xi_bits_set(&rxq->layout.doorbell->chores, UINT64_C(1) << i);
        } else {
            xi_desk_set_status(desk, XI_DESK_IDLE, 0);
            xi_desk_hand_over(desk, XI_DESK_ORPHAN, XI_DESK_NO_OWNER);
        }
    }
}

uint64_t xi_rxq_reclaim(xi_rxq_t *rxq, const xi_port_t *port)
{
    uint64_t       corrupt = 0;
    xi_rxq_lane_t *lane;

    for (lane = rxq->lanes; lane < rxq->lanes + rxq->layout.geometry.num_lanes;
         ++lane) {
        if (xi_era_is_broken(lane->era) ||
            (lane->head.bytes == lane->reclaimed_head)) {
            corrupt |= xi_rxq_reclaim_lane(rxq, lane, port) ?
                               xi_rxq_lane_bit(rxq, lane) :
                               0;
        }
        lane->reclaimed_head = lane->head.bytes;
    }

    xi_rxq_reclaim_desks(rxq, port);
    xi_doorbell_set_pulse(rxq->layout.doorbell, ++rxq->pulse);
    return corrupt;
}

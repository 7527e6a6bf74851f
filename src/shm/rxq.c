/* SPDX-License-Identifier: BSD-3-Clause */

#include "rxq.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

/* Sweeps between the system calls that ask whether an idle owner is alive */
#define XI_RXQ_PROBE_PERIOD 16

static void xi_rxq_set_slot(xi_rxq_lane_t *lane, unsigned slot, uint16_t buffer)
{
    lane->slots[slot] = buffer;
    xi_lane_set_slot(lane->shared, slot, buffer);
}

/* Fill every lane's slots, and keep the other buffers as spares. */
static void xi_rxq_deal_buffers(xi_rxq_t *rxq)
{
    const xi_geometry_t *geometry = &rxq->layout.geometry;
    uint16_t             buffer   = 0;
    xi_rxq_lane_t       *lane;
    unsigned             i, slot;

    for (i = 0; i < geometry->num_lanes; ++i) {
        lane         = &rxq->lanes[i];
        lane->shared = &rxq->layout.lanes[i];
        lane->ring   = xi_layout_ring(&rxq->layout, i);
        for (slot = 0; slot < geometry->lane_buffers; ++slot) {
            xi_rxq_set_slot(lane, slot, buffer++);
        }
    }

    while (rxq->num_spares < geometry->spare_buffers) {
        rxq->spares[rxq->num_spares++] = buffer++;
    }
}

int xi_rxq_create(xi_rxq_t *rxq, const xi_geometry_t *geometry)
{
    int ret;

    *rxq = (xi_rxq_t){ .ring_mask = geometry->ring_size - 1,
                       .usable    = UINT64_MAX >> (64 - geometry->num_lanes) };

    /* One block: the lanes, then the stack of spares */
    rxq->lanes =
            calloc(1, (geometry->num_lanes * sizeof(*rxq->lanes)) +
                              (geometry->spare_buffers * sizeof(*rxq->spares)));
    if (rxq->lanes == NULL) {
        return -ENOMEM;
    }
    rxq->spares = (uint16_t *)(rxq->lanes + geometry->num_lanes);

    ret = xi_segment_create(&rxq->segment, "xrcinline",
                            xi_geometry_segment_size(geometry), &rxq->fd);
    if (ret != 0) {
        free(rxq->lanes);
        return ret;
    }

    xi_layout_format(&rxq->layout, &rxq->segment, geometry);
    xi_rxq_deal_buffers(rxq);
    return 0;
}

void xi_rxq_destroy(const xi_rxq_t *rxq)
{
    xi_segment_unmap(&rxq->segment);
    close(rxq->fd);
    free(rxq->lanes);
}

void xi_rxq_keep(xi_rxq_t *rxq, xi_rxq_lane_t *lane)
{
    xi_rxq_set_slot(lane, xi_rxq_slot(rxq, lane),
                    rxq->spares[--rxq->num_spares]);
}

void xi_rxq_release(xi_rxq_t *rxq, const void *address)
{
    const char *first = rxq->layout.payloads - rxq->layout.geometry.headroom;

    rxq->spares[rxq->num_spares++] =
            ((const char *)address - first) / rxq->layout.buffer_stride;
}

void xi_rxq_break(xi_rxq_t *rxq, xi_rxq_lane_t *lane)
{
    rxq->usable &= ~(UINT64_C(1) << (lane - rxq->lanes));
    xi_rxq_credit(lane);
    xi_lane_set_broken(lane->shared);
}

/*
 * A dead owner leaves a tail that is out of date, and perhaps half a message,
 * which is harmless without its header. Once all that it published is consumed,
 * the head is the true tail.
 */
static void
xi_rxq_reclaim(const xi_rxq_t *rxq, xi_rxq_lane_t *lane, const xi_port_t *port)
{
    uint64_t owner = xi_lane_owner(lane->shared);

    /* In this order: the owner may have published just before it died, and it
     * may have given the lane up to another before that. */
    if ((owner != XI_LANE_NO_OWNER) && xi_port_is_gone(port, owner) &&
        !xi_rxq_has_record(rxq, lane) &&
        xi_lane_take(lane->shared, owner, port->addr.id)) {
        xi_lane_give_up(lane->shared, lane->head);
    }
}

static int xi_rxq_is_busy(const xi_rxq_t *rxq, const xi_rxq_lane_t *lane)
{
    /* A ring that nobody has used is left alone, so that it takes no memory.
     * Its first sender owns it until it has rung. */
    int used = (lane->head.bytes != 0) ||
               (xi_lane_owner(lane->shared) != XI_LANE_NO_OWNER) ||
               ((xi_rxq_active(rxq) >> (lane - rxq->lanes)) & 1);

    return (lane->head.bytes != lane->swept_head) ||
           (used && xi_rxq_has_record(rxq, lane));
}

void xi_rxq_sweep(xi_rxq_t *rxq, const xi_port_t *port)
{
    uint64_t       busy = 0;
    uint64_t       left;
    xi_rxq_lane_t *lane;

    for (left = rxq->usable; left != 0; left &= left - 1) {
        lane = &rxq->lanes[__builtin_ctzll(left)];
        if (xi_rxq_is_busy(rxq, lane)) {
            lane->swept_head  = lane->head.bytes;
            lane->idle_sweeps = 0;
            busy |= left & -left;
        } else if ((++lane->idle_sweeps % XI_RXQ_PROBE_PERIOD) == 0) {
            xi_rxq_reclaim(rxq, lane, port);
        }
    }

    /* A sender that sees its bit just before it is cleared does not ring. Poll
     * such lanes for one more period, so that its message is not late. */
    rxq->lingering = xi_doorbell_read(rxq->layout.doorbell) & ~busy;
    xi_doorbell_clear(rxq->layout.doorbell, rxq->lingering);
    xi_doorbell_ring(rxq->layout.doorbell, busy);
}

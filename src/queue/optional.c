/* SPDX-License-Identifier: BSD-3-Clause */

#include "optional.h"

/* With longer ones, few are on their way at once: 500 bytes lose 15%. */
#define XI_TXQ_MAX_INLINE_COMMAND (sizeof(xi_command_t) + 320)

static int xi_txq_command_is_inline(const xi_txq_t *txq, unsigned length)
{
    return length <= xi_min(txq->max_inline, XI_TXQ_MAX_INLINE_COMMAND);
}

xi_command_t *xi_txq_reserve_command(xi_txq_t *txq, unsigned length)
{
    xi_assert(length <= txq->layout.geometry.buffer_size);
    return (xi_command_t *)(xi_txq_command_is_inline(txq, length) ?
                                    xi_txq_reserve_inline(txq) :
                                    xi_txq_reserve_bounce(txq));
}

xi_txq_mark_t xi_txq_commit_command(xi_txq_t *txq, unsigned id, unsigned length)
{
    xi_assert(!(id & XI_COMMAND_OPTIONAL) || txq->is_pinned);
    if (txq->tail.bytes != txq->optional_end) {
        txq->optional_start = txq->tail;
    }

    if (xi_txq_command_is_inline(txq, length)) {
        xi_txq_commit_inline(txq, id, length, XI_RECORD_COMMAND);
    } else {
        xi_txq_commit_bounce(txq, id, length, XI_RECORD_COMMAND);
    }

    txq->optional_end =
            (id & XI_COMMAND_OPTIONAL) ? txq->tail.bytes : XI_TXQ_NOWHERE;
    return xi_txq_mark(txq);
}

int xi_txq_begin_take_back(xi_txq_t *txq, uint64_t *position_p)
{
    if (!txq->is_pinned || !xi_gate_enter(txq->fifo, XI_GATE_SENDER)) {
        return 0;
    }

    xi_txq_is_drained(txq);
    *position_p = xi_max(txq->head.bytes, xi_gate_voided(txq->fifo));
    return 1;
}

int xi_txq_read_back(const xi_txq_t *txq, uint64_t *position_p,
                     xi_message_t *message)
{
    const xi_geometry_t *geometry = &txq->layout.geometry;
    char                *record   = xi_txq_record(txq, *position_p);
    unsigned             buffer;

    if ((*position_p >= txq->tail.bytes) ||
        (xi_record_read(record, *position_p, geometry->fifo_buffers,
                        geometry->buffer_size, message) != XI_RECORD_SOUND)) {
        return 0;
    }

    if (message->bounced) {
        buffer        = xi_fifo_slot(txq->fifo, message->slot);
        message->data = xi_layout_payload(
                &txq->layout, buffer % xi_geometry_num_buffers(geometry));
    }
    *position_p += xi_message_ring_size(message);
    return 1;
}

/* The receiver reads an optional record again once it is inside the gate, and
 * has published its head before it leaves. */
void xi_txq_end_take_back(xi_txq_t *txq, uint64_t position)
{
    xi_assert(txq->is_pinned);
    if ((position == txq->tail.bytes) && (position == txq->optional_end)) {
        txq->tail         = (txq->head.bytes > txq->optional_start.bytes) ?
                                    txq->head :
                                    txq->optional_start;
        txq->tiny_limit   = 0;
        txq->optional_end = XI_TXQ_NOWHERE;
        position          = txq->tail.bytes;
        xi_record_clear_stale(xi_txq_record(txq, position), position);
    }

    xi_gate_void(txq->fifo, position);
    xi_gate_leave(txq->fifo, XI_GATE_SENDER);

    /* It may have gone to sleep in front of the gate. */
    if (txq->head.bytes < txq->tail.bytes) {
        xi_txq_finish(txq);
    }
}

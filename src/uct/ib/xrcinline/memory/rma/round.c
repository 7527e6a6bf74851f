/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "round.h"

#include <ucs/time/time.h>

/* A target that leaves a bounce round alone for this long has other work. */
#define UCT_XRCINLINE_SHM_PATIENCE_USEC 30

/* Sharing is the usual method with an idle target. */
static uct_xrcinline_shm_timing_t *
uct_xrcinline_shm_round_timing(const uct_xrcinline_shm_op_t *op)
{
    return &op->target->timings[op->transfer.access.path ==
                                UCT_XRCINLINE_SHM_PATH_MAPPED]
                               [uct_xrcinline_shm_size_class(
                                       op->transfer.round.length)];
}

static const xi_doorbell_t *
uct_xrcinline_shm_round_doorbell(const uct_xrcinline_shm_op_t *op)
{
    return op->target->txq->layout.doorbell;
}

static int uct_xrcinline_shm_round_has_choice(const uct_xrcinline_shm_op_t *op)
{
    const uct_xrcinline_shm_access_t *access = &op->transfer.access;

    return (access->path != UCT_XRCINLINE_SHM_PATH_TARGET) &&
           (op->transfer.round.length >= UCT_XRCINLINE_SHM_MIN_SHARED) &&
           op->target->may_share && !access->key->is_own &&
           (access->key->process_id == op->target->process.id);
}

static uct_xrcinline_shm_method_t
uct_xrcinline_shm_round_choose(uct_xrcinline_shm_op_t *op)
{
    int is_mapped = (op->transfer.access.path == UCT_XRCINLINE_SHM_PATH_MAPPED);
    uct_xrcinline_shm_target_t *target = op->target;
    uct_xrcinline_shm_timing_t *timing = uct_xrcinline_shm_round_timing(op);

    if (target->initiator->setting == UCT_XRCINLINE_COPY_SHARED) {
        return UCT_XRCINLINE_SHM_METHOD_SHARED;
    }

    op->transfer.round.is_exchange = !is_mapped && (target->exchanges > 0);
    if (op->transfer.round.is_exchange) {
        return uct_xrcinline_shm_exchange_next_is_bounce(
                       &target->initiator->exchange,
                       uct_xrcinline_shm_round_doorbell(op),
                       op->transfer.round.length) ?
                       UCT_XRCINLINE_SHM_METHOD_BOUNCE :
                       UCT_XRCINLINE_SHM_METHOD_ALONE;
    }
    if (!uct_xrcinline_shm_share_target_is_idle(&target->share)) {
        return uct_xrcinline_shm_share_is_worth_offering(&target->share) ?
                       UCT_XRCINLINE_SHM_METHOD_SHARED :
                       UCT_XRCINLINE_SHM_METHOD_ALONE;
    }
    if (uct_xrcinline_shm_timing_rival_wins(timing) ==
        uct_xrcinline_shm_timing_next_is_trial(timing)) {
        return UCT_XRCINLINE_SHM_METHOD_SHARED;
    }
    return is_mapped ? UCT_XRCINLINE_SHM_METHOD_ALONE :
                       UCT_XRCINLINE_SHM_METHOD_BOUNCE;
}

/* The target's own get gives its buffers back. One is asked for under either
 * method, since the choice between them depends on it. */
static void uct_xrcinline_shm_round_pin_duplex(uct_xrcinline_shm_op_t *op)
{
    uct_xrcinline_shm_round_t *round = &op->transfer.round;
    xi_duplex_t *duplex = uct_xrcinline_shm_target_duplex(op->target);

    if (duplex == NULL) {
        uct_xrcinline_shm_target_wants_duplex(op->target,
                                              XI_MAILBOX_NUM_PIECES);
        return;
    }

    round->duplex      = duplex;
    duplex->idle_looks = 0;
    ++duplex->num_pins;
}

void uct_xrcinline_shm_round_open(uct_xrcinline_shm_op_t *op, size_t length)
{
    uct_xrcinline_shm_round_t *round = &op->transfer.round;
    ucs_time_t                 now   = ucs_get_time();

    *round         = (uct_xrcinline_shm_round_t){ .length               = length,
                                                  .started              = now,
                                                  .last_target_progress = now };
    round->is_open = uct_xrcinline_shm_round_has_choice(op);
    if (round->is_open) {
        round->target_rounds = uct_xrcinline_shm_exchange_begin_round(
                &op->target->initiator->exchange,
                uct_xrcinline_shm_round_doorbell(op));
        round->method = uct_xrcinline_shm_round_choose(op);
        if (round->is_exchange && !op->transfer.access.is_write) {
            uct_xrcinline_shm_round_pin_duplex(op);
        }
    } else if (op->transfer.access.path == UCT_XRCINLINE_SHM_PATH_TARGET) {
        round->method = UCT_XRCINLINE_SHM_METHOD_BOUNCE;
    }
}

/* Handing the pieces over adds about a twelfth to a bounce's copies. One that
 * was given up has the kernel's copy still to come. */
static void
uct_xrcinline_shm_round_note_exchange(const uct_xrcinline_shm_op_t *op,
                                      size_t done, ucs_time_t time)
{
    const uct_xrcinline_shm_round_t *round = &op->transfer.round;
    uct_xrcinline_shm_exchange_t *exchange = &op->target->initiator->exchange;
    int is_bounce = (round->method == UCT_XRCINLINE_SHM_METHOD_BOUNCE);

    if (done < round->length) {
        time += uct_xrcinline_shm_exchange_kernel_time(exchange, round->length);
    } else if (is_bounce) {
        time = round->copy_time + (round->copy_time / 12);
    }
    uct_xrcinline_shm_exchange_note(exchange, is_bounce, round->length, time);
}

void uct_xrcinline_shm_round_close(uct_xrcinline_shm_op_t *op, size_t done)
{
    uct_xrcinline_shm_round_t  *round  = &op->transfer.round;
    uct_xrcinline_shm_target_t *target = op->target;
    ucs_time_t                  time;

    if (!round->is_open) {
        return;
    }

    round->is_open = 0;
    if (round->duplex != NULL) {
        --round->duplex->num_pins;
    }

    if (uct_xrcinline_shm_exchange_end_round(
                &target->initiator->exchange,
                uct_xrcinline_shm_round_doorbell(op), round->target_rounds)) {
        target->exchanges = UCT_XRCINLINE_SHM_EXCHANGE_MEMORY;
    } else {
        target->exchanges -= (target->exchanges > 0);
    }
    if (done < round->length) {
        target->exchanges = 0;
    }

    time = ucs_get_time() - round->started;
    if (round->is_exchange) {
        uct_xrcinline_shm_round_note_exchange(op, done, time);
    } else if ((done == round->length) &&
               ((round->method != UCT_XRCINLINE_SHM_METHOD_ALONE) ||
                (op->transfer.access.path == UCT_XRCINLINE_SHM_PATH_MAPPED))) {
        uct_xrcinline_shm_timing_note(
                uct_xrcinline_shm_round_timing(op),
                round->method != UCT_XRCINLINE_SHM_METHOD_SHARED, done, time);
    }
}

int uct_xrcinline_shm_round_is_neglected(const uct_xrcinline_shm_op_t *op)
{
    const uct_xrcinline_shm_round_t *round = &op->transfer.round;
    ucs_time_t waited   = ucs_get_time() - round->last_target_progress;
    ucs_time_t patience = ucs_time_from_usec(UCT_XRCINLINE_SHM_PATIENCE_USEC);

    return (op->transfer.access.path != UCT_XRCINLINE_SHM_PATH_TARGET) &&
           (waited > patience) &&
           (waited - patience > uct_xrcinline_shm_exchange_patience(
                                        &op->target->initiator->exchange,
                                        uct_xrcinline_shm_round_doorbell(op),
                                        round->length));
}

/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "transfer.h"

#include "round.h"

#include <ucs/time/time.h>
#include <uct/base/uct_iov.inl>

/* Long enough to hide a system call, and short enough to end together */
#define UCT_XRCINLINE_SHM_MAX_CHUNK   (128 * UCS_KBYTE)
#define UCT_XRCINLINE_SHM_CHUNK_ALIGN 4096

/* About what we copy before the target has seen the command */
#define UCT_XRCINLINE_SHM_HEAD_START 4096

/* A target that stays busy for this long may be stopped. */
#define UCT_XRCINLINE_SHM_RECALL_USEC 10000

static int
uct_xrcinline_shm_round_is_overdue(const uct_xrcinline_shm_round_t *round)
{
    return ucs_get_time() - round->last_target_progress >
           ucs_time_from_usec(UCT_XRCINLINE_SHM_RECALL_USEC);
}

/* This much of the round is done. A later one has the rest. */
static ucs_status_t
uct_xrcinline_shm_round_end(uct_xrcinline_shm_op_t *op, size_t done)
{
    uct_xrcinline_shm_access_t *access = &op->transfer.access;
    struct iovec               *entry  = op->transfer.entry;

    uct_xrcinline_shm_round_close(op, done);
    op->state = UCT_XRCINLINE_SHM_OP_NEXT_ROUND;
    access->address += done;
    access->length -= done;
    entry->iov_base = (char *)entry->iov_base + done;
    entry->iov_len -= done;
    op->transfer.entry += (entry->iov_len == 0);
    return UCS_OK;
}

/* Our own copy of the round's next bytes */
static ucs_status_t
uct_xrcinline_shm_round_copy(uct_xrcinline_shm_op_t *op, size_t length)
{
    uct_xrcinline_shm_round_t *round = &op->transfer.round;
    struct iovec iov    = { (char *)op->transfer.entry->iov_base + round->moved,
                            length };
    ucs_status_t status = uct_xrcinline_shm_target_copy(
            op->target, &op->transfer.access, &iov, 1, round->moved, length);

    round->moved += (status == UCS_OK) ? length : 0;
    return status;
}

/* Copy all but the end of the round, which the target has copied. */
static ucs_status_t
uct_xrcinline_shm_round_finish(uct_xrcinline_shm_op_t *op, size_t served)
{
    const uct_xrcinline_shm_round_t *round = &op->transfer.round;
    size_t                           left  = round->length - round->moved;
    ucs_status_t                     status =
            (left > served) ? uct_xrcinline_shm_round_copy(op, left - served) :
                                                  UCS_OK;

    if (status == UCS_ERR_UNSUPPORTED) {
        return uct_xrcinline_shm_round_end(op, round->moved);
    }
    return (status == UCS_OK) ? uct_xrcinline_shm_round_end(op, round->length) :
                                status;
}

static ucs_status_t uct_xrcinline_shm_round_refused(uct_xrcinline_shm_op_t *op)
{
    uct_xrcinline_shm_op_withdraw(op);
    return uct_xrcinline_shm_target_refused(
            op->target, xi_mailbox_status_state(op->status),
            uct_xrcinline_shm_key_may_expire(op->transfer.access.key));
}

/* Post the round, and copy chunks from its front until none is left. After a
 * failure we only claim them, and the end of the round tries again. */
static void uct_xrcinline_shm_shared_begin(uct_xrcinline_shm_op_t *op)
{
    const uct_xrcinline_shm_access_t *access = &op->transfer.access;
    const uct_xrcinline_shm_round_t  *round  = &op->transfer.round;
    size_t                            chunk  = ucs_min(
                                        xi_align_up((round->length / 2) + UCT_XRCINLINE_SHM_HEAD_START,
                                                    UCT_XRCINLINE_SHM_CHUNK_ALIGN),
                                        UCT_XRCINLINE_SHM_MAX_CHUNK);
    ucs_status_t  status  = UCS_OK;
    xi_command_t *command = uct_xrcinline_shm_op_write_command(
            op,
            access->is_write ? XI_COMMAND_SHARED_PUT : XI_COMMAND_SHARED_GET,
            access, round->length);

    command->shared.address    = (uintptr_t)op->transfer.entry->iov_base;
    command->shared.process_id = *xi_process_id();
    command->shared.id_address = (uintptr_t)xi_process_id();
    command->shared.pid        = op->target->own_pid;
    command->shared.chunk_size = chunk;
    op->mailbox->place         = uct_xrcinline_shm_exports_find(
                    op->target->initiator->exports, command->shared.address,
                    round->length);
    xi_mailbox_set_chunks(op->mailbox, ucs_div_round_up(round->length, chunk));
    uct_xrcinline_shm_op_post(op, round->length);
    op->state = UCT_XRCINLINE_SHM_OP_SHARED_ROUND;

    while (xi_mailbox_claim_first(op->mailbox)) {
        if (status == UCS_OK) {
            status = uct_xrcinline_shm_round_copy(
                    op, ucs_min(chunk, round->length - round->moved));
        }
    }
}

static ucs_status_t uct_xrcinline_shm_shared_step(uct_xrcinline_shm_op_t *op)
{
    uct_xrcinline_shm_round_t *round  = &op->transfer.round;
    size_t                     served = 0;

    if (uct_xrcinline_shm_op_poll(op) > XI_MAILBOX_DONE) {
        return uct_xrcinline_shm_round_refused(op);
    }

    if (uct_xrcinline_shm_op_withdraw(op)) {
        served = xi_mailbox_status_served(op->status);
    } else if (!uct_xrcinline_shm_round_is_overdue(round)) {
        return UCS_INPROGRESS;
    } else if (!uct_xrcinline_shm_op_recall(op)) {
        round->last_target_progress = ucs_get_time();
        return UCS_INPROGRESS;
    }

    uct_xrcinline_shm_share_note(&op->target->share, served, round->length);
    return uct_xrcinline_shm_round_finish(op, served);
}

/* Copy the round's next piece. Returns 0 if the target has named a buffer for
 * it that it cannot have held. */
static int
uct_xrcinline_shm_bounce_move_piece(uct_xrcinline_shm_op_t *op, size_t size)
{
    const uct_xrcinline_shm_round_t *round = &op->transfer.round;
    char *local  = (char *)op->transfer.entry->iov_base + round->moved;
    char *shared = uct_xrcinline_shm_op_buffer(op) +
                   (round->moved % XI_MAILBOX_BUFFER_SIZE);
    unsigned piece = (round->duplex != NULL) ?
                             *(volatile uint8_t *)xi_mailbox_piece_at(
                                     op->mailbox, round->moved) :
                             XI_MAILBOX_NO_DUPLEX;

    if (op->transfer.access.is_write) {
        xi_copy(shared, local, size);
    } else if (piece == XI_MAILBOX_NO_DUPLEX) {
        xi_copy(local, shared, size);
    } else if ((shared = xi_duplex_take(round->duplex, piece - 1)) != NULL) {
        xi_copy(local, shared, size);
        xi_duplex_reuse(round->duplex, piece - 1);
    }
    return shared != NULL;
}

/* Copy our side of the buffer as far as the target's allows. Returns as above.
 */
static int
uct_xrcinline_shm_bounce_move(uct_xrcinline_shm_op_t *op, size_t served)
{
    uct_xrcinline_shm_round_t *round  = &op->transfer.round;
    int                        is_put = op->transfer.access.is_write;
    size_t                     end =
            is_put ? ucs_min(round->length, served + XI_MAILBOX_BUFFER_SIZE) :
                                         served;
    ucs_time_t start;
    size_t     size;

    if (round->moved >= end) {
        return 1;
    }

    for (start = ucs_get_time(); round->moved < end;) {
        size = xi_mailbox_piece(round->moved, end);
        if (!uct_xrcinline_shm_bounce_move_piece(op, size)) {
            return 0;
        }

        round->moved += size;
        xi_mailbox_set_limit(
                op->mailbox,
                is_put ? round->moved :
                         ucs_min(round->length,
                                 round->moved + XI_MAILBOX_BUFFER_SIZE));
    }
    round->copy_time += ucs_get_time() - start;
    return 1;
}

static void uct_xrcinline_shm_bounce_begin(uct_xrcinline_shm_op_t *op)
{
    const uct_xrcinline_shm_access_t *access = &op->transfer.access;
    uct_xrcinline_shm_round_t        *round  = &op->transfer.round;

    uct_xrcinline_shm_op_write_command(
            op, access->is_write ? XI_COMMAND_PUT : XI_COMMAND_GET, access,
            round->length)
            ->duplex       = (round->duplex != NULL) ?
                                     (1 + round->duplex->partner_place) :
                                     XI_MAILBOX_NO_DUPLEX;
    op->mailbox->copy_time = 0;
    uct_xrcinline_shm_op_post(
            op, access->is_write ?
                        0 :
                        ucs_min(round->length, XI_MAILBOX_BUFFER_SIZE));
    op->state = UCT_XRCINLINE_SHM_OP_BOUNCE_ROUND;
    uct_xrcinline_shm_bounce_move(op, 0);
    uct_xrcinline_shm_op_notify(op);
    round->last_target_progress = ucs_get_time();
}

/* A target that is stopped in a put would write when it goes on, so that one
 * has to be waited for. */
static int uct_xrcinline_shm_bounce_give_up(uct_xrcinline_shm_op_t *op)
{
    if (!uct_xrcinline_shm_round_is_neglected(op)) {
        return 0;
    }
    if (!uct_xrcinline_shm_op_withdraw(op) && !op->transfer.access.is_write &&
        uct_xrcinline_shm_round_is_overdue(&op->transfer.round)) {
        uct_xrcinline_shm_op_orphan(op);
    }
    return op->mailbox == NULL;
}

static ucs_status_t uct_xrcinline_shm_bounce_step(uct_xrcinline_shm_op_t *op)
{
    uct_xrcinline_shm_round_t *round       = &op->transfer.round;
    uint64_t                   last_status = op->status;
    size_t                     moved       = round->moved, served;

    if (uct_xrcinline_shm_op_poll(op) > XI_MAILBOX_DONE) {
        return uct_xrcinline_shm_round_refused(op);
    }

    served = ucs_min(xi_mailbox_status_served(op->status), round->length);
    if (!uct_xrcinline_shm_bounce_move(op, served)) {
        xi_mailbox_set_limit(op->mailbox, 0);
        uct_xrcinline_shm_op_orphan(op);
        return uct_xrcinline_shm_round_end(op, round->moved);
    }
    if ((served == round->length) &&
        (xi_mailbox_status_state(op->status) == XI_MAILBOX_DONE)) {
        round->copy_time += op->mailbox->copy_time;
        uct_xrcinline_shm_op_withdraw(op);
        return uct_xrcinline_shm_round_end(op, served);
    }

    if (round->moved != moved) {
        uct_xrcinline_shm_op_notify(op);
    }
    if (op->status != last_status) {
        round->last_target_progress = ucs_get_time();
    } else if (uct_xrcinline_shm_bounce_give_up(op)) {
        uct_xrcinline_shm_share_note(&op->target->share, 0, round->length);
        return uct_xrcinline_shm_round_end(op, served);
    }
    return UCS_INPROGRESS;
}

static ucs_status_t
uct_xrcinline_shm_round_begin(uct_xrcinline_shm_op_t *op, size_t length)
{
    uct_xrcinline_shm_access_t *access = &op->transfer.access;
    uct_xrcinline_shm_round_t  *round  = &op->transfer.round;
    ucs_status_t                status = uct_xrcinline_shm_access_check_local(
                           access, op->transfer.entry->iov_base, length);

    if (status != UCS_OK) {
        return status;
    }
    if ((access->path == UCT_XRCINLINE_SHM_PATH_KERNEL) &&
        !op->target->may_copy) {
        access->path = UCT_XRCINLINE_SHM_PATH_TARGET;
    }

    uct_xrcinline_shm_round_open(op, length);
    if ((round->method == UCT_XRCINLINE_SHM_METHOD_SHARED) &&
        uct_xrcinline_shm_op_take_mailbox(op, 0)) {
        uct_xrcinline_shm_shared_begin(op);
    } else if ((round->method == UCT_XRCINLINE_SHM_METHOD_BOUNCE) &&
               uct_xrcinline_shm_op_take_mailbox(op, 1)) {
        uct_xrcinline_shm_bounce_begin(op);
    } else if (access->path == UCT_XRCINLINE_SHM_PATH_TARGET) {
        return UCS_INPROGRESS;
    } else {
        round->method = UCT_XRCINLINE_SHM_METHOD_ALONE;
        return uct_xrcinline_shm_round_finish(op, 0);
    }
    return UCS_OK;
}

/* One call begins rounds of at most one longest round's length in all. */
static ucs_status_t
uct_xrcinline_shm_transfer_begin_round(uct_xrcinline_shm_op_t *op,
                                       size_t                 *begun_p)
{
    size_t *quota = &op->target->initiator->quota;
    size_t  length =
            ucs_min(op->transfer.entry->iov_len, UCT_XRCINLINE_SHM_MAX_ROUND);
    ucs_status_t status;

    if ((*quota == 0) || (*begun_p + length > UCT_XRCINLINE_SHM_MAX_ROUND)) {
        return UCS_INPROGRESS;
    }

    status = uct_xrcinline_shm_round_begin(op, length);
    if (status == UCS_OK) {
        *begun_p += length;
        *quota -= ucs_min(length, *quota);
    }
    return status;
}

void uct_xrcinline_shm_transfer_end(uct_xrcinline_shm_op_t *op)
{
    uct_xrcinline_shm_round_close(op, 0);
    op->state = UCT_XRCINLINE_SHM_OP_IDLE;
    uct_xrcinline_shm_key_release(op->transfer.access.key);
    op->transfer.access.key = NULL;
}

ucs_status_t uct_xrcinline_shm_transfer_step(uct_xrcinline_shm_op_t *op)
{
    size_t       begun = 0;
    ucs_status_t status;

    do {
        if (op->state == UCT_XRCINLINE_SHM_OP_SHARED_ROUND) {
            status = uct_xrcinline_shm_shared_step(op);
        } else if (op->state == UCT_XRCINLINE_SHM_OP_BOUNCE_ROUND) {
            status = uct_xrcinline_shm_bounce_step(op);
        } else {
            status = uct_xrcinline_shm_transfer_begin_round(op, &begun);
        }
    } while ((status == UCS_OK) && (op->transfer.access.length > 0));

    if (status != UCS_INPROGRESS) {
        uct_xrcinline_shm_transfer_end(op);
    }
    return status;
}

ucs_status_t
uct_xrcinline_shm_transfer_start(uct_xrcinline_shm_op_t     *op,
                                 uct_xrcinline_shm_access_t *access,
                                 const uct_iov_t *iov, size_t iovcnt)
{
    struct iovec *list  = op->transfer.iov;
    unsigned      count = 0;
    ucs_status_t  status;

    for (; iovcnt > 0; ++iov, --iovcnt) {
        list[count] = (struct iovec){ iov->buffer, uct_iov_get_length(iov) };
        count += (list[count].iov_len > 0);
    }

    if (access->length < ((access->path == UCT_XRCINLINE_SHM_PATH_MAPPED) ?
                                  UCT_XRCINLINE_SHM_MIN_SHARED_MAPPED :
                                  UCT_XRCINLINE_SHM_MIN_SHARED)) {
        status = uct_xrcinline_shm_target_copy(op->target, access, list, count,
                                               0, access->length);
        if (status != UCS_ERR_UNSUPPORTED) {
            return status;
        }
    }

    op->state           = UCT_XRCINLINE_SHM_OP_NEXT_ROUND;
    op->transfer.entry  = list;
    op->transfer.access = *access;
    uct_xrcinline_shm_key_hold(access->key);

    status       = uct_xrcinline_shm_transfer_step(op);
    access->path = op->transfer.access.path;
    return status;
}

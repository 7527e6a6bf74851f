/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "step.h"

#include "burst.h"
#include "request.h"
#include "transfer.h"

static ucs_status_t uct_xrcinline_shm_op_step_abort(uct_xrcinline_shm_op_t *op)
{
    uct_xrcinline_shm_op_poll(op);
    if (!uct_xrcinline_shm_op_withdraw(op) &&
        !uct_xrcinline_shm_op_recall(op)) {
        return UCS_INPROGRESS;
    }

    uct_xrcinline_shm_transfer_end(op);
    return op->result;
}

ucs_status_t uct_xrcinline_shm_op_step(uct_xrcinline_shm_op_t *op)
{
    switch (op->state) {
    case UCT_XRCINLINE_SHM_OP_REQUEST:
        return uct_xrcinline_shm_request_step(op);
    case UCT_XRCINLINE_SHM_OP_BURST:
        return uct_xrcinline_shm_burst_step(op);
    case UCT_XRCINLINE_SHM_OP_ABORTING:
        return uct_xrcinline_shm_op_step_abort(op);
    default:
        return uct_xrcinline_shm_transfer_step(op);
    }
}

ucs_status_t
uct_xrcinline_shm_op_abort(uct_xrcinline_shm_op_t *op, ucs_status_t result)
{
    if ((op->mailbox == NULL) ||
        xi_socket_is_inherited(op->target->txq->socket)) {
        /* It is between two rounds, or the mailbox is our parent's. */
        op->mailbox                = NULL;
        op->transfer.round.is_open = 0;
    } else if ((op->state == UCT_XRCINLINE_SHM_OP_REQUEST) ||
               (op->state == UCT_XRCINLINE_SHM_OP_BURST)) {
        uct_xrcinline_shm_op_orphan(op);
    } else if (op->state == UCT_XRCINLINE_SHM_OP_BOUNCE_ROUND) {
        xi_mailbox_set_limit(op->mailbox, 0);
        uct_xrcinline_shm_op_poll(op);
        if (!uct_xrcinline_shm_op_withdraw(op)) {
            uct_xrcinline_shm_op_orphan(op);
        }
    } else {
        op->state  = UCT_XRCINLINE_SHM_OP_ABORTING;
        op->result = result;
        return uct_xrcinline_shm_op_step_abort(op);
    }

    if (op->state == UCT_XRCINLINE_SHM_OP_BURST) {
        uct_xrcinline_shm_burst_end(op);
    } else if (op->state != UCT_XRCINLINE_SHM_OP_REQUEST) {
        uct_xrcinline_shm_transfer_end(op);
    }
    op->state = UCT_XRCINLINE_SHM_OP_IDLE;
    return result;
}

int uct_xrcinline_shm_op_can_go_on(const uct_xrcinline_shm_op_t *op)
{
    if (op->mailbox != NULL) {
        return xi_mailbox_status(op->mailbox) != op->status;
    }
    return (op->transfer.access.path != UCT_XRCINLINE_SHM_PATH_TARGET) ||
           (uct_xrcinline_shm_op_find_mailbox(op, 1) != NULL);
}

int uct_xrcinline_shm_op_waits_for_target(const uct_xrcinline_shm_op_t *op)
{
    return (op->state == UCT_XRCINLINE_SHM_OP_REQUEST) ||
           (op->state == UCT_XRCINLINE_SHM_OP_SHARED_ROUND) ||
           ((op->state == UCT_XRCINLINE_SHM_OP_BURST) &&
            (op->burst.access.path == UCT_XRCINLINE_SHM_PATH_TARGET)) ||
           ((op->state == UCT_XRCINLINE_SHM_OP_BOUNCE_ROUND) &&
            (op->transfer.access.path == UCT_XRCINLINE_SHM_PATH_TARGET));
}

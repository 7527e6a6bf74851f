/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "op.h"

#include <os/procfs.h>

/* The lowest keeps the fewest pages in use. */
xi_mailbox_t *
uct_xrcinline_shm_op_find_mailbox(const uct_xrcinline_shm_op_t *op,
                                  int                           needs_buffer)
{
    xi_mailbox_t *mailboxes = op->target->txq->layout.mailboxes;
    unsigned      end       = needs_buffer ? XI_LAYOUT_NUM_BUFFERED_MAILBOXES :
                                             XI_LAYOUT_NUM_MAILBOXES;
    unsigned      i;

    for (i = needs_buffer ? 0 : XI_LAYOUT_NUM_BUFFERED_MAILBOXES; i < end;
         ++i) {
        if (xi_mailbox_owner(&mailboxes[i]) == XI_MAILBOX_NO_OWNER) {
            return &mailboxes[i];
        }
    }
    return NULL;
}

int uct_xrcinline_shm_op_take_mailbox(uct_xrcinline_shm_op_t *op,
                                      int                     needs_buffer)
{
    do {
        op->mailbox = uct_xrcinline_shm_op_find_mailbox(op, needs_buffer);
    } while ((op->mailbox != NULL) &&
             !xi_mailbox_hand_over(op->mailbox, XI_MAILBOX_NO_OWNER,
                                   op->target->txq->id));
    return op->mailbox != NULL;
}

xi_command_t *
uct_xrcinline_shm_op_write_command(uct_xrcinline_shm_op_t           *op,
                                   xi_command_kind_t                 kind,
                                   const uct_xrcinline_shm_access_t *access,
                                   size_t                            length)
{
    op->mailbox->command =
            (xi_command_t){ .kind            = kind,
                            .may_be_unmapped = access->has_faulted,
                            .region_index    = access->key->index,
                            .region_token    = access->key->token,
                            .address         = access->address,
                            .length          = length };
    return &op->mailbox->command;
}

static void uct_xrcinline_shm_op_set_doorbell(const uct_xrcinline_shm_op_t *op)
{
    const xi_layout_t *layout = &op->target->txq->layout;

    xi_bits_set(&layout->doorbell->service,
                UCS_BIT(op->mailbox - layout->mailboxes));
}

void uct_xrcinline_shm_op_post(uct_xrcinline_shm_op_t *op, uint64_t limit)
{
    op->status = xi_mailbox_status_make(XI_MAILBOX_POSTED, 0);
    xi_mailbox_set_limit(op->mailbox, limit);
    xi_mailbox_set_status(op->mailbox, XI_MAILBOX_POSTED, 0);
    uct_xrcinline_shm_op_set_doorbell(op);
}

void uct_xrcinline_shm_op_notify(uct_xrcinline_shm_op_t *op)
{
    xi_doorbell_fence();
    uct_xrcinline_shm_op_set_doorbell(op);
    xi_txq_wake(op->target->txq);
}

static void uct_xrcinline_shm_op_leave_mailbox(uct_xrcinline_shm_op_t *op,
                                               uint64_t next_owner)
{
    xi_mailbox_hand_over(op->mailbox, op->target->txq->id, next_owner);
    op->mailbox = NULL;
}

int uct_xrcinline_shm_op_withdraw(uct_xrcinline_shm_op_t *op)
{
    xi_mailbox_state_t state = xi_mailbox_status_state(op->status);

    if ((state == XI_MAILBOX_BUSY) ||
        ((state == XI_MAILBOX_POSTED) &&
         !xi_mailbox_take_command(op->mailbox, op->status, XI_MAILBOX_IDLE))) {
        return 0;
    }

    uct_xrcinline_shm_op_leave_mailbox(op, XI_MAILBOX_NO_OWNER);
    return 1;
}

void uct_xrcinline_shm_op_orphan(uct_xrcinline_shm_op_t *op)
{
    uct_xrcinline_shm_op_leave_mailbox(op, XI_MAILBOX_ORPHAN);
}

int uct_xrcinline_shm_op_recall(uct_xrcinline_shm_op_t *op)
{
    const xi_txq_t *txq    = op->target->txq;
    pid_t           thread = xi_mailbox_cancel_chunks(op->mailbox);

    if ((thread != 0) &&
        !xi_procfs_is_outside_copy(op->target->process.pid, thread) &&
        !xi_socket_is_gone(txq->socket, txq->receiver_id)) {
        return 0;
    }

    uct_xrcinline_shm_op_orphan(op);
    return 1;
}

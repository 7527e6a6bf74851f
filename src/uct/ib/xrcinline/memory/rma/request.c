/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "request.h"

#include <ucs/time/time.h>

#include <sched.h>

/* Enough for a target that sleeps to wake */
#define UCT_XRCINLINE_SHM_GET_NOW_USEC 100

void uct_xrcinline_shm_request_unpack(void *dest, const void *data,
                                      size_t length)
{
    memcpy(dest, data, length);
}

/* Needs the command written. */
static ucs_status_t
uct_xrcinline_shm_request_post(uct_xrcinline_shm_op_t           *op,
                               const uct_xrcinline_shm_access_t *access,
                               uct_unpack_callback_t unpack, void *arg,
                               const void *result)
{
    op->state                  = UCT_XRCINLINE_SHM_OP_REQUEST;
    op->request.unpack         = unpack;
    op->request.arg            = arg;
    op->request.result         = result;
    op->request.length         = access->length;
    op->request.key_may_expire = uct_xrcinline_shm_key_may_expire(access->key);
    uct_xrcinline_shm_op_post(op, access->length);
    uct_xrcinline_shm_op_notify(op);
    return UCS_INPROGRESS;
}

ucs_status_t
uct_xrcinline_shm_request_put(uct_xrcinline_shm_op_t           *op,
                              const uct_xrcinline_shm_access_t *access,
                              const void                       *buffer)
{
    ucs_status_t status = uct_xrcinline_shm_access_check_local(access, buffer,
                                                               access->length);

    if (status != UCS_OK) {
        return status;
    }
    if (!uct_xrcinline_shm_op_take_mailbox(op, 1)) {
        return UCS_ERR_NO_RESOURCE;
    }

    memcpy(uct_xrcinline_shm_op_buffer(op), buffer, access->length);
    uct_xrcinline_shm_op_write_command(op, XI_COMMAND_PUT, access,
                                       access->length);
    return uct_xrcinline_shm_request_post(op, access, NULL, NULL, NULL);
}

ucs_status_t
uct_xrcinline_shm_request_get(uct_xrcinline_shm_op_t           *op,
                              const uct_xrcinline_shm_access_t *access,
                              uct_unpack_callback_t unpack, void *arg)
{
    if (!uct_xrcinline_shm_op_take_mailbox(op, 1)) {
        return UCS_ERR_NO_RESOURCE;
    }

    uct_xrcinline_shm_op_write_command(op, XI_COMMAND_GET, access,
                                       access->length);
    return uct_xrcinline_shm_request_post(op, access, unpack, arg,
                                          uct_xrcinline_shm_op_buffer(op));
}

ucs_status_t
uct_xrcinline_shm_request_atomic(uct_xrcinline_shm_op_t           *op,
                                 const uct_xrcinline_shm_access_t *access,
                                 const uct_xrcinline_shm_atomic_t *atomic)
{
    xi_command_t *command;

    if (!uct_xrcinline_shm_op_take_mailbox(op, 0)) {
        return UCS_ERR_NO_RESOURCE;
    }

    command = uct_xrcinline_shm_op_write_command(op, XI_COMMAND_ATOMIC, access,
                                                 access->length);
    command->atomic.op      = atomic->opcode;
    command->atomic.operand = atomic->operand;
    command->atomic.compare = atomic->compare;
    return uct_xrcinline_shm_request_post(
            op, access,
            (atomic->result != NULL) ? uct_xrcinline_shm_request_unpack : NULL,
            atomic->result, &op->mailbox->old_value);
}

ucs_status_t uct_xrcinline_shm_request_step(uct_xrcinline_shm_op_t *op)
{
    xi_mailbox_state_t state = uct_xrcinline_shm_op_poll(op);

    if ((state == XI_MAILBOX_POSTED) || (state == XI_MAILBOX_BUSY)) {
        return UCS_INPROGRESS;
    }

    if ((state == XI_MAILBOX_DONE) && (op->request.unpack != NULL)) {
        op->request.unpack(op->request.arg, op->request.result,
                           op->request.length);
    }

    uct_xrcinline_shm_op_withdraw(op);
    op->state = UCT_XRCINLINE_SHM_OP_IDLE;
    return (state == XI_MAILBOX_DONE) ?
                   UCS_OK :
                   uct_xrcinline_shm_target_refused(op->target, state,
                                                    op->request.key_may_expire);
}

/* Yielding lets the target run if it waits for our core. */
ucs_status_t
uct_xrcinline_shm_request_get_now(uct_xrcinline_shm_op_t           *op,
                                  const uct_xrcinline_shm_access_t *access,
                                  void                             *buffer)
{
    ucs_time_t deadline =
            ucs_get_time() + ucs_time_from_usec(UCT_XRCINLINE_SHM_GET_NOW_USEC);
    ucs_status_t status = uct_xrcinline_shm_access_check_local(access, buffer,
                                                               access->length);

    if (status == UCS_OK) {
        status = uct_xrcinline_shm_request_get(
                op, access, uct_xrcinline_shm_request_unpack, buffer);
    }
    while ((status == UCS_INPROGRESS) && (ucs_get_time() < deadline)) {
        sched_yield();
        status = uct_xrcinline_shm_request_step(op);
    }
    if (status != UCS_INPROGRESS) {
        return status;
    }

    if (!uct_xrcinline_shm_op_withdraw(op)) {
        uct_xrcinline_shm_op_orphan(op);
    }
    op->state = UCT_XRCINLINE_SHM_OP_IDLE;
    return UCS_ERR_NO_RESOURCE;
}

/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "burst.h"

#include <ucs/debug/memtrack_int.h>

/* About what a few system calls take */
#define UCT_XRCINLINE_SHM_BURST_PATIENCE_USEC 5

/* Bounds the work of the call that ends a burst */
#define UCT_XRCINLINE_SHM_BURST_MAX_BLOCKS 1024

/* It outlives the burst, since a user's completion may start another. */
struct uct_xrcinline_shm_burst_gets {
    uct_completion_t          super;
    unsigned                  count;
    uct_xrcinline_shm_block_t blocks[UCT_XRCINLINE_SHM_BURST_MAX_BLOCKS];
};

static void uct_xrcinline_shm_burst_complete_gets(uct_completion_t *comp)
{
    uct_xrcinline_shm_burst_gets_t *gets =
            ucs_derived_of(comp, uct_xrcinline_shm_burst_gets_t);
    unsigned i;

    for (i = 0; i < gets->count; ++i) {
        uct_invoke_completion(gets->blocks[i].comp, comp->status);
    }
    ucs_free(gets);
}

static uct_xrcinline_shm_burst_gets_t *uct_xrcinline_shm_burst_new_gets(void)
{
    uct_xrcinline_shm_burst_gets_t *gets =
            ucs_malloc(sizeof(*gets), "xrcinline burst");

    if (gets != NULL) {
        gets->super = (uct_completion_t){ uct_xrcinline_shm_burst_complete_gets,
                                          1, UCS_OK };
        gets->count = 0;
    }
    return gets;
}

static xi_burst_entry_t *
uct_xrcinline_shm_burst_entry(const uct_xrcinline_shm_op_t *op, unsigned index)
{
    return xi_burst_entry(uct_xrcinline_shm_op_buffer(op),
                          op->burst.access.length, index);
}

int uct_xrcinline_shm_burst_begin(uct_xrcinline_shm_op_t           *op,
                                  const uct_xrcinline_shm_access_t *access,
                                  const uct_xrcinline_shm_block_t  *block,
                                  uct_completion_t                **comp_p)
{
    int needs_target = (access->path == UCT_XRCINLINE_SHM_PATH_TARGET) ||
                       !op->target->may_copy;
    uct_xrcinline_shm_access_t region = *access;

    if ((access->path == UCT_XRCINLINE_SHM_PATH_MAPPED) ||
        (access->length > XI_BURST_MAX_BLOCK) || access->key->is_own ||
        (op->target->initiator->setting == UCT_XRCINLINE_COPY_ALONE) ||
        !uct_xrcinline_shm_stride_note(&op->target->stride, access->address,
                                       access->length, needs_target) ||
        !uct_xrcinline_shm_op_take_mailbox(op, 1)) {
        return 0;
    }

    op->burst.gets =
            access->is_write ? NULL : uct_xrcinline_shm_burst_new_gets();
    if (!access->is_write && (op->burst.gets == NULL)) {
        op->status = xi_mailbox_status_make(XI_MAILBOX_IDLE, 0);
        uct_xrcinline_shm_op_withdraw(op);
        return 0;
    }

    op->state        = UCT_XRCINLINE_SHM_OP_BURST;
    op->burst.access = *access;
    op->burst.access.path =
            needs_target ? UCT_XRCINLINE_SHM_PATH_TARGET : access->path;
    op->burst.count    = 0;
    op->burst.num_done = 0;
    uct_xrcinline_shm_key_hold(access->key);

    region.address = access->key->address;
    uct_xrcinline_shm_op_write_command(
            op, access->is_write ? XI_COMMAND_BURST_PUT : XI_COMMAND_BURST_GET,
            &region, access->key->length)
            ->block_size = access->length;
    uct_xrcinline_shm_op_post(op, 0);
    uct_xrcinline_shm_burst_add(op, access->address, block);
    *comp_p = access->is_write ? NULL : &op->burst.gets->super;
    return 1;
}

/* The blocks below this one have been copied to or from the target. */
static void
uct_xrcinline_shm_burst_advance(uct_xrcinline_shm_op_t *op, uint64_t end)
{
    const uct_xrcinline_shm_block_t *block;

    for (; op->burst.num_done < ucs_min(end, op->burst.count);
         ++op->burst.num_done) {
        if (op->burst.gets != NULL) {
            block = &op->burst.gets->blocks[op->burst.num_done];
            block->unpack(block->arg,
                          uct_xrcinline_shm_burst_entry(op, op->burst.num_done)
                                  ->block,
                          op->burst.access.length);
        }
    }
}

static int
uct_xrcinline_shm_burst_window_is_full(const uct_xrcinline_shm_op_t *op)
{
    return op->burst.count - op->burst.num_done ==
           xi_burst_window(op->burst.access.length);
}

int uct_xrcinline_shm_burst_has_room(uct_xrcinline_shm_op_t *op)
{
    if ((op->state != UCT_XRCINLINE_SHM_OP_BURST) ||
        (op->burst.count == UCT_XRCINLINE_SHM_BURST_MAX_BLOCKS)) {
        return 0;
    }

    if (uct_xrcinline_shm_burst_window_is_full(op)) {
        uct_xrcinline_shm_burst_advance(
                op, xi_mailbox_status_served(xi_mailbox_status(op->mailbox)));
    }
    return !uct_xrcinline_shm_burst_window_is_full(op);
}

int uct_xrcinline_shm_burst_fits(uct_xrcinline_shm_op_t           *op,
                                 const uct_xrcinline_shm_access_t *access)
{
    return uct_xrcinline_shm_burst_has_room(op) &&
           (access->key == op->burst.access.key) &&
           (access->length == op->burst.access.length) &&
           (access->is_write == op->burst.access.is_write) &&
           uct_xrcinline_shm_is_within(access->address, access->length,
                                       access->key->address,
                                       access->key->length);
}

void uct_xrcinline_shm_burst_add(uct_xrcinline_shm_op_t *op, uint64_t address,
                                 const uct_xrcinline_shm_block_t *block)
{
    xi_burst_entry_t *entry =
            uct_xrcinline_shm_burst_entry(op, op->burst.count);

    entry->offset = address - op->burst.access.key->address;
    if (op->burst.access.is_write) {
        xi_copy(entry->block, block->arg, op->burst.access.length);
    } else {
        op->burst.gets->blocks[op->burst.gets->count++] = *block;
    }

    op->burst.waiting_since = 0;
    xi_mailbox_set_limit(op->mailbox, ++op->burst.count);
    uct_xrcinline_shm_op_notify(op);
}

/* The mailbox is idle. What the kernel will not copy goes back to the target.
 */
static ucs_status_t
uct_xrcinline_shm_burst_copy_rest(uct_xrcinline_shm_op_t *op, unsigned index)
{
    uct_xrcinline_shm_access_t *access = &op->burst.access;
    ucs_status_t                status = UCS_OK;
    xi_burst_entry_t           *entry;
    struct iovec                iov;
    uint64_t                    offset;

    access->address = access->key->address;
    for (; (status == UCS_OK) && (index < op->burst.count); ++index) {
        entry = uct_xrcinline_shm_burst_entry(op, index);
        if (!xi_burst_offset(entry, access->length, access->key->length,
                             &offset)) {
            return uct_xrcinline_shm_target_refused(op->target,
                                                    XI_MAILBOX_BAD_KEY, 0);
        }

        iov    = (struct iovec){ entry->block, access->length };
        status = uct_xrcinline_shm_target_copy(op->target, access, &iov, 1,
                                               offset, access->length);
    }
    if (status != UCS_ERR_UNSUPPORTED) {
        return status;
    }

    op->mailbox->command.may_be_unmapped = access->has_faulted;
    op->status = xi_mailbox_status_make(XI_MAILBOX_POSTED, index - 1);
    xi_mailbox_set_status(op->mailbox, XI_MAILBOX_POSTED, index - 1);
    uct_xrcinline_shm_op_notify(op);
    return UCS_INPROGRESS;
}

static int uct_xrcinline_shm_burst_is_left_alone(uct_xrcinline_shm_op_t *op,
                                                 uint64_t last_status)
{
    ucs_time_t now = ucs_get_time();

    if ((op->status != last_status) || (op->burst.waiting_since == 0)) {
        op->burst.waiting_since = now;
    }
    return (op->burst.access.path != UCT_XRCINLINE_SHM_PATH_TARGET) &&
           (now - op->burst.waiting_since >
            ucs_time_from_usec(UCT_XRCINLINE_SHM_BURST_PATIENCE_USEC));
}

void uct_xrcinline_shm_burst_end(uct_xrcinline_shm_op_t *op)
{
    op->state = UCT_XRCINLINE_SHM_OP_IDLE;
    uct_xrcinline_shm_key_release(op->burst.access.key);
}

ucs_status_t uct_xrcinline_shm_burst_step(uct_xrcinline_shm_op_t *op)
{
    uint64_t           last_status = op->status;
    xi_mailbox_state_t state       = uct_xrcinline_shm_op_poll(op);
    unsigned           served;
    ucs_status_t       status;

    uct_xrcinline_shm_burst_advance(op, xi_mailbox_status_served(op->status));
    served = op->burst.num_done;
    if (state > XI_MAILBOX_DONE) {
        status = uct_xrcinline_shm_target_refused(
                op->target, state,
                uct_xrcinline_shm_key_may_expire(op->burst.access.key));
    } else if ((state == XI_MAILBOX_BUSY) ||
               ((served < op->burst.count) &&
                !uct_xrcinline_shm_burst_is_left_alone(op, last_status)) ||
               !xi_mailbox_take_command(op->mailbox, op->status,
                                        XI_MAILBOX_IDLE)) {
        return UCS_INPROGRESS;
    } else {
        op->status = xi_mailbox_status_make(XI_MAILBOX_IDLE, 0);
        status     = uct_xrcinline_shm_burst_copy_rest(op, served);
    }
    if (status == UCS_INPROGRESS) {
        return status;
    }

    if (status == UCS_OK) {
        uct_xrcinline_shm_burst_advance(op, op->burst.count);
    }
    uct_xrcinline_shm_op_withdraw(op);
    uct_xrcinline_shm_burst_end(op);
    uct_xrcinline_shm_stride_note_burst(&op->target->stride, served,
                                        op->burst.access.length);
    uct_xrcinline_shm_stride_note_end(&op->target->stride);
    return status;
}

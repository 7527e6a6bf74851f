/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * One operation that outlasts its call, and its use of a mailbox.
 *
 * A request is one command, which the target serves in one go. A burst is
 * many short accesses. A transfer is a zero-copy put or get, and goes in
 * rounds.
 */

#ifndef UCT_XRCINLINE_SHM_RMA_OP_H_
#define UCT_XRCINLINE_SHM_RMA_OP_H_

#include "target.h"

#define UCT_XRCINLINE_SHM_MAX_IOV 16

typedef enum {
    UCT_XRCINLINE_SHM_OP_IDLE,
    UCT_XRCINLINE_SHM_OP_REQUEST,
    UCT_XRCINLINE_SHM_OP_BURST,
    UCT_XRCINLINE_SHM_OP_NEXT_ROUND,
    UCT_XRCINLINE_SHM_OP_SHARED_ROUND, /* our chunks are done, and the target's
                                          may not be */
    UCT_XRCINLINE_SHM_OP_BOUNCE_ROUND,
    UCT_XRCINLINE_SHM_OP_ABORTING /* the target may still be copying a chunk */
} uct_xrcinline_shm_op_state_t;

typedef struct {
    uct_xrcinline_shm_method_t method;
    size_t                     length;
    size_t                     moved; /* by us */
    ucs_time_t                 started;
    ucs_time_t                 last_target_progress;
    ucs_time_t
             copy_time; /* of a bounce: ours, and at its end the target's too */
    uint64_t target_rounds; /* from its doorbell, as this one began */
    int is_open; /* it has a choice of methods, and is counted in our doorbell
                  */
    int          is_exchange;
    xi_duplex_t *duplex; /* pinned, for the pieces of a bounced get; or NULL */
} uct_xrcinline_shm_round_t;

typedef struct uct_xrcinline_shm_burst_gets uct_xrcinline_shm_burst_gets_t;

typedef struct {
    uct_xrcinline_shm_op_state_t state;
    uct_xrcinline_shm_target_t  *target;
    xi_mailbox_t                *mailbox; /* or NULL */
    uint64_t                     status;  /* of the mailbox, at the last step */
    ucs_status_t                 result;  /* once it is aborted */

    struct {
        uct_unpack_callback_t unpack; /* of the result, or NULL */
        void                 *arg;
        const void           *result;
        size_t                length;
        int                   key_may_expire;
    } request;

    struct {
        uct_xrcinline_shm_access_t access; /* the first, which holds the key */
        unsigned                   count;
        unsigned   num_done;      /* whose entries may be used again */
        ucs_time_t waiting_since; /* for the target, or 0 */
        uct_xrcinline_shm_burst_gets_t *gets; /* NULL for puts */
    } burst;

    /* The access and the list's current entry shrink as it goes. */
    struct {
        uct_xrcinline_shm_access_t access; /* holds its key, or else has none */
        struct iovec              *entry;
        struct iovec               iov[UCT_XRCINLINE_SHM_MAX_IOV];
        uct_xrcinline_shm_round_t  round;
    } transfer;
} uct_xrcinline_shm_op_t;

/* One that is free, and has a buffer if asked for, or NULL */
xi_mailbox_t *
uct_xrcinline_shm_op_find_mailbox(const uct_xrcinline_shm_op_t *op,
                                  int                           needs_buffer);

/* Returns 0 if there is none. */
int uct_xrcinline_shm_op_take_mailbox(uct_xrcinline_shm_op_t *op,
                                      int                     needs_buffer);

/* Write the command for the start of an access. The caller adds to it. */
xi_command_t *
uct_xrcinline_shm_op_write_command(uct_xrcinline_shm_op_t           *op,
                                   xi_command_kind_t                 kind,
                                   const uct_xrcinline_shm_access_t *access,
                                   size_t                            length);

/* Let the target serve the command up to this limit, if it is making progress.
 */
void uct_xrcinline_shm_op_post(uct_xrcinline_shm_op_t *op, uint64_t limit);

/* Have the target look at the mailbox, even if it sleeps. */
void uct_xrcinline_shm_op_notify(uct_xrcinline_shm_op_t *op);

/* Free the mailbox, unless the target is at work, or op->status is out of date.
 */
int uct_xrcinline_shm_op_withdraw(uct_xrcinline_shm_op_t *op);

/* Leave the mailbox for the target to free. */
void uct_xrcinline_shm_op_orphan(uct_xrcinline_shm_op_t *op);

/* Leave the mailbox of a shared round, if the target's copy is sure to be over
 * or never to start. It is canceled either way. */
int uct_xrcinline_shm_op_recall(uct_xrcinline_shm_op_t *op);

static inline char *
uct_xrcinline_shm_op_buffer(const uct_xrcinline_shm_op_t *op)
{
    return xi_layout_mailbox_buffer(&op->target->txq->layout, op->mailbox);
}

/* Read the mailbox's status, and return its state. */
static inline xi_mailbox_state_t
uct_xrcinline_shm_op_poll(uct_xrcinline_shm_op_t *op)
{
    op->status = xi_mailbox_status(op->mailbox);
    return xi_mailbox_status_state(op->status);
}

#endif

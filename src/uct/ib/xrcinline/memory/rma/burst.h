/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * A burst: short puts, or short gets, of one size and through one key. Each
 * joins the list in a mailbox's buffer, which the target serves as it grows.
 * Unless the path is through the target, we can finish alone.
 */

#ifndef UCT_XRCINLINE_SHM_RMA_BURST_H_
#define UCT_XRCINLINE_SHM_RMA_BURST_H_

#include "op.h"

/* Our side of one access */
typedef struct {
    uct_unpack_callback_t unpack; /* NULL for a put */
    void                 *arg;    /* the bytes of a put */
    uct_completion_t     *comp;   /* of a get */
} uct_xrcinline_shm_block_t;

/*
 * Begin a burst with this access, if it is a block of a strided one. Returns
 * whether it has, and then the completion that is to follow the burst's end,
 * which is NULL for puts.
 */
int uct_xrcinline_shm_burst_begin(uct_xrcinline_shm_op_t           *op,
                                  const uct_xrcinline_shm_access_t *access,
                                  const uct_xrcinline_shm_block_t  *block,
                                  uct_completion_t                **comp_p);

/* Whether the operation is a burst that could take a further access */
int uct_xrcinline_shm_burst_has_room(uct_xrcinline_shm_op_t *op);

/* Whether this access could join the operation */
int uct_xrcinline_shm_burst_fits(uct_xrcinline_shm_op_t           *op,
                                 const uct_xrcinline_shm_access_t *access);

void uct_xrcinline_shm_burst_add(uct_xrcinline_shm_op_t *op, uint64_t address,
                                 const uct_xrcinline_shm_block_t *block);

ucs_status_t uct_xrcinline_shm_burst_step(uct_xrcinline_shm_op_t *op);

/* Needs the mailbox left. */
void uct_xrcinline_shm_burst_end(uct_xrcinline_shm_op_t *op);

#endif

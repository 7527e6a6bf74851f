/* SPDX-License-Identifier: BSD-3-Clause */

/* Carrying an operation of any kind on, or ending it early. */

#ifndef UCT_XRCINLINE_SHM_RMA_STEP_H_
#define UCT_XRCINLINE_SHM_RMA_STEP_H_

#include "op.h"

/* Returns UCS_INPROGRESS, or how it ended. */
ucs_status_t uct_xrcinline_shm_op_step(uct_xrcinline_shm_op_t *op);

/*
 * End it with this status: now, or else at a later step, once the target cannot
 * touch the caller's memory. Returns as a step does. A put or an atomic that
 * has returned is still served.
 */
ucs_status_t
uct_xrcinline_shm_op_abort(uct_xrcinline_shm_op_t *op, ucs_status_t result);

/* Whether a step would find something new */
int uct_xrcinline_shm_op_can_go_on(const uct_xrcinline_shm_op_t *op);

/* Whether all that it waits for is the target's work, which wakes a sleeper */
int uct_xrcinline_shm_op_waits_for_target(const uct_xrcinline_shm_op_t *op);

#endif

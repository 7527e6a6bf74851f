/* SPDX-License-Identifier: BSD-3-Clause */

/* Choosing the method of a transfer's round, and learning from how it went. */

#ifndef UCT_XRCINLINE_SHM_RMA_ROUND_H_
#define UCT_XRCINLINE_SHM_RMA_ROUND_H_

#include "op.h"

/* Start the record of a round, with the method that it should have. */
void uct_xrcinline_shm_round_open(uct_xrcinline_shm_op_t *op, size_t length);

/* It is over, with this much done. Does nothing if no round is open. */
void uct_xrcinline_shm_round_close(uct_xrcinline_shm_op_t *op, size_t done);

/* Whether the target has left a bounce round alone for too long */
int uct_xrcinline_shm_round_is_neglected(const uct_xrcinline_shm_op_t *op);

#endif

/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Zero-copy puts and gets. A large one goes in rounds, and the target takes a
 * share of each if it is making progress. Unless the path is through the
 * target, we can finish alone.
 */

#ifndef UCT_XRCINLINE_SHM_RMA_TRANSFER_H_
#define UCT_XRCINLINE_SHM_RMA_TRANSFER_H_

#include "op.h"

/* A copy through a mapping is so fast that sharing pays only from this size. */
#define UCT_XRCINLINE_SHM_MIN_SHARED_MAPPED (128 * UCS_KBYTE)

/* The list has the access's length, which is not 0. */
ucs_status_t
uct_xrcinline_shm_transfer_start(uct_xrcinline_shm_op_t     *op,
                                 uct_xrcinline_shm_access_t *access,
                                 const uct_iov_t *iov, size_t iovcnt);

ucs_status_t uct_xrcinline_shm_transfer_step(uct_xrcinline_shm_op_t *op);

/* Needs the mailbox left. */
void uct_xrcinline_shm_transfer_end(uct_xrcinline_shm_op_t *op);

#endif

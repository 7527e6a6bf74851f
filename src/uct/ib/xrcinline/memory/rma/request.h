/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Short accesses and atomics that the target makes for us. Each of the first
 * three returns UCS_INPROGRESS, UCS_ERR_NO_RESOURCE if no mailbox is free, or
 * an error.
 */

#ifndef UCT_XRCINLINE_SHM_RMA_REQUEST_H_
#define UCT_XRCINLINE_SHM_RMA_REQUEST_H_

#include "op.h"

/* A short or bcopy access fits a mailbox's buffer at once. UCP moves anything
 * longer with zero-copy. */
#define UCT_XRCINLINE_SHM_MAX_COPY 32768

typedef struct {
    unsigned opcode;
    uint64_t operand;
    uint64_t compare;
    void    *result; /* or NULL */
} uct_xrcinline_shm_atomic_t;

/* The unpack callback for a plain buffer */
void uct_xrcinline_shm_request_unpack(void *dest, const void *data,
                                      size_t length);

/* The buffer is free on return. */
ucs_status_t
uct_xrcinline_shm_request_put(uct_xrcinline_shm_op_t           *op,
                              const uct_xrcinline_shm_access_t *access,
                              const void                       *buffer);

ucs_status_t
uct_xrcinline_shm_request_get(uct_xrcinline_shm_op_t           *op,
                              const uct_xrcinline_shm_access_t *access,
                              uct_unpack_callback_t unpack, void *arg);

ucs_status_t
uct_xrcinline_shm_request_atomic(uct_xrcinline_shm_op_t           *op,
                                 const uct_xrcinline_shm_access_t *access,
                                 const uct_xrcinline_shm_atomic_t *atomic);

/* A get with no completion. It gives the target a moment to serve it, and
 * otherwise returns UCS_ERR_NO_RESOURCE, having had no effect. */
ucs_status_t
uct_xrcinline_shm_request_get_now(uct_xrcinline_shm_op_t           *op,
                                  const uct_xrcinline_shm_access_t *access,
                                  void                             *buffer);

ucs_status_t uct_xrcinline_shm_request_step(uct_xrcinline_shm_op_t *op);

#endif

/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Zero-copy puts and gets on a peer's private memory, and large ones on any.
 *
 * A large one goes in rounds, and the peer helps with each if it is making
 * progress. Where copying across processes is allowed, we can finish alone.
 */

#ifndef UCT_XRCINLINE_SHM_TRANSFER_H_
#define UCT_XRCINLINE_SHM_TRANSFER_H_

#include <uct/ib/xrcinline/memory/ep.h>

/* A copy through a mapping is so fast that help pays only from this size. */
#define UCT_XRCINLINE_SHM_MIN_SHARED_MAPPED (256 * UCS_KBYTE)

/* Copy across processes, here and now. UCS_ERR_UNSUPPORTED means that this is
 * not allowed, and that the peer has to help. The list is used up. */
ucs_status_t uct_xrcinline_shm_transfer_alone(uct_xrcinline_shm_peer_t *peer,
                                              int is_put, struct iovec *iov,
                                              unsigned count, uint64_t address,
                                              size_t length);

/* Needs job.posted's region, and the job's list, address, direction and
 * mapping. */
ucs_status_t uct_xrcinline_shm_transfer_start(uct_xrcinline_shm_ep_t *ep,
                                              size_t                  length,
                                              uct_completion_t       *comp);

#endif

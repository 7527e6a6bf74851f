/* SPDX-License-Identifier: BSD-3-Clause */

/* An endpoint of the memory device, and its send operations. */

#ifndef UCT_XRCINLINE_SHM_EP_H_
#define UCT_XRCINLINE_SHM_EP_H_

#include "peer.h"

typedef struct {
    uct_xrcinline_ep_t super; /* its send queue is a peer */
} uct_xrcinline_shm_ep_t;

UCS_CLASS_DECLARE_NEW_FUNC(uct_xrcinline_shm_ep_t, uct_ep_t,
                           const uct_ep_params_t *);
UCS_CLASS_DECLARE_DELETE_FUNC(uct_xrcinline_shm_ep_t, uct_ep_t);

ucs_status_t uct_xrcinline_shm_ep_am_short(uct_ep_h tl_ep, uint8_t id,
                                           uint64_t header, const void *payload,
                                           unsigned length);

ucs_status_t uct_xrcinline_shm_ep_am_short_iov(uct_ep_h tl_ep, uint8_t id,
                                               const uct_iov_t *iov,
                                               size_t           iovcnt);

ssize_t uct_xrcinline_shm_ep_am_bcopy(uct_ep_h tl_ep, uint8_t id,
                                      uct_pack_callback_t pack_cb, void *arg,
                                      unsigned flags);

ucs_status_t uct_xrcinline_shm_ep_flush(uct_ep_h tl_ep, unsigned flags,
                                        uct_completion_t *comp);

int uct_xrcinline_shm_ep_is_ready(uct_xrcinline_ep_t *ep);

#endif

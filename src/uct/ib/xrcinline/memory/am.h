/* SPDX-License-Identifier: BSD-3-Clause */

/* The active messages of the memory device. Each is complete on return. */

#ifndef UCT_XRCINLINE_SHM_AM_H_
#define UCT_XRCINLINE_SHM_AM_H_

#include <uct/api/uct.h>

ucs_status_t uct_xrcinline_shm_ep_am_short(uct_ep_h tl_ep, uint8_t id,
                                           uint64_t header, const void *payload,
                                           unsigned length);

ucs_status_t uct_xrcinline_shm_ep_am_short_iov(uct_ep_h tl_ep, uint8_t id,
                                               const uct_iov_t *iov,
                                               size_t           iovcnt);

ssize_t uct_xrcinline_shm_ep_am_bcopy(uct_ep_h tl_ep, uint8_t id,
                                      uct_pack_callback_t pack_cb, void *arg,
                                      unsigned flags);

ucs_status_t
uct_xrcinline_shm_ep_am_zcopy(uct_ep_h tl_ep, uint8_t id, const void *header,
                              unsigned header_length, const uct_iov_t *iov,
                              size_t iovcnt, unsigned flags,
                              uct_completion_t *comp);

#endif

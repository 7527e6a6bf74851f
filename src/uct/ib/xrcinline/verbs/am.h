/* SPDX-License-Identifier: BSD-3-Clause */

/* Active messages: inline, through a bounce buffer, or with no copy. */

#ifndef UCT_XRCINLINE_VERBS_AM_H_
#define UCT_XRCINLINE_VERBS_AM_H_

#include <uct/api/uct.h>

ucs_status_t
uct_xrcinline_verbs_ep_am_short(uct_ep_h tl_ep, uint8_t id, uint64_t header,
                                const void *payload, unsigned length);

ucs_status_t uct_xrcinline_verbs_ep_am_short_iov(uct_ep_h tl_ep, uint8_t id,
                                                 const uct_iov_t *iov,
                                                 size_t           iovcnt);

ssize_t uct_xrcinline_verbs_ep_am_bcopy(uct_ep_h tl_ep, uint8_t id,
                                        uct_pack_callback_t pack_cb, void *arg,
                                        unsigned flags);

ucs_status_t
uct_xrcinline_verbs_ep_am_zcopy(uct_ep_h tl_ep, uint8_t id, const void *header,
                                unsigned header_length, const uct_iov_t *iov,
                                size_t iovcnt, unsigned flags,
                                uct_completion_t *comp);

#endif

/* SPDX-License-Identifier: BSD-3-Clause */

/* Puts, gets and atomics. None needs the target to call progress. */

#ifndef UCT_XRCINLINE_VERBS_RMA_H_
#define UCT_XRCINLINE_VERBS_RMA_H_

#include <uct/api/uct.h>

ucs_status_t uct_xrcinline_verbs_ep_put_short(uct_ep_h    tl_ep,
                                              const void *buffer,
                                              unsigned length, uint64_t address,
                                              uct_rkey_t rkey);

ssize_t uct_xrcinline_verbs_ep_put_bcopy(uct_ep_h            tl_ep,
                                         uct_pack_callback_t pack_cb, void *arg,
                                         uint64_t address, uct_rkey_t rkey);

ucs_status_t
uct_xrcinline_verbs_ep_put_zcopy(uct_ep_h tl_ep, const uct_iov_t *iov,
                                 size_t iovcnt, uint64_t address,
                                 uct_rkey_t rkey, uct_completion_t *comp);

ucs_status_t uct_xrcinline_verbs_ep_get_bcopy(uct_ep_h              tl_ep,
                                              uct_unpack_callback_t unpack_cb,
                                              void *arg, size_t length,
                                              uint64_t address, uct_rkey_t rkey,
                                              uct_completion_t *comp);

ucs_status_t
uct_xrcinline_verbs_ep_get_zcopy(uct_ep_h tl_ep, const uct_iov_t *iov,
                                 size_t iovcnt, uint64_t address,
                                 uct_rkey_t rkey, uct_completion_t *comp);

ucs_status_t
uct_xrcinline_verbs_ep_atomic64_post(uct_ep_h tl_ep, unsigned opcode,
                                     uint64_t value, uint64_t address,
                                     uct_rkey_t rkey);

ucs_status_t
uct_xrcinline_verbs_ep_atomic64_fetch(uct_ep_h tl_ep, uct_atomic_op_t opcode,
                                      uint64_t value, uint64_t *result,
                                      uint64_t address, uct_rkey_t rkey,
                                      uct_completion_t *comp);

ucs_status_t
uct_xrcinline_verbs_ep_atomic_cswap64(uct_ep_h tl_ep, uint64_t compare,
                                      uint64_t swap, uint64_t address,
                                      uct_rkey_t rkey, uint64_t *result,
                                      uct_completion_t *comp);

#endif

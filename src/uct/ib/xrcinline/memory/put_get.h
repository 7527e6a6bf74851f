/* SPDX-License-Identifier: BSD-3-Clause */

/* The short and bcopy puts and gets of the memory device. */

#ifndef UCT_XRCINLINE_SHM_RMA_H_
#define UCT_XRCINLINE_SHM_RMA_H_

#include <uct/api/uct.h>

ucs_status_t uct_xrcinline_shm_ep_put_short(uct_ep_h tl_ep, const void *buffer,
                                            unsigned length, uint64_t address,
                                            uct_rkey_t rkey);

ssize_t uct_xrcinline_shm_ep_put_bcopy(uct_ep_h            tl_ep,
                                       uct_pack_callback_t pack_cb, void *arg,
                                       uint64_t address, uct_rkey_t rkey);

ucs_status_t uct_xrcinline_shm_ep_get_short(uct_ep_h tl_ep, void *buffer,
                                            unsigned length, uint64_t address,
                                            uct_rkey_t rkey);

ucs_status_t
uct_xrcinline_shm_ep_get_bcopy(uct_ep_h tl_ep, uct_unpack_callback_t unpack_cb,
                               void *arg, size_t length, uint64_t address,
                               uct_rkey_t rkey, uct_completion_t *comp);

#endif

/* SPDX-License-Identifier: BSD-3-Clause */

/* The zero-copy puts and gets of the memory device. */

#ifndef UCT_XRCINLINE_SHM_ZCOPY_H_
#define UCT_XRCINLINE_SHM_ZCOPY_H_

#include <uct/api/uct.h>

ucs_status_t uct_xrcinline_shm_ep_put_zcopy(uct_ep_h         tl_ep,
                                            const uct_iov_t *iov, size_t iovcnt,
                                            uint64_t address, uct_rkey_t rkey,
                                            uct_completion_t *comp);

ucs_status_t uct_xrcinline_shm_ep_get_zcopy(uct_ep_h         tl_ep,
                                            const uct_iov_t *iov, size_t iovcnt,
                                            uint64_t address, uct_rkey_t rkey,
                                            uct_completion_t *comp);

#endif

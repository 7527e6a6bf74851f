/* SPDX-License-Identifier: BSD-3-Clause */

/* UCT's operations on the memory device. */

#ifndef UCT_XRCINLINE_SHM_OPS_H_
#define UCT_XRCINLINE_SHM_OPS_H_

#include "iface_def.h"

/* am.c: each is complete on return */
UCT_XRCINLINE_IFACE_OP(ep_am_short)     uct_xrcinline_shm_ep_am_short;
UCT_XRCINLINE_IFACE_OP(ep_am_short_iov) uct_xrcinline_shm_ep_am_short_iov;
UCT_XRCINLINE_IFACE_OP(ep_am_bcopy)     uct_xrcinline_shm_ep_am_bcopy;
UCT_XRCINLINE_IFACE_OP(ep_am_zcopy)     uct_xrcinline_shm_ep_am_zcopy;

/* rma.c */
UCT_XRCINLINE_IFACE_OP(ep_put_short) uct_xrcinline_shm_ep_put_short;
UCT_XRCINLINE_IFACE_OP(ep_put_bcopy) uct_xrcinline_shm_ep_put_bcopy;
UCT_XRCINLINE_IFACE_OP(ep_put_zcopy) uct_xrcinline_shm_ep_put_zcopy;
UCT_XRCINLINE_IFACE_OP(ep_get_short) uct_xrcinline_shm_ep_get_short;
UCT_XRCINLINE_IFACE_OP(ep_get_bcopy) uct_xrcinline_shm_ep_get_bcopy;
UCT_XRCINLINE_IFACE_OP(ep_get_zcopy) uct_xrcinline_shm_ep_get_zcopy;

/* amo.c */
UCT_XRCINLINE_IFACE_OP(ep_atomic32_post)  uct_xrcinline_shm_ep_atomic32_post;
UCT_XRCINLINE_IFACE_OP(ep_atomic32_fetch) uct_xrcinline_shm_ep_atomic32_fetch;
UCT_XRCINLINE_IFACE_OP(ep_atomic_cswap32) uct_xrcinline_shm_ep_atomic_cswap32;
UCT_XRCINLINE_IFACE_OP(ep_atomic64_post)  uct_xrcinline_shm_ep_atomic64_post;
UCT_XRCINLINE_IFACE_OP(ep_atomic64_fetch) uct_xrcinline_shm_ep_atomic64_fetch;
UCT_XRCINLINE_IFACE_OP(ep_atomic_cswap64) uct_xrcinline_shm_ep_atomic_cswap64;

/* ep.c */
UCT_XRCINLINE_IFACE_OP(ep_create)      uct_xrcinline_shm_ep_create;
UCT_XRCINLINE_IFACE_OP(ep_destroy)     uct_xrcinline_shm_ep_destroy;
UCT_XRCINLINE_IFACE_OP(ep_pending_add) uct_xrcinline_shm_ep_pending_add;
UCT_XRCINLINE_IFACE_OP(ep_flush)       uct_xrcinline_shm_ep_flush;
UCT_XRCINLINE_IFACE_OP(ep_fence)       uct_xrcinline_shm_ep_fence;
UCT_XRCINLINE_IFACE_OP(ep_check)       uct_xrcinline_shm_ep_check;

/* progress.c */
UCT_XRCINLINE_IFACE_OP(iface_progress) uct_xrcinline_shm_iface_progress;

UCS_CLASS_DECLARE_NEW_FUNC(uct_xrcinline_shm_iface_t, uct_iface_t, uct_md_h,
                           uct_worker_h, const uct_iface_params_t *,
                           const uct_iface_config_t *);

#endif

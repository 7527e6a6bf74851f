/* SPDX-License-Identifier: BSD-3-Clause */

/* UCT's operations on a verbs device. */

#ifndef UCT_XRCINLINE_VERBS_OPS_H_
#define UCT_XRCINLINE_VERBS_OPS_H_

#include "iface_def.h"

/* am.c */
UCT_XRCINLINE_IFACE_OP(ep_am_short)     uct_xrcinline_verbs_ep_am_short;
UCT_XRCINLINE_IFACE_OP(ep_am_short_iov) uct_xrcinline_verbs_ep_am_short_iov;
UCT_XRCINLINE_IFACE_OP(ep_am_bcopy)     uct_xrcinline_verbs_ep_am_bcopy;
UCT_XRCINLINE_IFACE_OP(ep_am_zcopy)     uct_xrcinline_verbs_ep_am_zcopy;

/* rma.c */
UCT_XRCINLINE_IFACE_OP(ep_put_short)      uct_xrcinline_verbs_ep_put_short;
UCT_XRCINLINE_IFACE_OP(ep_put_bcopy)      uct_xrcinline_verbs_ep_put_bcopy;
UCT_XRCINLINE_IFACE_OP(ep_put_zcopy)      uct_xrcinline_verbs_ep_put_zcopy;
UCT_XRCINLINE_IFACE_OP(ep_get_bcopy)      uct_xrcinline_verbs_ep_get_bcopy;
UCT_XRCINLINE_IFACE_OP(ep_get_zcopy)      uct_xrcinline_verbs_ep_get_zcopy;
UCT_XRCINLINE_IFACE_OP(ep_atomic64_post)  uct_xrcinline_verbs_ep_atomic64_post;
UCT_XRCINLINE_IFACE_OP(ep_atomic64_fetch) uct_xrcinline_verbs_ep_atomic64_fetch;
UCT_XRCINLINE_IFACE_OP(ep_atomic_cswap64) uct_xrcinline_verbs_ep_atomic_cswap64;

/* ep.c */
UCT_XRCINLINE_IFACE_OP(ep_flush) uct_xrcinline_verbs_ep_flush;
UCT_XRCINLINE_IFACE_OP(ep_fence) uct_xrcinline_verbs_ep_fence;
UCT_XRCINLINE_IFACE_OP(ep_check) uct_xrcinline_verbs_ep_check;

UCS_CLASS_DECLARE_NEW_FUNC(uct_xrcinline_verbs_iface_t, uct_iface_t, uct_md_h,
                           uct_worker_h, const uct_iface_params_t *,
                           const uct_iface_config_t *);

#endif

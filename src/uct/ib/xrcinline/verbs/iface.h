/* SPDX-License-Identifier: BSD-3-Clause */

/* Opening and closing an interface. */

#ifndef UCT_XRCINLINE_VERBS_IFACE_H_
#define UCT_XRCINLINE_VERBS_IFACE_H_

#include "iface_def.h"

UCS_CLASS_DECLARE_NEW_FUNC(uct_xrcinline_verbs_iface_t, uct_iface_t, uct_md_h,
                           uct_worker_h, const uct_iface_params_t *,
                           const uct_iface_config_t *);

#endif

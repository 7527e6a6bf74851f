/* SPDX-License-Identifier: BSD-3-Clause */

/* The addresses of a verbs interface, and which ones it can reach. */

#ifndef UCT_XRCINLINE_VERBS_ADDR_H_
#define UCT_XRCINLINE_VERBS_ADDR_H_

#include "iface_def.h"

UCT_XRCINLINE_IFACE_OP(iface_get_device_address)
uct_xrcinline_verbs_get_device_address;
UCT_XRCINLINE_IFACE_OP(iface_get_address) uct_xrcinline_verbs_get_iface_address;
UCT_XRCINLINE_DEVICE_OP(ep_leads_to)      uct_xrcinline_verbs_ep_leads_to;
UCT_XRCINLINE_DEVICE_OP(why_unreachable)  uct_xrcinline_verbs_why_unreachable;

/* Find where a new endpoint leads, or log why it cannot. */
ucs_status_t
uct_xrcinline_verbs_addr_resolve(const uct_ep_params_t        *params,
                                 uct_xrcinline_verbs_remote_t *remote);

#endif

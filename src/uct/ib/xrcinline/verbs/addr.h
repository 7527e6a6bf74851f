/* SPDX-License-Identifier: BSD-3-Clause */

/* The addresses of a verbs interface, and which ones it can reach. */

#ifndef UCT_XRCINLINE_VERBS_ADDR_H_
#define UCT_XRCINLINE_VERBS_ADDR_H_

#include "iface_def.h"

ucs_status_t uct_xrcinline_verbs_get_device_address(uct_iface_h        tl_iface,
                                                    uct_device_addr_t *addr);

ucs_status_t uct_xrcinline_verbs_get_iface_address(uct_iface_h       tl_iface,
                                                   uct_iface_addr_t *addr);

int uct_xrcinline_verbs_ep_leads_to(const uct_xrcinline_ep_t *ep,
                                    const uct_iface_addr_t   *address);

const char *uct_xrcinline_verbs_distance(uct_xrcinline_iface_t   *base_iface,
                                         const uct_device_addr_t *device_addr,
                                         const uct_iface_addr_t  *iface_addr);

/* Find where a new endpoint leads, or log why it cannot. */
ucs_status_t
uct_xrcinline_verbs_addr_resolve(const uct_ep_params_t        *params,
                                 uct_xrcinline_verbs_remote_t *remote);

#endif

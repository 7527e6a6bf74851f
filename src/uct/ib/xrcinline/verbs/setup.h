/* SPDX-License-Identifier: BSD-3-Clause */

/* From the settings and the device to an interface's queues and its mode. */

#ifndef UCT_XRCINLINE_VERBS_SETUP_H_
#define UCT_XRCINLINE_VERBS_SETUP_H_

#include "iface_def.h"

/* Needs the device, the port and the inbox. Clean up after a failure too. */
ucs_status_t
uct_xrcinline_verbs_iface_set_up(uct_xrcinline_verbs_iface_t        *iface,
                                 uct_xrcinline_verbs_md_t           *md,
                                 const uct_iface_params_t           *params,
                                 const uct_xrcinline_iface_config_t *config);

#endif

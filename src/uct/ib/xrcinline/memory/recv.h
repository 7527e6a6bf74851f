/* SPDX-License-Identifier: BSD-3-Clause */

/* The receive queue of a memory interface: its settings and its buffers. */

#ifndef UCT_XRCINLINE_SHM_RECV_H_
#define UCT_XRCINLINE_SHM_RECV_H_

#include "iface.h"

/* Create iface->rxq from the settings; xi_rxq_destroy() undoes it. */
ucs_status_t
uct_xrcinline_shm_recv_init(uct_xrcinline_shm_iface_t          *iface,
                            const uct_iface_params_t           *params,
                            const uct_xrcinline_iface_config_t *config);

#endif

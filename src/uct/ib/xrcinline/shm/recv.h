/* SPDX-License-Identifier: BSD-3-Clause */

/* The receiving side of a memory interface, and its progress function. */

#ifndef UCT_XRCINLINE_SHM_RECV_H_
#define UCT_XRCINLINE_SHM_RECV_H_

#include "iface.h"

/* Create iface->rxq from the settings; xi_rxq_destroy() undoes it. */
ucs_status_t
uct_xrcinline_shm_recv_init(uct_xrcinline_shm_iface_t          *iface,
                            const uct_iface_params_t           *params,
                            const uct_xrcinline_iface_config_t *config);

void uct_xrcinline_shm_recv_log_corrupt(unsigned lane);

/* Deliver all that is in the queue now. */
unsigned uct_xrcinline_shm_recv_drain_all(uct_xrcinline_shm_iface_t *iface);

unsigned uct_xrcinline_shm_iface_progress(uct_iface_h tl_iface);

#endif

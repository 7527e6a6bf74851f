/* SPDX-License-Identifier: BSD-3-Clause */

/* The receive queue of a memory interface: its settings, its buffers, and
 * giving it to senders. */

#ifndef UCT_XRCINLINE_SHM_RECV_H_
#define UCT_XRCINLINE_SHM_RECV_H_

#include "iface_def.h"

/* Create iface->rxq from the settings; xi_rxq_destroy() undoes it. Needs the
 * socket. */
ucs_status_t
uct_xrcinline_shm_recv_init(uct_xrcinline_shm_iface_t          *iface,
                            const uct_iface_params_t           *params,
                            const uct_xrcinline_iface_config_t *config);

/* Answer the senders that have asked for the queue. Safe in any thread. */
void uct_xrcinline_shm_recv_serve_attach(uct_xrcinline_shm_iface_t *iface);

/* Make a duplex's record the message that it stands for, and set its buffer.
 * Returns NULL, having logged it, if the sender cannot have held that. */
xi_duplex_t *
uct_xrcinline_shm_recv_take_duplex(uct_xrcinline_shm_iface_t *iface,
                                   xi_message_t *message, unsigned *buffer_p);

void uct_xrcinline_shm_recv_log_corrupt(unsigned fifo);

#endif

/* SPDX-License-Identifier: BSD-3-Clause */

/* Carrying out the commands in our queue, and taking the answers to our own.
 * Neither calls a handler or a completion. */

#ifndef UCT_XRCINLINE_SHM_SERVE_H_
#define UCT_XRCINLINE_SHM_SERVE_H_

#include "iface_def.h"

/* Consume those at the head of a FIFO, and return how many they were. */
unsigned
uct_xrcinline_shm_serve(uct_xrcinline_shm_iface_t *iface, xi_rxq_fifo_t *fifo);

/* The same for every FIFO, and send the answers. */
void uct_xrcinline_shm_serve_all(uct_xrcinline_shm_iface_t *iface);

#endif

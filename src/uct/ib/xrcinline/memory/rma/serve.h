/* SPDX-License-Identifier: BSD-3-Clause */

/* What a progress call does for others: their jobs, and waking them. */

#ifndef UCT_XRCINLINE_SHM_SERVE_H_
#define UCT_XRCINLINE_SHM_SERVE_H_

#include <uct/ib/xrcinline/memory/iface.h>

/* Returns how many jobs made progress. */
unsigned uct_xrcinline_shm_serve_service(uct_xrcinline_shm_iface_t *iface);

#endif

/* SPDX-License-Identifier: BSD-3-Clause */

/* What wakes a user who sleeps on the memory device. */

#ifndef UCT_XRCINLINE_SHM_EVENT_H_
#define UCT_XRCINLINE_SHM_EVENT_H_

#include "iface_def.h"

/* Needs the socket. */
ucs_status_t uct_xrcinline_shm_events_init(uct_xrcinline_shm_iface_t *iface);

UCT_XRCINLINE_DEVICE_OP(event_arm) uct_xrcinline_shm_iface_event_arm;

#endif

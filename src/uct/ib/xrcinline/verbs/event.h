/* SPDX-License-Identifier: BSD-3-Clause */

/* What wakes a user who sleeps on a verbs interface. */

#ifndef UCT_XRCINLINE_VERBS_EVENT_H_
#define UCT_XRCINLINE_VERBS_EVENT_H_

#include "iface_def.h"

/* Needs the inbox. Clean up after a failure too. */
ucs_status_t
uct_xrcinline_verbs_events_init(uct_xrcinline_verbs_iface_t *iface);

void uct_xrcinline_verbs_events_cleanup(uct_xrcinline_verbs_iface_t *iface);

UCT_XRCINLINE_DEVICE_OP(event_arm) uct_xrcinline_verbs_iface_event_arm;

#endif

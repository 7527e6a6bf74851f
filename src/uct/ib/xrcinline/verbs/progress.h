/* SPDX-License-Identifier: BSD-3-Clause */

/* The progress call: deliver messages, finish sends, and run pending ones. */

#ifndef UCT_XRCINLINE_VERBS_PROGRESS_H_
#define UCT_XRCINLINE_VERBS_PROGRESS_H_

#include "iface_def.h"

unsigned uct_xrcinline_verbs_iface_progress(uct_iface_h tl_iface);

/* Whether a progress call has something to do, apart from the CQs */
int uct_xrcinline_verbs_iface_has_work(uct_xrcinline_verbs_iface_t *iface);

/* Whether a message has come. It is set aside for the next progress call. */
int uct_xrcinline_verbs_iface_peek(uct_xrcinline_verbs_iface_t *iface);

#endif

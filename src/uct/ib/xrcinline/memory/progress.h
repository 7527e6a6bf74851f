/* SPDX-License-Identifier: BSD-3-Clause */

/* The progress call of a memory interface, and delivering its messages. */

#ifndef UCT_XRCINLINE_SHM_PROGRESS_H_
#define UCT_XRCINLINE_SHM_PROGRESS_H_

#include "iface_def.h"

unsigned uct_xrcinline_shm_iface_progress(uct_iface_h tl_iface);

#endif

/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Notices when registered memory is unmapped.
 *
 * An adapter pins pages, and the fabric goes by addresses. Without this, a
 * region whose memory was freed and mapped again would work here, and corrupt
 * data on hardware. It needs a userfaultfd from the client.
 */

#ifndef FAB_UNMAP_H_
#define FAB_UNMAP_H_

#include "object.h"

fab_handler_t fab_op_watch_memory, fab_op_create_watched_mr;

#endif

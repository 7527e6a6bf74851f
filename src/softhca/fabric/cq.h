/* SPDX-License-Identifier: BSD-3-Clause */

/* Creating completion queues, in either format. */

#ifndef FAB_CQ_H_
#define FAB_CQ_H_

#include "queue.h"

extern const fab_class_t fab_cq_class;

fab_handler_t fab_op_create_cq;

#endif

/* SPDX-License-Identifier: BSD-3-Clause */

/* The sending half of a QP: it works through the send queue, in order. */

#ifndef FAB_REQUESTER_H_
#define FAB_REQUESTER_H_

#include "qp.h"

/* The function of a QP's sender task */
void fab_requester_run(fab_task_t *task);

/* It has new requests. */
void fab_requester_ring(fab_qp_t *qp);

fab_handler_t fab_op_doorbell;

#endif

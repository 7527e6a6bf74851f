/* SPDX-License-Identifier: BSD-3-Clause */

/* Shared receive queues, basic and XRC. */

#ifndef FAB_SRQ_H_
#define FAB_SRQ_H_

#include "queue.h"
#include "xrcd.h"

typedef struct {
    fab_object_t  object;
    fab_object_t *pd;
    fab_domain_t *domain; /* this, the CQ and the number are for XRC only */
    fab_cq_t     *cq;
    uint32_t      number;
    uint32_t      max_wr, limit;
    xi_segment_t  segment;
    fab_wq_t      wq;
} fab_srq_t;

extern const fab_class_t fab_srq_class;

/* A request was consumed: raise the limit event if it is due. */
void fab_srq_check_limit(fab_srq_t *srq);

fab_handler_t fab_op_create_srq, fab_op_arm_srq, fab_op_query_srq;

#endif

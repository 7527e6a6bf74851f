/* SPDX-License-Identifier: BSD-3-Clause */

/* The fabric's ends of the shared rings: completion queues and work queues. */

#ifndef FAB_QUEUE_H_
#define FAB_QUEUE_H_

#include "object.h"

typedef struct {
    fab_object_t   object;
    fab_channel_t *channel;
    xi_segment_t   segment;
    xi_ring_t      ring;
    uint64_t       produced;
    int            overran;
} fab_cq_t;

/* A send queue, a receive queue or an SRQ */
typedef struct {
    xi_ring_t ring;
    uint64_t  consumed;
    uint64_t  reported; /* consumed, and covered by a completion */
    uint64_t  cookie;
} fab_wq_t;

/* A checked private copy of a work request */
typedef struct {
    sh_wqe_t wqe;
    union {
        struct ibv_sge list[SH_MAX_SGE];
        char           bytes[SH_MAX_INLINE];
    };
} fab_work_t;

extern const fab_class_t fab_cq_class;

fab_handler_t fab_op_create_cq;

/* Whether a work queue of this shape is within the device's limits */
int fab_wq_shape_is_valid(uint32_t max_wr, uint32_t max_sge);

/* Requests that are posted and not consumed */
uint64_t fab_wq_backlog(const fab_wq_t *wq);

/* Copy the next request, if there is one. */
int fab_wq_peek(const fab_wq_t *wq, fab_work_t *work);

/*
 * Consume the next request with a completion, which also frees the ones before
 * it that had none. Returns false if the CQ had no room.
 */
int fab_wq_complete(fab_wq_t *wq, fab_cq_t *cq, const struct ibv_wc *wc,
                    int solicited);

/* Drop every request without a completion. */
void fab_wq_reset(fab_wq_t *wq);

#endif

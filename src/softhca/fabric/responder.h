/* SPDX-License-Identifier: BSD-3-Clause */

/* The receiving half of a QP. A message crosses whole, in one call. */

#ifndef FAB_RESPONDER_H_
#define FAB_RESPONDER_H_

#include "memory.h"
#include "qp.h"

typedef struct {
    const fab_qp_t *from;
    const sh_wqe_t *wqe;
    fab_buffer_t    local; /* the requester's side of the data */
} fab_request_t;

typedef struct {
    enum {
        FAB_ANSWERED,
        FAB_NOT_READY, /* no receive is posted */
        FAB_SILENCE    /* nobody is there to take it */
    } kind;
    enum ibv_wc_status status;    /* for the requester, if answered */
    unsigned           rnr_timer; /* if not ready */
} fab_answer_t;

fab_answer_t fab_responder_serve(const fab_request_t *request);

/* Whether data comes back: a read or an atomic */
int fab_request_fetches(const fab_request_t *request);

/* The PSN after the request's last packet */
uint32_t fab_request_next_psn(const fab_request_t *request);

#endif

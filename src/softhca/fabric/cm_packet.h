/* SPDX-License-Identifier: BSD-3-Clause */

/* The network between the ids of rdma_cm. */

#ifndef FAB_CM_PACKET_H_
#define FAB_CM_PACKET_H_

#include "object.h"

/* A message between two ids. Either may be gone by the time it arrives. */
typedef struct {
    sh_cm_kind_t kind;
    uint64_t     from, to; /* the ids' serial numbers; 0 if not known */
    uint32_t     port_space, qp_type;
    int          reason; /* of a rejection */
    sh_conn_t    conn;
} fab_packet_t;

typedef void fab_packet_receiver_t(const fab_packet_t *packet);

/* Deliver it before returning, unless the sender's settings say otherwise. */
void fab_packet_send(fab_client_t *sender, const fab_packet_t *packet,
                     fab_packet_receiver_t *receive);

#endif

/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * rdma_cm. As in librdmacm, all ids of a process share one device context, and
 * an id's QP changes state only inside the calls that the program makes.
 * Unless they say otherwise, the sh_* functions return 0 or an errno.
 */

#ifndef SH_CM_H_
#define SH_CM_H_

#include "context.h"

#include <rdma/rdma_cma.h>
#include <rdma/rdma_verbs.h>

typedef struct {
    struct rdma_event_channel rdma;
    sh_object_t               object;
} sh_cm_channel_t;

typedef enum {
    SH_ID_NEW,
    SH_ID_BOUND,
    SH_ID_LISTENING,
    SH_ID_ADDR_RESOLVED,
    SH_ID_ROUTE_RESOLVED,
    SH_ID_CONNECTING,
    SH_ID_HEARD /* from the peer: a request, or a reply */
} sh_id_stage_t;

typedef struct {
    struct rdma_cm_id      rdma;
    sh_object_t            object;
    sh_id_stage_t          stage;
    int                    synchronous; /* it owns its channel */
    int                    reuse_address;
    uint8_t                tos, ack_timeout;
    sh_addr_t              local, remote;
    uint32_t               psn;         /* the first that we expect */
    uint8_t                retry_count; /* the connecting side's, for both */
    sh_conn_t              peer;        /* what the peer told us */
    struct ibv_sa_path_rec path;

    /* From rdma_create_ep(), for the QPs of a listener's requests */
    int                     makes_qps;
    struct ibv_qp_init_attr qp_attr;
} sh_id_t;

/* The kernel connects every id in the TCP port space as RC. */
static inline enum ibv_qp_type sh_id_wire_type(const sh_id_t *id)
{
    return (id->rdma.ps == RDMA_PS_TCP) ? IBV_QPT_RC : id->rdma.qp_type;
}

/* cm_device.c: the shared context, and its default PD and XRC domain. These
 * return NULL, with errno set, on failure. */
struct ibv_context *sh_cm_context(void);
struct ibv_pd      *sh_cm_pd(void);
struct ibv_xrcd    *sh_cm_xrcd(void);

/* cm_id.c */

/* With no channel, the id is synchronous. */
int sh_id_create(struct rdma_event_channel *channel, void *context,
                 enum rdma_port_space port_space, enum ibv_qp_type qp_type,
                 sh_id_t **id_p);

/* Make the id for a connection request. */
int sh_id_create_passive(const sh_id_t *listener, uint32_t handle,
                         const sh_conn_t *request, sh_id_t **id_p);

int sh_id_destroy(sh_id_t *id);

/* cm_addr.c */

/* Show id->local and id->remote in the public fields, and pick the port. */
int sh_id_publish_route(sh_id_t *id);

/* cm_event.c */

/* NULL, with errno set, on failure */
struct rdma_event_channel *sh_cm_channel_create(const char *kind);

/* Wait for a synchronous id's next event, and keep it in the id. */
int sh_id_complete(sh_id_t *id);

/* Make a call whose outcome is an event, and wait for that if synchronous. */
int sh_id_call_and_complete(sh_id_t *id, sh_msg_t *msg);

void sh_id_drop_event(sh_id_t *id);

/* cm_qp.c. These do nothing if the id has no QP. */
int sh_id_start_qp(sh_id_t *id, uint8_t responder_resources,
                   uint8_t initiator_depth);
int sh_id_break_qp(const sh_id_t *id);

/* cm_connect.c: start the QP after the reply, and tell the peer. */
int sh_id_establish(sh_id_t *id);

#endif

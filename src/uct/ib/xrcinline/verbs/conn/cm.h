/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * An interface's rdma_cm channel and listener. Events are handled in UCX's
 * async thread, with the inbox's lock held.
 *
 * No QP is attached to an id: rdma_cm would break it with the connection, even
 * if other processes share it. So QPs are brought up here.
 */

#ifndef UCT_XRCINLINE_VERBS_CONN_CM_H_
#define UCT_XRCINLINE_VERBS_CONN_CM_H_

#include "inbox.h"
#include "wire.h"

#include <uct/ib/xrcinline/verbs/md/port.h>

#include <rdma/rdma_cma.h>

typedef struct {
    enum rdma_cm_event_type type;
    int                     status;
    struct rdma_cm_id      *id;
    uint8_t                 responder_resources;
    union {
        uct_xrcinline_verbs_request_t request;
        uct_xrcinline_verbs_reply_t   reply;
    }; /* not yet checked */
} uct_xrcinline_verbs_cm_event_t;

typedef struct uct_xrcinline_verbs_conn uct_xrcinline_verbs_conn_t;

/* What an id's context points to. Events of an id with none are ignored. */
struct uct_xrcinline_verbs_conn {
    struct rdma_cm_id *id;
    void (*handle)(uct_xrcinline_verbs_conn_t           *conn,
                   const uct_xrcinline_verbs_cm_event_t *event);
};

/* Where an interface takes requests */
typedef struct {
    struct in6_addr ip;
    __be16          service;
    uint8_t         is_ambiguous; /* that address: see arp.h */
} uct_xrcinline_verbs_listener_t;

typedef struct {
    int      type_of_service; /* for rdma_cm; this and the next two may be -1 */
    int      traffic_class;   /* in place of the route's */
    int      service_level;   /* likewise */
    int      ack_timeout;     /* as a QP takes it, or -1 to follow the route */
    uint8_t  rnr_timer;       /* as a QP takes it */
    uint8_t  retry_count;
    unsigned resolve_msec;
    unsigned connect_retries;
} uct_xrcinline_verbs_cm_settings_t;

typedef struct {
    uct_xrcinline_verbs_device_t     *device;
    uct_xrcinline_verbs_inbox_t      *inbox;
    uct_xrcinline_verbs_cm_settings_t settings;
    const uct_xrcinline_verbs_port_t *port;
    struct rdma_event_channel        *channel;
    uct_xrcinline_verbs_conn_t        listener;
    __be16                            service;
    int                               is_watched; /* by the async thread */

    /* Our own connection requests */
    ucs_list_link_t queued;
    ucs_list_link_t recent;    /* those that count against the pace */
    ucs_list_link_t connected; /* until we close them */
    ucs_list_link_t closing;   /* connections that we are disconnecting */
} uct_xrcinline_verbs_cm_t;

/* Set the device, the inbox, the settings, the port and the listener's
 * handler first. The handler owns the id of each request. */
ucs_status_t uct_xrcinline_verbs_cm_start(uct_xrcinline_verbs_cm_t *cm);

/* Handle no more events. Call without the lock, and destroy the ids next. */
void uct_xrcinline_verbs_cm_stop(uct_xrcinline_verbs_cm_t *cm);

void uct_xrcinline_verbs_cm_cleanup(uct_xrcinline_verbs_cm_t *cm);

ucs_status_t uct_xrcinline_verbs_cm_create_id(uct_xrcinline_verbs_cm_t   *cm,
                                              uct_xrcinline_verbs_conn_t *conn);

/* Disconnects, and waits for a handler that is running. The id may be NULL. */
void uct_xrcinline_verbs_cm_destroy_id(uct_xrcinline_verbs_cm_t *cm,
                                       struct rdma_cm_id       **id_p);

/* Returns whether an event will follow. */
int uct_xrcinline_verbs_cm_disconnect(uct_xrcinline_verbs_cm_t *cm,
                                      struct rdma_cm_id        *id);

/* Reject a request, and destroy its id. */
void uct_xrcinline_verbs_cm_reject(uct_xrcinline_verbs_cm_t     *cm,
                                   struct rdma_cm_id            *id,
                                   uct_xrcinline_verbs_verdict_t verdict);

/* Bring up a QP that only sends, or one that only receives. */
ucs_status_t
uct_xrcinline_verbs_cm_start_send_qp(const uct_xrcinline_verbs_cm_t *cm,
                                     struct rdma_cm_id *id, struct ibv_qp *qp);

ucs_status_t
uct_xrcinline_verbs_cm_start_recv_qp(const uct_xrcinline_verbs_cm_t *cm,
                                     struct rdma_cm_id *id, struct ibv_qp *qp,
                                     uint8_t responder_resources);

#endif

/* SPDX-License-Identifier: BSD-3-Clause */

/* An xrcinline interface and all that it needs, for test programs in C. */

#ifndef TEST_NODE_NODE_H_
#define TEST_NODE_NODE_H_

#include <uct/api/uct.h>

#define NODE_AM_ID 0

typedef struct {
    unsigned char device[64];
    unsigned char iface[64];
} node_address_t;

typedef struct {
    uct_component_h      component;
    uct_md_h             md;
    ucs_async_context_t *async;
    uct_worker_h         worker;
    uct_iface_h          iface;
    uct_iface_attr_t     attr;
    node_address_t       address;
} node_t;

/* Aborts on any other status than UCS_OK. */
#define MUST(call) node_must(call, #call)
void node_must(ucs_status_t status, const char *call);

/* The device is "memory" or a port. Either callback may be NULL. */
void node_open(node_t *node, const char *device, uct_am_callback_t on_message,
               uct_error_handler_t on_failure);

/* The same for xrcinline or one of UCX's own verbs transports */
void node_open_transport(node_t *node, const char *transport,
                         const char *device, uct_am_callback_t on_message,
                         uct_error_handler_t on_failure);

void node_close(const node_t *node);

ucs_status_t
node_connect(const node_t *node, const node_address_t *peer, uct_ep_h *ep_p);

double node_seconds(void);

#endif

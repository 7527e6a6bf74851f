/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Clients, and the objects that they own.
 *
 * An object cannot be destroyed while another uses it. All of a client's go
 * when its connection closes, however its process ended.
 */

#ifndef FAB_OBJECT_H_
#define FAB_OBJECT_H_

#include "loop.h"
#include "table.h"

#include <os/segment.h>
#include <softhca/protocol.h>

#define FAB_MAX_USES 4

typedef struct fab_object  fab_object_t;
typedef struct fab_channel fab_channel_t;

/* The numbers that peers use. Each node has its own, so they do collide. */
typedef struct {
    fab_table_t mrs, srqs, qps;
} fab_node_t;

extern fab_node_t fab_nodes[SH_MAX_NODES];

/* One device context */
typedef struct fab_client {
    fab_watch_t    socket;
    fab_watch_t    unmaps;    /* its fd is -1 if the client cannot tell */
    int            memory_fd; /* -1 until it has said hello */
    xi_segment_t   polls;     /* one sh_word_t */
    xi_segment_t   uar;       /* mapped only if the client has libmlx5 */
    int            log_fd;    /* its standard error then, or -1 */
    unsigned       node_number, num_ports, max_qp;
    uint32_t       is_late; /* see SH_IS_LATE */
    fab_node_t    *node;
    fab_channel_t *async;
    TAILQ_HEAD(fab_objects, fab_object) objects;
    uint64_t                            process;
    sh_network_t                        network;
    uint32_t                            cm_sent[SH_CM_ANY + 1], cm_connections;
    sh_lost_acks_t                      lost_acks; /* still to come */
    void (*on_completion)(void);                   /* under libmlx5 */
    TAILQ_ENTRY(fab_client) link;
} fab_client_t;

extern TAILQ_HEAD(fab_clients, fab_client) fab_clients;

/* A request, which becomes its reply */
typedef struct {
    fab_client_t *client;
    sh_msg_t      msg;
    int           fd;       /* came with it, or -1; a handler may take it */
    int           reply_fd; /* is closed once sent */
} fab_call_t;

/* Returns 0 or an errno. */
typedef int fab_handler_t(fab_call_t *call);

typedef struct {
    size_t size;
    /* These may be NULL. release must cope with a half-made object. */
    void (*release)(fab_object_t *object);
    void (*event_taken)(fab_object_t *object, sh_msg_t *reply);
} fab_class_t;

/* The first member of everything that has a handle */
struct fab_object {
    const fab_class_t *class;
    fab_client_t           *client;
    TAILQ_ENTRY(fab_object) link;
    TAILQ_HEAD(, fab_queued) events; /* about it, and not yet taken */
    void (*discard_events)(fab_object_t *object); /* from its first on */
    uint32_t      handle;
    uint64_t      cookie;
    unsigned      num_users;
    fab_object_t *uses[FAB_MAX_USES];
};

/* A zeroed object, or NULL */
void *fab_object_new(const fab_class_t *class, fab_client_t *client);

/* Likewise, for a request to create one; its handle goes in the reply. */
void *fab_object_create(const fab_class_t *class, fab_call_t *call);

/* The caller's object of that class, or NULL */
void *fab_object_find(const fab_class_t *class, const fab_call_t *call,
                      uint32_t handle);

/* used may be NULL. */
void fab_object_use(fab_object_t *user, void *used);

void fab_object_drop_uses(fab_object_t *user);

void fab_object_destroy(fab_object_t *object);

/* Destroy a half-made object, and pass on the error. */
int fab_object_abandon(fab_object_t *object, int error);

void fab_object_destroy_all(fab_client_t *client);

/* Create a segment to share with the caller. Returns 0 or an errno. */
int fab_call_share(fab_call_t *call, xi_segment_t *segment, size_t size);

/* False if the client has gone, or has unmapped that memory */
int fab_client_read(const fab_client_t *client, uint64_t address, void *bytes,
                    size_t size);

/* Print one line on its standard error, if it has libmlx5. */
__attribute__((format(printf, 2, 3))) void
fab_client_say(const fab_client_t *client, const char *format, ...);

fab_handler_t fab_op_destroy;

#endif

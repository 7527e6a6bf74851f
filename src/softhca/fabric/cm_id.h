/* SPDX-License-Identifier: BSD-3-Clause */

/* The ids of rdma_cm, and their addresses, as the kernel keeps them. None ever
 * touches a QP. */

#ifndef FAB_CM_ID_H_
#define FAB_CM_ID_H_

#include "cm_packet.h"

typedef enum {
    FAB_ID_IDLE,
    FAB_ID_BOUND,
    FAB_ID_LISTENING,
    FAB_ID_REQUEST_SENT,
    FAB_ID_REQUEST_RECEIVED,
    FAB_ID_REPLY_SENT,
    FAB_ID_REPLY_RECEIVED,
    FAB_ID_CONNECTED,
    FAB_ID_DISCONNECT_SENT,
    FAB_ID_DISCONNECT_RECEIVED,
    FAB_ID_TIME_WAIT,
    FAB_ID_CLOSED
} fab_id_state_t;

/* What ids are looked up by */
typedef enum {
    FAB_BY_SERIAL,
    FAB_BY_SERVICE,
    FAB_BY_REMOTE_SERIAL,
    FAB_BY_REMOTE_QP,
    FAB_NUM_KEYS
} fab_id_key_t;

typedef LIST_HEAD(, fab_id) fab_bucket_t;

typedef struct fab_id {
    fab_object_t       object;
    LIST_ENTRY(fab_id) buckets[FAB_NUM_KEYS];
    fab_channel_t     *channel;
    fab_id_state_t     state;
    uint32_t           port_space, qp_type;
    sh_addr_t          addr; /* that it is bound to; a passive id has none */
    int                reuse;
    unsigned           backlog;      /* requests that a listener has room for */
    unsigned           num_requests; /* that it holds */
    struct fab_id     *listener;     /* until the client takes the request */
    uint64_t           serial, remote_serial; /* never used again */
    uint32_t           remote_ip, remote_qp_num;
    fab_task_t         timer;
    fab_packet_t       unanswered; /* which the timer sends again */
    unsigned           retries;
    void (*hang_up)(struct fab_id *id); /* tells its peer of its end; or NULL */
} fab_id_t;

/* A list that has every id with this value of the key, and few others */
fab_bucket_t *fab_id_bucket(fab_id_key_t key, uint64_t value);

/* Call it after changing one of the keys. */
void fab_id_index(fab_id_t *id);

/* The caller's id, or NULL */
fab_id_t *fab_id_of_call(const fab_call_t *call);

fab_id_t *fab_id_find_listener(uint32_t port_space, sh_addr_t target);

/* The id for a new request, or NULL if the listener has no room */
fab_id_t *fab_id_spawn(fab_id_t *listener);

/* The id has connected. Its process's bond may be due to fail over. */
void fab_id_count_connection(const fab_id_t *id);

fab_handler_t fab_op_cm_create, fab_op_cm_move, fab_op_cm_bind,
        fab_op_cm_listen, fab_op_cm_post;

#endif

/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Between the preloaded library and the fabric process.
 *
 * The library is to the fabric what a provider is to the kernel and the
 * adapter. Each device context is a connection. A control call is one message
 * and its reply; work requests and completions go through shared rings.
 */

#ifndef SH_PROTOCOL_H_
#define SH_PROTOCOL_H_

#include "profile.h"

#include "ring.h"
#include <infiniband/verbs.h>

/* Covers this file and ring.h */
#define SH_PROTOCOL_VERSION 4

#define SH_MAX_WR        32768
#define SH_MAX_SGE       16
#define SH_MAX_INLINE    4096
#define SH_MAX_CQE       1048576
#define SH_MAX_OBJECTS   65536 /* regions, SRQs or QPs on a node */
#define SH_MAX_RD_ATOMIC 16
#define SH_MAX_MESSAGE   (1U << 30)
#define SH_MAX_PSN       0xffffff

/* Bytes in a work request, as on ConnectX-5 */
#define SH_MLX5_MAX_SEND_ENTRY 1024
#define SH_MLX5_MAX_RECV_ENTRY 512

/* Private data that fits in a request, a reply and a rejection */
#define SH_CM_REQUEST_DATA 56
#define SH_CM_REPLY_DATA   196
#define SH_CM_REJECT_DATA  148

/* "fd" marks a descriptor that goes with the request or with the reply. */
typedef enum {
    SH_OP_HELLO,          /* hello, fd of our memory -> fd of the poll count */
    SH_OP_WATCH_MEMORY,   /* a userfaultfd that reports unmapping */
    SH_OP_MAP_UAR,        /* stderr -> fd; all its queues are then mlx5's */
    SH_OP_DESTROY,        /* handle */
    SH_OP_CREATE_CHANNEL, /* -> fd; the first one takes the async events */
    SH_OP_GET_EVENT,      /* handle -> cookie, event */
    SH_OP_CREATE_PD,
    SH_OP_CREATE_MR,  /* mr -> number */
    SH_OP_CREATE_CQ,  /* cq -> fd */
    SH_OP_OPEN_XRCD,  /* oflags, perhaps an fd */
    SH_OP_CREATE_SRQ, /* srq -> number, fd */
    SH_OP_ARM_SRQ,    /* handle, srq.limit */
    SH_OP_QUERY_SRQ,  /* handle -> srq.limit */
    SH_OP_CREATE_QP,  /* qp -> number, and an fd if it has queues */
    SH_OP_OPEN_QP,    /* qp.xrcd, number */
    SH_OP_MODIFY_QP,  /* handle, modify */
    SH_OP_QUERY_QP,   /* handle -> modify.attr */
    SH_OP_DOORBELL,   /* handle; has no reply */
    SH_OP_CM_CREATE,  /* id */
    SH_OP_CM_MOVE,    /* handle, cookie, id.channel */
    SH_OP_CM_BIND,    /* handle, bind -> bind.addr */
    SH_OP_CM_LISTEN,  /* handle, number: the backlog */
    SH_OP_CM_POST,    /* handle, event: queue it */
    SH_OP_CM_CONNECT, /* this and the rest: handle, event.conn */
    SH_OP_CM_ACCEPT,
    SH_OP_CM_ESTABLISH,
    SH_OP_CM_REJECT,
    SH_OP_CM_DISCONNECT,
    SH_OP_LAST
} sh_op_t;

/* Port P of node K has the IP address 127.0.(P-1).(K+1). */
typedef struct {
    uint32_t ip; /* in host byte order; 0 is the wildcard */
    uint16_t service;
} sh_addr_t;

/* What one side of a connection tells the other */
typedef struct {
    sh_addr_t source, target;
    uint32_t  qp_num;
    uint32_t  psn; /* that the sender of this expects first */
    uint8_t   responder_resources, initiator_depth;
    uint8_t   retry_count, rnr_retry_count;
    uint8_t   flow_control, srq, mtu;
    uint8_t   data_length;
    uint8_t   data[SH_CM_REPLY_DATA];
} sh_conn_t;

typedef struct {
    int32_t   type; /* an ibv_event_type or an rdma_cm_event_type */
    int32_t   status;
    sh_conn_t conn;
} sh_event_t;

/* The messages of a connection, by InfiniBand's names */
typedef enum {
    SH_CM_REQ,
    SH_CM_REP,
    SH_CM_RTU,
    SH_CM_REJ,
    SH_CM_DREQ,
    SH_CM_DREP,
    SH_CM_NUM_KINDS,
    SH_CM_ANY = SH_CM_NUM_KINDS /* in a rule */
} sh_cm_kind_t;

typedef enum {
    SH_CM_LOSE,
    SH_CM_DELAY,
    SH_CM_REPEAT,
    SH_CM_DELIVER
} sh_cm_fate_t;

#define SH_CM_MAX_RULES 8

/* How the addresses of a node's two ports lie */
typedef enum {
    SH_SUBNETS_ROUTED,
    SH_SUBNETS_SEPARATE, /* a port cannot resolve the other rail's */
    SH_SUBNETS_SHARED    /* the first port answers ARP for both */
} sh_subnets_t;

/* What the network does to the connections of one process */
typedef struct {
    uint32_t subnets;
    uint32_t failover_at;  /* its connection of this number, or 0 for never */
    uint32_t timeout_msec; /* before a message is sent again */
    uint32_t num_rules;
    struct {
        uint16_t fate, kind;
        uint32_t first, last; /* among the messages of that kind, from 1 */
        uint32_t period; /* or 0: instead, among those of the whole fabric */
    } rules[SH_CM_MAX_RULES];
} sh_network_t;

/* Requests of one context that run, and then time out */
typedef struct {
    uint32_t length, count;
} sh_lost_acks_t;

/* The one byte that a channel's socket may hold. It closes with none only if
 * the fabric has died. */
enum {
    SH_CHANNEL_HAS_EVENTS,
    SH_CHANNEL_DESTROYED
};

/* Where libmlx5 keeps a queue, in its own process */
typedef struct {
    uint64_t buffer;
    uint64_t record; /* the doorbell record, with its count of entries */
    uint32_t num_entries, entry_size;
    uint32_t user_index; /* comes back in its completions */
} sh_mlx5_queue_t;

/* Objects are named by their handles, and 0 is none. */
typedef struct {
    uint32_t op;
    int32_t  error;  /* an errno, in a reply */
    uint32_t handle; /* of the object to act on, or of the one created */
    uint32_t number; /* what peers know that object by */
    uint64_t cookie; /* comes back with its events */
    union {
        struct {
            uint32_t       version, node, num_ports, max_qp;
            uint64_t       process; /* the same in all contexts of one */
            sh_lost_acks_t lost_acks;
            uint32_t       is_late;
        } hello;
        struct {
            uint32_t pd, access;
            uint64_t address, length, iova;
        } mr;
        struct {
            uint32_t        channel, size;
            sh_mlx5_queue_t mlx5;
            uint32_t        ignores_overrun; /* under libmlx5 */
        } cq;
        struct {
            uint32_t        pd, xrcd, cq, max_wr, max_sge, limit;
            uint64_t        queue_cookie;
            sh_mlx5_queue_t mlx5;
        } srq;
        struct {
            uint32_t          type, pd, xrcd, send_cq, recv_cq, srq;
            struct ibv_qp_cap cap;
            uint64_t          sq_cookie, rq_cookie;
            sh_mlx5_queue_t   mlx5_sq, mlx5_rq;
        } qp;
        struct {
            struct ibv_qp_attr attr;
            uint32_t           mask;
        } modify;
        struct {
            uint32_t     channel, port_space, qp_type;
            sh_network_t network;
        } id;
        struct {
            sh_addr_t addr;
            uint32_t  reuse;
        } bind;
        int32_t    oflags;
        sh_event_t event;
    };
} sh_msg_t;

/*
 * A work request, followed by its scatter list or its inline bytes. The flag of
 * a send ring is set while the fabric needs no doorbell. The state of a QP's
 * rings is the QP's.
 */
typedef struct {
    uint64_t wr_id;
    uint32_t opcode, flags;
    uint32_t num_sge, inline_length;
    uint32_t imm_data, rkey, srq_num;
    uint64_t remote_addr, compare_add, swap;
    uint64_t polls; /* the context's poll count when this was posted */
} sh_wqe_t;

/* In a CQ's ring, the flag holds SH_ARM_*, and the state is 1 on overrun. */
typedef struct {
    struct ibv_wc wc;
    uint64_t      queue_cookie;
    uint32_t      num_retired; /* work requests that polling it frees */
} sh_cqe_t;

enum {
    SH_ARM_SOLICITED = 1,
    SH_ARM_ANY       = 2
};

static inline sh_ring_t
sh_work_ring(uint32_t max_wr, uint32_t max_sge, uint32_t max_inline)
{
    size_t list = max_sge * sizeof(struct ibv_sge);
    size_t room =
            (list > max_inline) ? list : xi_align_up((size_t)max_inline, 8);

    return (sh_ring_t){ NULL, max_wr, sizeof(sh_wqe_t) + room };
}

/* A QP's segment holds its send ring, and then its receive ring. */
static inline sh_ring_t sh_send_ring(const struct ibv_qp_cap *cap)
{
    return sh_work_ring(cap->max_send_wr, cap->max_send_sge,
                        cap->max_inline_data);
}

static inline sh_ring_t sh_recv_ring(const struct ibv_qp_cap *cap)
{
    return sh_work_ring(cap->max_recv_wr, cap->max_recv_sge, 0);
}

static inline sh_ring_t sh_completion_ring(uint32_t size)
{
    return (sh_ring_t){ NULL, size, sizeof(sh_cqe_t) };
}

/* Verbs, and this protocol, carry pointers as integers. */
static inline void *sh_pointer(uint64_t value)
{
    return (void *)(uintptr_t)value; /* NOLINT(performance-no-int-to-ptr) */
}

/* The keys differ, as on some adapters, so one cannot stand for the other. */
static inline uint32_t sh_lkey(uint32_t mr_number)
{
    return (mr_number << 8) | 0x1c;
}

static inline uint32_t sh_rkey(uint32_t mr_number)
{
    return (mr_number << 8) | 0xe2;
}

static inline uint32_t sh_ip(unsigned node, unsigned port)
{
    return (127U << 24) | ((port - 1) << 8) | (node + 1);
}

static inline unsigned sh_ip_node(uint32_t ip)
{
    return (ip & 0xff) - 1;
}

static inline unsigned sh_ip_port(uint32_t ip)
{
    return ((ip >> 8) & 0xff) + 1;
}

static inline int sh_ip_is_on_fabric(uint32_t ip)
{
    return (sh_ip_node(ip) < SH_MAX_NODES) &&
           (sh_ip_port(ip) <= SH_MAX_PORTS) &&
           (ip == sh_ip(sh_ip_node(ip), sh_ip_port(ip)));
}

/* As in RoCE v2, a GID is an IPv4-mapped address. */
static inline union ibv_gid sh_gid(uint32_t ip)
{
    union ibv_gid gid = { .global = { 0, htobe64((0xffffULL << 32) | ip) } };

    return gid;
}

/* With XRCINLINE_SOFTHCA_LINK_LOCAL, it is this prefix and the same address. */
#define SH_LINK_LOCAL_PREFIX 0xfe80000000000000ULL

/* 0 if the GID is of another form */
static inline uint32_t sh_gid_ip(const union ibv_gid *gid)
{
    uint64_t low = be64toh(gid->global.interface_id);

    if (be64toh(gid->global.subnet_prefix) == SH_LINK_LOCAL_PREFIX) {
        return ((low >> 32) == 0) ? (uint32_t)low : 0;
    }
    return ((gid->global.subnet_prefix == 0) && ((low >> 32) == 0xffff)) ?
                   (uint32_t)low :
                   0;
}

#endif

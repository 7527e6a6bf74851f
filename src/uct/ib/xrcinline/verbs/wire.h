/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * All that one verbs interface sends to another. Numbers are big-endian, and
 * UCT_XRCINLINE_ADDR_VERSION changes with any layout here.
 *
 * Traffic flows one way over a "link", from a sender's peer object to a
 * receiver's link object. Two interfaces that talk to each other have two.
 */

#ifndef UCT_XRCINLINE_VERBS_WIRE_H_
#define UCT_XRCINLINE_VERBS_WIRE_H_

#include <uct/api/uct_def.h>
#include <uct/ib/xrcinline/base/address.h>

#include <linux/types.h>
#include <netinet/in.h>

enum {
    UCT_XRCINLINE_VERBS_ADDR_ROCE      = 1 << 0,
    UCT_XRCINLINE_VERBS_ADDR_AMBIGUOUS = 1 << 1 /* see arp.h */
};

typedef struct {
    uct_xrcinline_addr_hdr_t hdr;
    uint8_t                  flags;
    struct in6_addr          ip;
    __be64                   subnet_prefix;
} UCS_S_PACKED uct_xrcinline_verbs_device_addr_t;

typedef struct {
    uct_xrcinline_addr_hdr_t hdr;
    __be16                   service; /* where it listens */
    __be64  id; /* random, since another process may get that service next */
    __be64  domain; /* 0 if it has no XRC */
    __be32  seg_size;
    uint8_t xrc_only;
    __be64  neighbours; /* the id of those that its worker reaches by memory */
} UCS_S_PACKED uct_xrcinline_verbs_iface_addr_t;

typedef struct {
    uct_xrcinline_addr_hdr_t hdr;
    __be32                   rkey;
    uint8_t                  padding[85];
} UCS_S_PACKED uct_xrcinline_verbs_key_t;

UCT_XRCINLINE_ADDR_ASSERT_SIZE(uct_xrcinline_verbs_device_addr_t,
                               UCT_XRCINLINE_ADDR_DEVICE_SIZE);
UCT_XRCINLINE_ADDR_ASSERT_SIZE(uct_xrcinline_verbs_iface_addr_t,
                               UCT_XRCINLINE_ADDR_IFACE_SIZE);
UCT_XRCINLINE_ADDR_ASSERT_SIZE(uct_xrcinline_verbs_key_t,
                               UCT_XRCINLINE_ADDR_KEY_SIZE);

/* A message is a send whose immediate data is, from the top: the link's id, the
 * bit that says goodbye, and the active message's id. */
#define UCT_XRCINLINE_VERBS_IMM_GOODBYE    UCT_AM_ID_MAX
#define UCT_XRCINLINE_VERBS_IMM_LINK_SHIFT (UCT_AM_ID_BITS + 1)
#define UCT_XRCINLINE_VERBS_LINK_ID_MASK \
    (UINT32_MAX >> UCT_XRCINLINE_VERBS_IMM_LINK_SHIFT)

/* What a sender reads from a receiver's memory to learn how far it may go */
typedef union {
    struct {
        __be32 limit; /* on its count of messages, modulo 2^32 */
        __be32 check; /* a torn read, or another link's word, fails it */
    };
    uint64_t whole;
} uct_xrcinline_verbs_credit_t;

/* Counts start here, so that every busy link soon goes through the wrap. */
#define UCT_XRCINLINE_VERBS_FIRST_COUNT (UINT32_MAX - 1000)

static inline uct_xrcinline_verbs_credit_t
uct_xrcinline_verbs_credit_make(uint32_t link_id, uint32_t limit)
{
    return (uct_xrcinline_verbs_credit_t){ { htonl(limit),
                                             htonl(~limit ^ link_id) } };
}

typedef enum {
    /* From a sender, and accepted: connect a new pair of QPs for a link */
    UCT_XRCINLINE_VERBS_OP_CONNECT_RC,
    UCT_XRCINLINE_VERBS_OP_CONNECT_XRC,
    UCT_XRCINLINE_VERBS_OP_CONNECT_SHARED, /* XRC, and others may join */
    /* The rest are questions, and their answer comes in a rejection. */
    UCT_XRCINLINE_VERBS_OP_JOIN, /* from a sender: make a link on a shared QP */
    UCT_XRCINLINE_VERBS_OP_CLOSING, /* from a receiver: stop sending */
    UCT_XRCINLINE_VERBS_OP_CHECK    /* from a receiver: is the link in use? */
} uct_xrcinline_verbs_op_code_t;

/* The private data of a connection request, which has room for 56 bytes */
typedef struct {
    uct_xrcinline_addr_hdr_t hdr;
    uint8_t                  op;
    __be64                   target_id;
    __be32                   token; /* the sender's name for the link */
    /* From a sender */
    __be64  sender_id;
    __be16  sender_service;
    uint8_t sender_is_ambiguous;
    __be32  send_qp_num; /* these two name the shared QPs to join */
    __be32  recv_qp_num;
    /* From a receiver */
    __be32 received;
} UCS_S_PACKED uct_xrcinline_verbs_request_t;

typedef enum {
    UCT_XRCINLINE_VERBS_VERDICT_OK,
    UCT_XRCINLINE_VERBS_VERDICT_UNKNOWN, /* the interface or link has gone */
    UCT_XRCINLINE_VERBS_VERDICT_NO_QP,   /* the QP to join has gone */
    UCT_XRCINLINE_VERBS_VERDICT_FAILED,  /* the other process logs why */
} uct_xrcinline_verbs_verdict_t;

/* The private data of an acceptance or a rejection */
typedef struct {
    uct_xrcinline_addr_hdr_t hdr;
    uint8_t                  verdict;
    __be32                   link_id;
    __be32                   srq_num;
    __be32                   recv_qp_num;
    __be32                   limit; /* the credit word's first value */
    __be32                   credit_rkey;
    __be64                   credit_address;
} UCS_S_PACKED uct_xrcinline_verbs_reply_t;

#endif

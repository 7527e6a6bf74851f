/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * All that one verbs interface sends to another, or reads or writes in its
 * memory. Numbers are big-endian, and UCT_XRCINLINE_ADDR_VERSION changes with
 * any layout here.
 *
 * A "stream" is the messages from one peer object to one receiver, numbered in
 * order. A "link" carries a stream over one QP. When that QP breaks, a new link
 * goes on with the stream. Both have one direction.
 */

#ifndef UCT_XRCINLINE_VERBS_CONN_WIRE_H_
#define UCT_XRCINLINE_VERBS_CONN_WIRE_H_

#include <ucs/algorithm/crc.h>
#include <ucs/sys/math.h>
#include <uct/api/uct_def.h>
#include <uct/ib/xrcinline/base/address.h>

#include <endian.h>
#include <linux/types.h>
#include <netinet/in.h>

/* For numbers of odd sizes */
static inline void
uct_xrcinline_verbs_wire_put(uint8_t *bytes, size_t size, uint64_t value)
{
    for (; size > 0; value >>= 8) {
        bytes[--size] = value;
    }
}

static inline uint64_t
uct_xrcinline_verbs_wire_get(const uint8_t *bytes, size_t size)
{
    uint64_t value = 0;

    while (size-- > 0) {
        value = (value << 8) | *bytes++;
    }
    return value;
}

#define UCT_XRCINLINE_VERBS_WIRE_PUT(_field, _value) \
    uct_xrcinline_verbs_wire_put(_field, sizeof(_field), _value)
#define UCT_XRCINLINE_VERBS_WIRE_GET(_field) \
    uct_xrcinline_verbs_wire_get(_field, sizeof(_field))

typedef struct {
    uct_xrcinline_addr_short_hdr_t hdr;
    struct in6_addr                ip;
    __be16  fabric;        /* 0 for RoCE; InfiniBand's prefix, folded */
    __be32  domain;        /* XRC's, or 0 if that is not known */
    uint8_t neighbours[6]; /* those that its worker reaches by memory */
} UCS_S_PACKED uct_xrcinline_verbs_device_addr_t;

enum {
    /* The remainder of the size of its buffers, by this prime */
    UCT_XRCINLINE_VERBS_ADDR_SEG_SIZE  = UCS_MASK(13),
    UCT_XRCINLINE_VERBS_ADDR_HAS_XRC   = UCS_BIT(13),
    UCT_XRCINLINE_VERBS_ADDR_XRC_ONLY  = UCS_BIT(14),
    UCT_XRCINLINE_VERBS_ADDR_AMBIGUOUS = UCS_BIT(15) /* see arp.h */
};

#define UCT_XRCINLINE_VERBS_ID_BITS 24

/* It is enough to connect with, beside what UCX's rdmacm knows of the device.
 */
typedef struct {
    uct_xrcinline_addr_short_hdr_t hdr;
    __be16                         service; /* where it listens */

    /* Random, since another process may get that service next */
    uint8_t id[UCT_XRCINLINE_VERBS_ID_BITS / 8];
    uint8_t srq_num[3];
    __be16  traits; /* the bits above */
    __be32  control_rkey;
    __be32  ip; /* IPv4, or else a checksum whose first byte is 0 */
} UCS_S_PACKED uct_xrcinline_verbs_iface_addr_t;

/* Of a receiver that has XRC. No stale request reaches another's region. */
static inline uint64_t uct_xrcinline_verbs_control_address(uint64_t receiver_id)
{
    return receiver_id << 20;
}

UCT_XRCINLINE_ADDR_ASSERT_SIZE(uct_xrcinline_verbs_device_addr_t,
                               UCT_XRCINLINE_ADDR_DEVICE_SIZE);

/* UCP fills the other 33 bytes of a request of its rdmacm. */
UCT_XRCINLINE_ADDR_ASSERT_SIZE(uct_xrcinline_verbs_iface_addr_t, 21);

/*
 * A message is a send whose immediate data is, from the top: the link's id, a
 * bit for a message that only keeps the count, and the active message's id.
 * Its number in the stream is not sent, since both sides count.
 *
 * A sender gives each link a new id. So if another process has got the SRQ's
 * number, it has no link with that id on that QP, and drops the message.
 */
#define UCT_XRCINLINE_VERBS_IMM_VOID       UCT_AM_ID_MAX
#define UCT_XRCINLINE_VERBS_IMM_LINK_SHIFT (UCT_AM_ID_BITS + 1)
#define UCT_XRCINLINE_VERBS_LINK_ID_MASK \
    (UINT32_MAX >> UCT_XRCINLINE_VERBS_IMM_LINK_SHIFT)

/* Streams start here, so that every busy one soon goes through the wrap. */
#define UCT_XRCINLINE_VERBS_FIRST_COUNT (UINT32_MAX - 1000)

/* For how long a sender may use what it has read of its credits */
#define UCT_XRCINLINE_VERBS_CREDIT_TTL_MSEC 50

typedef union {
    struct {
        __be32  limit; /* on the stream's count, modulo 2^32 */
        uint8_t floor; /* messages that may still go once the rest have expired
                        */
        uint8_t must_ask; /* no more credits will come unasked */
        __be16  check;    /* a torn read fails it */
    };
    uint64_t whole;
} uct_xrcinline_verbs_credit_t;

static inline uct_xrcinline_verbs_credit_t
uct_xrcinline_verbs_credit_make(uint32_t limit, uint8_t floor, uint8_t must_ask)
{
    uint32_t mixed = (limit + (floor * 0x10001U) + (must_ask * 0x1000100U)) *
                     0x9e3779b1U;

    return (uct_xrcinline_verbs_credit_t){ { htonl(limit), floor, must_ask,
                                             htons(~mixed >> 16) } };
}

/* A sender writes this to its link to ask for credits. */
static inline __be32 uct_xrcinline_verbs_notice(uint32_t link_id)
{
    return htonl(~link_id);
}

/* A link's words in its receiver's memory. The sender reads the first two. */
typedef struct {
    __be64                       link_name; /* 0 once the link has gone */
    uct_xrcinline_verbs_credit_t credit;
    __be32                       notice;
} uct_xrcinline_verbs_link_state_t;

/* A request for a link. A repeat of it gets the same link. */
typedef struct {
    __be64  stream; /* random */
    __be64  token;  /* random, for each connection of the sender's */
    __be32  link_id;
    __be32  first;        /* the number of its first message */
    __be32  recv_qp_num;  /* 0 in a connection request */
    __be16  backlog;      /* messages that wait to be repeated */
    __be16  service;      /* where the sender listens */
    uint8_t must_resume;  /* some of the backlog may have arrived already */
    uint8_t is_ambiguous; /* the sender's address: see arp.h */
    uint8_t padding[6];
} uct_xrcinline_verbs_join_t;

static inline __be64
uct_xrcinline_verbs_link_name(const uct_xrcinline_verbs_join_t *join)
{
    return join->stream ^ htobe64(ntohl(join->link_id));
}

typedef enum {
    UCT_XRCINLINE_VERBS_VERDICT_OK,
    UCT_XRCINLINE_VERBS_VERDICT_CLOSED,
    UCT_XRCINLINE_VERBS_VERDICT_FORGOTTEN, /* the stream to resume */
    UCT_XRCINLINE_VERBS_VERDICT_FAILED,    /* the other process logs why */
    UCT_XRCINLINE_VERBS_VERDICT_IN_USE /* the QP that a keepalive asks about */
} uct_xrcinline_verbs_verdict_t;

typedef struct {
    __be64  link_name;
    __be64  state_address;
    __be32  state_rkey;
    __be32  limit; /* the first credits */
    uint8_t floor;
    uint8_t verdict;
    uint8_t padding[2];
    __be32  check;
} uct_xrcinline_verbs_answer_t;

/* Of a join or an answer, which a slot may hold half written. It ties that to
 * one receiver. */
#define UCT_XRCINLINE_VERBS_SLOT_CHECK(_receiver_id, _part) \
    htonl(ucs_crc32((uint32_t)(_receiver_id) | 1, _part, \
                    sizeof(*(_part)) - sizeof((_part)->check)))

/* Over a QP, nothing else tells where a join comes from. */
typedef struct {
    uct_xrcinline_verbs_join_t join;
    struct in6_addr            ip;
    __be32                     padding;
    __be32                     check;
} uct_xrcinline_verbs_slot_join_t;

/* Senders pick a slot at random, and may overwrite each other there. */
typedef struct {
    uct_xrcinline_verbs_slot_join_t request;
    uct_xrcinline_verbs_answer_t    answer;
} uct_xrcinline_verbs_slot_t;

#define UCT_XRCINLINE_VERBS_NUM_DOORBELLS 64
#define UCT_XRCINLINE_VERBS_NUM_SLOTS     512

/* The control region of a receiver. A sender that has written a join or a
 * notice then sets the doorbell that its slot's index or its link's id picks.
 * That may land first, so it rings again until it is answered.
 */
typedef struct {
    uint8_t                    doorbells[UCT_XRCINLINE_VERBS_NUM_DOORBELLS];
    uct_xrcinline_verbs_slot_t slots[UCT_XRCINLINE_VERBS_NUM_SLOTS];
} uct_xrcinline_verbs_control_t;

typedef enum {
    UCT_XRCINLINE_VERBS_CONNECT_RC,
    UCT_XRCINLINE_VERBS_CONNECT_XRC,
    UCT_XRCINLINE_VERBS_CONNECT_SHARED,   /* XRC, and others may join */
    UCT_XRCINLINE_VERBS_CONNECT_KEEPALIVE /* only asks a sender about a token
                                             and a QP */
} uct_xrcinline_verbs_connect_kind_t;

/* The private data of a connection request, which has room for 56 bytes. It
 * asks for a pair of QPs, and for the first link on them. */
typedef struct {
    uct_xrcinline_addr_hdr_t   hdr;
    uint8_t                    kind;
    __be64                     receiver_id;
    uct_xrcinline_verbs_join_t join;
} UCS_S_PACKED uct_xrcinline_verbs_request_t;

/* The private data of an acceptance or a rejection */
typedef struct {
    uct_xrcinline_addr_hdr_t     hdr;
    __be32                       recv_qp_num;
    __be64                       control_address;
    uct_xrcinline_verbs_answer_t answer;
} UCS_S_PACKED uct_xrcinline_verbs_reply_t;

#endif

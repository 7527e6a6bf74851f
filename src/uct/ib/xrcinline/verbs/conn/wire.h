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
#include <uct/api/uct_def.h>
#include <uct/ib/xrcinline/base/address.h>

#include <endian.h>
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
    __be32  srq_num;
    __be32  control_rkey;
    __be64  control_address;
} UCS_S_PACKED uct_xrcinline_verbs_iface_addr_t;

UCT_XRCINLINE_ADDR_ASSERT_SIZE(uct_xrcinline_verbs_device_addr_t,
                               UCT_XRCINLINE_ADDR_DEVICE_SIZE);
UCT_XRCINLINE_ADDR_ASSERT_SIZE(uct_xrcinline_verbs_iface_addr_t,
                               UCT_XRCINLINE_ADDR_IFACE_SIZE);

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
#define UCT_XRCINLINE_VERBS_LEASE_MSEC 50

typedef union {
    struct {
        __be32  limit; /* on the stream's count, modulo 2^32 */
        uint8_t floor; /* messages that may still go when the lease has ended */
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

typedef enum {
    UCT_XRCINLINE_VERBS_NOTICE_NEEDS_CREDIT = 0x1b56c4e9,
    UCT_XRCINLINE_VERBS_NOTICE_LEAVES       = 0x6a09e667
} uct_xrcinline_verbs_notice_kind_t;

/* What a sender tells its receiver, with no need for a credit */
typedef union {
    struct {
        __be32 count; /* of the stream */
        __be32 check; /* gives the kind; a torn write fails it */
    };
    uint64_t whole;
} uct_xrcinline_verbs_notice_t;

static inline uct_xrcinline_verbs_notice_t
uct_xrcinline_verbs_notice_make(uct_xrcinline_verbs_notice_kind_t kind,
                                uint32_t link_id, uint32_t count)
{
    return (uct_xrcinline_verbs_notice_t){ { htonl(count),
                                             htonl(count ^ link_id ^ kind) } };
}

/* A link's words in its receiver's memory. The sender reads the first two. */
typedef struct {
    __be64                       link_name; /* 0 once the link has gone */
    uct_xrcinline_verbs_credit_t credit;
    uct_xrcinline_verbs_notice_t notice;
} uct_xrcinline_verbs_link_state_t;

/* A request for a link. A repeat of it gets the same link. */
typedef struct {
    __be64  stream; /* random */
    __be32  link_id;
    __be32  first;       /* the number of its first message */
    __be32  send_qp_num; /* these two are 0 in a connection request */
    __be32  recv_qp_num;
    __be16  backlog;     /* messages that wait to be repeated */
    uint8_t must_resume; /* some of those may have arrived already */
    uint8_t padding;
    __be32  check;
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
    UCT_XRCINLINE_VERBS_VERDICT_FAILED     /* the other process logs why */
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

/* Senders pick a slot at random, and may overwrite each other there. */
typedef struct {
    __be64                       receiver_id;
    uct_xrcinline_verbs_join_t   join;
    uct_xrcinline_verbs_answer_t answer;
} uct_xrcinline_verbs_slot_t;

#define UCT_XRCINLINE_VERBS_NUM_DOORBELLS 64
#define UCT_XRCINLINE_VERBS_NUM_SLOTS     512

/* The control region of a receiver. A sender that has written a join or a
 * notice then sets the doorbell that its slot's index or its link's id picks.
 */
typedef struct {
    uint8_t                    doorbells[UCT_XRCINLINE_VERBS_NUM_DOORBELLS];
    uct_xrcinline_verbs_slot_t slots[UCT_XRCINLINE_VERBS_NUM_SLOTS];
} uct_xrcinline_verbs_control_t;

typedef enum {
    UCT_XRCINLINE_VERBS_CONNECT_RC,
    UCT_XRCINLINE_VERBS_CONNECT_XRC,
    UCT_XRCINLINE_VERBS_CONNECT_SHARED /* XRC, and others may join */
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
    uct_xrcinline_verbs_answer_t answer;
} UCS_S_PACKED uct_xrcinline_verbs_reply_t;

#endif

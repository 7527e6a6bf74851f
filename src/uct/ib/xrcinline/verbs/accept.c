/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "accept.h"

#include "drain.h"
#include "link.h"

#include <endian.h>

static uct_xrcinline_verbs_verdict_t uct_xrcinline_verbs_accept_create_qp(
        uct_xrcinline_verbs_link_t           *link,
        const uct_xrcinline_verbs_cm_event_t *event, uint8_t read_depth)
{
    uct_xrcinline_verbs_iface_t   *iface = link->iface;
    uct_xrcinline_verbs_qp_shape_t shape = { .type       = IBV_QPT_RC,
                                             .send_cq    = iface->tx.cq,
                                             .recv_cq    = iface->rx.cq,
                                             .send_depth = 1 };

    if (event->request.op != UCT_XRCINLINE_VERBS_OP_CONNECT_RC) {
        shape.type = IBV_QPT_XRC_RECV;
        shape.xrcd = iface->domain->xrcd;
    } else if (uct_xrcinline_verbs_link_has_own_queue(link)) {
        shape.recv_depth = iface->links.max_window;
    } else {
        shape.srq = iface->rx.srq;
    }

    link->qp = uct_xrcinline_verbs_device_create_qp(iface->device, &shape);
    if (link->qp == NULL) {
        uct_xrcinline_verbs_device_qp_failed(iface->device, errno);
        return UCT_XRCINLINE_VERBS_VERDICT_FAILED;
    }

    return (uct_xrcinline_verbs_cm_start_recv_qp(
                    &iface->cm, event->id, link->qp, read_depth) == UCS_OK) ?
                   UCT_XRCINLINE_VERBS_VERDICT_OK :
                   UCT_XRCINLINE_VERBS_VERDICT_FAILED;
}

/* Some drivers do not report an XRC QP's path. Its numbers must then do. */
static int
uct_xrcinline_verbs_accept_is_same_path(const struct ibv_ah_attr *found,
                                        const struct ibv_ah_attr *expected)
{
    if (found->is_global && expected->is_global) {
        return memcmp(&found->grh.dgid, &expected->grh.dgid,
                      sizeof(found->grh.dgid)) == 0;
    }
    return (found->dlid == 0) || (found->dlid == expected->dlid);
}

/* The QP ends with its last holder, and its number may be another's by now. */
static uct_xrcinline_verbs_verdict_t
uct_xrcinline_verbs_accept_open_qp(uct_xrcinline_verbs_link_t           *link,
                                   const uct_xrcinline_verbs_cm_event_t *event)
{
    uct_xrcinline_verbs_iface_t *iface = link->iface;
    struct ibv_qp_attr           found, expected;
    int                          mask, ret;

    link->qp = uct_xrcinline_verbs_shared_qp_open(
            &iface->domain->shared_qps, ntohl(event->request.recv_qp_num));
    if (link->qp == NULL) {
        if (errno == EINVAL) {
            return UCT_XRCINLINE_VERBS_VERDICT_NO_QP;
        }
        uct_xrcinline_verbs_device_failed(iface->device, "ibv_open_qp", errno);
        return UCT_XRCINLINE_VERBS_VERDICT_FAILED;
    }

    ret = uct_xrcinline_verbs_shared_qp_query(&iface->domain->shared_qps,
                                              link->qp, &found);
    if (ret != 0) {
        uct_xrcinline_verbs_device_failed(iface->device, "ibv_query_qp",
                                          uct_xrcinline_verbs_errno(ret));
        return UCT_XRCINLINE_VERBS_VERDICT_FAILED;
    }

    if (uct_xrcinline_verbs_cm_qp_attr(&iface->cm, event->id, IBV_QPS_RTR,
                                       &expected, &mask) != UCS_OK) {
        return UCT_XRCINLINE_VERBS_VERDICT_FAILED;
    }

    return ((found.qp_state == IBV_QPS_RTR) &&
            (found.dest_qp_num == ntohl(event->request.send_qp_num)) &&
            uct_xrcinline_verbs_accept_is_same_path(&found.ah_attr,
                                                    &expected.ah_attr)) ?
                   UCT_XRCINLINE_VERBS_VERDICT_OK :
                   UCT_XRCINLINE_VERBS_VERDICT_NO_QP;
}

/* Tell the sender all that it needs, and keep what we need to call it. */
static void
uct_xrcinline_verbs_accept_reply(uct_xrcinline_verbs_link_t           *link,
                                 const uct_xrcinline_verbs_cm_event_t *event,
                                 uint8_t read_depth)
{
    uct_xrcinline_verbs_iface_t *iface = link->iface;
    struct rdma_cm_id           *id    = event->id;
    uct_xrcinline_verbs_reply_t  reply = {
         .verdict        = UCT_XRCINLINE_VERBS_VERDICT_OK,
         .link_id        = htonl(link->id),
         .srq_num        = htonl(iface->rx.srq_num),
         .recv_qp_num    = htonl(link->qp->qp_num),
         .limit          = htonl(link->limit),
         .credit_rkey    = htonl(link->word->super.rkey),
         .credit_address = htobe64((uintptr_t)&link->word->value)
    };
    struct rdma_conn_param param = {
        .private_data        = &reply,
        .private_data_len    = sizeof(reply),
        .responder_resources = read_depth,
        .srq                 = !uct_xrcinline_verbs_link_has_own_queue(link),
        .qp_num              = link->qp->qp_num
    };

    uct_xrcinline_verbs_ip_from_sockaddr(rdma_get_peer_addr(id),
                                         &link->call.ip);
    link->call.service           = event->request.sender_service;
    link->call.is_ambiguous      = event->request.sender_is_ambiguous;
    link->call.request.target_id = event->request.sender_id;
    link->call.request.token     = event->request.token;

    if (link->is_joined) {
        uct_xrcinline_verbs_cm_answer(&iface->cm, &id, reply);
        return;
    }

    link->conn.id = id;
    id->context   = &link->conn;
    uct_xrcinline_addr_seal(&reply.hdr, UCT_XRCINLINE_ADDR_VERBS_REPLY,
                            sizeof(reply));
    if (rdma_accept(id, &param) != 0) {
        /* EINVAL: the sender has given up. */
        if (errno != EINVAL) {
            uct_xrcinline_verbs_device_failed(iface->device, "rdma_accept",
                                              errno);
        }
        uct_xrcinline_verbs_cm_destroy_id(&iface->cm, &link->conn.id);
        uct_xrcinline_verbs_inbox_post(&iface->inbox, &link->on_hang_up);
    }
}

/* Unless the verdict is "OK", the request still needs its answer. */
static uct_xrcinline_verbs_verdict_t
uct_xrcinline_verbs_accept_link(uct_xrcinline_verbs_iface_t          *iface,
                                const uct_xrcinline_verbs_cm_event_t *event)
{
    uint8_t read_depth = ucs_min(event->responder_resources,
                                 iface->device->attr.max_qp_rd_atom);
    int     is_rc = (event->request.op == UCT_XRCINLINE_VERBS_OP_CONNECT_RC);
    /* An RC QP cannot take from XRC's kind of SRQ. */
    int has_own_queue =
            is_rc && ((iface->rx.srq == NULL) || (iface->domain != NULL));
    uct_xrcinline_verbs_verdict_t verdict;
    uct_xrcinline_verbs_link_t   *link;

    if (iface->links.is_closing ||
        (is_rc ? iface->xrc_only : (iface->domain == NULL))) {
        return UCT_XRCINLINE_VERBS_VERDICT_UNKNOWN;
    }

    if (has_own_queue &&
        (iface->links.num_own >= (unsigned)iface->rx.capacity)) {
        ucs_error(
                "xrcinline: %s has %u senders without a shared receive queue, "
                "and each needs a buffer: raise UCX_XRCINLINE_RX_QUEUE_LEN",
                iface->port->name, iface->links.num_own);
        return UCT_XRCINLINE_VERBS_VERDICT_FAILED;
    }

    link = uct_xrcinline_verbs_link_create(iface, has_own_queue);
    if (link == NULL) {
        return UCT_XRCINLINE_VERBS_VERDICT_FAILED;
    }

    link->is_joined = (event->request.op == UCT_XRCINLINE_VERBS_OP_JOIN);
    verdict         = link->is_joined ?
                              uct_xrcinline_verbs_accept_open_qp(link, event) :
                              uct_xrcinline_verbs_accept_create_qp(link, event,
                                                                   read_depth);
    if (verdict != UCT_XRCINLINE_VERBS_VERDICT_OK) {
        uct_xrcinline_verbs_link_destroy(link);
        return verdict;
    }

    /* Before the reply, since a message may follow it at once */
    uct_xrcinline_verbs_link_publish(link);
    uct_xrcinline_verbs_accept_reply(link, event, read_depth);
    return UCT_XRCINLINE_VERBS_VERDICT_OK;
}

void uct_xrcinline_verbs_listener_handle(
        uct_xrcinline_verbs_conn_t           *listener,
        const uct_xrcinline_verbs_cm_event_t *event)
{
    uct_xrcinline_verbs_iface_t *iface = ucs_container_of(
            listener, uct_xrcinline_verbs_iface_t, cm.listener);
    const uct_xrcinline_verbs_request_t *request = &event->request;
    uct_xrcinline_verbs_verdict_t verdict = UCT_XRCINLINE_VERBS_VERDICT_UNKNOWN;
    struct rdma_cm_id            *id      = event->id;

    if (event->type != RDMA_CM_EVENT_CONNECT_REQUEST) {
        return;
    }

    if (uct_xrcinline_addr_is_sound(request, UCT_XRCINLINE_ADDR_VERBS_REQUEST,
                                    sizeof(*request),
                                    &iface->saw_bad_request) &&
        (be64toh(request->target_id) == iface->id)) {
        if ((request->op == UCT_XRCINLINE_VERBS_OP_CLOSING) ||
            (request->op == UCT_XRCINLINE_VERBS_OP_CHECK)) {
            uct_xrcinline_verbs_peer_on_question(iface, event);
            return;
        }
        if (request->op <= UCT_XRCINLINE_VERBS_OP_JOIN) {
            verdict = uct_xrcinline_verbs_accept_link(iface, event);
        }
    }

    if (verdict != UCT_XRCINLINE_VERBS_VERDICT_OK) {
        uct_xrcinline_verbs_cm_answer(
                &iface->cm, &id,
                (uct_xrcinline_verbs_reply_t){ .verdict = verdict });
    }
}

/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "accept.h"

static uct_xrcinline_verbs_recv_qp_t *uct_xrcinline_verbs_accept_create_qp(
        uct_xrcinline_verbs_receiver_t       *receiver,
        const uct_xrcinline_verbs_cm_event_t *event, int has_own_queue)
{
    const uct_xrcinline_verbs_join_t join      = event->request.join;
    unsigned                         kind      = event->request.kind;
    struct in6_addr                  sender_ip = IN6ADDR_ANY_INIT;
    uct_xrcinline_verbs_windows_t   *windows   = &receiver->links.windows;
    uct_xrcinline_verbs_qp_shape_t   rc        = {
                 .type       = IBV_QPT_RC,
                 .send_cq    = receiver->send_cq,
                 .recv_cq    = receiver->rx.cq,
                 .send_depth = 1,
                 .srq        = has_own_queue ? NULL : receiver->rx.srq,
                 .recv_depth = has_own_queue ? windows->max_size : 0
    };

    if (has_own_queue &&
        (windows->num_own >= (unsigned)receiver->rx.capacity)) {
        ucs_error(
                "xrcinline: %s has %u senders without a shared receive queue, "
                "and each needs a buffer: raise UCX_XRCINLINE_RX_QUEUE_LEN",
                receiver->name, windows->num_own);
        return NULL;
    }

    uct_xrcinline_ip_from_sockaddr(rdma_get_peer_addr(event->id), &sender_ip);
    return uct_xrcinline_verbs_recv_qp_create(
            &receiver->links.qps,
            (kind == UCT_XRCINLINE_VERBS_CONNECT_RC) ? &rc : NULL,
            kind == UCT_XRCINLINE_VERBS_CONNECT_SHARED, &join, &sender_ip);
}

static void
uct_xrcinline_verbs_accept_reply(const uct_xrcinline_verbs_receiver_t *receiver,
                                 uct_xrcinline_verbs_recv_qp_t        *qp,
                                 struct rdma_cm_id                    *id,
                                 uct_xrcinline_verbs_answer_t          answer,
                                 struct rdma_conn_param                param)
{
    uct_xrcinline_verbs_reply_t reply = { .recv_qp_num = htonl(qp->ibv->qp_num),
                                          .control_address = htobe64(
                                                  receiver->control_address),
                                          .answer = answer };

    uct_xrcinline_addr_seal(&reply.hdr, UCT_XRCINLINE_ADDR_VERBS_REPLY,
                            sizeof(reply));
    param.private_data     = &reply;
    param.private_data_len = sizeof(reply);
    param.qp_num           = qp->ibv->qp_num;

    uct_xrcinline_verbs_recv_qp_watch(qp, id);
    if (rdma_accept(id, &param) != 0) {
        /* EINVAL: the sender has given up. */
        if (errno != EINVAL) {
            uct_xrcinline_verbs_device_failed(qp->owner->cm->device,
                                              "rdma_accept", errno);
        }
        uct_xrcinline_verbs_recv_qp_end(qp);
    }
}

/* Unless the verdict is "OK", the request still needs its answer. */
static uct_xrcinline_verbs_verdict_t uct_xrcinline_verbs_accept_connection(
        uct_xrcinline_verbs_receiver_t       *receiver,
        const uct_xrcinline_verbs_cm_event_t *event)
{
    const uct_xrcinline_verbs_join_t join = event->request.join;
    int has_xrc = (receiver->links.qps.domain != NULL);
    int is_rc   = (event->request.kind == UCT_XRCINLINE_VERBS_CONNECT_RC);

    /* An RC QP cannot take from XRC's kind of SRQ. */
    int has_own_queue = is_rc && ((receiver->rx.srq == NULL) || has_xrc);
    struct rdma_conn_param param = {
        .responder_resources =
                ucs_min(event->responder_resources,
                        receiver->cm->device->attr.max_qp_rd_atom),
        .srq = !has_own_queue
    };
    uct_xrcinline_verbs_answer_t answer = {
        .verdict = UCT_XRCINLINE_VERBS_VERDICT_FAILED
    };
    uct_xrcinline_verbs_recv_qp_t *qp;

    if (receiver->links.is_closing || (is_rc ? receiver->xrc_only : !has_xrc)) {
        return UCT_XRCINLINE_VERBS_VERDICT_CLOSED;
    }

    qp = uct_xrcinline_verbs_accept_create_qp(receiver, event, has_own_queue);
    if (qp == NULL) {
        return UCT_XRCINLINE_VERBS_VERDICT_FAILED;
    }

    /* The link comes before the reply, since a message may follow that at once.
     */
    if (uct_xrcinline_verbs_cm_start_recv_qp(receiver->cm, event->id, qp->ibv,
                                             param.responder_resources) ==
        UCS_OK) {
        answer = uct_xrcinline_verbs_link_open(&receiver->links, qp, &join,
                                               has_own_queue);
    }

    if (answer.verdict == UCT_XRCINLINE_VERBS_VERDICT_OK) {
        uct_xrcinline_verbs_accept_reply(receiver, qp, event->id, answer,
                                         param);
    } else {
        uct_xrcinline_verbs_recv_qp_release(qp);
    }
    return answer.verdict;
}

void uct_xrcinline_verbs_receiver_accept(
        uct_xrcinline_verbs_receiver_t       *receiver,
        const uct_xrcinline_verbs_cm_event_t *event)
{
    const uct_xrcinline_verbs_request_t *request = &event->request;
    uct_xrcinline_verbs_verdict_t verdict = UCT_XRCINLINE_VERBS_VERDICT_CLOSED;
    const uct_xrcinline_verbs_join_t join = request->join;
    int                              is_sound = uct_xrcinline_addr_is_sound(
                                         request, UCT_XRCINLINE_ADDR_VERBS_REQUEST, sizeof(*request),
                                         &receiver->saw_bad_request);

    if (is_sound && (request->kind == UCT_XRCINLINE_VERBS_CONNECT_KEEPALIVE) &&
        uct_xrcinline_verbs_connects_use(receiver->cm, &join)) {
        verdict = UCT_XRCINLINE_VERBS_VERDICT_IN_USE;
    } else if (is_sound &&
               (request->kind <= UCT_XRCINLINE_VERBS_CONNECT_SHARED) &&
               (be64toh(request->receiver_id) == receiver->id)) {
        verdict = uct_xrcinline_verbs_accept_connection(receiver, event);
    }
    ucs_debug("xrcinline: %s: verdict %d for a request of kind %u",
              receiver->name, verdict, request->kind);
    if (verdict != UCT_XRCINLINE_VERBS_VERDICT_OK) {
        uct_xrcinline_verbs_cm_reject(receiver->cm, event->id, verdict);
    }
}

/* SPDX-License-Identifier: BSD-3-Clause */

#include "datagram.h"

#include <netinet/ip.h>
#include <string.h>

#define FAB_DATAGRAM_MTU 4096

/* A key with this bit stands for the sending QP's own. */
#define FAB_DATAGRAM_OWN_QKEY (1U << 31)

/* As it lands in a receive. Under RoCE v2, an IPv4 header takes the end of the
 * GRH's place. */
typedef struct {
    char         unused[sizeof(struct ibv_grh) - sizeof(struct iphdr)];
    struct iphdr ip;
    char         payload[FAB_DATAGRAM_MTU];
} fab_datagram_t;

static fab_qp_t *
fab_datagram_target(const fab_qp_t *from, const fab_work_t *work)
{
    uint32_t  ip   = sh_gid_ip(&work->ud.gid);
    uint32_t  qkey = (work->ud.qkey & FAB_DATAGRAM_OWN_QKEY) ? from->attr.qkey :
                                                               work->ud.qkey;
    fab_qp_t *qp   = sh_ip_is_on_fabric(ip) ?
                             fab_table_find(&fab_nodes[sh_ip_node(ip)].qps,
                                            work->ud.qp_num) :
                             NULL;

    return ((qp != NULL) && (qp->type == IBV_QPT_UD) &&
            (qp->attr.qkey == qkey) &&
            ((qp->attr.qp_state == IBV_QPS_RTR) ||
             (qp->attr.qp_state == IBV_QPS_RTS))) ?
                   qp :
                   NULL;
}

static void fab_datagram_receive(fab_qp_t *qp, const fab_buffer_t *packet,
                                 struct ibv_wc wc, int solicited)
{
    fab_wq_t    *wq = (qp->srq != NULL) ? &qp->srq->wq : &qp->rq;
    fab_work_t   receive;
    fab_buffer_t buffer;

    if (!fab_wq_peek(wq, &receive)) {
        return;
    }

    if (!fab_buffer_local(&buffer, qp->pd, receive.list, receive.wqe.num_sge,
                          IBV_ACCESS_LOCAL_WRITE)) {
        wc.status = IBV_WC_LOC_PROT_ERR;
    } else if (buffer.length < packet->length) {
        wc.status = IBV_WC_LOC_LEN_ERR;
    } else {
        fab_buffer_copy(&buffer, packet);
    }
    fab_qp_complete(qp, wq, qp->recv_cq, &wc, solicited);
}

enum ibv_wc_status fab_datagram_send(const fab_qp_t     *from,
                                     const fab_work_t   *work,
                                     const fab_buffer_t *data)
{
    static fab_datagram_t datagram;
    fab_qp_t             *qp = fab_datagram_target(from, work);
    struct ibv_wc         wc = { .opcode = IBV_WC_RECV,
                                 .byte_len = sizeof(struct ibv_grh) + data->length,
                                 .imm_data = work->wqe.imm_data,
                                 .src_qp   = from->number,
                                 .wc_flags = IBV_WC_GRH | ((work->wqe.opcode ==
                                                    IBV_WR_SEND_WITH_IMM) ?
                                                                   IBV_WC_WITH_IMM :
                                                                   0) };
    fab_buffer_t          buffer;

    if (data->length > FAB_DATAGRAM_MTU) {
        return IBV_WC_LOC_LEN_ERR;
    }

    fab_buffer_own(&buffer, datagram.payload, data->length);
    if ((fab_buffer_copy(&buffer, data) == FAB_COPY_DONE) && (qp != NULL)) {
        datagram.ip = (struct iphdr){ .version = IPVERSION,
                                      .ihl     = sizeof(struct iphdr) / 4,
                                      .saddr   = htonl(fab_qp_local_ip(from)),
                                      .daddr   = htonl(fab_qp_local_ip(qp)) };
        fab_buffer_own(&buffer, &datagram, wc.byte_len);
        fab_datagram_receive(qp, &buffer, wc,
                             (work->wqe.flags & IBV_SEND_SOLICITED) != 0);
    }
    return IBV_WC_SUCCESS;
}

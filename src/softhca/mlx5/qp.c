/* SPDX-License-Identifier: BSD-3-Clause */

/* Commands for queue pairs: RC, UD, and the two halves of XRC. */

#include "uverbs.h"

#include <infiniband/mlx5dv.h>
#include <string.h>

/* An adapter may put small data in a completion under these, or may not. */
#define SH_QP_HARMLESS_FLAGS \
    (MLX5_QP_FLAG_SCATTER_CQE | MLX5_QP_FLAG_ALLOW_SCATTER_CQE | \
     MLX5_QP_FLAG_BFREG_INDEX)

/* The attributes that have the same name in the command, its response and verbs
 */
#define SH_QP_ATTRIBUTES(from) \
    .qp_state = (from)->qp_state, .cur_qp_state = (from)->cur_qp_state, \
    .path_mtu = (from)->path_mtu, .rq_psn = (from)->rq_psn, \
    .sq_psn = (from)->sq_psn, .dest_qp_num = (from)->dest_qp_num, \
    .qp_access_flags = (from)->qp_access_flags, \
    .pkey_index = (from)->pkey_index, .max_rd_atomic = (from)->max_rd_atomic, \
    .max_dest_rd_atomic = (from)->max_dest_rd_atomic, \
    .min_rnr_timer = (from)->min_rnr_timer, .port_num = (from)->port_num, \
    .timeout = (from)->timeout, .retry_cnt = (from)->retry_cnt, \
    .rnr_retry = (from)->rnr_retry, .qkey = (from)->qkey

/* The send queue follows the receive queue in one buffer. The kernel decides by
 * itself whether there is a receive queue. */
static int
sh_qp_lay_out(sh_uobject_t *qp, const sh_command_t *command, sh_msg_t *msg)
{
    const struct ib_uverbs_create_qp *request = command->request;
    const struct mlx5_ib_create_qp   *driver  = command->driver_request;
    sh_mlx5_queue_t *rq = &msg->qp.mlx5_rq, *sq = &msg->qp.mlx5_sq;
    size_t           rq_size;

    if ((request->max_send_sge > SH_MAX_SGE) ||
        (request->max_recv_sge > SH_MAX_SGE) ||
        (driver->sq_wqe_count > SH_MAX_WR) ||
        (driver->rq_wqe_count > SH_MAX_WR) ||
        (driver->rq_wqe_shift >
         (unsigned)__builtin_ctz(SH_MLX5_MAX_RECV_ENTRY))) {
        return EINVAL;
    }
    if (driver->flags & ~SH_QP_HARMLESS_FLAGS) {
        return sh_command_unsupported("a QP with mlx5's flags 0x%x",
                                      driver->flags);
    }

    if ((request->qp_type != IBV_QPT_XRC_SEND) && !request->is_srq &&
        (request->max_recv_wr > 0)) {
        *rq = (sh_mlx5_queue_t){
            driver->buf_addr, driver->db_addr + (MLX5_RCV_DBR * sizeof(__be32)),
            driver->rq_wqe_count, 1U << driver->rq_wqe_shift, driver->uidx
        };
    }

    rq_size     = (size_t)rq->num_entries * rq->entry_size;
    *sq         = (sh_mlx5_queue_t){ driver->buf_addr + rq_size,
                                     driver->db_addr + (MLX5_SND_DBR * sizeof(__be32)),
                                     driver->sq_wqe_count, MLX5_SEND_WQE_BB,
                                     driver->uidx };
    qp->max_wr  = rq->num_entries;
    qp->max_sge = rq->entry_size / sizeof(struct mlx5_wqe_data_seg);
    return sh_uobject_pin(qp, driver->buf_addr,
                          rq_size + ((size_t)sq->num_entries * sq->entry_size),
                          driver->db_addr);
}

/* An XRC receive QP names its domain where the others name their PD. Every QP
 * outside a thread domain has the first BlueFlame register, as the driver's
 * response of zeroes says. */
int sh_cmd_create_qp(const sh_command_t *command)
{
    const struct ib_uverbs_create_qp *request = command->request;
    int is_two_way = (request->qp_type == IBV_QPT_RC) ||
                     (request->qp_type == IBV_QPT_UD);
    sh_msg_t      msg = { .op = SH_OP_CREATE_QP, .qp.type = request->qp_type };
    sh_uobject_t *qp;
    int           error = 0;

    /* UCX always tries for a DC QP, and then does without. */
    if (!is_two_way && (request->qp_type != IBV_QPT_XRC_SEND) &&
        (request->qp_type != IBV_QPT_XRC_RECV)) {
        return (request->qp_type == IBV_QPT_DRIVER) ?
                       EOPNOTSUPP :
                       sh_command_unsupported("a QP of type %u",
                                              request->qp_type);
    }

    qp = sh_uobject_new(SH_UOBJECT_QP, request->user_handle);
    if (qp == NULL) {
        return ENOMEM;
    }

    qp->signals_all = request->sq_sig_all;
    if (request->qp_type == IBV_QPT_XRC_RECV) {
        msg.qp.xrcd = request->pd_handle;
    } else {
        msg.qp.pd      = request->pd_handle;
        msg.qp.send_cq = request->send_cq_handle;
        msg.qp.recv_cq = is_two_way ? request->recv_cq_handle : 0;
        msg.qp.srq = (is_two_way && request->is_srq) ? request->srq_handle : 0;
        error      = sh_qp_lay_out(qp, command, &msg);
    }

    qp->is_creator = 1;
    error          = sh_uobject_create(command->device, qp, &msg, error);
    sh_counts_add_qps(error == 0);
    *(struct ib_uverbs_create_qp_resp *)command->response =
            (struct ib_uverbs_create_qp_resp){
                .qp_handle       = msg.handle,
                .qpn             = msg.number,
                .max_send_wr     = request->max_send_wr,
                .max_recv_wr     = is_two_way ? request->max_recv_wr : 0,
                .max_send_sge    = request->max_send_sge,
                .max_recv_sge    = is_two_way ? request->max_recv_sge : 0,
                .max_inline_data = request->max_inline_data
            };
    return error;
}

int sh_cmd_open_qp(const sh_command_t *command)
{
    const struct ib_uverbs_open_qp  *request  = command->request;
    struct ib_uverbs_create_qp_resp *response = command->response;
    sh_uobject_t *qp  = sh_uobject_new(SH_UOBJECT_QP, request->user_handle);
    sh_msg_t      msg = { .op      = SH_OP_OPEN_QP,
                          .number  = request->qpn,
                          .qp.xrcd = request->pd_handle };
    int           error;

    if (qp == NULL) {
        return ENOMEM;
    }

    error               = sh_uobject_create(command->device, qp, &msg,
                              (request->qp_type == IBV_QPT_XRC_RECV) ? 0 :
                                                                                     EINVAL);
    response->qp_handle = msg.handle;
    response->qpn       = request->qpn;
    return error;
}

int sh_cmd_modify_qp(const sh_command_t *command)
{
    const struct ib_uverbs_modify_qp *request = command->request;
    const struct ib_uverbs_qp_dest   *dest    = &request->dest;
    const sh_uobject_t               *qp =
            sh_uobject_find(command->device, SH_UOBJECT_QP, request->qp_handle);
    sh_msg_t            msg  = { .op     = SH_OP_MODIFY_QP,
                                 .modify = { { SH_QP_ATTRIBUTES(request) },
                                             request->attr_mask } };
    struct ibv_ah_attr *path = &msg.modify.attr.ah_attr;
    int                 error;

    *path = (struct ibv_ah_attr){ .grh       = { .flow_label = dest->flow_label,
                                                 .sgid_index = dest->sgid_index,
                                                 .hop_limit  = dest->hop_limit,
                                                 .traffic_class =
                                                         dest->traffic_class },
                                  .sl        = dest->sl,
                                  .is_global = dest->is_global,
                                  .port_num  = dest->port_num };
    memcpy(&path->grh.dgid, dest->dgid, sizeof(dest->dgid));

    error = (qp != NULL) ? sh_object_call(&qp->object, &msg) : EINVAL;
    return (error != EOPNOTSUPP) ?
                   error :
                   sh_command_unsupported(
                           "a QP's state %u with the attributes 0x%x",
                           request->qp_state, request->attr_mask);
}

/* The kernel knows nothing of a send queue's limits, and libmlx5 fills them in.
 */
int sh_cmd_query_qp(const sh_command_t *command)
{
    const struct ib_uverbs_query_qp *request  = command->request;
    struct ib_uverbs_query_qp_resp  *response = command->response;
    const sh_uobject_t              *qp =
            sh_uobject_find(command->device, SH_UOBJECT_QP, request->qp_handle);
    sh_msg_t                  msg  = { .op = SH_OP_QUERY_QP };
    const struct ibv_ah_attr *path = &msg.modify.attr.ah_attr;
    int error = (qp != NULL) ? sh_object_call(&qp->object, &msg) : EINVAL;

    if (error != 0) {
        return error;
    }

    *response = (struct ib_uverbs_query_qp_resp){
        SH_QP_ATTRIBUTES(&msg.modify.attr),
        .dest        = { .flow_label    = path->grh.flow_label,
                         .sgid_index    = path->grh.sgid_index,
                         .hop_limit     = path->grh.hop_limit,
                         .traffic_class = path->grh.traffic_class,
                         .sl            = path->sl,
                         .is_global     = path->is_global,
                         .port_num      = path->port_num },
        .max_recv_wr = qp->max_wr, .max_recv_sge = qp->max_sge,
        .sq_sig_all = qp->signals_all
    };
    memcpy(response->dest.dgid, &path->grh.dgid, sizeof(response->dest.dgid));
    return 0;
}

int sh_cmd_destroy_qp(const sh_command_t *command)
{
    const struct ib_uverbs_destroy_qp *request  = command->request;
    struct ib_uverbs_destroy_qp_resp  *response = command->response;
    sh_uobject_t                       last     = { .pinned = 0 };
    int error = sh_uobject_destroy(command->device, SH_UOBJECT_QP,
                                   request->qp_handle, &last);

    sh_counts_add_qps(-last.is_creator);
    response->events_reported = last.async_events;
    return error;
}

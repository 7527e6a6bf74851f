/* SPDX-License-Identifier: BSD-3-Clause */

/* Commands for shared receive queues, basic and XRC. */

#include "uverbs.h"

#include <infiniband/mlx5dv.h>

#define SH_SRQ_MIN_ENTRY 32

static uint32_t sh_power_of_2(uint32_t least, uint32_t wanted)
{
    while (least < wanted) {
        least *= 2;
    }
    return least;
}

/* The kernel works out the layout by itself, and libmlx5 must agree. One entry
 * is always left free. libmlx5 finds a basic SRQ by a number too. */
static int sh_srq_create(const sh_command_t                 *command,
                         const struct ib_uverbs_create_xsrq *request)
{
    const struct mlx5_ib_create_srq *driver = command->driver_request;
    sh_msg_t                         msg    = { .op  = SH_OP_CREATE_SRQ,
                                                .srq = { .pd = request->pd_handle,
                                                         .xrcd = request->xrcd_handle,
                                                         .cq = request->cq_handle } };
    sh_mlx5_queue_t                 *layout = &msg.srq.mlx5;
    sh_uobject_t                    *srq;
    int                              error;

    if ((request->max_wr >= SH_MAX_WR) ||
        (request->max_sge >=
         SH_MLX5_MAX_RECV_ENTRY / sizeof(struct mlx5_wqe_data_seg))) {
        return EINVAL;
    }
    if (driver->flags != 0) {
        return sh_command_unsupported("an SRQ with signatures");
    }

    *layout = (sh_mlx5_queue_t){
        driver->buf_addr, driver->db_addr,
        sh_power_of_2(1, request->max_wr + 1),
        sh_power_of_2(SH_SRQ_MIN_ENTRY, (request->max_sge +
                                         1) * sizeof(struct mlx5_wqe_data_seg)),
        driver->uidx
    };
    srq = sh_uobject_new(SH_UOBJECT_SRQ, request->user_handle);
    if (srq == NULL) {
        return ENOMEM;
    }

    srq->max_wr = msg.srq.max_wr = layout->num_entries - 1;
    srq->max_sge                 = request->max_sge;
    error                        = sh_uobject_create(
                                   command->device, srq, &msg,
                                   sh_uobject_pin(srq, layout->buffer,
                                                  (size_t)layout->num_entries * layout->entry_size,
                                                  layout->record));

    *(struct ib_uverbs_create_srq_resp *)command->response =
            (struct ib_uverbs_create_srq_resp){ .srq_handle = msg.handle,
                                                .max_wr     = msg.srq.max_wr,
                                                .max_sge    = request->max_sge,
                                                .srqn       = msg.number };
    ((struct mlx5_ib_create_srq_resp *)command->driver_response)->srqn =
            (request->xrcd_handle != 0) ? msg.number : msg.handle;
    return error;
}

int sh_cmd_create_srq(const sh_command_t *command)
{
    const struct ib_uverbs_create_srq *request = command->request;

    return sh_srq_create(command, &(struct ib_uverbs_create_xsrq){
                                          .user_handle = request->user_handle,
                                          .pd_handle   = request->pd_handle,
                                          .max_wr      = request->max_wr,
                                          .max_sge     = request->max_sge });
}

int sh_cmd_create_xsrq(const sh_command_t *command)
{
    struct ib_uverbs_create_xsrq request =
            *(const struct ib_uverbs_create_xsrq *)command->request;

    if (request.srq_type == IBV_SRQT_BASIC) {
        request.xrcd_handle = 0;
    } else if (request.srq_type != IBV_SRQT_XRC) {
        return sh_command_unsupported("an SRQ of type %u", request.srq_type);
    } else if (request.xrcd_handle == 0) {
        return EINVAL;
    }
    return sh_srq_create(command, &request);
}

/* mlx5 cannot resize an SRQ. */
int sh_cmd_modify_srq(const sh_command_t *command)
{
    const struct ib_uverbs_modify_srq *request = command->request;
    const sh_uobject_t *srq = sh_uobject_find(command->device, SH_UOBJECT_SRQ,
                                              request->srq_handle);
    sh_msg_t msg = { .op = SH_OP_ARM_SRQ, .srq.limit = request->srq_limit };

    if ((srq == NULL) || (request->attr_mask & IBV_SRQ_MAX_WR)) {
        return EINVAL;
    }
    return (request->attr_mask & IBV_SRQ_LIMIT) ?
                   sh_object_call(&srq->object, &msg) :
                   0;
}

int sh_cmd_query_srq(const sh_command_t *command)
{
    const struct ib_uverbs_query_srq *request = command->request;
    const sh_uobject_t *srq = sh_uobject_find(command->device, SH_UOBJECT_SRQ,
                                              request->srq_handle);
    sh_msg_t            msg = { .op = SH_OP_QUERY_SRQ };
    int error = (srq != NULL) ? sh_object_call(&srq->object, &msg) : EINVAL;

    if (error == 0) {
        *(struct ib_uverbs_query_srq_resp *)command->response =
                (struct ib_uverbs_query_srq_resp){ .max_wr    = srq->max_wr,
                                                   .max_sge   = srq->max_sge,
                                                   .srq_limit = msg.srq.limit };
    }
    return error;
}

int sh_cmd_destroy_srq(const sh_command_t *command)
{
    const struct ib_uverbs_destroy_srq *request  = command->request;
    struct ib_uverbs_destroy_srq_resp  *response = command->response;
    sh_uobject_t                        last     = { .pinned = 0 };
    int error = sh_uobject_destroy(command->device, SH_UOBJECT_SRQ,
                                   request->srq_handle, &last);

    response->events_reported = last.async_events;
    return error;
}

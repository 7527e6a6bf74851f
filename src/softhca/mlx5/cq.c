/* SPDX-License-Identifier: BSD-3-Clause */

/* Commands for completion queues and completion channels. */

#include "uverbs.h"

#include <stdlib.h>

int sh_cmd_create_comp_channel(const sh_command_t *command)
{
    struct ib_uverbs_create_comp_channel_resp *response = command->response;
    sh_context_t *context = command->device->context;
    sh_msg_t      msg     = { .op = SH_OP_CREATE_CHANNEL };
    sh_object_t   channel = { .handle = 0 };
    sh_file_t    *file;
    int           fd, error;

    error = sh_object_create(&channel, context, NULL, &msg, -1, &fd);
    if (error != 0) {
        return error;
    }

    error = sh_file_create(SH_FILE_COMPLETION_EVENTS, fd, command->device,
                           &file);
    if (error != 0) {
        sh_object_destroy(&channel);
        return error;
    }

    TAILQ_REMOVE(&context->objects, &channel, link);
    sh_object_adopt(&file->channel, context, "completion channel",
                    channel.handle);
    response->fd = fd;
    return 0;
}

/* 0 for none, or if the descriptor is no channel of this device's */
static uint32_t sh_cq_channel(const sh_file_t *device, int fd)
{
    const sh_file_t *file = sh_file_find(fd);

    return ((file != NULL) && (file->kind == SH_FILE_COMPLETION_EVENTS) &&
            (file->context == device->context)) ?
                   file->channel.handle :
                   0;
}

/* libmlx5 asks for one entry less than the power of 2 that it has room for. */
static int sh_cq_create(const sh_command_t                  *command,
                        const struct ib_uverbs_ex_create_cq *request)
{
    const struct mlx5_ib_create_cq  *driver   = command->driver_request;
    struct ib_uverbs_create_cq_resp *response = command->response;
    uint32_t                         count    = request->cqe + 1;
    sh_msg_t                         msg      = { .op = SH_OP_CREATE_CQ,
                                                  .cq = { sh_cq_channel(command->device,
                                                                        request->comp_channel),
                                                          count,
                                                          { driver->buf_addr, driver->db_addr, count,
                                                            driver->cqe_size, 0 },
                                                          0 } };
    sh_uobject_t                    *cq;
    int                              error;

    if ((request->comp_channel >= 0) && (msg.cq.channel == 0)) {
        return EBADF;
    }
    if ((request->comp_vector != 0) || (count > SH_MAX_CQE) ||
        ((driver->cqe_size != 64) && (driver->cqe_size != 128))) {
        return EINVAL;
    }
    if (driver->cqe_comp_en || (driver->flags != 0) ||
        (request->flags & ~IB_UVERBS_CQ_FLAGS_IGNORE_OVERRUN)) {
        return sh_command_unsupported(
                "a CQ with compression, time stamps or mlx5's flags");
    }

    msg.cq.ignores_overrun = (request->flags != 0);

    cq = sh_uobject_new(SH_UOBJECT_CQ, request->user_handle);
    if (cq == NULL) {
        return ENOMEM;
    }

    error               = sh_uobject_create(command->device, cq, &msg,
                                            sh_uobject_pin(cq, driver->buf_addr,
                                                           (size_t)count * driver->cqe_size,
                                                           driver->db_addr));
    response->cq_handle = msg.handle;
    response->cqe       = request->cqe;
    ((struct mlx5_ib_create_cq_resp *)command->driver_response)->cqn =
            msg.handle;
    return error;
}

int sh_cmd_create_cq(const sh_command_t *command)
{
    const struct ib_uverbs_create_cq *request = command->request;

    return sh_cq_create(command,
                        &(struct ib_uverbs_ex_create_cq){
                                .user_handle  = request->user_handle,
                                .cqe          = request->cqe,
                                .comp_vector  = request->comp_vector,
                                .comp_channel = request->comp_channel });
}

/* Its response begins as the plain one does. */
int sh_cmd_create_cq_ex(const sh_command_t *command)
{
    struct ib_uverbs_ex_create_cq_resp *response = command->response;

    response->response_length = sizeof(*response);
    return sh_cq_create(command, command->request);
}

int sh_cmd_destroy_cq(const sh_command_t *command)
{
    const struct ib_uverbs_destroy_cq *request  = command->request;
    struct ib_uverbs_destroy_cq_resp  *response = command->response;
    sh_uobject_t                       last     = { .pinned = 0 };
    int error = sh_uobject_destroy(command->device, SH_UOBJECT_CQ,
                                   request->cq_handle, &last);

    response->comp_events_reported  = last.completion_events;
    response->async_events_reported = last.async_events;
    return error;
}

/* SPDX-License-Identifier: BSD-3-Clause */

/* Opening the device, and what it says about itself and its one port. */

#include "uverbs.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* Each page of doorbells has this many BlueFlame registers, of this size. */
#define SH_MLX5_REGISTERS     2
#define SH_MLX5_REGISTER_SIZE 512

#define SH_MLX5_CACHE_LINE 64
#define SH_MLX5_CQE_V1     1

/* The page of doorbells takes the device's descriptor, where libmlx5 maps it.
 * At its end, no write to a copy of that descriptor can succeed. */
static int sh_device_map_uar(sh_file_t *device)
{
    sh_msg_t msg   = { .op = SH_OP_MAP_UAR };
    int      log   = (fcntl(STDERR_FILENO, F_GETFD) >= 0) ? STDERR_FILENO : -1;
    int      uar   = -1;
    int      error = sh_link_call(device->context->socket, &msg, log, &uar);

    if (error != 0) {
        return error;
    }
    if (uar < 0) {
        return EMFILE;
    }

    lseek(uar, 0, SEEK_END);
    error = (dup3(uar, device->fd, O_CLOEXEC) < 0) ? errno : 0;
    close(uar);
    sh_file_identify(device);
    return error;
}

static int sh_device_create_async_file(sh_file_t *device, uint32_t *fd_p)
{
    int fd = fcntl(device->context->verbs.context.async_fd, F_DUPFD_CLOEXEC, 0);
    sh_file_t *file;

    *fd_p = fd;
    return (fd < 0) ? errno :
                      sh_file_create(SH_FILE_ASYNC_EVENTS, fd, device, &file);
}

int sh_cmd_get_context(const sh_command_t *command)
{
    const struct mlx5_ib_alloc_ucontext_req_v2 *request =
            command->driver_request;
    struct ib_uverbs_get_context_resp *response = command->response;
    sh_file_t                         *device   = command->device;
    int                                error;

    /* libmlx5 always asks for DEVX first, and then does without. */
    if (request->flags != 0) {
        return EOPNOTSUPP;
    }
    if (!(sh_profile()->flags & SH_USES_LIBMLX5)) {
        sh_say(SH_ENV_PROFILE
               "=%s is for libsofthca.so, and this is "
               "libsofthca-mlx5.so: use 'xrcinline-run --soft-hca'",
               sh_profile()->name);
        return EINVAL;
    }

    device->context = sh_context_open();
    if (device->context == NULL) {
        return errno;
    }

    error = sh_device_map_uar(device);
    error = (error != 0) ?
                    error :
                    sh_device_create_async_file(device, &response->async_fd);
    if (error != 0) {
        sh_context_close(device->context);
        device->context = NULL;
        return error;
    }

    response->num_comp_vectors = 1;
    *(struct mlx5_ib_alloc_ucontext_resp *)command->driver_response =
            (struct mlx5_ib_alloc_ucontext_resp){
                .qp_tab_size     = SH_MAX_OBJECTS,
                .bf_reg_size     = SH_MLX5_REGISTER_SIZE,
                .tot_bfregs      = SH_MLX5_REGISTERS,
                .cache_line_size = SH_MLX5_CACHE_LINE,
                .max_sq_desc_sz  = SH_MLX5_MAX_SEND_ENTRY,
                .max_rq_desc_sz  = SH_MLX5_MAX_RECV_ENTRY,
                .max_send_wqebb  = SH_MAX_WR,
                .max_recv_wr     = SH_MAX_WR,
                .max_srq_recv_wr = SH_MAX_WR,
                .num_ports       = 1,
                .response_length = offsetof(struct mlx5_ib_alloc_ucontext_resp,
                                            hca_core_clock_offset),
                .cqe_version     = SH_MLX5_CQE_V1,
                .cmds_supp_uhw   = MLX5_USER_CMDS_SUPP_UHW_CREATE_AH
            };
    return 0;
}

int sh_cmd_query_device(const sh_command_t *command)
{
    *(struct ib_uverbs_query_device_resp *)command->response =
            (struct ib_uverbs_query_device_resp){
                SH_DEVICE_ATTR,
                .fw_ver           = UINT64_C(1) << 32,
                .vendor_id        = SH_MLX5_VENDOR,
                .vendor_part_id   = SH_MLX5_PART,
                .device_cap_flags = IBV_DEVICE_RC_RNR_NAK_GEN | IBV_DEVICE_XRC,
                .max_cqe          = SH_MAX_CQE - 1,
                .atomic_cap       = IBV_ATOMIC_HCA,
                .max_ah           = SH_MAX_OBJECTS,
                .max_srq          = SH_MAX_OBJECTS,
                .max_srq_wr       = SH_MAX_WR - 1,
                .max_srq_sge      = SH_MAX_SGE
            };
    return 0;
}

/* The device has nothing that the rest of this response tells of. */
int sh_cmd_query_device_ex(const sh_command_t *command)
{
    struct ib_uverbs_ex_query_device_resp *response = command->response;

    response->response_length =
            offsetof(struct ib_uverbs_ex_query_device_resp, odp_caps);
    return sh_cmd_query_device(command);
}

int sh_cmd_query_port(const sh_command_t *command)
{
    const struct ib_uverbs_query_port *request = command->request;

    *(struct ib_uverbs_query_port_resp *)command->response =
            (struct ib_uverbs_query_port_resp){ SH_PORT_ATTR };
    return (request->port_num == 1) ? 0 : EINVAL;
}

/* A work request holds the whole address, and the fabric needs no MAC. So there
 * is nothing to keep. */
int sh_cmd_create_ah(const sh_command_t *command)
{
    const struct ib_uverbs_create_ah *request = command->request;

    return (request->attr.is_global && (request->attr.port_num == 1) &&
            (request->attr.grh.sgid_index == 0)) ?
                   0 :
                   EINVAL;
}

int sh_cmd_destroy_ah(const sh_command_t *command SH_UNUSED)
{
    return 0;
}

sh_context_t *sh_context(struct ibv_context *context)
{
    return sh_file_find(context->cmd_fd)->context;
}

struct ibv_context *sh_device_open(void)
{
    struct ibv_device **devices = ibv_get_device_list(NULL);
    struct ibv_context *context;

    if (devices == NULL) {
        return NULL;
    }

    context = (devices[0] != NULL) ? ibv_open_device(devices[0]) :
                                     sh_return_pointer(NULL, ENODEV);
    ibv_free_device_list(devices);
    return context;
}

/* SPDX-License-Identifier: BSD-3-Clause */

/* Commands for protection domains, memory regions and XRC domains. */

#include "uverbs.h"

#include <softhca/lib/kernel.h>
#include <unistd.h>

int sh_cmd_alloc_pd(const sh_command_t *command)
{
    struct ib_uverbs_alloc_pd_resp *response = command->response;
    struct mlx5_ib_alloc_pd_resp   *driver   = command->driver_response;
    sh_uobject_t                   *pd       = sh_uobject_new(SH_UOBJECT_PD, 0);
    sh_msg_t                        msg      = { .op = SH_OP_CREATE_PD };
    int error = (pd != NULL) ? sh_uobject_create(command->device, pd, &msg, 0) :
                               ENOMEM;

    response->pd_handle = driver->pdn = msg.handle;
    return error;
}

int sh_cmd_reg_mr(const sh_command_t *command)
{
    const struct ib_uverbs_reg_mr *request = command->request;
    sh_msg_t      msg = { .mr = { request->pd_handle, request->access_flags,
                                  request->start, request->length,
                                  request->hca_va } };
    sh_uobject_t *mr;
    int           error;

    if ((request->start ^ request->hca_va) & (sysconf(_SC_PAGESIZE) - 1)) {
        return EINVAL;
    }

    mr = sh_uobject_new(SH_UOBJECT_MR, 0);
    if (mr == NULL) {
        return ENOMEM;
    }

    error = sh_kernel_register(&mr->object, command->device->context, &msg,
                               &mr->pinned);
    if (error == EOPNOTSUPP) {
        sh_command_unsupported("a region with the access flags 0x%x",
                               request->access_flags);
    }

    *(struct ib_uverbs_reg_mr_resp *)command->response =
            (struct ib_uverbs_reg_mr_resp){ .mr_handle = msg.handle,
                                            .lkey      = sh_lkey(msg.number),
                                            .rkey      = sh_rkey(msg.number) };
    return sh_uobject_commit(command->device, mr, error);
}

int sh_cmd_open_xrcd(const sh_command_t *command)
{
    const struct ib_uverbs_open_xrcd *request  = command->request;
    struct ib_uverbs_open_xrcd_resp  *response = command->response;
    sh_uobject_t                     *xrcd = sh_uobject_new(SH_UOBJECT_XRCD, 0);
    int                               error;

    if (xrcd == NULL) {
        return ENOMEM;
    }

    error = sh_kernel_open_xrcd(&xrcd->object, command->device->context,
                                (int)request->fd, (int)request->oflags);
    response->xrcd_handle = xrcd->object.handle;
    return sh_uobject_commit(command->device, xrcd, error);
}

/* The request of each is only a handle. */
#define SH_CMD_DESTROY(name, kind) \
    int name(const sh_command_t *command) \
    { \
        return sh_uobject_destroy(command->device, kind, \
                                  *(const uint32_t *)command->request, NULL); \
    }

SH_CMD_DESTROY(sh_cmd_dealloc_pd, SH_UOBJECT_PD)
SH_CMD_DESTROY(sh_cmd_dereg_mr, SH_UOBJECT_MR)
SH_CMD_DESTROY(sh_cmd_close_xrcd, SH_UOBJECT_XRCD)

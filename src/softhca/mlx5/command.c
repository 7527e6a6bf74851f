/* SPDX-License-Identifier: BSD-3-Clause */

/* Taking a command apart, with the checks of the kernel's ib_uverbs_write(). */

#include "uverbs.h"

#include <stdarg.h>
#include <string.h>
#include <unistd.h>

/* Room for any one part of any command, in 8-byte words */
#define SH_COMMAND_MAX_WORDS 64

typedef struct {
    uint32_t              code;
    const char           *call; /* as XRCINLINE_SOFTHCA_FAIL names it */
    sh_command_handler_t *handler;
    size_t                request_size, response_size;
} sh_method_t;

/* The core's structure of a request or a response, and then the driver's */
typedef struct {
    uint64_t core[SH_COMMAND_MAX_WORDS], driver[SH_COMMAND_MAX_WORDS];
    size_t   core_size, driver_size;
} sh_parts_t;

#define SH_SIZE(name) sizeof(struct ib_uverbs_##name)

#define SH_METHOD(code, call, name, response_size) \
    { \
        IB_USER_VERBS_CMD_##code, call, sh_cmd_##name, SH_SIZE(name), \
                response_size \
    }

static const sh_method_t sh_methods[] = {
    SH_METHOD(GET_CONTEXT, "ibv_open_device", get_context,
              SH_SIZE(get_context_resp)),
    SH_METHOD(QUERY_DEVICE, "ibv_query_device", query_device,
              SH_SIZE(query_device_resp)),
    SH_METHOD(QUERY_PORT, "ibv_query_port", query_port,
              SH_SIZE(query_port_resp)),
    SH_METHOD(ALLOC_PD, "ibv_alloc_pd", alloc_pd, SH_SIZE(alloc_pd_resp)),
    SH_METHOD(DEALLOC_PD, "ibv_dealloc_pd", dealloc_pd, 0),
    SH_METHOD(REG_MR, "ibv_reg_mr", reg_mr, SH_SIZE(reg_mr_resp)),
    SH_METHOD(DEREG_MR, "ibv_dereg_mr", dereg_mr, 0),
    SH_METHOD(OPEN_XRCD, "ibv_open_xrcd", open_xrcd, SH_SIZE(open_xrcd_resp)),
    SH_METHOD(CLOSE_XRCD, "ibv_close_xrcd", close_xrcd, 0),
    SH_METHOD(CREATE_COMP_CHANNEL, "ibv_create_comp_channel",
              create_comp_channel, SH_SIZE(create_comp_channel_resp)),
    SH_METHOD(CREATE_CQ, "ibv_create_cq", create_cq, SH_SIZE(create_cq_resp)),
    SH_METHOD(DESTROY_CQ, "ibv_destroy_cq", destroy_cq,
              SH_SIZE(destroy_cq_resp)),
    SH_METHOD(CREATE_SRQ, "ibv_create_srq", create_srq,
              SH_SIZE(create_srq_resp)),
    SH_METHOD(CREATE_XSRQ, "ibv_create_srq", create_xsrq,
              SH_SIZE(create_srq_resp)),
    SH_METHOD(MODIFY_SRQ, "ibv_modify_srq", modify_srq, 0),
    SH_METHOD(QUERY_SRQ, "ibv_query_srq", query_srq, SH_SIZE(query_srq_resp)),
    SH_METHOD(DESTROY_SRQ, "ibv_destroy_srq", destroy_srq,
              SH_SIZE(destroy_srq_resp)),
    SH_METHOD(CREATE_QP, "ibv_create_qp", create_qp, SH_SIZE(create_qp_resp)),
    SH_METHOD(OPEN_QP, "ibv_open_qp", open_qp, SH_SIZE(create_qp_resp)),
    SH_METHOD(MODIFY_QP, "ibv_modify_qp", modify_qp, 0),
    SH_METHOD(QUERY_QP, "ibv_query_qp", query_qp, SH_SIZE(query_qp_resp)),
    SH_METHOD(DESTROY_QP, "ibv_destroy_qp", destroy_qp,
              SH_SIZE(destroy_qp_resp)),
    SH_METHOD(CREATE_AH, "ibv_create_ah", create_ah, SH_SIZE(create_ah_resp)),
    SH_METHOD(DESTROY_AH, "ibv_destroy_ah", destroy_ah, 0),
    { IB_USER_VERBS_CMD_FLAG_EXTENDED | IB_USER_VERBS_EX_CMD_CREATE_CQ,
      "ibv_create_cq", sh_cmd_create_cq_ex, SH_SIZE(ex_create_cq),
      SH_SIZE(ex_create_cq_resp) },
    { IB_USER_VERBS_CMD_FLAG_EXTENDED | IB_USER_VERBS_EX_CMD_QUERY_DEVICE,
      "ibv_query_device", sh_cmd_query_device_ex, SH_SIZE(ex_query_device),
      offsetof(struct ib_uverbs_ex_query_device_resp, odp_caps) }
};

int sh_command_unsupported(const char *format, ...)
{
    char    what[128];
    va_list args;

    va_start(args, format);
    vsnprintf(what, sizeof(what), format, args);
    va_end(args);
    sh_say("%s is not emulated", what);
    return EOPNOTSUPP;
}

static const sh_method_t *sh_method_find(uint32_t code)
{
    size_t i;

    for (i = 0; i < sizeof(sh_methods) / sizeof(*sh_methods); ++i) {
        if (sh_methods[i].code == code) {
            return &sh_methods[i];
        }
    }
    return NULL;
}

static size_t sh_parts_room(size_t size)
{
    const size_t room = SH_COMMAND_MAX_WORDS * sizeof(uint64_t);

    return (size < room) ? size : room;
}

static void sh_parts_take(sh_parts_t *parts, const char *bytes)
{
    memcpy(parts->core, bytes, sh_parts_room(parts->core_size));
    memcpy(parts->driver, bytes + parts->core_size,
           sh_parts_room(parts->driver_size));
}

static void sh_parts_give(const sh_parts_t *parts, char *bytes)
{
    memcpy(bytes, parts->core, sh_parts_room(parts->core_size));
    memcpy(bytes + parts->core_size, parts->driver,
           sh_parts_room(parts->driver_size));
}

/* Its sizes are in 4-byte words, and its request starts with where the response
 * goes, if it has one. */
static int sh_command_split(const sh_method_t              *method,
                            const struct ib_uverbs_cmd_hdr *header, size_t size,
                            sh_parts_t *request, sh_parts_t *response,
                            uint64_t *address_p)
{
    size_t room = (size_t)header->out_words * 4;

    if ((size_t)header->in_words * 4 != size) {
        return EINVAL;
    }
    if ((size < sizeof(*header) + method->request_size) ||
        (room < method->response_size)) {
        return ENOSPC;
    }

    request->core_size   = method->request_size;
    request->driver_size = size - sizeof(*header) - method->request_size;
    sh_parts_take(request, (const char *)(header + 1));
    if (method->response_size > 0) {
        response->core_size   = method->response_size;
        response->driver_size = room - method->response_size;
        *address_p            = request->core[0];
    }
    return 0;
}

/* An extended one has a second header, and gives every size, in 8-byte words.
 */
static int sh_command_split_ex(const sh_method_t              *method,
                               const struct ib_uverbs_cmd_hdr *header,
                               size_t size, sh_parts_t *request,
                               sh_parts_t *response, uint64_t *address_p)
{
    const struct ib_uverbs_ex_cmd_hdr *more = (const void *)(header + 1);

    if (size < sizeof(*header) + sizeof(*more)) {
        return EINVAL;
    }

    request->core_size    = (size_t)header->in_words * 8;
    request->driver_size  = (size_t)more->provider_in_words * 8;
    response->core_size   = (size_t)header->out_words * 8;
    response->driver_size = (size_t)more->provider_out_words * 8;
    *address_p            = more->response;
    if ((more->cmd_hdr_reserved != 0) ||
        (size != sizeof(*header) + sizeof(*more) + request->core_size +
                         request->driver_size)) {
        return EINVAL;
    }
    if ((request->core_size < method->request_size) ||
        (response->core_size < method->response_size)) {
        return ENOSPC;
    }

    sh_parts_take(request, (const char *)(more + 1));
    return 0;
}

/* Only the first command has no context, and needs none. */
static int
sh_command_call(const sh_method_t *method, const sh_command_t *command)
{
    sh_context_t *context = command->device->context;
    int           error;

    if ((context == NULL) != (method->code == IB_USER_VERBS_CMD_GET_CONTEXT)) {
        return EINVAL;
    }
    if (sh_fault(method->call)) {
        return errno;
    }
    if (context == NULL) {
        return method->handler(command);
    }

    /* The kernel takes a write only with the credentials that opened the file,
     * which a forked child has a copy of. */
    if (context->opener != getpid()) {
        return EACCES;
    }

    pthread_mutex_lock(&context->lock);
    error = method->handler(command);
    pthread_mutex_unlock(&context->lock);
    if (error == 0) {
        sh_counts_add_command(method->code);
    }
    return error;
}

static int sh_command_try(sh_file_t                      *device,
                          const struct ib_uverbs_cmd_hdr *header, size_t size)
{
    const sh_method_t *method = sh_method_find(header->command);
    int is_extended = (header->command & IB_USER_VERBS_CMD_FLAG_EXTENDED) != 0;
    sh_parts_t request = { .core_size = 0 }, response = { .core_size = 0 };
    uint64_t   address = 0;
    int        error;

    if (method == NULL) {
        return sh_command_unsupported(
                "the %scommand %u of <rdma/ib_user_verbs.h>",
                is_extended ? "extended " : "",
                header->command & IB_USER_VERBS_CMD_COMMAND_MASK);
    }

    error = (is_extended ? sh_command_split_ex : sh_command_split)(
            method, header, size, &request, &response, &address);
    if (error != 0) {
        return error;
    }
    if ((response.core_size > 0) && (address == 0)) {
        return EFAULT;
    }

    error = sh_command_call(
            method, &(sh_command_t){ device, request.core, request.driver,
                                     response.core, response.driver });
    if ((error == 0) && (address != 0)) {
        sh_parts_give(&response, sh_pointer(address));
    }
    return error;
}

ssize_t sh_command_run(sh_file_t *device, const void *buffer, size_t size)
{
    int error = (size < sizeof(struct ib_uverbs_cmd_hdr)) ?
                        EINVAL :
                        sh_command_try(device, buffer, size);

    return (error != 0) ? sh_return_minus_one(error) : (ssize_t)size;
}

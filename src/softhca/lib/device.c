/* SPDX-License-Identifier: BSD-3-Clause */

/* Finding and opening the device, and its asynchronous events. */

#include "verbs.h"

#include <stdlib.h>
#include <unistd.h>

/* mlx5dv_is_supported() and its like read a provider's fields behind the
 * public ones. Zeroes there mean "not yours". */
static struct {
    struct ibv_device device;
    void             *provider[32];
} sh_the_device = {
    .device = { .node_type      = IBV_NODE_CA,
                .transport_type = IBV_TRANSPORT_IB,
                .name           = SH_DEVICE_NAME,
                .dev_name       = SH_DEVICE_NAME,
                .dev_path       = "/sys/class/infiniband_verbs/" SH_DEVICE_NAME,
                .ibdev_path     = "/sys/class/infiniband/" SH_DEVICE_NAME }
};

struct ibv_device *const sh_device = &sh_the_device.device;

struct ibv_device **ibv_get_device_list(int *num_devices)
{
    struct ibv_device **list;

    list = sh_fault("ibv_get_device_list") ? NULL : calloc(2, sizeof(void *));
    if (list != NULL) {
        list[0] = sh_device;
    }
    if (num_devices != NULL) {
        *num_devices = (list != NULL);
    }
    return list;
}

void ibv_free_device_list(struct ibv_device **list)
{
    free(list);
}

const char *ibv_get_device_name(struct ibv_device *device)
{
    return device->name;
}

sh_context_t *sh_context(struct ibv_context *context)
{
    return xi_container_of(context, sh_context_t, verbs.context);
}

/* Nothing tells how such a call would report an error. */
static void sh_unknown_call(void)
{
    sh_say("the program has made a call of libibverbs that is not emulated: "
           "run it with --soft-hca=mlx5");
    _exit(EXIT_FAILURE);
}

/* The real libibverbs finds its provider's functions in a private table. */
static void *sh_private_operations(void)
{
    static void (*table[512])(void);
    size_t i;

    for (i = 0; i < sizeof(table) / sizeof(*table); ++i) {
        __atomic_store_n(&table[i], sh_unknown_call, __ATOMIC_RELAXED);
    }
    return table;
}

struct ibv_context *sh_device_open(void)
{
    struct verbs_context *verbs;
    sh_context_t         *context;

    if (sh_profile()->flags & SH_USES_LIBMLX5) {
        sh_say(SH_ENV_PROFILE "=%s is for libsofthca-mlx5.so, and this is "
                              "libsofthca.so: use 'xrcinline-run --soft-hca'",
               sh_profile()->name);
        return sh_return_pointer(NULL, EINVAL);
    }

    context = sh_context_open();
    if (context == NULL) {
        return NULL;
    }

    /* verbs.h answers EOPNOTSUPP for the operations that are left NULL. */
    verbs                = &context->verbs;
    verbs->sz            = sizeof(*verbs);
    verbs->priv          = sh_private_operations();
    verbs->query_port    = sh_query_port;
    verbs->create_qp_ex  = sh_create_qp_ex;
    verbs->create_srq_ex = sh_create_srq_ex;
    if (sh_profile()->flags & SH_HAS_XRC) {
        verbs->open_xrcd   = sh_open_xrcd;
        verbs->close_xrcd  = sh_close_xrcd;
        verbs->get_srq_num = sh_get_srq_num;
    }
    if (sh_profile()->flags & SH_HAS_OPEN_QP) {
        verbs->open_qp = sh_open_qp;
    }

    verbs->context.device            = sh_device;
    verbs->context.abi_compat        = __VERBS_ABI_IS_EXTENDED;
    verbs->context.cmd_fd            = -1;
    verbs->context.num_comp_vectors  = 1;
    verbs->context.ops.poll_cq       = sh_poll_cq;
    verbs->context.ops.req_notify_cq = sh_req_notify_cq;
    verbs->context.ops.post_send     = sh_post_send;
    verbs->context.ops.post_recv     = sh_post_recv;
    verbs->context.ops.post_srq_recv = sh_post_srq_recv;
    return &verbs->context;
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
    if (device != sh_device) {
        return sh_return_pointer(NULL, ENODEV);
    }
    return sh_fault("ibv_open_device") ? NULL : sh_device_open();
}

int ibv_close_device(struct ibv_context *context)
{
    if (sh_fault("ibv_close_device")) {
        return -1;
    }

    sh_context_close(sh_context(context));
    return 0;
}

/* Where an event's element keeps its sh_object_t */
static size_t sh_async_object_offset(enum ibv_event_type type)
{
    return (type == IBV_EVENT_CQ_ERR)            ? offsetof(sh_cq_t, object) :
           (type == IBV_EVENT_SRQ_LIMIT_REACHED) ? offsetof(sh_srq_t, object) :
                                                   offsetof(sh_qp_t, object);
}

int ibv_get_async_event(struct ibv_context     *context,
                        struct ibv_async_event *event)
{
    sh_context_t *ours = sh_context(context);
    sh_object_t  *about;
    sh_msg_t      msg;
    int           error;

    error = sh_channel_take(&ours->async, context->async_fd, &msg, &about);
    if ((error == EIO) && !ours->told_fatal) {
        ours->told_fatal = 1;
        *event           = (struct ibv_async_event){ .event_type =
                                                             IBV_EVENT_DEVICE_FATAL };
        return 0;
    }
    if (error != 0) {
        return sh_return_minus_one(error);
    }

    pthread_mutex_unlock(&ours->lock);
    event->event_type = msg.event.type;
    event->element.qp =
            (void *)((char *)about - sh_async_object_offset(msg.event.type));
    return 0;
}

void ibv_ack_async_event(struct ibv_async_event *event)
{
    if (event->event_type != IBV_EVENT_DEVICE_FATAL) {
        sh_object_acknowledge(
                (void *)((char *)event->element.qp +
                         sh_async_object_offset(event->event_type)),
                1);
    }
}

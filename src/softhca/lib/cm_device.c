/* SPDX-License-Identifier: BSD-3-Clause */

/* What the ids of a process share. It is the library's, and so is no leak. */

#include "cm.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

static pthread_mutex_t sh_cm_lock = PTHREAD_MUTEX_INITIALIZER;

static struct {
    struct ibv_context *context;
    struct ibv_pd      *pd;
    struct ibv_xrcd    *xrcd;
    pid_t               opener;
} sh_cm;

struct ibv_context *sh_cm_context(void)
{
    struct ibv_context *context;

    pthread_mutex_lock(&sh_cm_lock);

    /* A forked child cannot share its parent's connection. */
    if ((sh_cm.context == NULL) || (sh_cm.opener != getpid())) {
        sh_cm.pd      = NULL;
        sh_cm.xrcd    = NULL;
        sh_cm.context = sh_device_open();
        if (sh_cm.context != NULL) {
            sh_cm.opener                          = getpid();
            sh_context(sh_cm.context)->of_cm      = sh_cm.context;
            sh_context(sh_cm.context)->async.kind = NULL;
        }
    }

    context = sh_cm.context;
    pthread_mutex_unlock(&sh_cm_lock);
    return context;
}

/* With the context locked, no other object can be newer. */
struct ibv_pd *sh_cm_pd(void)
{
    sh_context_t  *context = sh_context(sh_cm.context);
    struct ibv_pd *pd;

    pthread_mutex_lock(&context->lock);
    if ((sh_cm.pd == NULL) &&
        ((sh_cm.pd = ibv_alloc_pd(sh_cm.context)) != NULL)) {
        sh_context_excuse_newest(context);
    }
    pd = sh_cm.pd;
    pthread_mutex_unlock(&context->lock);
    return pd;
}

struct ibv_xrcd *sh_cm_xrcd(void)
{
    struct ibv_xrcd_init_attr attr = {
        IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS, -1, O_CREAT
    };
    sh_context_t    *context = sh_context(sh_cm.context);
    struct ibv_xrcd *xrcd;

    pthread_mutex_lock(&context->lock);
    if ((sh_cm.xrcd == NULL) &&
        ((sh_cm.xrcd = ibv_open_xrcd(sh_cm.context, &attr)) != NULL)) {
        sh_context_excuse_newest(context);
    }
    xrcd = sh_cm.xrcd;
    pthread_mutex_unlock(&context->lock);
    return xrcd;
}

struct ibv_context **rdma_get_devices(int *num_devices)
{
    struct ibv_context *context =
            sh_fault("rdma_get_devices") ? NULL : sh_cm_context();
    struct ibv_context **list =
            (context != NULL) ? calloc(2, sizeof(void *)) : NULL;

    if (list != NULL) {
        list[0] = context;
    }
    if (num_devices != NULL) {
        *num_devices = (list != NULL);
    }
    return list;
}

void rdma_free_devices(struct ibv_context **list)
{
    free(list);
}

/* SPDX-License-Identifier: BSD-3-Clause */

/* The socket-like calls, which are made of the others. */

#include "cm.h"

#include <netdb.h>
#include <stdlib.h>
#include <string.h>

#define SH_RESOLVE_MSEC 2000

typedef struct {
    struct rdma_addrinfo    rdma;
    struct sockaddr_storage source, target;
} sh_addrinfo_t;

static void sh_addrinfo_set(sh_addrinfo_t *info, int is_source,
                            const struct sockaddr *addr, socklen_t length)
{
    struct sockaddr_storage *copy = is_source ? &info->source : &info->target;

    if ((addr == NULL) || (length == 0) || (length > sizeof(*copy))) {
        return;
    }

    memcpy(copy, addr, length);
    info->rdma.ai_family = addr->sa_family;
    *(is_source ? &info->rdma.ai_src_addr : &info->rdma.ai_dst_addr) =
            (void *)copy;
    *(is_source ? &info->rdma.ai_src_len : &info->rdma.ai_dst_len) = length;
}

static int
sh_addrinfo_look_up(sh_addrinfo_t *info, const char *node, const char *service)
{
    int              flags   = info->rdma.ai_flags;
    struct addrinfo  request = { .ai_socktype = SOCK_STREAM,
                                 .ai_family   = AF_INET };
    struct addrinfo *found;
    int              ret;

    request.ai_flags = ((flags & RAI_PASSIVE) ? AI_PASSIVE : 0) |
                       ((flags & RAI_NUMERICHOST) ? AI_NUMERICHOST : 0);
    if (info->rdma.ai_family == AF_INET6) {
        request.ai_family = AF_INET6;
    }

    ret = getaddrinfo(node, service, &request, &found);
    if (ret == 0) {
        sh_addrinfo_set(info, flags & RAI_PASSIVE, found->ai_addr,
                        found->ai_addrlen);
        freeaddrinfo(found);
    }
    return ret;
}

int rdma_getaddrinfo(const char *node, const char *service,
                     const struct rdma_addrinfo *hints,
                     struct rdma_addrinfo      **res)
{
    static const struct rdma_addrinfo no_hints;
    sh_addrinfo_t                    *info;
    int                               ret = 0;

    if ((node == NULL) && (service == NULL) && (hints == NULL)) {
        return sh_return_minus_one(EINVAL);
    }

    info = sh_fault("rdma_getaddrinfo") ? NULL : calloc(1, sizeof(*info));
    if (info == NULL) {
        return -1;
    }

    hints                = (hints != NULL) ? hints : &no_hints;
    info->rdma.ai_flags  = hints->ai_flags;
    info->rdma.ai_family = hints->ai_family;
    info->rdma.ai_port_space =
            hints->ai_port_space ? hints->ai_port_space : RDMA_PS_TCP;
    info->rdma.ai_qp_type = hints->ai_qp_type ? hints->ai_qp_type : IBV_QPT_RC;
    sh_addrinfo_set(info, 1, hints->ai_src_addr, hints->ai_src_len);
    sh_addrinfo_set(info, 0, hints->ai_dst_addr, hints->ai_dst_len);

    if ((node != NULL) || (service != NULL)) {
        ret = sh_addrinfo_look_up(info, node, service);
    }
    if (ret != 0) {
        free(info);
        return ret;
    }

    *res = &info->rdma;
    return 0;
}

void rdma_freeaddrinfo(struct rdma_addrinfo *res)
{
    free(res);
}

/* Returns -1, with errno set, on failure. */
static int sh_id_make_endpoint(sh_id_t *id, const struct rdma_addrinfo *res,
                               struct ibv_pd *pd, struct ibv_qp_init_attr *attr)
{
    if (attr != NULL) {
        id->makes_qps       = 1;
        id->qp_attr         = *attr;
        id->qp_attr.qp_type = res->ai_qp_type;
    }

    if (res->ai_flags & RAI_PASSIVE) {
        id->rdma.pd = pd;
        return rdma_bind_addr(&id->rdma, res->ai_src_addr);
    }

    if ((rdma_resolve_addr(&id->rdma, res->ai_src_addr, res->ai_dst_addr,
                           SH_RESOLVE_MSEC) != 0) ||
        (rdma_resolve_route(&id->rdma, SH_RESOLVE_MSEC) != 0)) {
        return -1;
    }
    if (attr == NULL) {
        return 0;
    }

    attr->qp_type = res->ai_qp_type;
    return rdma_create_qp(&id->rdma, pd, attr);
}

int rdma_create_ep(struct rdma_cm_id **id, struct rdma_addrinfo *res,
                   struct ibv_pd *pd, struct ibv_qp_init_attr *qp_init_attr)
{
    sh_id_t *ours;
    int      error;

    if (sh_fault("rdma_create_ep")) {
        return -1;
    }

    error = sh_id_create(NULL, NULL, res->ai_port_space, res->ai_qp_type,
                         &ours);
    if (error != 0) {
        return sh_return_minus_one(error);
    }
    if (sh_id_make_endpoint(ours, res, pd, qp_init_attr) != 0) {
        error = errno;
        sh_id_destroy(ours);
        return sh_return_minus_one(error);
    }

    *id = &ours->rdma;
    return 0;
}

void rdma_destroy_ep(struct rdma_cm_id *id)
{
    rdma_destroy_qp(id);
    rdma_destroy_srq(id);
    rdma_destroy_id(id);
}

int rdma_get_request(struct rdma_cm_id *listen, struct rdma_cm_id **id)
{
    sh_id_t                *ours = (sh_id_t *)listen;
    struct ibv_qp_init_attr attr = ours->qp_attr;
    struct rdma_cm_id      *request;
    int                     error;

    if (sh_fault("rdma_get_request")) {
        return -1;
    }

    error = (ours->synchronous && (ours->stage == SH_ID_LISTENING)) ?
                    sh_id_complete(ours) :
                    EINVAL;
    if (error != 0) {
        return sh_return_minus_one(error);
    }

    /* The event goes with the new id. The caller never learns the QP's caps. */
    request        = listen->event->id;
    request->event = listen->event;
    listen->event  = NULL;
    if (ours->makes_qps && (rdma_create_qp(request, listen->pd, &attr) != 0)) {
        error = errno;
        sh_id_destroy((sh_id_t *)request);
        return sh_return_minus_one(error);
    }

    *id = request;
    return 0;
}

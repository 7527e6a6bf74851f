/* SPDX-License-Identifier: BSD-3-Clause */

/* Addresses and routes: binding, listening and resolving. */
#include "cm.h"

#include <net/if.h>
#include <string.h>

/* A port's link-local address is its GID. */
static int
sh_addr_parse_link_local(const struct sockaddr_in6 *given, sh_addr_t *addr)
{
    union ibv_gid gid;

    memcpy(&gid, &given->sin6_addr, sizeof(gid));
    *addr = (sh_addr_t){ sh_gid_ip(&gid), ntohs(given->sin6_port) };
    return (addr->ip != 0) ? 0 : EADDRNOTAVAIL;
}

/* The address that picks an id's port must name our own interface. */
static int sh_addr_check_scope(const struct sockaddr *given)
{
    const struct sockaddr_in6 *v6 = (const struct sockaddr_in6 *)given;

    if ((given->sa_family != AF_INET6) ||
        !IN6_IS_ADDR_LINKLOCAL(&v6->sin6_addr)) {
        return 0;
    }
    if (v6->sin6_scope_id == 0) {
        return EINVAL;
    }
    return (v6->sin6_scope_id == if_nametoindex("lo")) ? 0 : ENODEV;
}

/* Other IPv6 is taken only as the wildcard, or as a mapped IPv4 address. */
static int sh_addr_parse(const struct sockaddr *given, sh_addr_t *addr)
{
    const struct sockaddr_in  *v4 = (const struct sockaddr_in *)given;
    const struct sockaddr_in6 *v6 = (const struct sockaddr_in6 *)given;

    if (given->sa_family == AF_INET) {
        *addr = (sh_addr_t){ ntohl(v4->sin_addr.s_addr), ntohs(v4->sin_port) };
    } else if (given->sa_family != AF_INET6) {
        return EAFNOSUPPORT;
    } else if (IN6_IS_ADDR_LINKLOCAL(&v6->sin6_addr) &&
               sh_settings()->link_local) {
        return sh_addr_parse_link_local(v6, addr);
    } else if (IN6_IS_ADDR_V4MAPPED(&v6->sin6_addr) ||
               IN6_IS_ADDR_UNSPECIFIED(&v6->sin6_addr)) {
        *addr = (sh_addr_t){ ntohl(v6->sin6_addr.s6_addr32[3]),
                             ntohs(v6->sin6_port) };
    } else {
        return EADDRNOTAVAIL;
    }
    return (sh_settings()->link_local && (addr->ip != 0)) ? EADDRNOTAVAIL : 0;
}

/* No scope comes with a request, so the kernel shows none for its addresses. */
static void sh_addr_publish(sh_addr_t addr, struct sockaddr_storage *storage)
{
    union ibv_gid       gid = sh_settings_gid(addr.ip);
    struct sockaddr_in  v4  = { .sin_family      = AF_INET,
                                .sin_port        = htons(addr.service),
                                .sin_addr.s_addr = htonl(addr.ip) };
    struct sockaddr_in6 v6  = { .sin6_family = AF_INET6,
                                .sin6_port   = htons(addr.service) };

    if (sh_settings()->link_local && (addr.ip != 0)) {
        memcpy(&v6.sin6_addr, &gid, sizeof(gid));
        memcpy(storage, &v6, sizeof(v6));
    } else {
        memcpy(storage, &v4, sizeof(v4));
    }
}

static int sh_ip_is_in_reach(uint32_t ip)
{
    return sh_ip_is_on_fabric(ip) &&
           (sh_ip_port(ip) <= sh_profile()->num_ports);
}

int sh_id_publish_route(sh_id_t *id)
{
    struct rdma_addr *addr = &id->rdma.route.addr;

    sh_addr_publish(id->local, &addr->src_storage);
    if (id->local.ip == 0) {
        return 0;
    }

    id->rdma.pd = (id->rdma.pd != NULL) ? id->rdma.pd : sh_cm_pd();
    if (id->rdma.pd == NULL) {
        return errno;
    }

    id->rdma.verbs         = id->object.context->of_cm;
    id->rdma.port_num      = sh_ip_port(id->local.ip);
    addr->addr.ibaddr.sgid = sh_settings_gid(id->local.ip);
    addr->addr.ibaddr.pkey = 0xffff;
    if (id->remote.ip != 0) {
        sh_addr_publish(id->remote, &addr->dst_storage);
        addr->addr.ibaddr.dgid = sh_settings_gid(id->remote.ip);
    }

    if (id->stage >= SH_ID_ROUTE_RESOLVED) {
        id->path = (struct ibv_sa_path_rec){ .dgid = addr->addr.ibaddr.dgid,
                                             .sgid = addr->addr.ibaddr.sgid,
                                             .hop_limit     = 64,
                                             .traffic_class = id->tos,
                                             .reversible    = 1,
                                             .numb_path     = 1,
                                             .pkey          = 0xffff,
                                             .mtu  = (id->peer.mtu != 0) ?
                                                             id->peer.mtu :
                                                             sh_port_mtu(),
                                             .rate = IBV_RATE_100_GBPS };
        id->rdma.route.path_rec  = &id->path;
        id->rdma.route.num_paths = 1;
    }
    return 0;
}

/* addr may be NULL, for any. */
static int sh_id_bind(sh_id_t *id, const struct sockaddr *addr)
{
    sh_msg_t   msg   = { .op = SH_OP_CM_BIND, .bind.reuse = id->reuse_address };
    sh_addr_t *local = &msg.bind.addr;
    int        error = 0;

    if (addr != NULL) {
        error = sh_addr_check_scope(addr);
        error = (error != 0) ? error : sh_addr_parse(addr, local);
    }
    if (error != 0) {
        return error;
    }
    if ((local->ip != 0) && (!sh_ip_is_in_reach(local->ip) ||
                             (sh_ip_node(local->ip) != sh_settings()->node))) {
        return EADDRNOTAVAIL;
    }

    error = sh_object_call(&id->object, &msg);
    if (error != 0) {
        return error;
    }

    id->stage = SH_ID_BOUND;
    id->local = *local;
    return sh_id_publish_route(id);
}

int rdma_bind_addr(struct rdma_cm_id *id, struct sockaddr *addr)
{
    return sh_fault("rdma_bind_addr") ?
                   -1 :
                   sh_return_minus_one(sh_id_bind((sh_id_t *)id, addr));
}

int rdma_listen(struct rdma_cm_id *id, int backlog)
{
    sh_id_t *ours = (sh_id_t *)id;
    sh_msg_t msg  = { .op = SH_OP_CM_LISTEN, .number = backlog };
    int      error;

    if (sh_fault("rdma_listen")) {
        return -1;
    }

    error = (ours->stage == SH_ID_NEW) ? sh_id_bind(ours, NULL) : 0;
    if (error == 0) {
        error = (ours->stage == SH_ID_BOUND) ?
                        sh_object_call(&ours->object, &msg) :
                        EINVAL;
    }
    if (error == 0) {
        ours->stage = SH_ID_LISTENING;
    }
    return sh_return_minus_one(error);
}

/* Nothing has to be looked up, but the outcome still comes as an event. */
static int sh_id_announce(sh_id_t *id, enum rdma_cm_event_type type, int status)
{
    sh_msg_t msg = { .op    = SH_OP_CM_POST,
                     .event = { .type = type, .status = status } };

    return sh_id_call_and_complete(id, &msg);
}

static int sh_id_resolve_addr(sh_id_t *id, const struct sockaddr *source,
                              const struct sockaddr *target)
{
    unsigned  node = sh_settings()->node;
    sh_addr_t remote;
    int       error;

    if ((target == NULL) || (id->stage > SH_ID_BOUND)) {
        return EINVAL;
    }
    if ((source != NULL) && (source->sa_family == AF_UNSPEC)) {
        source = NULL;
    }

    error = sh_addr_parse(target, &remote);
    if ((error == 0) && (id->stage == SH_ID_NEW)) {
        error = (source == NULL) ? sh_addr_check_scope(target) : 0;
        error = (error != 0) ? error : sh_id_bind(id, source);
    }
    if (error != 0) {
        return error;
    }

    remote.ip = (remote.ip != 0) ? remote.ip : sh_ip(node, 1);
    if (!sh_ip_is_in_reach(remote.ip)) {
        return sh_id_announce(id, RDMA_CM_EVENT_ADDR_ERROR, -EHOSTUNREACH);
    }

    if (id->local.ip == 0) {
        id->local.ip = sh_ip(node, sh_ip_port(remote.ip));
    }
    if ((sh_settings()->network.subnets == SH_SUBNETS_SEPARATE) &&
        (sh_ip_port(id->local.ip) != sh_ip_port(remote.ip))) {
        return sh_id_announce(id, RDMA_CM_EVENT_ADDR_ERROR, -ETIMEDOUT);
    }

    id->remote = remote;
    id->stage  = SH_ID_ADDR_RESOLVED;
    error      = sh_id_publish_route(id);
    return (error != 0) ? error :
                          sh_id_announce(id, RDMA_CM_EVENT_ADDR_RESOLVED, 0);
}

int rdma_resolve_addr(struct rdma_cm_id *id, struct sockaddr *src_addr,
                      struct sockaddr *dst_addr, int timeout_ms SH_UNUSED)
{
    return sh_fault("rdma_resolve_addr") ?
                   -1 :
                   sh_return_minus_one(sh_id_resolve_addr((sh_id_t *)id,
                                                          src_addr, dst_addr));
}

int rdma_resolve_route(struct rdma_cm_id *id, int timeout_ms)
{
    sh_id_t *ours = (sh_id_t *)id;

    if (sh_fault("rdma_resolve_route")) {
        return -1;
    }
    if ((ours->stage != SH_ID_ADDR_RESOLVED) || (timeout_ms == 0)) {
        return sh_return_minus_one(EINVAL);
    }

    ours->stage = SH_ID_ROUTE_RESOLVED;
    sh_id_publish_route(ours);
    return sh_return_minus_one(
            sh_id_announce(ours, RDMA_CM_EVENT_ROUTE_RESOLVED, 0));
}

__be16 rdma_get_src_port(struct rdma_cm_id *id)
{
    return htons(((sh_id_t *)id)->local.service);
}

__be16 rdma_get_dst_port(struct rdma_cm_id *id)
{
    return htons(((sh_id_t *)id)->remote.service);
}

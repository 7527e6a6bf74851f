/* SPDX-License-Identifier: BSD-3-Clause */

/* Which IP address a port uses. */

#include "config.h"

#include "port.h"

#include <ucs/sys/string.h>
#include <uct/ib/xrcinline/base/site.h>

#include <ifaddrs.h>
#include <net/if.h>
#include <rdma/rdma_cma.h>

/* The top bit of a partition key only tells full members from limited ones. */
#define UCT_XRCINLINE_VERBS_PKEY_MASK 0x7fff

/* In the order in which they are preferred */
typedef enum {
    UCT_XRCINLINE_VERBS_PORT_IPV4,
    UCT_XRCINLINE_VERBS_PORT_IPV6,
    UCT_XRCINLINE_VERBS_PORT_LINK_LOCAL
} uct_xrcinline_verbs_port_ip_kind_t;

typedef struct {
    uct_xrcinline_verbs_port_t      *port;
    uct_xrcinline_verbs_device_t    *device;
    const uct_xrcinline_md_config_t *config;
    size_t                           gid_index;
    unsigned long                    pkey;
    struct rdma_event_channel       *channel;
    const char *why_not; /* for the address that came closest */
} uct_xrcinline_verbs_port_search_t;

ucs_status_t
uct_xrcinline_verbs_port_check_settings(const uct_xrcinline_md_config_t *config)
{
    uct_xrcinline_subnet_t        subnet;
    uint32_t                      gid_index;
    const uct_xrcinline_setting_t settings[] = {
        { "GID_INDEX", config->verbs.gid_index, &gid_index, .max = UINT16_MAX },
        { .name = NULL }
    };
    unsigned i;

    for (i = 0; i < config->verbs.source_address.count; ++i) {
        if (!uct_xrcinline_subnet_parse(config->verbs.source_address.names[i],
                                        &subnet)) {
            ucs_error("xrcinline: '%s' in UCX_XRCINLINE_SOURCE_ADDRESS is "
                      "malformed: give an IP address, or a subnet such as "
                      "10.1.0.0/16",
                      config->verbs.source_address.names[i]);
            return UCS_ERR_INVALID_PARAM;
        }
    }

    if ((config->verbs.pkey > UINT16_MAX) ||
        ((config->verbs.pkey & UCT_XRCINLINE_VERBS_PKEY_MASK) == 0)) {
        ucs_error("xrcinline: UCX_XRCINLINE_PKEY=0x%lx names no partition: set "
                  "it to a value from 0x1 to 0xffff, or to auto",
                  config->verbs.pkey);
        return UCS_ERR_INVALID_PARAM;
    }

    return uct_xrcinline_settings_resolve(settings);
}

static void uct_xrcinline_verbs_port_search_failed(
        uct_xrcinline_verbs_port_search_t *search, const char *call, int error)
{
    uct_xrcinline_verbs_device_failed(search->device, call, error);
    search->why_not = UCT_XRCINLINE_VERBS_OUR_FAULT;
}

static int
uct_xrcinline_verbs_port_is_allowed(const uct_xrcinline_md_config_t *config,
                                    const struct in6_addr           *ip)
{
    uct_xrcinline_subnet_t subnet;
    unsigned               i;

    for (i = 0; i < config->verbs.source_address.count; ++i) {
        if (uct_xrcinline_subnet_parse(config->verbs.source_address.names[i],
                                       &subnet) &&
            uct_xrcinline_subnet_contains(&subnet, ip)) {
            return 1;
        }
    }
    return config->verbs.source_address.count == 0;
}

/* Whether an id is bound to our port, in the partition that was asked for */
static int
uct_xrcinline_verbs_port_owns(uct_xrcinline_verbs_port_search_t *search,
                              const struct rdma_cm_id           *id)
{
    const struct rdma_ib_addr *ib   = &id->route.addr.addr.ibaddr;
    unsigned long              pkey = search->pkey;

    if ((id->verbs == NULL) || (id->port_num != search->port->number) ||
        (strcmp(ibv_get_device_name(id->verbs->device), search->device->name) !=
         0)) {
        return 0;
    }

    if ((pkey != UCS_HEXUNITS_AUTO) &&
        (((pkey ^ ntohs(ib->pkey)) & UCT_XRCINLINE_VERBS_PKEY_MASK) != 0)) {
        search->why_not = "it has no IP address in the partition that "
                          "UCX_XRCINLINE_PKEY names";
        return 0;
    }

    if (search->port->attr.link_layer != IBV_LINK_LAYER_ETHERNET) {
        search->port->subnet_prefix = ib->sgid.global.subnet_prefix;
    }
    return 1;
}

static uct_xrcinline_verbs_port_ip_kind_t
uct_xrcinline_verbs_port_ip_kind(const struct in6_addr *ip)
{
    return IN6_IS_ADDR_V4MAPPED(ip)  ? UCT_XRCINLINE_VERBS_PORT_IPV4 :
           IN6_IS_ADDR_LINKLOCAL(ip) ? UCT_XRCINLINE_VERBS_PORT_LINK_LOCAL :
                                       UCT_XRCINLINE_VERBS_PORT_IPV6;
}

/* Only rdma_cm knows which port an address leads to, so bind to it and see. */
static int
uct_xrcinline_verbs_port_try_address(uct_xrcinline_verbs_port_search_t *search,
                                     const struct in6_addr *ip, uint32_t scope)
{
    uct_xrcinline_sockaddr_t addr = uct_xrcinline_ip_to_sockaddr(ip, 0, scope);
    struct rdma_cm_id       *id;
    int                      found = 0;

    if (IN6_IS_ADDR_UNSPECIFIED(ip) ||
        (IN6_IS_ADDR_LINKLOCAL(ip) && (scope == 0))) {
        return 0;
    }

    if (!uct_xrcinline_verbs_port_is_allowed(search->config, ip)) {
        search->why_not =
                "it has no IP address within UCX_XRCINLINE_SOURCE_ADDRESS";
        return 0;
    }

    if (rdma_create_id(search->channel, &id, NULL, RDMA_PS_TCP) != 0) {
        uct_xrcinline_verbs_port_search_failed(search, "rdma_create_id", errno);
        return 0;
    }

    if (rdma_bind_addr(id, &addr.any) == 0) {
        found = uct_xrcinline_verbs_port_owns(search, id);
    } else if ((errno != EADDRNOTAVAIL) && (errno != ENODEV)) {
        uct_xrcinline_verbs_port_search_failed(search, "rdma_bind_addr", errno);
    }

    UCT_XRCINLINE_VERBS_RELEASE(search->device, rdma_destroy_id, id);
    search->port->ip    = *ip;
    search->port->scope = scope;
    return found;
}

static int
uct_xrcinline_verbs_port_search_gids(uct_xrcinline_verbs_port_search_t *search,
                                     uct_xrcinline_verbs_port_ip_kind_t kind)
{
    size_t               wanted = search->gid_index;
    struct ibv_gid_entry entry;
    struct in6_addr      ip;
    int                  index, ret;

    for (index = 0; index < search->port->attr.gid_tbl_len; ++index) {
        if ((wanted != UCS_MEMUNITS_AUTO) && (wanted != (size_t)index)) {
            continue;
        }

        ret = ibv_query_gid_ex(search->device->context, search->port->number,
                               index, &entry, 0);
        if (ret == 0) {
            memcpy(&ip, &entry.gid, sizeof(ip));
            if ((uct_xrcinline_verbs_port_ip_kind(&ip) == kind) &&
                uct_xrcinline_verbs_port_try_address(search, &ip,
                                                     entry.ndev_ifindex)) {
                return 1;
            }
        } else if (uct_xrcinline_verbs_errno(ret) == ENOMEM) {
            /* Empty entries, and other namespaces', fail in other ways. */
            uct_xrcinline_verbs_port_search_failed(search, "ibv_query_gid_ex",
                                                   ENOMEM);
        }
    }
    return 0;
}

static int uct_xrcinline_verbs_port_search_interfaces(
        uct_xrcinline_verbs_port_search_t *search,
        uct_xrcinline_verbs_port_ip_kind_t kind)
{
    struct ifaddrs *all, *one;
    struct in6_addr ip;
    int             found = 0;

    if (getifaddrs(&all) != 0) {
        uct_xrcinline_verbs_port_search_failed(search, "getifaddrs", errno);
        return 0;
    }

    for (one = all; (one != NULL) && !found; one = one->ifa_next) {
        found = (one->ifa_addr != NULL) &&
                uct_xrcinline_ip_from_sockaddr(one->ifa_addr, &ip) &&
                (uct_xrcinline_verbs_port_ip_kind(&ip) == kind) &&
                uct_xrcinline_verbs_port_try_address(
                        search, &ip, if_nametoindex(one->ifa_name));
    }

    freeifaddrs(all);
    return found;
}

/* A RoCE port has a link-local GID even if its interface lacks that address,
 * which no peer could then resolve. So that GID counts only if it is named. */
static int
uct_xrcinline_verbs_port_search(uct_xrcinline_verbs_port_search_t *search,
                                uct_xrcinline_verbs_port_ip_kind_t kind)
{
    if ((search->port->attr.link_layer == IBV_LINK_LAYER_ETHERNET) &&
        ((kind != UCT_XRCINLINE_VERBS_PORT_LINK_LOCAL) ||
         (search->gid_index != UCS_MEMUNITS_AUTO))) {
        return uct_xrcinline_verbs_port_search_gids(search, kind);
    }
    return uct_xrcinline_verbs_port_search_interfaces(search, kind);
}

static int
uct_xrcinline_verbs_port_search_all(uct_xrcinline_verbs_port_search_t *search)
{
    return uct_xrcinline_verbs_port_search(search,
                                           UCT_XRCINLINE_VERBS_PORT_IPV4) ||
           uct_xrcinline_verbs_port_search(search,
                                           UCT_XRCINLINE_VERBS_PORT_IPV6) ||
           uct_xrcinline_verbs_port_search(search,
                                           UCT_XRCINLINE_VERBS_PORT_LINK_LOCAL);
}

/* Keep to the site's partition, and then to its GID, if the port has an address
 * there. An InfiniBand port's is always its first. */
static void
uct_xrcinline_verbs_port_follow_site(uct_xrcinline_verbs_port_search_t *search)
{
    uct_xrcinline_verbs_port_t       *port  = search->port;
    uct_xrcinline_verbs_port_search_t trial = *search;
    int pkey      = (search->pkey == UCS_HEXUNITS_AUTO) ?
                            uct_xrcinline_site_get("PKEY", port->name, UINT16_MAX) :
                            -1;
    int gid_index = (search->gid_index == UCS_MEMUNITS_AUTO) ?
                            uct_xrcinline_site_get("GID_INDEX", port->name,
                                                   UINT16_MAX) :
                            -1;

    if (pkey >= 0) {
        trial.pkey            = pkey;
        port->lacks_site_pkey = !uct_xrcinline_verbs_port_search_all(&trial);
        search->pkey          = trial.pkey =
                port->lacks_site_pkey ? search->pkey : trial.pkey;
    }

    if (port->attr.link_layer != IBV_LINK_LAYER_ETHERNET) {
        port->lacks_site_gid = (gid_index > 0);
    } else if (gid_index >= 0) {
        trial.gid_index      = gid_index;
        port->lacks_site_gid = !uct_xrcinline_verbs_port_search_all(&trial);
        if (!port->lacks_site_gid) {
            search->gid_index = port->site_gid_index = gid_index;
        }
    }
}

const char *
uct_xrcinline_verbs_port_find_address(uct_xrcinline_verbs_port_t      *port,
                                      uct_xrcinline_verbs_device_t    *device,
                                      const uct_xrcinline_md_config_t *config)
{
    uct_xrcinline_verbs_port_search_t search = {
        port, device, config, config->verbs.gid_index, config->verbs.pkey,
        NULL, NULL
    };

    if (port->attr.link_layer != IBV_LINK_LAYER_ETHERNET) {
        search.why_not =
                "it has no IPoIB address, which connecting needs: give it one";
    } else if (config->verbs.gid_index != UCS_MEMUNITS_AUTO) {
        search.why_not = "UCX_XRCINLINE_GID_INDEX names no GID with an IP "
                         "address: see 'ibv_devinfo -v'";
    } else {
        search.why_not = "its network interface has no IP address: give it one";
    }

    search.channel = rdma_create_event_channel();
    if (search.channel == NULL) {
        if ((errno == ENOMEM) || (errno == EMFILE)) {
            uct_xrcinline_verbs_device_failed(
                    device, "rdma_create_event_channel", errno);
            return UCT_XRCINLINE_VERBS_OUR_FAULT;
        }
        return "rdma_cm cannot be opened: load the rdma_ucm module, and allow "
               "access to /dev/infiniband/rdma_cm";
    }

    uct_xrcinline_verbs_port_follow_site(&search);
    if (uct_xrcinline_verbs_port_search_all(&search)) {
        search.why_not = NULL;
    }
    rdma_destroy_event_channel(search.channel);
    return search.why_not;
}

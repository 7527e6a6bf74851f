/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "port.h"

#include "arp.h"

#include <ucs/sys/string.h>
#include <uct/ib/xrcinline/base/site.h>

/* Bytes that each packet carries beside its payload. Like UCX, this counts an
 * RDMA header in each, or we would claim more of a port than UCX does. */
#define UCT_XRCINLINE_VERBS_IB_PACKET_OVERHEAD   46
#define UCT_XRCINLINE_VERBS_ROCE_PACKET_OVERHEAD 102

static const char *
uct_xrcinline_verbs_port_why_not(uct_xrcinline_verbs_port_t      *port,
                                 uct_xrcinline_verbs_device_t    *device,
                                 const uct_xrcinline_md_config_t *config)
{
    int ret;

    if (device->context->device->transport_type != IBV_TRANSPORT_IB) {
        return "it is neither InfiniBand nor RoCE";
    }
    if ((device->attr.max_sge < 2) || (device->attr.max_qp_init_rd_atom < 1) ||
        (device->attr.max_qp_rd_atom < 1)) {
        return "it lacks gather lists or RDMA reads";
    }

    ret = ibv_query_port(device->context, port->number, &port->attr);
    if (ret != 0) {
        uct_xrcinline_verbs_device_failed(device, "ibv_query_port",
                                          uct_xrcinline_verbs_errno(ret));
        return UCT_XRCINLINE_VERBS_OUR_FAULT;
    }
    if (port->attr.state != IBV_PORT_ACTIVE) {
        return "it is not active: check the cable, and the subnet manager";
    }

    return uct_xrcinline_verbs_port_find_address(port, device, config);
}

/* Under --verbs, unless the port has no link or the user has left it out */
static int
uct_xrcinline_verbs_port_is_missed(const uct_xrcinline_verbs_port_t *port,
                                   const uct_xrcinline_md_config_t  *config)
{
    return (config->use_verbs == UCS_YES) && config->is_enabled &&
           (port->attr.state != IBV_PORT_DOWN) &&
           (config->verbs.source_address.count == 0) &&
           uct_xrcinline_site_allows(port->name);
}

int uct_xrcinline_verbs_port_init(uct_xrcinline_verbs_port_t      *port,
                                  uct_xrcinline_verbs_device_t    *device,
                                  uint8_t                          number,
                                  const uct_xrcinline_md_config_t *config)
{
    const char     *why_not;
    ucs_log_level_t level;

    *port = (uct_xrcinline_verbs_port_t){ .number         = number,
                                          .site_gid_index = -1 };
    if (snprintf(port->name, sizeof(port->name), "%s:%u", device->name,
                 number) >= (int)sizeof(port->name)) {
        why_not =
                "its name is too long for UCX: shorten it with 'rdma dev set'";
    } else {
        why_not = uct_xrcinline_verbs_port_why_not(port, device, config);
    }

    if (why_not != NULL) {
        level = (uct_xrcinline_verbs_port_is_missed(port, config) &&
                 uct_xrcinline_site_is_news(port->name)) ?
                        UCS_LOG_LEVEL_WARN :
                        UCS_LOG_LEVEL_DIAG;
        ucs_log(level, "xrcinline: skipping %s:%u: %s", device->name, number,
                why_not);
        return 0;
    }

    port->is_ambiguous = uct_xrcinline_verbs_arp_is_ambiguous(&port->ip);
    if (port->is_ambiguous) {
        ucs_diag("xrcinline: %s shares its subnet with another interface, "
                 "which may answer ARP for it: set "
                 "net.ipv4.conf.all.arp_ignore=2",
                 port->name);
    }
    return 1;
}

/* By bit of active_speed. The latencies are on the scale of UCX's rc_verbs. */
static const struct {
    double gbits; /* of data, on one lane */
    double latency;
} uct_xrcinline_verbs_port_speeds[] = {
    { 2.0, 5000e-9 },  /* SDR */
    { 4.0, 2500e-9 },  /* DDR */
    { 8.0, 1300e-9 },  /* QDR */
    { 10.0, 700e-9 },  /* FDR10 */
    { 13.64, 700e-9 }, /* FDR */
    { 25.0, 600e-9 },  /* EDR */
    { 50.0, 600e-9 },  /* HDR */
    { 100.0, 600e-9 }  /* NDR */
};

static unsigned
uct_xrcinline_verbs_port_speed_index(const uct_xrcinline_verbs_port_t *port)
{
    return ucs_ilog2_or0(port->attr.active_speed);
}

double uct_xrcinline_verbs_port_latency(const uct_xrcinline_verbs_port_t *port)
{
    return uct_xrcinline_verbs_port_speeds[uct_xrcinline_verbs_port_speed_index(
                                                   port)]
                   .latency +
           ((port->attr.link_layer == IBV_LINK_LAYER_ETHERNET) ? 200e-9 : 0);
}

double
uct_xrcinline_verbs_port_bandwidth(const uct_xrcinline_verbs_port_t *port)
{
    /* By bit of active_width */
    static const uint8_t lanes[] = { 1, 4, 8, 12, 2, 1, 1, 1 };
    double               mtu     = 128 << port->attr.active_mtu;
    double overhead = (port->attr.link_layer == IBV_LINK_LAYER_ETHERNET) ?
                              UCT_XRCINLINE_VERBS_ROCE_PACKET_OVERHEAD :
                              UCT_XRCINLINE_VERBS_IB_PACKET_OVERHEAD;

    return uct_xrcinline_verbs_port_speeds[uct_xrcinline_verbs_port_speed_index(
                                                   port)]
                   .gbits *
           1e9 / 8 * lanes[ucs_ilog2_or0(port->attr.active_width)] * mtu /
           (mtu + overhead);
}

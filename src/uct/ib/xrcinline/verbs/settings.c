/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "settings.h"

#include <ucs/sys/string.h>
#include <uct/ib/xrcinline/base/site.h>

/* Code 1 is 10 us, and 2 is 20 us. Then they rise by a half and by a third in
 * turn: 30, 40, 60, 80, and so on. */
static uint8_t uct_xrcinline_verbs_settings_rnr_code(uint32_t usec)
{
    uint8_t code = 2;

    while ((((code % 2) ? 15U : 10U) << (code / 2)) < usec) {
        ++code;
    }
    return (usec <= 10) ? 1 : code;
}

/* The adapter waits for 4.096 us times 2 to the power of the code. */
static int uct_xrcinline_verbs_settings_timeout_code(uint32_t usec)
{
    int code = 1;

    while ((UINT64_C(4096) << code) < (uint64_t)usec * 1000) {
        ++code;
    }
    return code;
}

/* Our own settings outrank the site's. On InfiniBand, our traffic class chooses
 * the service level, and the site's is only for routers. */
static void uct_xrcinline_verbs_settings_set_class(
        uct_xrcinline_verbs_iface_t        *iface,
        const uct_xrcinline_iface_config_t *config, uint32_t traffic_class,
        uint32_t level)
{
    const uct_xrcinline_verbs_port_t  *port     = iface->port;
    uct_xrcinline_verbs_cm_settings_t *settings = &iface->cm.settings;
    int is_roce   = (port->attr.link_layer == IBV_LINK_LAYER_ETHERNET);
    int has_class = (config->verbs.traffic_class != UCS_MEMUNITS_AUTO);

    settings->traffic_class =
            has_class ? -1 :
                        uct_xrcinline_site_get("TRAFFIC_CLASS", port->name,
                                               UINT8_MAX);
    settings->type_of_service =
            has_class ? (int)traffic_class :
                        (is_roce ? settings->traffic_class : -1);
    if (config->verbs.service_level != UCS_MEMUNITS_AUTO) {
        settings->service_level = (int)level;
    } else {
        settings->service_level =
                (has_class && !is_roce) ?
                        -1 :
                        uct_xrcinline_site_get("SL", port->name, 15);
    }

    if (port->lacks_site_gid) {
        uct_xrcinline_site_warn("GID_INDEX", port->name,
                                "rdma_cm has no IP address with that GID");
    }
    if (port->lacks_site_pkey) {
        uct_xrcinline_site_warn("PKEY", port->name,
                                "it has no IP address in that partition");
    }
}

/* The device may allow less than a setting's own range. */
ucs_status_t
uct_xrcinline_verbs_settings_read(uct_xrcinline_verbs_iface_t        *iface,
                                  const uct_xrcinline_iface_config_t *config,
                                  uct_xrcinline_verbs_sizes_t        *sizes)
{
    const struct ibv_device_attr    *attr  = &iface->device->attr;
    const __typeof__(config->verbs) *given = &config->verbs;
    int      max_rx = ucs_min(attr->max_cqe / UCT_XRCINLINE_VERBS_RX_CQ_FACTOR,
                         (attr->max_srq > 0) ? attr->max_srq_wr : INT_MAX);
    uint32_t credits, retry_count, connect_retries, subnet_bits, traffic_class,
            level, timeout, rnr, connect, keepalive;
    const uct_xrcinline_setting_t settings[] = {
        { "TX_QUEUE_LEN", given->tx_queue_len, &sizes->tx_queue_len, 4, 256,
          .max = ucs_min(attr->max_qp_wr, 16384) },
        { "TX_BUFS", given->tx_bufs, &sizes->tx_bufs, 1, 256, .max = 65536 },
        { "RX_QUEUE_LEN", given->rx_queue_len, &sizes->rx_queue_len, 4, 4096,
          .max = ucs_min(max_rx, 65536) },
        { "CREDITS", given->credits, &credits, 1, 128,
          .max = ucs_min(attr->max_qp_wr, 4096) },
        { "RETRY_COUNT", given->retry_count, &retry_count, 0, 7, .max = 7 },
        { "CONNECT_RETRIES", given->connect_retries, &connect_retries, 0, 4,
          .max = UCT_XRCINLINE_VERBS_CONNECT_MAX_RETRIES },
        { "SUBNET_BITS", given->subnet_bits, &subnet_bits,
          .max = uct_xrcinline_ip_width(&iface->port->ip) },
        { "TRAFFIC_CLASS", given->traffic_class, &traffic_class, .max = 255 },
        { "SL", given->service_level, &level, .max = 15 },
        { "TIMEOUT", given->timeout, &timeout, 8, 8, UCT_XRCINLINE_MAX_USEC,
          UCT_XRCINLINE_SETTING_TIME },
        { "RNR_TIMEOUT", given->rnr_timeout, &rnr, 10, 640, 491520,
          UCT_XRCINLINE_SETTING_TIME },
        { "CONNECT_TIMEOUT", given->connect_timeout, &connect, 1000, 5000000,
          UCT_XRCINLINE_MAX_USEC, UCT_XRCINLINE_SETTING_TIME },
        { "KEEPALIVE_TIME", given->keepalive_time, &keepalive, 10000, 20000000,
          UCT_XRCINLINE_MAX_USEC, UCT_XRCINLINE_SETTING_TIME },
        { .name = NULL }
    };
    ucs_status_t status = uct_xrcinline_settings_resolve(settings);

    if (status != UCS_OK) {
        return status;
    }

    iface->subnet = uct_xrcinline_subnet_around(&iface->port->ip, subnet_bits);
    iface->cm.settings = (uct_xrcinline_verbs_cm_settings_t){
        .ack_timeout =
                (given->timeout == UCS_TIME_AUTO) ?
                        -1 :
                        uct_xrcinline_verbs_settings_timeout_code(timeout),
        .rnr_timer       = uct_xrcinline_verbs_settings_rnr_code(rnr),
        .retry_count     = retry_count,
        .resolve_msec    = connect / 1000,
        .connect_retries = connect_retries
    };
    iface->sender.isolate_peers            = given->isolate_peers;
    iface->receiver.keepalive.period       = ucs_time_from_usec(keepalive);
    iface->receiver.links.windows.max_size = (int)credits;
    uct_xrcinline_verbs_settings_set_class(iface, config, traffic_class, level);
    return UCS_OK;
}

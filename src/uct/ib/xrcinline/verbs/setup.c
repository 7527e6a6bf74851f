/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "setup.h"

#include "event.h"

#include <ucs/sys/string.h>
#include <ucs/time/time.h>
#include <uct/ib/xrcinline/base/site.h>

/* Enough for an MPI header and a few numbers, in two cache lines of queue. */
#define UCT_XRCINLINE_VERBS_AUTO_INLINE 64
#define UCT_XRCINLINE_VERBS_MAX_INLINE  4096

/* No call tells the size of a send queue, so these are mlx5's. Each entry has
 * room for the largest header, which is that of binding a memory window. */
#define UCT_XRCINLINE_VERBS_ENTRY_HEADER        192
#define UCT_XRCINLINE_VERBS_ENTRY_XRC_HEADER    16
#define UCT_XRCINLINE_VERBS_ENTRY_INLINE_HEADER 4
#define UCT_XRCINLINE_VERBS_ENTRY_ALIGN         64

typedef struct {
    uint32_t tx_queue_len;
    uint32_t tx_bufs;
    uint32_t rx_queue_len;
} uct_xrcinline_verbs_sizes_t;

/* The device may allow less than the setting's own range. */
static int uct_xrcinline_verbs_setup_get_size(const char *name, size_t setting,
                                              size_t min, size_t automatic,
                                              size_t max, uint32_t *value_p)
{
    uct_xrcinline_range_t range = { name, min, max,
                                    .automatic = ucs_min(automatic, max) };

    return uct_xrcinline_setting_get(&range, setting, value_p) == UCS_OK;
}

static int
uct_xrcinline_verbs_setup_read_sizes(uct_xrcinline_verbs_iface_t        *iface,
                                     const uct_xrcinline_iface_config_t *config,
                                     uct_xrcinline_verbs_sizes_t        *sizes)
{
    const struct ibv_device_attr *attr = &iface->device->attr;
    int                           max_rx =
            ucs_min(attr->max_cqe / UCT_XRCINLINE_VERBS_RX_CQ_FACTOR, 65536);
    uint32_t credits;

    if (attr->max_srq > 0) {
        max_rx = ucs_min(max_rx, attr->max_srq_wr);
    }

    if (!uct_xrcinline_verbs_setup_get_size(
                "TX_QUEUE_LEN", config->verbs.tx_queue_len, 4, 256,
                ucs_min(attr->max_qp_wr, 16384), &sizes->tx_queue_len) ||
        !uct_xrcinline_verbs_setup_get_size("TX_BUFS", config->verbs.tx_bufs, 1,
                                            256, 65536, &sizes->tx_bufs) ||
        !uct_xrcinline_verbs_setup_get_size("RX_QUEUE_LEN",
                                            config->verbs.rx_queue_len, 4, 4096,
                                            max_rx, &sizes->rx_queue_len) ||
        !uct_xrcinline_verbs_setup_get_size("CREDITS", config->verbs.credits, 1,
                                            128, ucs_min(attr->max_qp_wr, 4096),
                                            &credits)) {
        return 0;
    }

    iface->receiver.links.windows.max_size = (int)credits;
    return 1;
}

/* Code 1 is 10 us, and 2 is 20 us. Then they rise by a half and by a third in
 * turn: 30, 40, 60, 80, and so on. */
static uint8_t uct_xrcinline_verbs_setup_rnr_code(uint32_t usec)
{
    uint8_t code = 2;

    while ((((code % 2) ? 15U : 10U) << (code / 2)) < usec) {
        ++code;
    }
    return (usec <= 10) ? 1 : code;
}

/* The adapter waits for 4.096 us times 2 to the power of the code. */
static int uct_xrcinline_verbs_setup_timeout_code(uint32_t usec)
{
    int code = 1;

    while ((UINT64_C(4096) << code) < (uint64_t)usec * 1000) {
        ++code;
    }
    return code;
}

/* Our own settings outrank the site's. On InfiniBand, our traffic class chooses
 * the service level, and the site's is only for routers. */
static int
uct_xrcinline_verbs_setup_read_class(uct_xrcinline_verbs_iface_t        *iface,
                                     const uct_xrcinline_iface_config_t *config)
{
    const uct_xrcinline_verbs_port_t  *port     = iface->port;
    uct_xrcinline_verbs_cm_settings_t *settings = &iface->cm.settings;
    int      is_roce   = (port->attr.link_layer == IBV_LINK_LAYER_ETHERNET);
    int      has_class = (config->verbs.traffic_class != UCS_MEMUNITS_AUTO);
    uint32_t traffic_class, level;

    if (!uct_xrcinline_verbs_setup_get_size("TRAFFIC_CLASS",
                                            config->verbs.traffic_class, 0, 0,
                                            UINT8_MAX, &traffic_class) ||
        !uct_xrcinline_verbs_setup_get_size("SL", config->verbs.service_level,
                                            0, 0, 15, &level)) {
        return 0;
    }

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
    return 1;
}

static int uct_xrcinline_verbs_setup_read_network(
        uct_xrcinline_verbs_iface_t        *iface,
        const uct_xrcinline_iface_config_t *config)
{
    static const uct_xrcinline_range_t timeout_range = { "TIMEOUT", 8,
                                                         UCT_XRCINLINE_MAX_USEC,
                                                         .automatic = 8 };
    static const uct_xrcinline_range_t rnr_range = { "RNR_TIMEOUT", 10, 491520,
                                                     .automatic = 640 };
    static const uct_xrcinline_range_t connect_range = {
        "CONNECT_TIMEOUT", 1000, UCT_XRCINLINE_MAX_USEC, .automatic = 5000000
    };
    static const uct_xrcinline_range_t keepalive_range = {
        "KEEPALIVE_TIME", 10000, UCT_XRCINLINE_MAX_USEC, .automatic = 20000000
    };
    uint32_t retry_count, connect_retries, subnet_bits;
    uint32_t timeout, rnr, connect, keepalive;

    if ((uct_xrcinline_setting_get_usec(&keepalive_range,
                                        config->verbs.keepalive_time,
                                        &keepalive) != UCS_OK) ||
        !uct_xrcinline_verbs_setup_get_size("RETRY_COUNT",
                                            config->verbs.retry_count, 0, 7, 7,
                                            &retry_count) ||
        !uct_xrcinline_verbs_setup_get_size(
                "CONNECT_RETRIES", config->verbs.connect_retries, 0, 4,
                UCT_XRCINLINE_VERBS_CONNECT_MAX_RETRIES, &connect_retries) ||
        !uct_xrcinline_verbs_setup_get_size(
                "SUBNET_BITS", config->verbs.subnet_bits, 0, 0,
                uct_xrcinline_verbs_ip_width(&iface->port->ip), &subnet_bits) ||
        (uct_xrcinline_setting_get_usec(&timeout_range, config->verbs.timeout,
                                        &timeout) != UCS_OK) ||
        (uct_xrcinline_setting_get_usec(&rnr_range, config->verbs.rnr_timeout,
                                        &rnr) != UCS_OK) ||
        (uct_xrcinline_setting_get_usec(&connect_range,
                                        config->verbs.connect_timeout,
                                        &connect) != UCS_OK)) {
        return 0;
    }

    iface->subnet =
            uct_xrcinline_verbs_subnet_around(&iface->port->ip, subnet_bits);
    iface->cm.settings = (uct_xrcinline_verbs_cm_settings_t){
        .ack_timeout     = (config->verbs.timeout == UCS_TIME_AUTO) ?
                                   -1 :
                                   uct_xrcinline_verbs_setup_timeout_code(timeout),
        .rnr_timer       = uct_xrcinline_verbs_setup_rnr_code(rnr),
        .retry_count     = retry_count,
        .resolve_msec    = connect / 1000,
        .connect_retries = connect_retries
    };
    iface->receiver.keepalive.period = ucs_time_from_usec(keepalive);
    return uct_xrcinline_verbs_setup_read_class(iface, config);
}

static ucs_status_t
uct_xrcinline_verbs_setup_queues(uct_xrcinline_verbs_iface_t       *iface,
                                 const uct_iface_params_t          *params,
                                 const uct_xrcinline_verbs_sizes_t *sizes)
{
    size_t                          seg_size = iface->super.caps.bounce_size;
    uct_xrcinline_verbs_tx_params_t tx       = {
              sizes->tx_queue_len, sizes->tx_bufs, seg_size,
              uct_xrcinline_verbs_rx_pinned_size(sizes->rx_queue_len, seg_size),
              iface->channel
    };
    ucs_status_t status;

    status = uct_xrcinline_verbs_sender_open(&iface->sender, &tx);
    iface->receiver.send_cq = iface->sender.tx.cq;
    return (status == UCS_OK) ?
                   uct_xrcinline_verbs_rx_init(
                           &iface->receiver.rx, iface->device, params,
                           sizes->rx_queue_len, seg_size, iface->channel) :
                   status;
}

/* Add to the reason for the mode. */
static UCS_F_PRINTF(2, 3) void uct_xrcinline_verbs_setup_explain(
        uct_xrcinline_verbs_iface_t *iface, const char *format, ...)
{
    char   *reason = iface->super.facts.mode_reason;
    size_t  used   = strlen(reason);
    va_list args;

    va_start(args, format);
    vsnprintf(reason + used, sizeof(iface->super.facts.mode_reason) - used,
              format, args);
    va_end(args);
}

/* Logs why not, at this level. */
static int uct_xrcinline_verbs_setup_try_xrc(uct_xrcinline_verbs_iface_t *iface,
                                             uct_xrcinline_verbs_md_t    *md,
                                             ucs_log_level_t              level,
                                             const char *outcome)
{
    const char *failed = NULL;

    if (!(md->device.attr.device_cap_flags & IBV_DEVICE_XRC)) {
        uct_xrcinline_verbs_setup_explain(iface, "the device has no XRC");
        ucs_log(level, "xrcinline: %s has no XRC: %s", iface->port->name,
                outcome);
        return 0;
    }

    if (md->domain.xrcd == NULL) {
        failed = uct_xrcinline_verbs_domain_open(&md->domain, &md->device,
                                                 md->domain_setting);
    }
    if (failed == NULL) {
        failed = uct_xrcinline_verbs_rx_create_srq(&iface->receiver.rx,
                                                   md->domain.xrcd);
    }
    if (failed != NULL) {
        ++iface->super.counters.fallbacks;
        uct_xrcinline_verbs_setup_explain(
                iface, "XRC is unusable, since %s failed", failed);
        ucs_log(level, "xrcinline: %s cannot use XRC, since %s failed (%m): %s",
                iface->port->name, failed, outcome);
        return 0;
    }

    iface->domain                    = &md->domain;
    iface->receiver.links.qps.domain = &md->domain.shared_qps;
    iface->super.device.mode         = "xrc";
    uct_xrcinline_verbs_setup_explain(
            iface, "the device has XRC, and can share its receive QPs");
    return 1;
}

static ucs_status_t
uct_xrcinline_verbs_setup_mode(uct_xrcinline_verbs_iface_t *iface,
                               uct_xrcinline_verbs_md_t    *md,
                               uct_xrcinline_mode_t         mode)
{
    iface->receiver.xrc_only = (mode == UCT_XRCINLINE_MODE_XRC);
    if (iface->receiver.xrc_only) {
        return uct_xrcinline_verbs_setup_try_xrc(
                       iface, md, UCS_LOG_LEVEL_ERROR,
                       "set UCX_XRCINLINE_MODE to auto or rc") ?
                       UCS_OK :
                       UCS_ERR_UNSUPPORTED;
    }

    if ((mode == UCT_XRCINLINE_MODE_AUTO) &&
        uct_xrcinline_verbs_setup_try_xrc(iface, md, UCS_LOG_LEVEL_DIAG,
                                          "using RC")) {
        return UCS_OK;
    }

    if (mode == UCT_XRCINLINE_MODE_RC) {
        uct_xrcinline_verbs_setup_explain(iface, "UCX_XRCINLINE_MODE is rc");
    }
    if (md->device.attr.max_srq == 0) {
        ucs_diag("xrcinline: %s has no SRQs: each QP gets a receive queue",
                 iface->port->name);
    } else if (uct_xrcinline_verbs_rx_create_srq(&iface->receiver.rx, NULL) !=
               NULL) {
        ++iface->super.counters.fallbacks;
        ucs_diag("xrcinline: %s: ibv_create_srq failed (%m): each QP gets a "
                 "receive queue",
                 iface->port->name);
    }
    if (iface->receiver.rx.srq == NULL) {
        uct_xrcinline_verbs_setup_explain(
                iface, "; with no SRQ, each QP has a receive queue");
    }
    return UCS_OK;
}

/* Advertise what every kind of send QP that may be needed is granted. */
static ucs_status_t
uct_xrcinline_verbs_setup_inline(uct_xrcinline_verbs_iface_t *iface,
                                 uct_xrcinline_verbs_md_t *md, size_t setting)
{
    size_t wanted = uct_xrcinline_caps_inline_request(
            setting, UCT_XRCINLINE_VERBS_AUTO_INLINE);
    uint32_t     rc_grant = UINT32_MAX, xrc_grant = UINT32_MAX;
    ucs_status_t status = UCS_OK;

    iface->sender.rc_shape =
            (uct_xrcinline_verbs_qp_shape_t){ .type    = IBV_QPT_RC,
                                              .send_cq = iface->sender.tx.cq,
                                              .recv_cq = iface->sender.tx.cq,
                                              .send_depth =
                                                      iface->sender.tx.depth,
                                              .recv_depth = 1 };
    iface->sender.rc_shape.max_inline =
            ucs_min(wanted, UCT_XRCINLINE_VERBS_MAX_INLINE);
    iface->super.facts.inline_asked = iface->sender.rc_shape.max_inline;
    iface->sender.xrc_shape         = iface->sender.rc_shape;
    iface->sender.xrc_shape.type    = IBV_QPT_XRC_SEND;

    if (iface->domain != NULL) {
        status = uct_xrcinline_verbs_probe_inline(
                &md->probes, &md->device, &iface->sender.xrc_shape, &xrc_grant);
    }
    if ((status == UCS_OK) && !iface->receiver.xrc_only) {
        status = uct_xrcinline_verbs_probe_inline(
                &md->probes, &md->device, &iface->sender.rc_shape, &rc_grant);
    }

    /* "auto" and "inf" are both larger than any grant. */
    uct_xrcinline_iface_set_grant(
            &iface->super, ucs_min(ucs_min(rc_grant, xrc_grant), setting),
            iface->super.caps.max_iov);
    return status;
}

static void
uct_xrcinline_verbs_setup_caps(uct_xrcinline_verbs_iface_t        *iface,
                               const uct_xrcinline_iface_config_t *config)
{
    const struct ibv_device_attr *attr = &iface->device->attr;
    uct_xrcinline_caps_t         *caps = &iface->super.caps;

    /* One entry is kept for a zero-copy message's header. */
    caps->max_iov     = ucs_min(attr->max_sge, UCT_XRCINLINE_VERBS_MAX_SGE) - 1;
    caps->max_put_iov = caps->max_iov;
    caps->max_get_iov =
            ucs_min((size_t)ucs_max(attr->max_sge_rd, 1), caps->max_iov);
    caps->max_zcopy = iface->port->attr.max_msg_sz;
    caps->atomics =
            config->verbs.atomics && (attr->atomic_cap != IBV_ATOMIC_NONE);
    if (config->verbs.atomics && !caps->atomics) {
        ucs_diag("xrcinline: %s has no atomics", iface->port->name);
    }
}

/* The whole queue is rounded up to a power of 2. */
static size_t uct_xrcinline_verbs_setup_send_queue_bytes(
        const uct_xrcinline_verbs_iface_t *iface)
{
    const uct_xrcinline_verbs_qp_shape_t *shape =
            (iface->domain != NULL) ? &iface->sender.xrc_shape :
                                      &iface->sender.rc_shape;
    size_t gather = (iface->super.caps.max_iov + 1) * sizeof(struct ibv_sge);
    size_t entry  = UCT_XRCINLINE_VERBS_ENTRY_HEADER +
                   ucs_max(gather, UCT_XRCINLINE_VERBS_ENTRY_INLINE_HEADER +
                                           shape->max_inline);

    if (shape->type == IBV_QPT_XRC_SEND) {
        entry += UCT_XRCINLINE_VERBS_ENTRY_XRC_HEADER;
    }
    entry = ucs_align_up_pow2(entry, UCT_XRCINLINE_VERBS_ENTRY_ALIGN);
    return UCS_BIT(ucs_ilog2((entry * iface->sender.tx.depth) - 1) + 1);
}

static void
uct_xrcinline_verbs_setup_note_sizes(uct_xrcinline_verbs_iface_t       *iface,
                                     const uct_xrcinline_verbs_sizes_t *sizes)
{
    const uct_xrcinline_caps_t *caps  = &iface->super.caps;
    uct_xrcinline_facts_t      *facts = &iface->super.facts;
    size_t first_rx = uct_xrcinline_verbs_rx_pinned_size(sizes->rx_queue_len,
                                                         caps->bounce_size);
    size_t most_rx  = (size_t)2 * sizes->rx_queue_len * caps->bounce_size;

    facts->base_bytes = (sizes->tx_bufs * caps->bounce_size) + first_rx +
                        uct_xrcinline_verbs_receiver_fixed_bytes() +
                        uct_xrcinline_verbs_sender_fixed_bytes(&iface->sender);
    facts->peer_bytes = sizeof(uct_xrcinline_verbs_scratch_t) +
                        sizeof(uct_xrcinline_verbs_link_words_t) +
                        (2 * sizeof(ucs_mpool_elem_t));
    facts->growth_bytes = ucs_max(most_rx, first_rx) - first_rx;
    facts->qp_bytes     = uct_xrcinline_verbs_setup_send_queue_bytes(iface);
}

ucs_status_t
uct_xrcinline_verbs_iface_set_up(uct_xrcinline_verbs_iface_t        *iface,
                                 uct_xrcinline_verbs_md_t           *md,
                                 const uct_iface_params_t           *params,
                                 const uct_xrcinline_iface_config_t *config)
{
    ucs_status_t                status;
    uct_xrcinline_verbs_sizes_t sizes;

    if (!uct_xrcinline_verbs_setup_read_sizes(iface, config, &sizes) ||
        !uct_xrcinline_verbs_setup_read_network(iface, config)) {
        return UCS_ERR_INVALID_PARAM;
    }

    iface->sender.isolate_peers = config->verbs.isolate_peers;
    uct_xrcinline_verbs_setup_caps(iface, config);

    status = uct_xrcinline_verbs_events_init(iface);
    if (status == UCS_OK) {
        status = uct_xrcinline_verbs_setup_queues(iface, params, &sizes);
    }
    if (status != UCS_OK) {
        return status;
    }

    pthread_mutex_lock(&md->lock);
    status = uct_xrcinline_verbs_setup_mode(iface, md, config->verbs.mode);
    if (status == UCS_OK) {
        status =
                uct_xrcinline_verbs_setup_inline(iface, md, config->max_inline);
    }
    pthread_mutex_unlock(&md->lock);

    if (status == UCS_OK) {
        status = uct_xrcinline_verbs_tx_init_ops(&iface->sender.tx,
                                                 iface->super.max_am_short);
    }

    uct_xrcinline_verbs_setup_note_sizes(iface, &sizes);
    return (status == UCS_OK) ?
                   uct_xrcinline_verbs_receiver_open(&iface->receiver) :
                   status;
}

/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "setup.h"

#include "event.h"
#include "settings.h"

/* Enough for an MPI header and a few numbers, in two cache lines of queue. */
#define UCT_XRCINLINE_VERBS_AUTO_INLINE 64
#define UCT_XRCINLINE_VERBS_MAX_INLINE  4096

/* No call tells the size of a send queue, so these are mlx5's. Each entry has
 * room for the largest header, which is that of binding a memory window. */
#define UCT_XRCINLINE_VERBS_ENTRY_HEADER        192
#define UCT_XRCINLINE_VERBS_ENTRY_XRC_HEADER    16
#define UCT_XRCINLINE_VERBS_ENTRY_INLINE_HEADER 4
#define UCT_XRCINLINE_VERBS_ENTRY_ALIGN         64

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
    char   *reason = iface->super.vfs_info.mode_reason;
    size_t  used   = strlen(reason);
    va_list args;

    va_start(args, format);
    vsnprintf(reason + used, sizeof(iface->super.vfs_info.mode_reason) - used,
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
    iface->super.vfs_info.inline_asked = iface->sender.rc_shape.max_inline;
    iface->sender.xrc_shape            = iface->sender.rc_shape;
    iface->sender.xrc_shape.type       = IBV_QPT_XRC_SEND;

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
    const uct_xrcinline_caps_t *caps     = &iface->super.caps;
    uct_xrcinline_vfs_info_t   *vfs_info = &iface->super.vfs_info;
    size_t first_rx = uct_xrcinline_verbs_rx_pinned_size(sizes->rx_queue_len,
                                                         caps->bounce_size);
    size_t most_rx  = (size_t)2 * sizes->rx_queue_len * caps->bounce_size;

    vfs_info->base_bytes =
            (sizes->tx_bufs * caps->bounce_size) + first_rx +
            uct_xrcinline_verbs_receiver_fixed_bytes() +
            uct_xrcinline_verbs_sender_fixed_bytes(&iface->sender);
    vfs_info->peer_bytes = sizeof(uct_xrcinline_verbs_scratch_t) +
                           sizeof(uct_xrcinline_verbs_link_words_t) +
                           (2 * sizeof(ucs_mpool_elem_t));
    vfs_info->growth_bytes = ucs_max(most_rx, first_rx) - first_rx;
    vfs_info->qp_bytes     = uct_xrcinline_verbs_setup_send_queue_bytes(iface);
}

ucs_status_t
uct_xrcinline_verbs_iface_set_up(uct_xrcinline_verbs_iface_t        *iface,
                                 uct_xrcinline_verbs_md_t           *md,
                                 const uct_iface_params_t           *params,
                                 const uct_xrcinline_iface_config_t *config)
{
    ucs_status_t                status;
    uct_xrcinline_verbs_sizes_t sizes;

    status = uct_xrcinline_verbs_settings_read(iface, config, &sizes);
    if (status != UCS_OK) {
        return status;
    }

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

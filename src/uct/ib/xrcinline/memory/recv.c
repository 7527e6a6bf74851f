/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "recv.h"

#include <ucs/sys/math.h>

/* Before each payload come the descriptor's release pointer and the user's
 * headroom, padded so that the payload is aligned as the user asked. */
static ucs_status_t
uct_xrcinline_shm_recv_align_payload(const uct_xrcinline_shm_iface_t *iface,
                                     const uct_iface_params_t        *params,
                                     xi_geometry_t                   *geometry)
{
    size_t       headroom = sizeof(uct_recv_desc_t *) + iface->rx_headroom;
    size_t       align, offset;
    ucs_status_t status;

    status = uct_iface_param_am_alignment(params, geometry->buffer_size, 0, 0,
                                          &align, &offset);
    if (status != UCS_OK) {
        return status;
    }

    if (!ucs_is_pow2(align) || (align > XI_LAYOUT_MAX_ALIGN) ||
        (iface->rx_headroom > XI_LAYOUT_MAX_BUFFER_SIZE / 2)) {
        ucs_error("xrcinline: alignment %zu with headroom %zu is not allowed: "
                  "ask for a power of 2 up to %d, and at most %d bytes",
                  align, iface->rx_headroom, XI_LAYOUT_MAX_ALIGN,
                  XI_LAYOUT_MAX_BUFFER_SIZE / 2);
        return UCS_ERR_INVALID_PARAM;
    }

    geometry->align = ucs_max(align, UCS_SYS_CACHE_LINE_SIZE);
    geometry->headroom =
            xi_align_up(headroom + offset, geometry->align) - offset;
    return UCS_OK;
}

static void uct_xrcinline_shm_recv_release(uct_recv_desc_t *self, void *desc)
{
    uct_xrcinline_shm_iface_t *iface =
            ucs_container_of(self, uct_xrcinline_shm_iface_t, release_desc);

    if (!xi_duplexes_release(&iface->duplexes, desc)) {
        xi_rxq_release(&iface->rxq, desc);
    }
}

ucs_status_t
uct_xrcinline_shm_recv_init(uct_xrcinline_shm_iface_t          *iface,
                            const uct_iface_params_t           *params,
                            const uct_xrcinline_iface_config_t *config)
{
    xi_geometry_t geometry = { .buffer_size = iface->super.caps.bounce_size };
    const uct_xrcinline_setting_t settings[] = {
        { "SHM_LANES", config->shm.fifos, &geometry.num_fifos,
          XI_LAYOUT_MIN_FIFOS, 16, .max = XI_LAYOUT_MAX_FIFOS },
        { "SHM_LANE_SIZE", config->shm.fifo_size, &geometry.ring_size,
          XI_LAYOUT_MIN_RING, 16384, XI_LAYOUT_MAX_RING,
          UCT_XRCINLINE_SETTING_POWER_OF_2 },
        /* A sender can leave as many and go off to compute, as over posix. */
        { "SHM_LANE_BUFS", config->shm.fifo_bufs, &geometry.fifo_buffers, 1, 64,
          XI_FIFO_MAX_BUFFERS, UCT_XRCINLINE_SETTING_POWER_OF_2 },
        { "SHM_KEEP_BUFS", config->shm.keep_bufs, &geometry.spare_buffers, 0,
          16, .max = XI_LAYOUT_MAX_SPARES },
        { .name = NULL }
    };
    ucs_status_t status;
    int          ret;

    uct_xrcinline_shm_batching_init(&iface->batching);
    iface->release_desc.cb = uct_xrcinline_shm_recv_release;
    iface->rx_headroom =
            UCT_IFACE_PARAM_VALUE(params, rx_headroom, RX_HEADROOM, 0);

    status = uct_xrcinline_settings_resolve(settings);
    if (status != UCS_OK) {
        return status;
    }

    status = uct_xrcinline_shm_recv_align_payload(iface, params, &geometry);
    if (status != UCS_OK) {
        return status;
    }

    ret = xi_rxq_create(&iface->rxq, &geometry, iface->socket.addr.id);
    if (ret != 0) {
        ucs_error("xrcinline: cannot create a receive queue of %zu bytes: %s; "
                  "check 'ulimit -n -f -v' and the free memory, or lower "
                  "UCX_XRCINLINE_SHM_LANES",
                  xi_geometry_segment_size(&geometry), strerror(-ret));
        return UCS_ERR_NO_MEMORY;
    }

    uct_xrcinline_gauge_up(&iface->super.counters.srqs);
    return UCS_OK;
}

static int uct_xrcinline_shm_recv_owns(void *arg, int fd, uint64_t id)
{
    const uct_xrcinline_shm_iface_t *iface = arg;

    return (fd == iface->rxq.fd) && (id == iface->socket.addr.id);
}

void uct_xrcinline_shm_recv_serve_attach(uct_xrcinline_shm_iface_t *iface)
{
    xi_attach_serve(&iface->socket, uct_xrcinline_shm_recv_owns, iface);
}

xi_duplex_t *
uct_xrcinline_shm_recv_take_duplex(uct_xrcinline_shm_iface_t *iface,
                                   xi_message_t *message, unsigned *buffer_p)
{
    xi_duplex_ref_t ref    = *(const volatile xi_duplex_ref_t *)message->data;
    xi_duplex_t    *duplex = xi_duplexes_named(&iface->duplexes, ref.index);

    if ((duplex == NULL) ||
        (!message->is_command &&
         (ref.length > iface->super.caps.bounce_size)) ||
        ((message->data = xi_duplex_take(duplex, ref.buffer, ref.length)) ==
         NULL)) {
        ucs_error("xrcinline: a message is lost, since its record names no "
                  "buffer of its sender's: look for a stray write in "
                  "this process or in that one");
        return NULL;
    }

    __builtin_prefetch(message->data);
    message->length = ref.length;
    *buffer_p       = ref.buffer;
    return duplex;
}

void uct_xrcinline_shm_recv_log_corrupt(unsigned fifo)
{
    ucs_error("xrcinline: corrupt record in FIFO %u of the receive queue; its "
              "sender's endpoint fails: look for a stray write in this process "
              "or in that one",
              fifo);
}

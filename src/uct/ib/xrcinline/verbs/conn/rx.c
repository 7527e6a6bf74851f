/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "rx.h"

#include <os/compiler.h>
#include <ucs/arch/cpu.h>
#include <ucs/sys/sys.h>

/* The SRQ is filled this far beyond the promises, and so at least as many
 * buffers at a time. */
#define UCT_XRCINLINE_VERBS_RX_BATCH     16
#define UCT_XRCINLINE_VERBS_RX_MAX_CHAIN (2 * UCT_XRCINLINE_VERBS_RX_BATCH)

#define UCT_XRCINLINE_VERBS_RX_CHUNK_SIZE   UCS_MBYTE
#define UCT_XRCINLINE_VERBS_RX_MAX_HEADROOM UCS_MBYTE
#define UCT_XRCINLINE_VERBS_RX_CQE_SIZE     64

static unsigned
uct_xrcinline_verbs_rx_per_chunk(unsigned capacity, uint32_t seg_size)
{
    return ucs_max(
            ucs_min(UCT_XRCINLINE_VERBS_RX_CHUNK_SIZE / seg_size, capacity), 4);
}

static size_t uct_xrcinline_verbs_rx_cq_bytes(unsigned capacity)
{
    return (size_t)capacity * UCT_XRCINLINE_VERBS_RX_CQ_FACTOR *
           UCT_XRCINLINE_VERBS_RX_CQE_SIZE;
}

size_t uct_xrcinline_verbs_rx_pinned_size(unsigned capacity, uint32_t seg_size)
{
    return ((size_t)uct_xrcinline_verbs_rx_per_chunk(capacity, seg_size) *
            seg_size) +
           uct_xrcinline_verbs_rx_cq_bytes(capacity);
}

static void uct_xrcinline_verbs_rx_release(uct_recv_desc_t *self, void *desc)
{
    uct_xrcinline_verbs_rx_t *rx =
            ucs_container_of(self, uct_xrcinline_verbs_rx_t, release);
    void *buffer = (char *)desc + rx->headroom - rx->payload_offset;

    ucs_assert(rx->num_kept > 0);
    --rx->num_kept;
    if (rx->reserve == NULL) {
        rx->reserve = buffer;
    } else {
        ucs_mpool_put_inline(buffer);
    }
}

void uct_xrcinline_verbs_rx_keep(uct_xrcinline_verbs_rx_t        *rx,
                                 uct_xrcinline_verbs_rx_buffer_t *buffer)
{
    uct_xrcinline_verbs_rx_buffer_t *replacement = rx->reserve;
    uct_recv_desc_t                 *release     = &rx->release;

    /* uct_recv_desc(), for a headroom that may be odd */
    memcpy(uct_xrcinline_verbs_rx_payload(rx, buffer) - rx->headroom -
                   sizeof(void *),
           &release, sizeof(void *));

    ucs_assert(replacement != NULL);
    rx->reserve = (++rx->num_kept < rx->capacity) ?
                          uct_xrcinline_verbs_pool_get(&rx->bufs) :
                          NULL;
    ucs_mpool_put_inline(replacement);
}

/* Before each payload come the release pointer and the user's headroom, padded
 * so that the payload is aligned as the user asked. */
static ucs_status_t
uct_xrcinline_verbs_rx_init_pool(uct_xrcinline_verbs_rx_t *rx,
                                 const uct_iface_params_t *params)
{
    uct_xrcinline_verbs_pool_params_t bufs = {
        .name = "xrcinline receive buffers",
        .per_chunk =
                uct_xrcinline_verbs_rx_per_chunk(rx->capacity, rx->seg_size),
        .max         = UINT_MAX,
        .access      = IBV_ACCESS_LOCAL_WRITE,
        .also_needed = uct_xrcinline_verbs_rx_cq_bytes(rx->capacity)
    };
    ucs_status_t status;
    size_t       offset;

    status = uct_iface_param_am_alignment(params, rx->seg_size, 0, 0,
                                          &bufs.align, &offset);
    if (status != UCS_OK) {
        return status;
    }

    rx->headroom = UCT_IFACE_PARAM_VALUE(params, rx_headroom, RX_HEADROOM, 0);
    if (!ucs_is_pow2(bufs.align) || (bufs.align > ucs_get_page_size()) ||
        (rx->headroom > UCT_XRCINLINE_VERBS_RX_MAX_HEADROOM)) {
        ucs_error("xrcinline: alignment %zu with headroom %zu is not allowed: "
                  "ask for a power of 2 up to %zu, and at most %zu bytes",
                  bufs.align, rx->headroom, ucs_get_page_size(),
                  (size_t)UCT_XRCINLINE_VERBS_RX_MAX_HEADROOM);
        return UCS_ERR_INVALID_PARAM;
    }

    bufs.align = ucs_max(bufs.align, UCS_SYS_CACHE_LINE_SIZE);
    bufs.align_offset =
            xi_align_up(sizeof(uct_xrcinline_verbs_rx_buffer_t) +
                                sizeof(void *) + rx->headroom + offset,
                        sizeof(void *));
    rx->payload_offset = bufs.align_offset - offset;
    bufs.size          = rx->payload_offset + rx->seg_size;
    return uct_xrcinline_verbs_pool_init(&rx->bufs, rx->device, &bufs);
}

ucs_status_t uct_xrcinline_verbs_rx_init(uct_xrcinline_verbs_rx_t     *rx,
                                         uct_xrcinline_verbs_device_t *device,
                                         const uct_iface_params_t     *params,
                                         unsigned capacity, uint32_t seg_size,
                                         struct ibv_comp_channel *channel)
{
    ucs_status_t status;

    rx->device     = device;
    rx->capacity   = (int)capacity;
    rx->seg_size   = seg_size;
    rx->release.cb = uct_xrcinline_verbs_rx_release;

    status = uct_xrcinline_verbs_rx_init_pool(rx, params);
    if (status != UCS_OK) {
        return status;
    }

    rx->reserve = uct_xrcinline_verbs_pool_get(&rx->bufs);
    rx->cq      = ibv_create_cq(device->context,
                                UCT_XRCINLINE_VERBS_RX_CQ_FACTOR * rx->capacity,
                                NULL, channel, 0);
    return (rx->cq != NULL) ?
                   UCS_OK :
                   uct_xrcinline_verbs_device_pin_failed(
                           device, UCS_LOG_LEVEL_ERROR, "ibv_create_cq", errno,
                           uct_xrcinline_verbs_rx_cq_bytes(capacity));
}

void uct_xrcinline_verbs_rx_cleanup(uct_xrcinline_verbs_rx_t *rx)
{
    if (rx->srq != NULL) {
        UCT_XRCINLINE_VERBS_RELEASE(rx->device, ibv_destroy_srq, rx->srq);
    }
    if (rx->cq != NULL) {
        UCT_XRCINLINE_VERBS_RELEASE(rx->device, ibv_destroy_cq, rx->cq);
    }
    uct_xrcinline_verbs_pool_cleanup(&rx->bufs);
}

const char *uct_xrcinline_verbs_rx_create_srq(uct_xrcinline_verbs_rx_t *rx,
                                              struct ibv_xrcd          *xrcd)
{
    struct ibv_srq_init_attr_ex attr = {
        .attr      = { .max_wr = rx->capacity, .max_sge = 1 },
        .comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD,
        .srq_type  = IBV_SRQT_BASIC,
        .pd        = rx->device->pd
    };
    int ret;

    if (xrcd != NULL) {
        attr.comp_mask |= IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ;
        attr.srq_type = IBV_SRQT_XRC;
        attr.xrcd     = xrcd;
        attr.cq       = rx->cq;
    }

    rx->srq = ibv_create_srq_ex(rx->device->context, &attr);
    if (rx->srq == NULL) {
        return "ibv_create_srq";
    }

    ret = (xrcd != NULL) ? uct_xrcinline_verbs_errno(
                                   ibv_get_srq_num(rx->srq, &rx->srq_num)) :
                           0;
    if (ret != 0) {
        UCT_XRCINLINE_VERBS_RELEASE(rx->device, ibv_destroy_srq, rx->srq);
        rx->srq = NULL;
        errno   = ret;
        return "ibv_get_srq_num";
    }
    return NULL;
}

typedef struct {
    struct ibv_recv_wr               wrs[UCT_XRCINLINE_VERBS_RX_MAX_CHAIN];
    struct ibv_sge                   sges[UCT_XRCINLINE_VERBS_RX_MAX_CHAIN];
    uct_xrcinline_verbs_rx_buffer_t *buffers[UCT_XRCINLINE_VERBS_RX_MAX_CHAIN];
    int                              count;
} uct_xrcinline_verbs_rx_chain_t;

/* Returns whether there was a buffer for it. own_id is 0 for the SRQ. */
static UCS_F_ALWAYS_INLINE int
uct_xrcinline_verbs_rx_chain_fill(uct_xrcinline_verbs_rx_t       *rx,
                                  uct_xrcinline_verbs_rx_chain_t *chain,
                                  int wanted, uint64_t own_id)
{
    uct_xrcinline_verbs_rx_buffer_t *buffer;
    int                              i;

    wanted = ucs_min(wanted, UCT_XRCINLINE_VERBS_RX_MAX_CHAIN);
    for (i = 0; (i < wanted) &&
                ((buffer = uct_xrcinline_verbs_pool_get(&rx->bufs)) != NULL);
         ++i) {
        chain->buffers[i] = buffer;
        chain->sges[i]    = (struct ibv_sge){
               (uintptr_t)uct_xrcinline_verbs_rx_payload(rx, buffer), rx->seg_size,
               buffer->super.lkey
        };
        chain->wrs[i].wr_id   = (own_id != 0) ? own_id : (uintptr_t)buffer;
        chain->wrs[i].next    = &chain->wrs[i + 1];
        chain->wrs[i].sg_list = &chain->sges[i];
        chain->wrs[i].num_sge = 1;
    }

    chain->count = i;
    if (i > 0) {
        chain->wrs[i - 1].next = NULL;
    }
    return i > 0;
}

/* Cut a chain down to what was posted. */
static void
uct_xrcinline_verbs_rx_chain_failed(uct_xrcinline_verbs_rx_t       *rx,
                                    uct_xrcinline_verbs_rx_chain_t *chain,
                                    const struct ibv_recv_wr *bad, int error)
{
    if (!rx->saw_post_fail) {
        rx->saw_post_fail = 1;
        uct_xrcinline_verbs_device_failed(rx->device, "posting a receive",
                                          uct_xrcinline_verbs_errno(error));
    }

    while (chain->count > bad - chain->wrs) {
        ucs_mpool_put_inline(chain->buffers[--chain->count]);
    }
}

void uct_xrcinline_verbs_rx_refill(uct_xrcinline_verbs_rx_t *rx)
{
    int target =
            ucs_min(rx->promised + UCT_XRCINLINE_VERBS_RX_BATCH, rx->capacity);
    struct ibv_recv_wr            *bad;
    uct_xrcinline_verbs_rx_chain_t chain;
    int                            ret = 0;

    while ((ret == 0) && uct_xrcinline_verbs_rx_chain_fill(
                                 rx, &chain, target - rx->posted, 0)) {
        bad = chain.wrs;
        ret = ibv_post_srq_recv(rx->srq, chain.wrs, &bad);
        if (ucs_unlikely(ret != 0)) {
            uct_xrcinline_verbs_rx_chain_failed(rx, &chain, bad, ret);
        }
        rx->posted += chain.count;
        ucs_assert(rx->posted <= rx->capacity);
    }
}

int uct_xrcinline_verbs_rx_promise(uct_xrcinline_verbs_rx_t *rx, int wanted)
{
    int before = rx->promised;
    int granted;

    rx->promised += wanted;
    if (rx->posted < rx->promised) {
        uct_xrcinline_verbs_rx_refill(rx);
    }

    granted      = ucs_max(ucs_min(wanted, rx->posted - before), 0);
    rx->promised = before + granted;
    return granted;
}

int uct_xrcinline_verbs_rx_promise_own(uct_xrcinline_verbs_rx_t *rx,
                                       struct ibv_qp *qp, uint64_t link_key,
                                       ucs_queue_head_t *posted, int wanted,
                                       int at_least)
{
    uint64_t own_id = (link_key << 1) | UCT_XRCINLINE_VERBS_RX_OWN_QUEUE;
    struct ibv_recv_wr            *bad;
    uct_xrcinline_verbs_rx_chain_t chain;
    int                            granted = 0, ret = 0, i;

    wanted =
            ucs_max(ucs_min(wanted, rx->capacity - rx->promised_own), at_least);
    while ((ret == 0) && uct_xrcinline_verbs_rx_chain_fill(
                                 rx, &chain, wanted - granted, own_id)) {
        bad = chain.wrs;
        ret = ibv_post_recv(qp, chain.wrs, &bad);
        if (ucs_unlikely(ret != 0)) {
            uct_xrcinline_verbs_rx_chain_failed(rx, &chain, bad, ret);
        }
        for (i = 0; i < chain.count; ++i, ++granted) {
            ucs_queue_push(posted, &chain.buffers[i]->queue);
        }
    }

    rx->promised_own += granted;
    return granted;
}

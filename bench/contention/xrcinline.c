/* SPDX-License-Identifier: BSD-3-Clause */

/* Drives the real queue as am.c, progress.c and timers.c of the memory device
 * do, with the default settings. */

#include "config.h"

/* Before the hooks, which are not for these headers */
#include <string.h>
#include <ucs/time/time.h>

#include "hooks.h"

#include "cores.h"
#include "transport.h"
#include <queue/rxq.h>
#include <queue/txq.h>

#define ucs_get_time() cores_now()
#include <uct/ib/xrcinline/memory/batching.h>

#define MAX_INLINE 1024

/* A twentieth of the product's period, so that a short run has sweeps */
#define SWEEP_TICKS 250000

typedef struct {
    xi_txq_t txq;
} sender_t;

static xi_rxq_t                     rxq;
static uct_xrcinline_shm_batching_t batching;
static sender_t                     senders[CORES_MAX];
static uint64_t                     next_sweep[CORES_MAX];

static int open_queue(void)
{
    const xi_geometry_t geometry = { .num_fifos     = 16,
                                     .ring_size     = 16384,
                                     .fifo_buffers  = 64,
                                     .spare_buffers = 16,
                                     .buffer_size   = TRANSPORT_SEG_SIZE,
                                     .headroom      = CACHE_LINE,
                                     .align         = CACHE_LINE };

    memset(next_sweep, 0, sizeof(next_sweep));
    batching = (uct_xrcinline_shm_batching_t){
        .rest_time = (ucs_time_t)(UCT_XRCINLINE_SHM_REST_SEC * 1e9)
    };

    if (xi_rxq_create(&rxq, &geometry, 1) != 0) {
        return 0;
    }
    if (!cache_open(rxq.segment.base, rxq.segment.size)) {
        xi_rxq_destroy(&rxq);
        return 0;
    }
    return 1;
}

static void close_queue(void)
{
    cache_close();
    xi_rxq_destroy(&rxq);
}

static int sweep_is_due(void)
{
    if (cores_now() < next_sweep[cores_self()]) {
        return 0;
    }

    next_sweep[cores_self()] = cores_now() + SWEEP_TICKS;
    return 1;
}

static void connect_sender(void)
{
    sender_t *self = &senders[cores_self()];

    xi_txq_init(&self->txq, &rxq.layout, cores_random() | 1, MAX_INLINE);
}

static void fill(char *dest, stamp_t stamp, size_t length)
{
    cache_copy(dest, length, 1);
    memcpy(dest, &stamp, sizeof(stamp));
}

static int send_tiny(xi_txq_t *txq, stamp_t stamp)
{
    char *record = xi_txq_reserve_tiny(txq);

    fill(record + XI_RECORD_HEADER_SIZE, stamp, sizeof(stamp));
    xi_txq_commit_tiny(txq, record, 0, sizeof(stamp));
    if (xi_txq_needs_finish(txq)) {
        xi_txq_finish(txq);
    }
    return 1;
}

static int send_inline(xi_txq_t *txq, stamp_t stamp)
{
    char *dest = xi_txq_reserve_inline(txq);

    if (dest == NULL) {
        return 0;
    }

    fill(dest, stamp, sizeof(stamp));
    xi_txq_commit_inline(txq, 0, sizeof(stamp), 0);
    xi_txq_extend_tiny(txq);
    return 1;
}

static int send_bounced(sender_t *self, stamp_t stamp, size_t length)
{
    char *dest = xi_txq_reserve_bounce(&self->txq);

    if (dest == NULL) {
        return 0;
    }

    fill(dest, stamp, length);
    xi_txq_commit_bounce(&self->txq, 0, length, 0);
    return 1;
}

static int send_message(stamp_t stamp, size_t length)
{
    sender_t *self = &senders[cores_self()];

    if (length > sizeof(stamp)) {
        return send_bounced(self, stamp, length);
    }
    return xi_txq_has_tiny_credit(&self->txq) ? send_tiny(&self->txq, stamp) :
                                                send_inline(&self->txq, stamp);
}

static int is_ready(void)
{
    return xi_txq_is_ready(&senders[cores_self()].txq);
}

static void sender_progress(void)
{
    sender_t *self = &senders[cores_self()];

    if (sweep_is_due()) {
        xi_txq_sweep(&self->txq);
    }
}

static void drain(unsigned index, transport_handler_t handler)
{
    xi_rxq_fifo_t *fifo = &rxq.fifos[index];
    unsigned       budget, count;
    xi_message_t   message;

    budget = uct_xrcinline_shm_batching_budget(&batching, index,
                                               TRANSPORT_MAX_POLL);
    for (count = 0; count < budget; ++count) {
        if (xi_rxq_peek(&rxq, fifo, &message) != XI_RECORD_SOUND) {
            break;
        }

        xi_message_prefetch(&message);
        handler(index, message.data, message.length);
        xi_rxq_consume(fifo, &message);
        if (message.bounced) {
            xi_rxq_credit(fifo);
        }
    }

    xi_rxq_credit(fifo);
    if (count < budget) {
        uct_xrcinline_shm_batching_caught_up(&batching, index, count);
    }
}

static void receiver_progress(transport_handler_t handler)
{
    uint64_t fifos =
            uct_xrcinline_shm_batching_begin(&batching, xi_rxq_active(&rxq));

    for (fifos = xi_rxq_poll(&rxq, fifos); fifos != 0; fifos &= fifos - 1) {
        drain(__builtin_ctzll(fifos), handler);
    }
    if (sweep_is_due()) {
        xi_rxq_sweep(&rxq);
    }
}

const transport_t transport_xrcinline = { .name            = "xrcinline",
                                          .open            = open_queue,
                                          .close           = close_queue,
                                          .connect         = connect_sender,
                                          .send            = send_message,
                                          .is_ready        = is_ready,
                                          .sender_progress = sender_progress,
                                          .receiver_progress =
                                                  receiver_progress };

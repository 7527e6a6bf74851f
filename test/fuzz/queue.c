/* SPDX-License-Identifier: BSD-3-Clause */

/* A sender's records, tails and commands, in a queue shared with a good one. */

#include "fuzz.h"

#include <uct/ib/xrcinline/memory/timers.h>

#define REGION_SIZE 4096

static node_t                      receiver, good;
static uct_ep_h                    good_ep;
static uct_xrcinline_shm_iface_t  *iface;
static uct_xrcinline_shm_region_t *region;

int LLVMFuzzerInitialize(int *argc UCS_V_UNUSED, char ***argv UCS_V_UNUSED)
{
    /* The kernel's copies would go to any process that a command names. */
    setenv("UCX_XRCINLINE_SHM_COPY", "ring", 1);
    setenv("UCX_XRCINLINE_SHM_LANES", "2", 1);
    setenv("UCX_XRCINLINE_SHM_LANE_SIZE", "4k", 1);
    setenv("UCX_XRCINLINE_SHM_LANE_BUFS", "2", 1);
    node_open(&receiver, "memory", fuzz_on_message, NULL);
    node_open(&good, "memory", fuzz_on_message, NULL);
    iface = uct_xrcinline_shm_iface(receiver.iface);
    MUST(node_connect(&good, &receiver.address, &good_ep));
    MUST(uct_md_mem_reg(receiver.md, malloc(REGION_SIZE), REGION_SIZE,
                        UCT_MD_MEM_ACCESS_ALL, (uct_mem_h *)&region));
    return 0;
}

/* Take a FIFO like a sender, write any records, and leave any tail or die. */
static void spoil_fifo(input_t *input)
{
    xi_layout_t *layout = &iface->rxq.layout;
    unsigned    index = INPUT_TAKE(input, uint8_t) % layout->geometry.num_fifos;
    unsigned    count = INPUT_TAKE(input, uint8_t) % 8;
    xi_fifo_t  *fifo  = &layout->fifos[index];
    uint64_t    header, size;
    xi_cursor_t tail;

    if (!xi_fifo_take(fifo, XI_FIFO_NO_OWNER, 1)) {
        return;
    }

    tail = iface->rxq.fifos[index].head;
    xi_fifo_start_run(fifo, tail);
    for (; count > 0; --count) {
        header = INPUT_TAKE(input, uint64_t) ^ xi_record_tag(tail.bytes);
        xi_record_publish(xi_layout_ring(layout, index) +
                                  (tail.bytes & iface->rxq.ring_mask),
                          header);
        size = (uint64_t)XI_RECORD_ALIGN *
               (1 + (INPUT_TAKE(input, uint8_t) % 4));
        tail.buffers ^= (header & XI_RECORD_BOUNCE) != 0;
        tail.bytes += size;
    }

    tail.bytes ^= INPUT_TAKE(input, uint64_t);
    tail.buffers ^= INPUT_TAKE(input, uint64_t);
    if (INPUT_TAKE(input, uint8_t) % 2) {
        xi_fifo_give_up(fifo, tail);
    }
}

/* A sound record with any command in it. Its answers go to the good sender,
 * which has asked for none. */
static void spoil_command(input_t *input)
{
    const uct_xrcinline_shm_iface_t *asker =
            uct_xrcinline_shm_iface(good.iface);
    unsigned      id     = INPUT_TAKE(input, uint8_t) % XI_RECORD_NUM_IDS;
    unsigned      length = INPUT_TAKE(input, uint8_t), i;
    xi_command_t *command, any;
    xi_txq_t      txq;

    xi_txq_init(&txq, &iface->rxq.layout, 1, 256);
    command = xi_txq_pin(&txq) ? xi_txq_reserve_command(&txq, length) : NULL;
    if (command != NULL) {
        any               = INPUT_TAKE(input, xi_command_t);
        *command          = asker->peers.tx.initiator.command;
        command->position = any.position | UCS_BIT(62);
        command->range    = any.range;
        command->range.index ^= region->index;
        command->range.token ^= region->token;
        command->range.address += region->address;
        for (i = sizeof(*command); i < length; ++i) {
            ((char *)command)[i] = INPUT_TAKE(input, char);
        }

        txq.fifo->share.chunks = INPUT_TAKE(input, uint64_t);
        xi_txq_commit_command(&txq, id, length);
        txq.fifo->gate = INPUT_TAKE(input, uint64_t);
    }
    xi_txq_cleanup(&txq);
}

static void hurry_timers(const node_t *node)
{
    uct_xrcinline_shm_timers_init(uct_xrcinline_shm_iface(node->iface));
    uct_worker_progress(node->worker);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    input_t  input  = { data, size };
    unsigned choice = INPUT_TAKE(&input, uint8_t);
    int      i;

    fuzz_require_service(&good, good_ep, &receiver);
    if (choice & 1) {
        spoil_command(&input);
    } else {
        spoil_fifo(&input);
    }
    iface->rxq.layout.doorbell->fifos |= INPUT_TAKE(&input, uint64_t);
    iface->rxq.layout.doorbell->waiting |= INPUT_TAKE(&input, uint64_t);

    /* The good peer comes before the receiver has seen it, or after. */
    if (choice & 2) {
        fuzz_require_service(&good, good_ep, &receiver);
    }
    for (i = 0; i < 12; ++i) {
        hurry_timers(&receiver);
        hurry_timers(&good);
    }
    fuzz_require_service(&good, good_ep, &receiver);
    return 0;
}

/* SPDX-License-Identifier: BSD-3-Clause */

/* A sender's records, tails and jobs, in a queue shared with a good one. */

#include "fuzz.h"

#include <uct/ib/xrcinline/memory/ep.h>

#define REGION_SIZE 4096

static node_t                      receiver, good;
static uct_ep_h                    good_ep;
static uct_xrcinline_shm_iface_t  *iface;
static uct_xrcinline_shm_region_t *region;

int LLVMFuzzerInitialize(int *argc UCS_V_UNUSED, char ***argv UCS_V_UNUSED)
{
    /* The kernel's copies would go to any process that a job names. */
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

/* Take a lane like a sender, write any records, and leave any tail or die. */
static void spoil_lane(input_t *input)
{
    xi_layout_t *layout = &iface->rxq.layout;
    unsigned    index = INPUT_TAKE(input, uint8_t) % layout->geometry.num_lanes;
    unsigned    count = INPUT_TAKE(input, uint8_t) % 8;
    xi_lane_t  *lane  = &layout->lanes[index];
    uint64_t    header, size;
    xi_cursor_t tail;

    if (!xi_lane_take(lane, XI_LANE_NO_OWNER, 1)) {
        return;
    }

    tail = iface->rxq.lanes[index].head;
    xi_lane_start_run(lane, tail);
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
        xi_lane_give_up(lane, tail);
    }
}

static void spoil_desk(input_t *input)
{
    xi_desk_t *desk =
            &iface->rxq.layout
                     .desks[INPUT_TAKE(input, uint8_t) % XI_LAYOUT_NUM_DESKS];

    desk->owner = XI_DESK_ORPHAN;
    desk->job   = INPUT_TAKE(input, xi_job_t);
    desk->job.region_index ^= region->index;
    desk->job.region_token ^= region->token;
    desk->job.address += region->address;
    desk->status = INPUT_TAKE(input, uint64_t) ^ XI_DESK_POSTED;
    desk->limit  = ~INPUT_TAKE(input, uint64_t);
    desk->chunks = INPUT_TAKE(input, uint64_t);
}

static void hurry_upkeep(const node_t *node)
{
    uct_xrcinline_shm_upkeep_init(uct_xrcinline_shm_iface(node->iface));
    uct_worker_progress(node->worker);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    input_t  input  = { data, size };
    unsigned choice = INPUT_TAKE(&input, uint8_t);
    int      i;

    fuzz_require_service(&good, good_ep, &receiver);
    if (choice & 1) {
        spoil_desk(&input);
    } else {
        spoil_lane(&input);
    }
    iface->rxq.layout.doorbell->lanes |= INPUT_TAKE(&input, uint64_t);
    iface->rxq.layout.doorbell->chores |= INPUT_TAKE(&input, uint64_t);

    /* The good peer comes before the receiver has seen it, or after. */
    if (choice & 2) {
        fuzz_require_service(&good, good_ep, &receiver);
    }
    for (i = 0; i < 12; ++i) {
        hurry_upkeep(&receiver);
        hurry_upkeep(&good);
    }
    fuzz_require_service(&good, good_ep, &receiver);
    return 0;
}

/* SPDX-License-Identifier: BSD-3-Clause */

/* The private data of connection requests and replies, on the soft HCA. */

#include "fuzz.h"

#include <fcntl.h>
#include <rdma/rdma_cma.h>
#include <sched.h>
#include <uct/ib/xrcinline/verbs/conn/wire.h>

static node_t                     victim, good;
static uct_ep_h                   to_victim, to_good;
static struct rdma_event_channel *channel;
static struct rdma_cm_id         *listener;
static struct sockaddr_in         victims_name = { .sin_family = AF_INET };

#define MUST_BE_0(call) \
    node_must(((call) == 0) ? UCS_OK : UCS_ERR_IO_ERROR, #call)

int LLVMFuzzerInitialize(int *argc UCS_V_UNUSED, char ***argv UCS_V_UNUSED)
{
    const uct_xrcinline_verbs_device_addr_t *device =
            (void *)victim.address.device;
    const uct_xrcinline_verbs_iface_addr_t *iface =
            (void *)victim.address.iface;

    setenv("UCX_XRCINLINE_CONNECT_RETRIES", "0", 1);
    setenv("UCX_XRCINLINE_LINGER", "0s", 1);
    node_open(&victim, fuzz_device(), fuzz_on_message, NULL);
    node_open(&good, fuzz_device(), fuzz_on_message, NULL);
    MUST(node_connect(&good, &victim.address, &to_victim));
    MUST(node_connect(&victim, &good.address, &to_good));

    memcpy(&victims_name.sin_addr, (const char *)&device->ip + 12,
           sizeof(victims_name.sin_addr));
    channel = rdma_create_event_channel();
    MUST_BE_0(fcntl(channel->fd, F_SETFL, O_NONBLOCK));
    MUST_BE_0(rdma_create_id(channel, &listener, NULL, RDMA_PS_TCP));
    MUST_BE_0(rdma_bind_addr(listener, (struct sockaddr *)&victims_name));
    MUST_BE_0(rdma_listen(listener, 1));
    victims_name.sin_port = iface->service;
    return 0;
}

/* Returns the id of the next event for the wanted id, or for the listener. */
static struct rdma_cm_id *
next_event(const struct rdma_cm_id *wanted, uct_ep_h ep)
{
    struct rdma_cm_event *event;
    struct rdma_cm_id    *id, *owner;

    do {
        while (rdma_get_cm_event(channel, &event) != 0) {
            if (ep != NULL) {
                uct_ep_am_short(ep, NODE_AM_ID, 0, NULL, 0);
            }
            uct_worker_progress(victim.worker);
            sched_yield();
        }

        id    = event->id;
        owner = (event->event == RDMA_CM_EVENT_CONNECT_REQUEST) ? listener : id;
        rdma_ack_cm_event(event);
        if ((owner == listener) && (wanted != listener)) {
            rdma_destroy_id(id);
        }
    } while (owner != wanted);
    return id;
}

static void request(input_t *input)
{
    uct_xrcinline_verbs_request_t request = {
        .hdr.kind    = UCT_XRCINLINE_ADDR_VERBS_REQUEST,
        .hdr.version = UCT_XRCINLINE_ADDR_VERSION,
        .receiver_id = htobe64(UCT_XRCINLINE_VERBS_WIRE_GET(
                ((const uct_xrcinline_verbs_iface_addr_t *)victim.address.iface)
                        ->id))
    };
    struct rdma_conn_param param = { .private_data = &request,
                                     .qp_num       = 0xffff };
    struct rdma_cm_id     *id;

    param.private_data_len = sizeof(request) - (INPUT_TAKE(input, uint8_t) / 8);
    input_spoil(input, &request, sizeof(request));
    MUST_BE_0(rdma_create_id(channel, &id, NULL, RDMA_PS_TCP));
    MUST_BE_0(rdma_resolve_addr(id, NULL, (struct sockaddr *)&victims_name,
                                1000));
    next_event(id, NULL);
    MUST_BE_0(rdma_resolve_route(id, 1000));
    next_event(id, NULL);
    MUST_BE_0(rdma_connect(id, &param));
    next_event(id, NULL);
    rdma_destroy_id(id);
}

/* Each is a new peer on a node of its own, so it shares no QP. */
static void reply(input_t *input, int accepts)
{
    static uint64_t             num_peers;
    uct_xrcinline_verbs_reply_t reply = {
        .hdr.kind    = UCT_XRCINLINE_ADDR_VERBS_REPLY,
        .hdr.version = UCT_XRCINLINE_ADDR_VERSION
    };
    struct rdma_conn_param param = { .private_data = &reply, .qp_num = 0xffff };
    node_address_t         address            = good.address;
    uct_xrcinline_verbs_iface_addr_t  *iface  = (void *)address.iface;
    uct_xrcinline_verbs_device_addr_t *device = (void *)address.device;
    struct rdma_cm_id                 *id;
    uct_ep_h                           ep;

    iface->service = rdma_get_src_port(listener);
    UCT_XRCINLINE_VERBS_WIRE_PUT(iface->id, ++num_peers);
    device->domain = htonl(num_peers);
    uct_xrcinline_addr_seal(device, UCT_XRCINLINE_ADDR_VERBS_DEVICE,
                            sizeof(*device));
    uct_xrcinline_addr_seal(&iface->hdr, UCT_XRCINLINE_ADDR_VERBS_IFACE,
                            sizeof(*iface));
    MUST(node_connect(&victim, &address, &ep));

    param.private_data_len = sizeof(reply) - (INPUT_TAKE(input, uint8_t) / 8);
    input_spoil(input, &reply, sizeof(reply));
    id = next_event(listener, ep);
    if (accepts) {
        rdma_accept(id, &param);
    } else {
        rdma_reject(id, &reply, param.private_data_len);
    }

    fuzz_try_sending(&victim, ep, &good);
    uct_ep_destroy(ep);
    rdma_destroy_id(id);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    input_t  input  = { data, size };
    unsigned choice = INPUT_TAKE(&input, uint8_t) % 4;

    if (choice < 2) {
        reply(&input, (int)choice);
    } else {
        request(&input);
    }
    fuzz_require_service(&good, to_victim, &victim);
    fuzz_require_service(&victim, to_good, &good);
    return 0;
}

/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Usage: instructions TRANSPORT PORT short|bcopy COUNT
 * Sends 8-byte active messages between two interfaces, one at a time, for
 * callgrind to count what the three counted_*() functions cost.
 */

#include "../test/node/node.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WARM_UP 1000
#define COUNTED __attribute__((noinline))

/* Long enough for a message to be there at the first look */
#define FLIGHT_USEC 500

static long received;

static ucs_status_t on_message(void *arg UCS_V_UNUSED, void *data UCS_V_UNUSED,
                               size_t   length UCS_V_UNUSED,
                               unsigned flags UCS_V_UNUSED)
{
    ++received;
    return UCS_OK;
}

static size_t pack(void *dest, void *arg UCS_V_UNUSED)
{
    memset(dest, 0, sizeof(uint64_t));
    return sizeof(uint64_t);
}

static inline int send_one(uct_ep_h ep, int is_short)
{
    return is_short ? (uct_ep_am_short(ep, 0, 0, NULL, 0) == UCS_OK) :
                      (uct_ep_am_bcopy(ep, 0, pack, NULL, 0) > 0);
}

/* A tail call would hide its callee from callgrind, so each looks at its
 * result. */
static COUNTED int counted_send(uct_ep_h ep, int is_short)
{
    return send_one(ep, is_short);
}

static COUNTED int counted_sender_progress(uct_iface_h iface)
{
    return uct_iface_progress(iface) > 1;
}

static COUNTED int counted_receive(uct_iface_h iface)
{
    return uct_iface_progress(iface) > 0;
}

/* For a transport that connects an endpoint to another */
static void connect_pair(const node_t *nodes, uct_ep_h *eps)
{
    uct_ep_params_t params = { .field_mask = UCT_EP_PARAM_FIELD_IFACE };
    char            addresses[2][64];
    int             i;

    for (i = 0; i < 2; ++i) {
        params.iface = nodes[i].iface;
        MUST(uct_ep_create(&params, &eps[i]));
        MUST(uct_ep_get_address(eps[i], (void *)addresses[i]));
    }
    for (i = 0; i < 2; ++i) {
        MUST(uct_ep_connect_to_ep(eps[i],
                                  (const void *)nodes[!i].address.device,
                                  (void *)addresses[!i]));
    }
}

int main(int argc, char **argv)
{
    node_t   nodes[2];
    uct_ep_h eps[2];
    long     sent, count;
    int      is_short, i;

    node_must((argc == 5) ? UCS_OK : UCS_ERR_INVALID_PARAM,
              "usage: instructions TRANSPORT PORT short|bcopy COUNT");
    is_short = (strcmp(argv[3], "short") == 0);
    count    = strtol(argv[4], NULL, 10);
    for (i = 0; i < 2; ++i) {
        node_open_transport(&nodes[i], argv[1], argv[2], on_message, NULL);
    }
    if (nodes[0].attr.cap.flags & UCT_IFACE_FLAG_CONNECT_TO_IFACE) {
        MUST(node_connect(&nodes[0], &nodes[1].address, &eps[0]));
        MUST(node_connect(&nodes[1], &nodes[0].address, &eps[1]));
    } else {
        connect_pair(nodes, eps);
    }

    for (sent = 0; received < WARM_UP; usleep(FLIGHT_USEC)) {
        sent += (sent < WARM_UP) && send_one(eps[0], is_short);
        uct_iface_progress(nodes[0].iface);
        uct_iface_progress(nodes[1].iface);
    }

    /* A call that has to be repeated counts against us. */
    while (received < WARM_UP + count) {
        sent += (sent < WARM_UP + count) && counted_send(eps[0], is_short);
        usleep(FLIGHT_USEC);
        counted_sender_progress(nodes[0].iface);
        counted_receive(nodes[1].iface);
    }

    for (i = 0; i < 2; ++i) {
        uct_ep_destroy(eps[i]);
        node_close(&nodes[i]);
    }
    return EXIT_SUCCESS;
}

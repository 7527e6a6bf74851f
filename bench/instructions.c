/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Usage: instructions PORT COUNT
 * Sends 8-byte active messages between two interfaces, one at a time, for
 * callgrind to count what the three counted_*() functions cost.
 */

#include "../test/node/node.h"

#include <stdlib.h>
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

/* A tail call would hide its callee from callgrind, so each looks at its
 * result. */
static COUNTED int counted_send(uct_ep_h ep)
{
    return uct_ep_am_short(ep, 0, 0, NULL, 0) == UCS_OK;
}

static COUNTED int counted_sender_progress(uct_iface_h iface)
{
    return uct_iface_progress(iface) > 1;
}

static COUNTED int counted_receive(uct_iface_h iface)
{
    return uct_iface_progress(iface) > 0;
}

int main(int argc, char **argv)
{
    node_t   sender, receiver;
    long     sent, count;
    uct_ep_h ep;

    node_must((argc == 3) ? UCS_OK : UCS_ERR_INVALID_PARAM,
              "usage: instructions PORT COUNT");
    node_open(&sender, argv[1], on_message, NULL);
    node_open(&receiver, argv[1], on_message, NULL);
    MUST(node_connect(&sender, &receiver.address, &ep));
    count = strtol(argv[2], NULL, 10);

    for (sent = 0; received < WARM_UP; usleep(FLIGHT_USEC)) {
        sent += (sent < WARM_UP) &&
                (uct_ep_am_short(ep, 0, 0, NULL, 0) == UCS_OK);
        uct_iface_progress(sender.iface);
        uct_iface_progress(receiver.iface);
    }

    /* A call that has to be repeated counts against us. */
    while (received < WARM_UP + count) {
        sent += (sent < WARM_UP + count) && counted_send(ep);
        usleep(FLIGHT_USEC);
        counted_sender_progress(sender.iface);
        counted_receive(receiver.iface);
    }

    uct_ep_destroy(ep);
    node_close(&sender);
    node_close(&receiver);
    return EXIT_SUCCESS;
}

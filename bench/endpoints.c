/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Usage: endpoints COUNT
 * Creates that many endpoints, sends on each, and destroys them all. Prints the
 * nanoseconds for each, which do not depend on COUNT if the time is linear.
 */

#include "../test/node/node.h"

#include <stdio.h>
#include <stdlib.h>

#define REPEATS 9

static ucs_status_t on_message(void *arg UCS_V_UNUSED, void *data UCS_V_UNUSED,
                               size_t   length UCS_V_UNUSED,
                               unsigned flags UCS_V_UNUSED)
{
    return UCS_OK;
}

static double time_once(const node_t *sender, const node_t *receiver,
                        uct_ep_h *eps, long count)
{
    double       start = node_seconds();
    ucs_status_t status;
    long         i;

    for (i = 0; i < count; ++i) {
        MUST(node_connect(sender, &receiver->address, &eps[i]));
        do {
            uct_worker_progress(receiver->worker);
            status = uct_ep_am_short(eps[i], NODE_AM_ID, 0, NULL, 0);
        } while (status == UCS_ERR_NO_RESOURCE);
        node_must(status, "a send");
    }
    for (i = 0; i < count; ++i) {
        uct_ep_destroy(eps[i]);
    }
    return node_seconds() - start;
}

int main(int argc, char **argv)
{
    long      count = (argc == 2) ? strtol(argv[1], NULL, 10) : 0;
    double    best  = 0, seconds;
    node_t    sender, receiver;
    uct_ep_h *eps;
    int       i;

    eps = (count > 0) ? calloc(count + 1, sizeof(uct_ep_h)) : NULL;
    if (eps == NULL) {
        fputs("usage: endpoints COUNT\n", stderr);
        return EXIT_FAILURE;
    }

    node_open(&sender, "memory", NULL, NULL);
    node_open(&receiver, "memory", on_message, NULL);

    /* This one stays, so that attaching is not counted. */
    MUST(node_connect(&sender, &receiver.address, &eps[count]));
    for (i = 0; i < REPEATS; ++i) {
        seconds = time_once(&sender, &receiver, eps, count);
        best    = ((i == 0) || (seconds < best)) ? seconds : best;
    }

    printf("%.1f\n", best * 1e9 / (double)count);
    node_close(&sender);
    node_close(&receiver);
    free(eps);
    return EXIT_SUCCESS;
}

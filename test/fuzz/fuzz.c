/* SPDX-License-Identifier: BSD-3-Clause */

#include "fuzz.h"

#include <sched.h>

#define GOOD_HEADER UINT64_C(0x676f6f6420706565)

static uint64_t good_sent, good_received;

ucs_status_t fuzz_on_message(void *arg UCS_V_UNUSED, void *data, size_t length,
                             unsigned flags UCS_V_UNUSED)
{
    static volatile char sum;
    uint64_t             good = GOOD_HEADER + good_sent;
    size_t               i;

    for (i = 0; i < length; ++i) {
        sum = (char)(sum ^ ((char *)data)[i]);
    }
    if ((length == sizeof(good)) && (memcmp(data, &good, length) == 0)) {
        good_received = good_sent;
    }
    return UCS_OK;
}

static void fuzz_progress(const node_t *first, const node_t *second)
{
    uct_worker_progress(first->worker);
    uct_worker_progress(second->worker);
    sched_yield();
}

/* libFuzzer's own time limit ends a hang. */
void fuzz_require_service(const node_t *sender, uct_ep_h ep,
                          const node_t *receiver)
{
    ucs_status_t status;

    ++good_sent;
    while ((status = uct_ep_am_short(ep, NODE_AM_ID, GOOD_HEADER + good_sent,
                                     NULL, 0)) == UCS_ERR_NO_RESOURCE) {
        fuzz_progress(sender, receiver);
    }

    node_must(status, "a good peer's send");
    while (good_received != good_sent) {
        fuzz_progress(sender, receiver);
    }
}

void fuzz_try_sending(const node_t *sender, uct_ep_h ep, const node_t *receiver)
{
    double start = node_seconds();

    while ((uct_ep_am_short(ep, NODE_AM_ID, 0, NULL, 0) ==
            UCS_ERR_NO_RESOURCE) &&
           (node_seconds() - start < 0.01)) {
        fuzz_progress(sender, receiver);
    }
}

const char *fuzz_device(void)
{
    const char *device = getenv("XI_DEVICE");

    return (device != NULL) ? device : "memory";
}

/* SPDX-License-Identifier: BSD-3-Clause */

/* Device and interface addresses. */

#include "fuzz.h"

static node_t   victim, good, other;
static uct_ep_h good_ep;

int LLVMFuzzerInitialize(int *argc UCS_V_UNUSED, char ***argv UCS_V_UNUSED)
{
    node_open(&victim, fuzz_device(), fuzz_on_message, NULL);
    node_open(&good, fuzz_device(), fuzz_on_message, NULL);
    node_open(&other, fuzz_device(), fuzz_on_message, NULL);
    MUST(node_connect(&victim, &good.address, &good_ep));
    return 0;
}

/* Each has a block of its exact size, so that reading past it shows. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    void          *device  = malloc(other.attr.device_addr_len);
    void          *iface   = malloc(other.attr.iface_addr_len);
    node_address_t address = other.address;
    input_t        input   = { data, size };
    uct_ep_h       ep;

    input_spoil(&input, address.iface, other.attr.iface_addr_len);
    input_spoil(&input, address.device, other.attr.device_addr_len);
    memcpy(device, address.device, other.attr.device_addr_len);
    memcpy(iface, address.iface, other.attr.iface_addr_len);
    uct_iface_is_reachable(victim.iface, device, iface);
    free(device);
    free(iface);

    if (node_connect(&victim, &address, &ep) == UCS_OK) {
        fuzz_try_sending(&victim, ep, &other);
        uct_ep_destroy(ep);
    }
    fuzz_require_service(&victim, good_ep, &good);
    return 0;
}

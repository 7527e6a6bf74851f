/* SPDX-License-Identifier: BSD-3-Clause */

/* What the fuzzers share. Each is linked with the module's own objects. */

#ifndef TEST_FUZZ_FUZZ_H_
#define TEST_FUZZ_FUZZ_H_

#include "config.h"

#include "../node/node.h"

#include <stdlib.h>
#include <string.h>
#include <uct/ib/xrcinline/base/address.h>

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

typedef struct {
    const uint8_t *next;
    size_t         left;
} input_t;

/* Zeros follow the end. */
static inline void input_take(input_t *input, void *dest, size_t size)
{
    size_t length = (size < input->left) ? size : input->left;

    memset(dest, 0, size);
    if (length > 0) {
        memcpy(dest, input->next, length);
        input->next += length;
        input->left -= length;
    }
}

#define INPUT_TAKE(input, type) \
    ({ \
        type taken; \
\
        input_take(input, &taken, sizeof(taken)); \
        taken; \
    })

/* Flip bits of a sound address. Most get a checksum that fits, since no other
 * would get far. */
static inline void input_spoil(input_t *input, void *address, size_t size)
{
    uct_xrcinline_addr_hdr_t *hdr     = address;
    int                       reseals = INPUT_TAKE(input, uint8_t) < 0xf0;
    size_t                    i;

    for (i = reseals ? sizeof(*hdr) : 0; i < size; ++i) {
        /* NOLINTNEXTLINE(*.Assign): the struct has no padding */
        ((uint8_t *)address)[i] ^= INPUT_TAKE(input, uint8_t);
    }
    if (reseals) {
        uct_xrcinline_addr_seal(hdr, hdr->kind, size);
    }
}

/* Reads every byte, for AddressSanitizer to see, and counts what is sound. */
ucs_status_t
fuzz_on_message(void *arg, void *data, size_t length, unsigned flags);

/* Abort unless a message from a good peer still gets through. */
void fuzz_require_service(const node_t *sender, uct_ep_h ep,
                          const node_t *receiver);

/* Call progress on both until the endpoint has sent, failed or timed out. */
void fuzz_try_sending(const node_t *sender, uct_ep_h ep,
                      const node_t *receiver);

/* XI_DEVICE, or else "memory" */
const char *fuzz_device(void);

#endif

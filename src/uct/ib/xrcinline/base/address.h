/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The header of every device and interface address.
 *
 * UCP offers an interface the addresses of all xrcinline devices, without their
 * lengths. So the kind and the version come first in every release, and nothing
 * after them is read unless both match.
 */

#ifndef UCT_XRCINLINE_ADDRESS_H_
#define UCT_XRCINLINE_ADDRESS_H_

#include <ucs/sys/compiler_def.h>

#include <stddef.h>
#include <stdint.h>

#define UCT_XRCINLINE_ADDR_VERSION 1

/* Upper case for a device, lower case for an interface on it */
typedef enum {
    UCT_XRCINLINE_ADDR_SHM_DEVICE = 'M',
    UCT_XRCINLINE_ADDR_SHM_IFACE  = 'm'
} uct_xrcinline_addr_kind_t;

typedef struct {
    uint8_t  kind;
    uint8_t  version;
    uint32_t checksum; /* of the bytes after this header, big-endian */
} UCS_S_PACKED uct_xrcinline_addr_hdr_t;

typedef enum {
    UCT_XRCINLINE_ADDR_OK,
    UCT_XRCINLINE_ADDR_OTHER_KIND,
    UCT_XRCINLINE_ADDR_OTHER_VERSION,
    UCT_XRCINLINE_ADDR_CORRUPT
} uct_xrcinline_addr_verdict_t;

/* Fill in the header of an address of this size whose body is complete. */
void uct_xrcinline_addr_seal(uct_xrcinline_addr_hdr_t *hdr,
                             uct_xrcinline_addr_kind_t kind, size_t size);

uct_xrcinline_addr_verdict_t
uct_xrcinline_addr_check(const uct_xrcinline_addr_hdr_t *hdr,
                         uct_xrcinline_addr_kind_t kind, size_t size);

/* Log the cause and the remedy of a verdict. */
void uct_xrcinline_addr_log_error(const uct_xrcinline_addr_hdr_t *hdr,
                                  uct_xrcinline_addr_kind_t       kind,
                                  uct_xrcinline_addr_verdict_t    verdict);

/* Returns the address if it is a sound one of this kind, or logs an error. */
const void *uct_xrcinline_addr_require(const void               *addr,
                                       uct_xrcinline_addr_kind_t kind,
                                       size_t                    size);

#endif

/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The header of every address, remote key and connection message.
 *
 * UCP offers an interface the addresses of all xrcinline devices, without their
 * lengths. So the kind and the version come first in every release, and nothing
 * after them is read unless both match. The kind may itself be corrupt, so
 * device addresses are padded to one size, and so are keys. Interface addresses
 * differ in size, and their third byte tells them apart.
 */

#ifndef UCT_XRCINLINE_ADDRESS_H_
#define UCT_XRCINLINE_ADDRESS_H_

#include <ucs/sys/compiler_def.h>

#include <stddef.h>
#include <stdint.h>

/* Changes with every layout and protocol that peers share, so that a peer which
 * could not be served is unreachable from the start. */
#define UCT_XRCINLINE_ADDR_VERSION 9

/* UCP has room for no longer device address. */
#define UCT_XRCINLINE_ADDR_DEVICE_SIZE 31
#define UCT_XRCINLINE_ADDR_KEY_SIZE    95

#define UCT_XRCINLINE_ADDR_ASSERT_SIZE(_type, _size) \
    _Static_assert(sizeof(_type) == (_size), "adjust the padding")

/* Why an address that is not sound cannot be reached */
#define UCT_XRCINLINE_ADDR_FOREIGN \
    "its address is of another kind of device or release, or corrupt"

typedef enum {
    UCT_XRCINLINE_ADDR_SHM_DEVICE    = 'M',
    UCT_XRCINLINE_ADDR_SHM_IFACE     = 'm',
    UCT_XRCINLINE_ADDR_SHM_KEY       = 'k',
    UCT_XRCINLINE_ADDR_VERBS_DEVICE  = 'V',
    UCT_XRCINLINE_ADDR_VERBS_IFACE   = 'v',
    UCT_XRCINLINE_ADDR_VERBS_KEY     = 'K',
    UCT_XRCINLINE_ADDR_VERBS_REQUEST = 'Q',
    UCT_XRCINLINE_ADDR_VERBS_REPLY   = 'R'
} uct_xrcinline_addr_kind_t;

typedef struct {
    uint8_t  kind;
    uint8_t  version;
    uint32_t checksum; /* of the kind and the body, below 2^24, big-endian */
} UCS_S_PACKED uct_xrcinline_addr_hdr_t;

/* For the two addresses of a verbs interface, which have no room for more */
typedef struct {
    uint8_t kind;
    uint8_t version;
    uint8_t checksum; /* never 0 */
} uct_xrcinline_addr_short_hdr_t;

/*
 * A connection through UCX's rdmacm carries no device address. UCP passes one
 * in the format of UCX's own transports instead, which starts with these flags.
 * No kind of ours is like them.
 */
enum {
    UCT_XRCINLINE_ADDR_IB_GID_INDEX = UCS_BIT(0),
    UCT_XRCINLINE_ADDR_IB_PATH_MTU  = UCS_BIT(1),
    UCT_XRCINLINE_ADDR_IB_PKEY      = UCS_BIT(2),
    UCT_XRCINLINE_ADDR_IB_ETHERNET  = UCS_BIT(3) /* and then comes the GID */
};

static inline int uct_xrcinline_addr_is_from_rdmacm(const void *device_addr)
{
    const unsigned always =
            UCT_XRCINLINE_ADDR_IB_GID_INDEX | UCT_XRCINLINE_ADDR_IB_PATH_MTU;

    return (device_addr != NULL) &&
           ((*(const uint8_t *)device_addr &
             (always | UCT_XRCINLINE_ADDR_IB_PKEY)) == always);
}

/* Fill in the header of an address of this size whose body is complete. */
void uct_xrcinline_addr_seal(void *addr, uct_xrcinline_addr_kind_t kind,
                             size_t size);

/* Whether the address is a sound one of this kind. UCP asks many times for each
 * peer, so a bad one is logged only if *logged_p is 0, which it then sets.
 * Another release's address is no error, since UCP may have another way to that
 * peer.
 */
int uct_xrcinline_addr_is_sound(const void               *addr,
                                uct_xrcinline_addr_kind_t kind, size_t size,
                                int *logged_p);

/* Returns the address if it is a sound one of this kind, or logs an error. */
const void *uct_xrcinline_addr_require(const void               *addr,
                                       uct_xrcinline_addr_kind_t kind,
                                       size_t                    size);

#endif

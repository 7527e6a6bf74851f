/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "caps.h"

#include <ucs/sys/math.h>
#include <ucs/sys/string.h>

/* UCP makes no lane for remote access without a short put, so a device that
 * grants nothing bounces one of up to this size. */
#define UCT_XRCINLINE_MAX_BOUNCED_SHORT 64

/* Shorter ones work too. But UCP makes every get zero-copy from this size up,
 * and that path costs it more than copying a cache line does. */
#define UCT_XRCINLINE_MIN_CPU_GET_ZCOPY 65

size_t uct_xrcinline_caps_inline_request(size_t setting, size_t automatic)
{
    return (setting == UCS_MEMUNITS_AUTO) ? automatic : setting;
}

static void
uct_xrcinline_caps_add_remote_access(const uct_xrcinline_caps_t *caps,
                                     size_t max_short, uct_iface_attr_t *attr)
{
    attr->cap.flags |= UCT_IFACE_FLAG_AM_ZCOPY | UCT_IFACE_FLAG_PUT_SHORT |
                       UCT_IFACE_FLAG_PUT_BCOPY | UCT_IFACE_FLAG_PUT_ZCOPY |
                       UCT_IFACE_FLAG_GET_BCOPY | UCT_IFACE_FLAG_GET_ZCOPY;

    attr->cap.am.max_zcopy = caps->bounce_size;
    attr->cap.am.max_hdr   = UCT_XRCINLINE_MAX_ZCOPY_HEADER;

    attr->cap.put.max_short =
            (max_short > 0) ? max_short : UCT_XRCINLINE_MAX_BOUNCED_SHORT;
    attr->cap.put.max_bcopy       = caps->bounce_size;
    attr->cap.put.max_zcopy       = caps->max_zcopy;
    attr->cap.put.max_iov         = caps->max_put_iov;
    attr->cap.put.opt_zcopy_align = 1;
    attr->cap.put.align_mtu       = 1;

    attr->cap.get.max_bcopy       = caps->bounce_size;
    attr->cap.get.max_zcopy       = caps->max_zcopy;
    attr->cap.get.max_iov         = caps->max_get_iov;
    attr->cap.get.opt_zcopy_align = 1;
    attr->cap.get.align_mtu       = 1;
}

static void uct_xrcinline_caps_add_cpu_access(const uct_xrcinline_caps_t *caps,
                                              uct_iface_attr_t           *attr)
{
    const uint64_t ops = UCS_BIT(UCT_ATOMIC_OP_ADD) |
                         UCS_BIT(UCT_ATOMIC_OP_AND) |
                         UCS_BIT(UCT_ATOMIC_OP_OR) | UCS_BIT(UCT_ATOMIC_OP_XOR);

    attr->cap.flags |= UCT_IFACE_FLAG_GET_SHORT | UCT_IFACE_FLAG_ATOMIC_CPU;
    attr->cap.put.max_short = attr->cap.put.max_bcopy = caps->max_cpu_copy;
    attr->cap.get.max_short = attr->cap.get.max_bcopy = caps->max_cpu_copy;
    attr->cap.get.min_zcopy = UCT_XRCINLINE_MIN_CPU_GET_ZCOPY;

    attr->cap.atomic64.op_flags = ops;
    attr->cap.atomic64.fop_flags =
            ops | UCS_BIT(UCT_ATOMIC_OP_SWAP) | UCS_BIT(UCT_ATOMIC_OP_CSWAP);
    attr->cap.atomic32.op_flags  = attr->cap.atomic64.op_flags;
    attr->cap.atomic32.fop_flags = attr->cap.atomic64.fop_flags;
}

void uct_xrcinline_caps_to_attr(const uct_xrcinline_caps_t *caps,
                                uct_iface_attr_t           *attr)
{
    /* UCP sizes its copies of received messages by max_bcopy. */
    size_t max_short = ucs_min(caps->max_inline, caps->bounce_size);

    /* A short message always has its 64-bit header. */
    if (max_short >= sizeof(uint64_t)) {
        attr->cap.flags |= UCT_IFACE_FLAG_AM_SHORT;
        attr->cap.am.max_short = max_short;
    }

    attr->cap.flags |= UCT_IFACE_FLAG_AM_BCOPY;
    attr->cap.am.max_bcopy       = caps->bounce_size;
    attr->cap.am.max_iov         = caps->max_iov;
    attr->cap.am.opt_zcopy_align = 1;
    attr->cap.am.align_mtu       = 1;

    if (caps->max_zcopy > 0) {
        uct_xrcinline_caps_add_remote_access(caps, attr->cap.am.max_short,
                                             attr);
    }

    if (caps->max_cpu_copy > 0) {
        uct_xrcinline_caps_add_cpu_access(caps, attr);
    }

    if (caps->atomics) {
        attr->cap.flags |= UCT_IFACE_FLAG_ATOMIC_DEVICE;
        attr->cap.atomic64.op_flags = UCS_BIT(UCT_ATOMIC_OP_ADD);
        attr->cap.atomic64.fop_flags =
                UCS_BIT(UCT_ATOMIC_OP_ADD) | UCS_BIT(UCT_ATOMIC_OP_CSWAP);
    }
}

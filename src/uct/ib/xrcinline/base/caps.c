/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "caps.h"

#include <ucs/sys/math.h>
#include <ucs/sys/string.h>

size_t uct_xrcinline_caps_inline_request(size_t setting, size_t automatic)
{
    return (setting == UCS_MEMUNITS_AUTO) ? automatic : setting;
}

static size_t
uct_xrcinline_caps_payload(const uct_xrcinline_caps_t *caps, size_t room)
{
    return (room > caps->wire_header) ? (room - caps->wire_header) : 0;
}

void uct_xrcinline_caps_to_attr(const uct_xrcinline_caps_t *caps,
                                uct_iface_attr_t           *attr)
{
    size_t max_bcopy = uct_xrcinline_caps_payload(caps, caps->bounce_size);
    size_t max_short = uct_xrcinline_caps_payload(caps, caps->max_inline);

    /* UCP sizes its copies of received messages by max_bcopy. */
    max_short = ucs_min(max_short, max_bcopy);

    /* A short message always has its 64-bit header. */
    if (max_short >= sizeof(uint64_t)) {
        attr->cap.flags |= UCT_IFACE_FLAG_AM_SHORT;
        attr->cap.am.max_short = max_short;
    }

    attr->cap.flags |= UCT_IFACE_FLAG_AM_BCOPY;
    attr->cap.am.max_bcopy       = max_bcopy;
    attr->cap.am.max_iov         = caps->max_iov;
    attr->cap.am.opt_zcopy_align = 1;
    attr->cap.am.align_mtu       = 1;
}

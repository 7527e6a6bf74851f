/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * From what a device granted to what an interface advertises. Every device
 * goes through this one function, and no threshold comes from anywhere else.
 */

#ifndef UCT_XRCINLINE_CAPS_H_
#define UCT_XRCINLINE_CAPS_H_

#include <uct/api/uct.h>

BEGIN_C_DECLS

#define UCT_XRCINLINE_MAX_ZCOPY_HEADER 128

typedef struct {
    size_t max_inline;  /* as queried from the device, never as requested */
    size_t bounce_size; /* bytes in a bounce buffer */
    size_t max_iov;     /* entries in a gather list */
    size_t max_zcopy;   /* bytes in a put or a get; 0 with no remote access */
    size_t max_put_iov;
    size_t max_get_iov;
    size_t max_cpu_copy; /* in a short or bcopy access by the CPU */
    int    atomics;      /* the adapter's */
} uct_xrcinline_caps_t;

/* The inline bytes to ask a device for, given the MAX_INLINE setting */
size_t uct_xrcinline_caps_inline_request(size_t setting, size_t automatic);

/* Add the sizes and flags that follow from the caps. */
void uct_xrcinline_caps_to_attr(const uct_xrcinline_caps_t *caps,
                                uct_iface_attr_t           *attr);

END_C_DECLS

#endif

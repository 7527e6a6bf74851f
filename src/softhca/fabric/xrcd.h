/* SPDX-License-Identifier: BSD-3-Clause */

/* XRC domains. On each node, one inode stands for one domain. */

#ifndef FAB_XRCD_H_
#define FAB_XRCD_H_

#include "object.h"

typedef struct fab_domain fab_domain_t;

/* One client's handle to a domain */
typedef struct {
    fab_object_t  object;
    fab_domain_t *domain;
} fab_xrcd_t;

extern const fab_class_t fab_xrcd_class;

fab_handler_t fab_op_open_xrcd;

#endif

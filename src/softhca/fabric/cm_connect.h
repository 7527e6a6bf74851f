/* SPDX-License-Identifier: BSD-3-Clause */

/* The life of a connection between two ids. */

#ifndef FAB_CM_CONNECT_H_
#define FAB_CM_CONNECT_H_

#include "object.h"

fab_handler_t fab_op_cm_connect, fab_op_cm_accept, fab_op_cm_establish,
        fab_op_cm_reject, fab_op_cm_disconnect;

#endif

/* SPDX-License-Identifier: BSD-3-Clause */

/* Creating a QP, and opening a further handle to one. */

#ifndef FAB_QP_CREATE_H_
#define FAB_QP_CREATE_H_

#include "object.h"

fab_handler_t fab_op_create_qp, fab_op_open_qp;

#endif

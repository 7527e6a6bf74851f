/* SPDX-License-Identifier: BSD-3-Clause */

/* Unreliable datagrams. One that finds no QP or no receive is dropped. */

#ifndef FAB_DATAGRAM_H_
#define FAB_DATAGRAM_H_

#include "memory.h"
#include "qp.h"

/* Returns the sender's status. */
enum ibv_wc_status fab_datagram_send(const fab_qp_t     *from,
                                     const fab_work_t   *work,
                                     const fab_buffer_t *data);

#endif

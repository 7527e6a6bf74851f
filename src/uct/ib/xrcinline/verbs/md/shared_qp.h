/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * References to the XRC receive QPs of a domain. Any thread may call.
 *
 * A device's context has one handle for a QP, however many use it: hns has one
 * slot for a QP's number, and empties it when any handle goes.
 *
 * libmlx5 crashes as it destroys a handle from ibv_open_qp(), and one that is
 * kept holds its QP and its memory for good. So on its adapters, which need no
 * such handle to receive, we ask the kernel ourselves. That interface is
 * stable. Other providers keep their own calls: hns looks the handle up when it
 * polls.
 */

#ifndef UCT_XRCINLINE_VERBS_MD_SHARED_QP_H_
#define UCT_XRCINLINE_VERBS_MD_SHARED_QP_H_

#include "device.h"

#include <uct/ib/xrcinline/base/table.h>

typedef struct {
    struct ibv_qp *ibv;
    int      is_raw; /* from our own commands, and unknown to the provider */
    unsigned num_users;
} uct_xrcinline_verbs_shared_qp_t;

/* An XRC domain, as it is needed for taking references */
typedef struct {
    uct_xrcinline_verbs_device_t *device;
    struct ibv_xrcd              *xrcd;
    int                           has_handle;
    uint32_t              handle; /* the kernel's, for our own commands */
    pthread_mutex_t       lock;
    uct_xrcinline_table_t by_number;
} uct_xrcinline_verbs_shared_qps_t;

/* The domain was opened with this descriptor. Returns 0, or -1 with errno set.
 */
int uct_xrcinline_verbs_shared_qps_init(uct_xrcinline_verbs_shared_qps_t *qps,
                                        uct_xrcinline_verbs_device_t *device,
                                        struct ibv_xrcd *xrcd, int fd);

void uct_xrcinline_verbs_shared_qps_cleanup(
        uct_xrcinline_verbs_shared_qps_t *qps);

/* These two return NULL with errno set, and log nothing. Only a QP that was
 * created may be given to libibverbs. */
uct_xrcinline_verbs_shared_qp_t *
uct_xrcinline_verbs_shared_qp_create(uct_xrcinline_verbs_shared_qps_t *qps);

uct_xrcinline_verbs_shared_qp_t *
uct_xrcinline_verbs_shared_qp_open(uct_xrcinline_verbs_shared_qps_t *qps,
                                   uint32_t                          qp_num);

void uct_xrcinline_verbs_shared_qp_close(uct_xrcinline_verbs_shared_qps_t *qps,
                                         uct_xrcinline_verbs_shared_qp_t  *qp);

#endif

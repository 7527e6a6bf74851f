/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * References to XRC receive QPs that others have created.
 *
 * libmlx5 crashes as it destroys a handle from ibv_open_qp(), and one that is
 * kept holds its QP and its memory for good. So on its adapters, which need no
 * such handle to receive, we ask the kernel ourselves. That interface is
 * stable. Other providers keep their own calls: hns looks the handle up when it
 * polls.
 */

#ifndef UCT_XRCINLINE_VERBS_SHARED_QP_H_
#define UCT_XRCINLINE_VERBS_SHARED_QP_H_

#include "device.h"

/* An XRC domain, as it is needed for taking references */
typedef struct {
    uct_xrcinline_verbs_device_t *device;
    struct ibv_xrcd              *xrcd;
    int                           has_handle;
    uint32_t handle; /* the kernel's, for our own commands */
} uct_xrcinline_verbs_shared_qps_t;

/* The domain was opened with this descriptor. Returns 0, or -1 with errno set.
 */
int uct_xrcinline_verbs_shared_qps_init(uct_xrcinline_verbs_shared_qps_t *qps,
                                        uct_xrcinline_verbs_device_t *device,
                                        struct ibv_xrcd *xrcd, int fd);

void uct_xrcinline_verbs_shared_qps_cleanup(
        uct_xrcinline_verbs_shared_qps_t *qps);

/* Returns NULL with errno set, and logs nothing. Only the two calls below may
 * be given the result. */
struct ibv_qp *
uct_xrcinline_verbs_shared_qp_open(const uct_xrcinline_verbs_shared_qps_t *qps,
                                   uint32_t qp_num);

/* Its state, its peer's number and its path. Returns as ibv_query_qp() does. */
int uct_xrcinline_verbs_shared_qp_query(
        const uct_xrcinline_verbs_shared_qps_t *qps, struct ibv_qp *qp,
        struct ibv_qp_attr *attr);

void uct_xrcinline_verbs_shared_qp_close(
        const uct_xrcinline_verbs_shared_qps_t *qps, struct ibv_qp *qp);

#endif

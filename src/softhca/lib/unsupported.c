/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Every other call of libibverbs and librdmacm that takes one of their objects.
 * The real ones would look for private fields that ours do not have.
 *
 * No argument is looked at, so this file does without the prototypes.
 */

#include "say.h"

#include <errno.h>
#include <stddef.h>

#define SH_UNSUPPORTED(type, name, result) \
    type name(void); \
    type name(void) \
    { \
        static int has_said; \
\
        if (!__atomic_exchange_n(&has_said, 1, __ATOMIC_RELAXED)) { \
            sh_say(#name " is not emulated"); \
        } \
        errno = EOPNOTSUPP; \
        return result; \
    }

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define SH_RETURNS_NULL(name)      SH_UNSUPPORTED(void *, name, NULL)
#define SH_RETURNS_ERRNO(name)     SH_UNSUPPORTED(int, name, EOPNOTSUPP)
#define SH_RETURNS_MINUS_ONE(name) SH_UNSUPPORTED(int, name, -1)
/* NOLINTEND(bugprone-macro-parentheses) */

SH_RETURNS_NULL(ibv_alloc_dmah)
SH_RETURNS_NULL(ibv_create_ah)
SH_RETURNS_NULL(ibv_create_ah_from_wc)
SH_RETURNS_NULL(ibv_create_comp_cntr)
SH_RETURNS_NULL(ibv_import_device)
SH_RETURNS_NULL(ibv_import_dm)
SH_RETURNS_NULL(ibv_import_mr)
SH_RETURNS_NULL(ibv_import_pd)
SH_RETURNS_NULL(ibv_qp_to_qp_ex)
SH_RETURNS_NULL(ibv_reg_dmabuf_mr)
SH_RETURNS_NULL(ibv_reg_mr_ex)

SH_RETURNS_ERRNO(_ibv_query_comp_cntr_caps)
SH_RETURNS_ERRNO(ibv_attach_mcast)
SH_RETURNS_ERRNO(ibv_destroy_ah)
SH_RETURNS_ERRNO(ibv_detach_mcast)
SH_RETURNS_ERRNO(ibv_query_ece)
SH_RETURNS_ERRNO(ibv_query_port_speed)
SH_RETURNS_ERRNO(ibv_resize_cq)
SH_RETURNS_ERRNO(ibv_resolve_eth_l2_from_gid)
SH_RETURNS_ERRNO(ibv_set_ece)
SH_RETURNS_ERRNO(ibv_unimport_dm)
SH_RETURNS_ERRNO(ibv_unimport_mr)
SH_RETURNS_ERRNO(ibv_unimport_pd)

/* For ibv_rereg_mr, -1 also says that the old region is still valid. */
SH_RETURNS_MINUS_ONE(ibv_export_buf_dmabuf_fd)
SH_RETURNS_MINUS_ONE(ibv_init_ah_from_wc)
SH_RETURNS_MINUS_ONE(ibv_rereg_mr)
SH_RETURNS_MINUS_ONE(rdma_get_remote_ece)
SH_RETURNS_MINUS_ONE(rdma_join_multicast)
SH_RETURNS_MINUS_ONE(rdma_join_multicast_ex)
SH_RETURNS_MINUS_ONE(rdma_leave_multicast)
SH_RETURNS_MINUS_ONE(rdma_notify)
SH_RETURNS_MINUS_ONE(rdma_query_addrinfo)
SH_RETURNS_MINUS_ONE(rdma_reject_ece)
SH_RETURNS_MINUS_ONE(rdma_resolve_addrinfo)
SH_RETURNS_MINUS_ONE(rdma_set_local_ece)
SH_RETURNS_MINUS_ONE(rdma_write_cm_event)
SH_RETURNS_MINUS_ONE(rsocket)

/* 0 promises nothing. */
SH_UNSUPPORTED(int, ibv_query_qp_data_in_order, 0)

/* SPDX-License-Identifier: BSD-3-Clause */

/* What every profile says of itself. The fields have the same names in
 * libibverbs's structures and in the kernel's responses. */

#ifndef SH_ATTR_H_
#define SH_ATTR_H_

#include "context.h"

/* A locally administered EUI-64 */
#define SH_GUID htobe64(0x020000fffe000001 + sh_settings()->node)

#define SH_DEVICE_ATTR \
    .node_guid = SH_GUID, .sys_image_guid = SH_GUID, \
    .max_mr_size = UINT64_MAX, .page_size_cap = ~UINT64_C(4095), \
    .max_qp = sh_profile()->max_qp, .max_qp_wr = SH_MAX_WR, \
    .max_sge = SH_MAX_SGE, .max_sge_rd = SH_MAX_SGE, .max_cq = SH_MAX_OBJECTS, \
    .max_mr = SH_MAX_OBJECTS, .max_pd = SH_MAX_OBJECTS, \
    .max_qp_rd_atom      = SH_MAX_RD_ATOMIC, \
    .max_res_rd_atom     = SH_MAX_RD_ATOMIC * sh_profile()->max_qp, \
    .max_qp_init_rd_atom = SH_MAX_RD_ATOMIC, .max_pkeys = 1, \
    .phys_port_cnt = sh_profile()->num_ports

/* Four lanes, of 25 Gb/s or of 100, and their link is up. */
#define SH_PORT_ATTR \
    .state = IBV_PORT_ACTIVE, .max_mtu = IBV_MTU_4096, \
    .active_mtu = sh_port_mtu(), .gid_tbl_len = 1, \
    .port_cap_flags = IBV_PORT_CM_SUP | IBV_PORT_IP_BASED_GIDS, \
    .max_msg_sz = SH_MAX_MESSAGE, .pkey_tbl_len = 1, .max_vl_num = 1, \
    .active_width = 2, \
    .active_speed = (sh_profile()->flags & SH_CLAIMS_400_GBPS) ? 128 : 32, \
    .phys_state = 5, .link_layer = IBV_LINK_LAYER_ETHERNET, \
    .flags = IBV_QPF_GRH_REQUIRED

#endif

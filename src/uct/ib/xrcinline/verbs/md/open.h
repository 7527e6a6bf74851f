/* SPDX-License-Identifier: BSD-3-Clause */

/* Listing the RDMA devices, and opening and closing their memory domains. */

#ifndef UCT_XRCINLINE_VERBS_MD_OPEN_H_
#define UCT_XRCINLINE_VERBS_MD_OPEN_H_

#include "md.h"

void uct_xrcinline_verbs_md_query(uct_md_h                 tl_md,
                                  uct_xrcinline_md_attr_t *attr);

void uct_xrcinline_verbs_md_close(uct_md_h tl_md);

unsigned
uct_xrcinline_verbs_list_mds(uct_md_resource_desc_t *resources, unsigned max);

ucs_status_t uct_xrcinline_verbs_md_open(const char            *md_name,
                                         const uct_md_config_t *config,
                                         uct_md_h              *md_p);

ucs_status_t
uct_xrcinline_verbs_query_devices(uct_md_h                   tl_md,
                                  uct_tl_device_resource_t **devices_p,
                                  unsigned                  *num_devices_p);

#endif

/* SPDX-License-Identifier: BSD-3-Clause */

/* Listing the RDMA devices, and opening and closing their memory domains. */

#ifndef UCT_XRCINLINE_VERBS_MD_OPEN_H_
#define UCT_XRCINLINE_VERBS_MD_OPEN_H_

#include "md.h"

UCT_XRCINLINE_BACKEND_OP(md_query)      uct_xrcinline_verbs_md_query;
UCT_XRCINLINE_BACKEND_OP(md_close)      uct_xrcinline_verbs_md_close;
UCT_XRCINLINE_BACKEND_OP(list_mds)      uct_xrcinline_verbs_list_mds;
UCT_XRCINLINE_BACKEND_OP(md_open)       uct_xrcinline_verbs_md_open;
UCT_XRCINLINE_BACKEND_OP(query_devices) uct_xrcinline_verbs_query_devices;

#endif

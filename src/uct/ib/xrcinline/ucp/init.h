/* SPDX-License-Identifier: BSD-3-Clause */

/* What the loader calls in place of ucp_init_version(). It needs no header of
 * UCX's, since the loader is built without them. */

#ifndef UCT_XRCINLINE_UCP_INIT_H_
#define UCT_XRCINLINE_UCP_INIT_H_

struct ucp_config;
struct ucp_context;
struct ucp_params;

/* Returns a ucs_status_t, which has one byte. */
typedef signed char
uct_xrcinline_ucp_init_func_t(unsigned major, unsigned minor,
                              const struct ucp_params *params,
                              const struct ucp_config *config,
                              struct ucp_context     **context_p);

/* "next" is UCP's own function. */
__attribute__((visibility("default"))) signed char
uct_xrcinline_ucp_init(uct_xrcinline_ucp_init_func_t *next, unsigned major,
                       unsigned minor, const struct ucp_params *params,
                       const struct ucp_config *config,
                       struct ucp_context     **context_p);

#endif

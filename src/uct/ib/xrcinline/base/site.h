/* SPDX-License-Identifier: BSD-3-Clause */

/* What a site has set for UCX's own verbs transports, which holds for our ports
 * too. Any thread may call. */

#ifndef UCT_XRCINLINE_SITE_H_
#define UCT_XRCINLINE_SITE_H_

/* What UCX_IB_<name> says for a port, or -1 if that is "auto" or not set */
int uct_xrcinline_site_get(const char *name, const char *port, int max);

/* Warn, once in a process for each setting, that a port cannot follow it. */
void uct_xrcinline_site_warn(const char *name, const char *port,
                             const char *why);

/* Whether UCX_NET_DEVICES allows the port */
int uct_xrcinline_site_allows(const char *port);

/* Returns 1 the first time that this process passes a name. */
int uct_xrcinline_site_is_news(const char *name);

#endif

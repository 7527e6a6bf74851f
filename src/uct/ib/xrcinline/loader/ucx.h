/* SPDX-License-Identifier: BSD-3-Clause */

/* Loading the transport into the UCX that a program has. */

#ifndef UCT_XRCINLINE_LOADER_UCX_H_
#define UCT_XRCINLINE_LOADER_UCX_H_

/* Load it into the UCX that this address is in, or else into any. If that is
 * the wrong release, say so once. */
void uct_xrcinline_loader_load(const void *address);

/* Its handle if it is in the UCX that has this ucp_init_version(), or NULL */
void *uct_xrcinline_loader_transport_for(const void *ucp_init);

/* A function of any libucp that is loaded, or NULL */
void *uct_xrcinline_loader_find_in_ucp(const char *name);

#endif

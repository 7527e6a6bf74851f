/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef UCT_XRCINLINE_LOADER_BIND_H_
#define UCT_XRCINLINE_LOADER_BIND_H_

/* Open a library that cannot be unloaded, and give it the symbols of a provider
 * and of all that this needs. No other library gains any. Returns its handle,
 * or NULL with the cause in dlerror(), or else in errno. */
void *uct_xrcinline_loader_bind(const char *library, const char *provider);

#endif

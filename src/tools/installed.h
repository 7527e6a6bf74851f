/* SPDX-License-Identifier: BSD-3-Clause */

/* Where the installed libraries are. */

#ifndef XI_INSTALLED_H_
#define XI_INSTALLED_H_

#define XI_LOADER       "xrcinline/libuct_xrcinline.so.0"
#define XI_HEAP_LIBRARY "xrcinline/libxrcinline-heap.so"

/* Takes a path relative to libdir, and returns one to free, or NULL. It looks
 * beside this program first, so that an installation can be moved. */
char *xi_installed_library(const char *library);

/* The real path of this program, or NULL */
const char *xi_installed_self(void);

#endif
